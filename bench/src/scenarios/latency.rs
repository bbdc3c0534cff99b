//! Time from publishing to receipt under a light load, alone and beside receivers that never respond.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::timeout;

use crate::load::Workload;
use crate::meter::{self, Meter, Trial, percentile};
use crate::options::Contender::{Relay, Renderhook, Svix};
use crate::options::{Options, Scenario};
use crate::receiver::Receiver;
use crate::report::{Bound, Report, Results, number};
use crate::sender::{SENDERS, Sender, WorkloadSpec};

const TABLE: &str =
    "100 events/s | sender | p50, ms | p99, ms | server CPU, µs | other CPU, µs | bench CPU, µs";
/// 100 events a second.
const GAP: Duration = Duration::from_millis(10);
/// Events waiting for the hung receivers, in all.
const WAITING: usize = 2_000;
/// An event that hasn't arrived this long after the trial is stuck behind them, and its latency counts as infinite.
const GRACE: Duration = Duration::from_millis(500);

/// Each with its number of hung receivers.
const NEIGHBOURS: [(Scenario, &str, usize); 2] = [
    (
        Scenario::HungOne,
        "beside a hung receiver with 2,000 waiting",
        1,
    ),
    (Scenario::HungMany, "beside 1,000 hung receivers", 1_000),
];

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if options.runs(Scenario::Cold) {
        compare_cold(options, report).await?;
    }
    let neighbours: Vec<_> = NEIGHBOURS
        .into_iter()
        .filter(|case| options.runs(case.0))
        .collect();
    if neighbours.is_empty() && !options.runs(Scenario::Latency) {
        return Ok(());
    }
    let alone = compare_beside(options, report, "alone", 0).await?;
    let ours = alone.of(Renderhook.name());
    let theirs = alone.of(Svix.name());
    let [p50, p99]: [fn(&Trial) -> f64; 2] = [|trial| trial.p50, |trial| trial.p99];
    for (what, figure) in [
        ("publish to receipt, p50", p50),
        ("publish to receipt, p99", p99),
    ] {
        report.target(
            what,
            ours.median(figure) / theirs.median(figure),
            Bound::AtMost(0.5),
            "× Svix",
        );
    }
    for (_, work, hung) in neighbours {
        let beside = compare_beside(options, report, work, hung)
            .await?
            .of(Renderhook.name());
        report.target(
            &format!("p99 {work}"),
            beside.median(p99) / ours.median(p99),
            Bound::AtMost(3.0),
            "× alone",
        );
    }
    Ok(())
}

struct Participant {
    sender: Sender,
    healthy: Arc<Workload>,
    neighbours: Arc<Workload>,
}

/// Starts the senders, and compares them beside `hung` receivers.
async fn compare_beside(
    options: &Options,
    report: &mut Report,
    work: &str,
    hung: usize,
) -> Result<Results> {
    let usual = if hung == 0 {
        &[Renderhook, Relay, Svix][..]
    } else {
        &[Renderhook, Svix]
    };
    let mut senders = Vec::new();
    for contender in options.among(usual, &SENDERS) {
        senders.push(Sender::start(options, contender).await?);
    }
    compare(options, report, work, hung, senders).await
}

pub async fn compare(
    options: &Options,
    report: &mut Report,
    work: &str,
    hung: usize,
    senders: Vec<Sender>,
) -> Result<Results> {
    let receiver = Receiver::start(&options.tls, WorkloadSpec::USUAL.destinations() + hung)?;
    let mut participants = Vec::new();
    for sender in senders {
        participants.push(Participant::new(sender, &receiver, hung).await?);
    }
    let names: Vec<_> = participants
        .iter()
        .map(|participant| participant.sender.contender.name())
        .collect();
    let trial = async |position: usize| {
        receiver.hang_up();
        participants[position].run_trial(options.trial * 2).await
    };
    let results = report.interleave(options, work, &names, trial).await?;
    report.repeats += participants
        .iter()
        .map(|participant| participant.healthy.ledger.repeats())
        .sum::<usize>();
    add_rows(report, work, &results);
    Ok(results)
}

/// Renderhook gets a new store for every round, while Svix keeps its warm one.
async fn compare_cold(options: &Options, report: &mut Report) -> Result<()> {
    let receiver = Receiver::start(&options.tls, WorkloadSpec::USUAL.destinations())?;
    let contenders = options.among(&[Renderhook, Svix], &SENDERS);
    let names: Vec<_> = contenders
        .iter()
        .map(|contender| contender.name())
        .collect();
    let mut svix = None;
    let work = "a new store";
    let trial = async |position: usize| {
        let contender = contenders[position];
        let participant = match svix.take_if(|_| contender == Svix) {
            Some(warm) => warm,
            None => {
                Participant::new(Sender::start(options, contender).await?, &receiver, 0).await?
            }
        };
        receiver.hang_up();
        let trial = participant.run_trial(options.trial * 2).await;
        if contender == Svix {
            svix = Some(participant);
        }
        trial
    };
    let results = report.interleave(options, work, &names, trial).await?;
    add_rows(report, work, &results);
    let [ours, theirs] =
        [Renderhook, Svix].map(|contender| results.of(contender.name()).median(|trial| trial.p99));
    report.target(
        "p99 on a new store",
        ours / theirs,
        Bound::AtMost(0.5),
        "× Svix",
    );
    Ok(())
}

fn add_rows(report: &mut Report, work: &str, results: &Results) {
    for (name, series) in &results.0 {
        let [p50, p99] = [
            series.median(|trial| trial.p50),
            series.median(|trial| trial.p99),
        ]
        .map(|time| number(time * 1e3));
        report.row(
            TABLE,
            format!(
                "{work} | {name} | {p50} | {p99} | {}",
                series.cpu_cells(1e6)
            ),
        );
    }
}

impl Participant {
    async fn new(sender: Sender, receiver: &Receiver, hung: usize) -> Result<Self> {
        let healthy = sender
            .create_workload(receiver, 0, WorkloadSpec::USUAL)
            .await?;
        let spec = WorkloadSpec {
            accounts: hung,
            ..WorkloadSpec::USUAL
        };
        let neighbours = sender
            .create_workload(receiver, WorkloadSpec::USUAL.destinations(), spec)
            .await?;
        Ok(Self {
            sender,
            healthy,
            neighbours,
        })
    }

    async fn run_trial(&self, length: Duration) -> Result<Trial> {
        let Self {
            sender,
            healthy,
            neighbours,
        } = self;
        healthy.warm_up().await?;
        if neighbours.spec.accounts > 0 {
            neighbours.hung.send_replace(true);
            neighbours.pace(WAITING, Duration::ZERO).await?;
            // The sender is still opening its connections to them.
            meter::settle().await?;
        }

        let count = length.div_duration_f64(GAP).ceil() as usize;
        let first = healthy.ledger.published();
        let meter = Meter::start(sender.cluster.pids())?;
        healthy.pace(count, GAP).await?;
        timeout(GRACE, healthy.ledger.drain())
            .await
            .unwrap_or(Ok(()))?;
        let latencies = healthy.ledger.latencies(first);
        let [p50, p99] = [0.5, 0.99].map(|share| percentile(latencies.iter().copied(), share));
        let trial = Trial {
            p50,
            p99,
            ..meter.finish(count)?
        };

        // Now everything must arrive, which also leaves no work behind for another sender's trial.
        neighbours.hung.send_replace(false);
        neighbours.ledger.drain().await?;
        healthy.ledger.drain().await?;
        Ok(trial)
    }
}
