//! Times a trial, and reads CPU time and memory from Linux's `/proc`.

use std::fs::{read_dir, read_to_string};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// The unit of CPU time in `/proc`, in seconds.
const TICK: f64 = 0.01;

/// What one sender did in one trial. Times are in seconds, and a figure that doesn't apply is NaN.
#[derive(Clone, Copy)]
pub struct Trial {
    pub per_second: f64,
    /// CPU time an item: of the server's own process, of this program, and of the rest of the machine, which is
    /// the database, the browser and the kernel's own threads.
    pub server_cpu: f64,
    pub bench_cpu: f64,
    pub other_cpu: f64,
    pub p50: f64,
    pub p99: f64,
    pub bytes: f64,
}

pub struct Meter {
    servers: Vec<u32>,
    started: Instant,
    before: [f64; 3],
}

impl Meter {
    pub fn start(servers: impl IntoIterator<Item = u32>) -> Result<Self> {
        let servers = Vec::from_iter(servers);
        Ok(Self {
            before: cpu_times(&servers)?,
            servers,
            started: Instant::now(),
        })
    }

    pub fn finish(self, items: usize) -> Result<Trial> {
        let per_second = items as f64 / self.started.elapsed().as_secs_f64();
        let after = cpu_times(&self.servers)?;
        let [machine, bench, server] =
            std::array::from_fn(|i| (after[i] - self.before[i]) / items as f64);
        Ok(Trial {
            per_second,
            server_cpu: server,
            bench_cpu: bench,
            other_cpu: (machine - bench - server).max(0.0),
            p50: f64::NAN,
            p99: f64::NAN,
            bytes: f64::NAN,
        })
    }
}

fn cpu_times(servers: &[u32]) -> Result<[f64; 3]> {
    Ok([
        machine_cpu()?,
        process_cpu(std::process::id())?,
        servers
            .iter()
            .copied()
            .map(process_cpu)
            .sum::<Result<_>>()?,
    ])
}

fn sum_ticks(line: &str, columns: &[usize]) -> Result<f64> {
    let fields: Vec<_> = line.split_ascii_whitespace().collect();
    columns
        .iter()
        .map(|&column| {
            Ok(fields
                .get(column)
                .context("a short line in /proc")?
                .parse::<f64>()?
                * TICK)
        })
        .sum()
}

fn machine_cpu() -> Result<f64> {
    // User, nice, system, and hard and soft interrupts.
    sum_ticks(
        &read_to_string("/proc/stat").context("the benchmark needs Linux's /proc")?,
        &[1, 2, 3, 6, 7],
    )
}

fn process_cpu(pid: u32) -> Result<f64> {
    let stat = read_to_string(format!("/proc/{pid}/stat")).context("the server has exited")?;
    // User and system time, counted from after the name, which may hold spaces.
    sum_ticks(stat.rsplit(')').next().unwrap_or_default(), &[11, 12])
}

/// The most that a process has held resident, in bytes.
pub fn peak_resident(pid: u32) -> Result<f64> {
    memory(pid, "VmHWM:")
}

fn memory(pid: u32, field: &str) -> Result<f64> {
    let status = read_to_string(format!("/proc/{pid}/status"))?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .with_context(|| format!("no {field} in /proc"))?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}

/// A process's own memory in MB and its descriptors; then how many processes it has below it, and their memory.
pub fn footprint(pid: u32) -> Result<[f64; 4]> {
    let parent = |stat: &str| {
        stat.rsplit(')')
            .next()?
            .split_ascii_whitespace()
            .nth(1)?
            .parse()
            .ok()
    };
    let all: Vec<(u32, u32)> = read_dir("/proc")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter_map(|pid| {
            Some((
                pid,
                parent(&read_to_string(format!("/proc/{pid}/stat")).ok()?)?,
            ))
        })
        .collect();
    let mut family = vec![pid];
    let mut done = 0;
    while let Some(&elder) = family.get(done) {
        family.extend(
            all.iter()
                .filter(|(_, parent)| *parent == elder)
                .map(|(child, _)| child),
        );
        done += 1;
    }
    let own = |pid: &u32| memory(*pid, "RssAnon:").unwrap_or(0.0) / 1e6;
    let descriptors = read_dir(format!("/proc/{pid}/fd"))?.count();
    Ok([
        own(&pid),
        descriptors as f64,
        (family.len() - 1) as f64,
        family[1..].iter().map(own).sum(),
    ])
}

/// Waits up to two seconds for the machine to fall idle, so that one trial's bookkeeping stays out of the next.
/// Returns whether it did.
pub async fn settle() -> Result<bool> {
    const WINDOW: Duration = Duration::from_millis(80);
    for _ in 0..25 {
        let before = machine_cpu()?;
        tokio::time::sleep(WINDOW).await;
        if machine_cpu()? - before < WINDOW.as_secs_f64() / 5.0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The nearest-rank percentile, with `share` from 0 to 1.
pub fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let rank = (share * values.len() as f64).ceil() as usize;
    values
        .get(rank.saturating_sub(1))
        .copied()
        .unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::percentile;

    #[test]
    fn percentiles_take_the_nearest_rank() {
        assert_eq!(percentile([3.0, f64::INFINITY, 1.0], 0.5), 3.0);
        assert_eq!(percentile((1..=400).map(f64::from), 0.99), 396.0);
        assert_eq!(
            [0.0, 1.0].map(|share| percentile([2.0, 1.0], share)),
            [1.0, 2.0]
        );
        assert!(percentile([], 0.5).is_nan());
    }
}
