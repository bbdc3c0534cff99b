//! Deliveries a second when publishers never pause.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::load::Audience;
use crate::meter::{Meter, Turn};
use crate::options::Contender::{Postgres, Relay, Renderhook, Svix};
use crate::options::{Options, Scenario};
use crate::receiver::Receiver;
use crate::report::{Bound, Report, Results};
use crate::sender::{SENDERS, Sender, Shape};

const TABLE: &str =
    "flood | sender | events/s | range | server CPU, µs | other CPU, µs | bench CPU, µs";

/// Each with the multiple of Svix's rate that is its target.
const FLOODS: [(Scenario, &str, Shape, f64); 7] = [
    (Scenario::Flood, "50 destinations", Shape::USUAL, 15.0),
    (
        Scenario::Single,
        "1 destination",
        Shape {
            accounts: 1,
            ..Shape::USUAL
        },
        5.0,
    ),
    (
        Scenario::Wide,
        "5,000 destinations",
        Shape {
            accounts: 5_000,
            ..Shape::USUAL
        },
        5.0,
    ),
    (
        Scenario::Fanout,
        "10 destinations an account",
        Shape {
            destinations_each: 10,
            ..Shape::USUAL
        },
        5.0,
    ),
    (
        Scenario::Large,
        "64 KiB events",
        Shape {
            data_bytes: 64 << 10,
            ..Shape::USUAL
        },
        7.0,
    ),
    (
        Scenario::Idempotent,
        "idempotency keys",
        Shape {
            idempotency_keys: true,
            ..Shape::USUAL
        },
        5.0,
    ),
    (
        Scenario::Batch,
        "batches of 100",
        Shape {
            batch_size: 100,
            ..Shape::USUAL
        },
        25.0,
    ),
];
const POSTGRES_TARGET: f64 = 10.0;

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    for (scenario, work, shape, target) in FLOODS.into_iter().filter(|flood| options.runs(flood.0))
    {
        let usual = if scenario == Scenario::Flood {
            &SENDERS[..]
        } else {
            &[Renderhook, Relay, Svix]
        };
        let mut senders = Vec::new();
        for contender in options.among(usual, &SENDERS) {
            senders.push(Sender::start(options, contender).await?);
        }
        let entrants: Vec<_> = senders
            .iter()
            .map(|sender| (sender.contender.name(), sender))
            .collect();
        let results = compare(options, report, work, shape, &entrants).await?;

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
    shape: Shape,
    entrants: &[(&'static str, &Sender)],
) -> Result<Results> {
    let receiver = Receiver::start(&options.tls, shape.destinations())?;
    let mut audiences = Vec::new();
    for (_, sender) in entrants {
        audiences.push(
            sender
                .enrol(&receiver, 0, shape.for_contender(sender.contender))
                .await?,
        );
    }
    let names: Vec<_> = entrants.iter().map(|entrant| entrant.0).collect();
    let turn = async |place: usize| {
        receiver.hang_up();
        take_turn(options, entrants[place].1, &audiences[place], options.turn).await
    };
    let results = report.interleave(options, work, &names, turn).await?;
    report.repeats += audiences
        .iter()
        .map(|audience| audience.ledger.repeats())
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
pub async fn take_turn(
    options: &Options,
    sender: &Sender,
    audience: &Arc<Audience>,
    length: Duration,
) -> Result<Turn> {
    audience.warm_up().await?;
    // A flood needs several connections to each destination.
    audience.flood(options.turn / 10).await?;
    let (before, meter) = (
        audience.ledger.arrived(),
        Meter::start(sender.cluster.pids())?,
    );
    audience.flood(length).await?;
    meter.finish(audience.ledger.arrived() - before)
}
