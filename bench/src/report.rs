//! Runs trials in rounds, and prints their medians and the targets as Markdown.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::meter::{self, Trial, percentile};
use crate::options::Options;

/// Every trial that one sender had at one kind of work.
#[derive(Clone, Default)]
pub struct Series(Vec<Trial>);

impl Series {
    /// NaN for a sender that took no part.
    pub fn median(&self, figure: fn(&Trial) -> f64) -> f64 {
        percentile(self.0.iter().map(figure), 0.5)
    }

    pub fn rate(&self) -> f64 {
        self.median(|trial| trial.per_second)
    }

    /// The median rate, then the slowest and fastest trial's.
    pub fn rate_cells(&self) -> String {
        let [low, high] = [0.0, 1.0]
            .map(|end| number(percentile(self.0.iter().map(|trial| trial.per_second), end)));
        format!("{} | {low}–{high}", number(self.rate()))
    }

    /// CPU time an item of the server, the rest of the machine and the benchmark, in `1 / scale` seconds.
    pub fn cpu_cells(&self, scale: f64) -> String {
        let figures: [fn(&Trial) -> f64; 3] = [
            |trial| trial.server_cpu,
            |trial| trial.other_cpu,
            |trial| trial.bench_cpu,
        ];
        figures
            .map(|figure| number(self.median(figure) * scale))
            .join(" | ")
    }
}

/// The series of one kind of work, by name.
pub struct Results(pub Vec<(&'static str, Series)>);

impl Results {
    pub fn of(&self, name: &str) -> Series {
        self.0
            .iter()
            .find(|entry| entry.0 == name)
            .map(|entry| entry.1.clone())
            .unwrap_or_default()
    }
}

pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Default)]
pub struct Report {
    /// Each table's header and rows.
    tables: Vec<(&'static str, Vec<String>)>,
    targets: Vec<String>,
    busy_starts: usize,
    /// Deliveries that arrived more than once.
    pub repeats: usize,
}

impl Report {
    /// Gives each of `names` a trial in each round. Each round starts with the next, so that nobody is always first.
    pub async fn interleave(
        &mut self,
        options: &Options,
        work: &str,
        names: &[&'static str],
        mut run_trial: impl AsyncFnMut(usize) -> Result<Trial>,
    ) -> Result<Results> {
        let mut results: Vec<_> = names
            .iter()
            .map(|name| (*name, Series::default()))
            .collect();
        for round in 0..usize::from(options.rounds) {
            for position in (0..names.len()).map(|position| (position + round) % names.len()) {
                self.busy_starts += usize::from(!meter::settle().await?);
                let started = Instant::now();
                let trial = run_trial(position)
                    .await
                    .with_context(|| format!("{work}: {}", names[position]))?;
                let figure = match trial.p99.is_nan() {
                    true => format!("{} a second", number(trial.per_second)),
                    false => format!("p99 {} ms", number(trial.p99 * 1e3)),
                };
                eprintln!(
                    "{work}, round {}, {}: {figure} (in {:.1?})",
                    round + 1,
                    names[position],
                    started.elapsed()
                );
                results[position].1.0.push(trial);
            }
        }
        Ok(Results(results))
    }

    /// Adds a row to the table with this header. Both are cells with ` | ` between them.
    pub fn row(&mut self, header: &'static str, row: String) {
        match self.tables.iter_mut().find(|table| table.0 == header) {
            Some(table) => table.1.push(row),
            None => self.tables.push((header, vec![row])),
        }
    }

    /// `measured` is NaN when a sender that it needs took no part.
    pub fn target(&mut self, what: &str, measured: f64, bound: Bound, unit: &str) {
        let (target, holds) = match bound {
            Bound::AtLeast(least) => (format!("≥ {least}{unit}"), measured >= least),
            Bound::AtMost(most) => (format!("≤ {most}{unit}"), measured <= most),
        };
        self.targets.push(match measured.is_nan() {
            true => format!("{what} | – | {target} | not measured"),
            false => {
                format!(
                    "{what} | {}{unit} | {target} | {}",
                    number(measured),
                    if holds { "yes" } else { "**no**" }
                )
            }
        });
    }

    pub fn print(&self, options: &Options, took: Duration) {
        let targets = [("what | measured | target | holds", self.targets.clone())];
        for (header, rows) in self
            .tables
            .iter()
            .chain(&targets)
            .filter(|table| !table.1.is_empty())
        {
            println!(
                "| {header} |\n|{}",
                "---|".repeat(header.split('|').count())
            );
            rows.iter().for_each(|row| println!("| {row} |"));
            println!();
        }
        let cores = std::thread::available_parallelism().map_or(0, usize::from);
        let rounds = options.rounds;
        let trial = options.trial.as_secs_f64();
        let took = took.as_secs();
        println!(
            "Rounds: {rounds}, with trials of {trial} s. Cores: {cores}. The run took {took} s."
        );
        println!(
            "Repeated deliveries: {}. Trials that began on a busy machine: {}.",
            self.repeats, self.busy_starts
        );
    }
}

/// Three significant digits, or a whole number with its thousands marked.
pub fn number(value: f64) -> String {
    match value {
        f64::INFINITY => "∞".to_owned(),
        1000.0.. => format!(
            "{},{:03}",
            value.round() as u64 / 1000,
            value.round() as u64 % 1000
        ),
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        0.0.. => format!("{value:.2}"),
        _ => "–".to_owned(),
    }
}
