//! Deliveries a second when publishers never pause.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::load::Workload;
use crate::meter::{Meter, Trial};
use crate::options::Contender::{Postgres, Relay, Renderhook, Svix};
use crate::options::{Options, Scenario};
use crate::receiver::Receiver;
use crate::report::{Bound, Report, Results};
use crate::sender::{SENDERS, Sender, WorkloadSpec};

const TABLE: &str =
    "flood | sender | events/s | range | server CPU, µs | other CPU, µs | bench CPU, µs";

/// Each with the multiple of Svix's rate that is its target.
const FLOODS: [(Scenario, &str, WorkloadSpec, f64); 7] = [
    (
        Scenario::Flood,
        "50 destinations",
        WorkloadSpec::USUAL,
        15.0,
    ),
    (
        Scenario::Single,
        "1 destination",
        WorkloadSpec {
            accounts: 1,
            ..WorkloadSpec::USUAL
        },
        5.0,
    ),
    (
        Scenario::Wide,
        "5,000 destinations",
        WorkloadSpec {
            accounts: 5_000,
            ..WorkloadSpec::USUAL
        },
        5.0,
    ),
    (
        Scenario::Fanout,
        "10 destinations an account",
        WorkloadSpec {
            destinations_each: 10,
            ..WorkloadSpec::USUAL
        },
        5.0,
    ),
    (
        Scenario::Large,
        "64 KiB events",
        WorkloadSpec {
            data_bytes: 64 << 10,
            ..WorkloadSpec::USUAL
        },
        7.0,
    ),
    (
        Scenario::Idempotent,
        "idempotency keys",
        WorkloadSpec {
            idempotency_keys: true,
            ..WorkloadSpec::USUAL
        },
        5.0,
    ),
    (
        Scenario::Batch,
        "batches of 100",
        WorkloadSpec {
            batch_size: 100,
            ..WorkloadSpec::USUAL
        },
        25.0,
    ),
];
const POSTGRES_TARGET: f64 = 10.0;

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    for (scenario, work, spec, target) in FLOODS.into_iter().filter(|flood| options.runs(flood.0)) {
        let usual = if scenario == Scenario::Flood {
            &SENDERS[..]
        } else {
            &[Renderhook, Relay, Svix]
        };
        let mut senders = Vec::new();
        for contender in options.among(usual, &SENDERS) {
            senders.push(Sender::start(options, contender).await?);
        }
        let participants: Vec<_> = senders
            .iter()
            .map(|sender| (sender.contender.name(), sender))
            .collect();
        let results = compare(options, report, work, spec, &participants).await?;

        let beside_svix = |name| results.of(name).rate() / results.of(Svix.name()).rate();
        report.target(
            &format!("flood, {work}"),
            beside_svix(Renderhook.name()),
            Bound::AtLeast(target),
            "× Svix",
        );
        if scenario == Scenario::Flood {
            report.target(
                "flood on PostgreSQL",
                beside_svix(Postgres.name()),
                Bound::AtLeast(POSTGRES_TARGET),
                "× Svix",
            );
        }
    }
    Ok(())
}

/// Floods each named sender in turn, and adds their rows to the table.
pub async fn compare(
    options: &Options,
    report: &mut Report,
    work: &str,
    spec: WorkloadSpec,
    participants: &[(&'static str, &Sender)],
) -> Result<Results> {
    let receiver = Receiver::start(&options.tls, spec.destinations())?;
    let mut workloads = Vec::new();
    for (_, sender) in participants {
        workloads.push(
            sender
                .create_workload(&receiver, 0, spec.for_contender(sender.contender))
                .await?,
        );
    }
    let names: Vec<_> = participants
        .iter()
        .map(|participant| participant.0)
        .collect();
    let trial = async |position: usize| {
        receiver.hang_up();
        run_trial(
            options,
            participants[position].1,
            &workloads[position],
            options.trial,
        )
        .await
    };
    let results = report.interleave(options, work, &names, trial).await?;
    report.repeats += workloads
        .iter()
        .map(|workload| workload.ledger.repeats())
        .sum::<usize>();
    add_rows(report, work, &results);
    Ok(results)
}

pub fn add_rows(report: &mut Report, work: &str, results: &Results) {
    for (name, series) in &results.0 {
        report.row(
            TABLE,
            format!(
                "{work} | {name} | {} | {}",
                series.rate_cells(),
                series.cpu_cells(1e6)
            ),
        );
    }
}

/// Warms up, then measures a flood that lasts `length`.
pub async fn run_trial(
    options: &Options,
    sender: &Sender,
    workload: &Arc<Workload>,
    length: Duration,
) -> Result<Trial> {
    workload.warm_up().await?;
    // A flood needs several connections to each destination.
    workload.flood(options.trial / 10).await?;
    let before = workload.ledger.arrived();
    let meter = Meter::start(sender.cluster.pids())?;
    workload.flood(length).await?;
    meter.finish(workload.ledger.arrived() - before)
}
