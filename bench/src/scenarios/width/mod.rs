//! Every route, page, tool and command, on a small store and on a large one.

mod commands;
mod pages;
mod routes;
mod stopwatch;
mod tools;

use std::path::PathBuf;

use anyhow::Result;
use stopwatch::Stopwatch;

use super::large_store::LargeStore;
use crate::api::Api;
use crate::options::{Contender, Options, Scenario};
use crate::process::empty_database;
use crate::receiver::Receiver;
use crate::report::{Bound, Report, number};

const SMALL: u32 = 1000;
const TABLE: &str =
    "interface | call | small store, ms | large store, ms | large on PostgreSQL, ms";

/// What a tour works with.
struct Fixture<'a> {
    operator: &'a Api,
    /// The account that owns nearly everything in the store.
    owner: &'a Api,
    owner_id: &'a str,
    /// The destination at which all of its events wait.
    stuck: &'a str,
    /// A URL for new destinations. Whatever is sent there is hung up on.
    url: String,
    folder: PathBuf,
}

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if !options.runs(Scenario::Width) || !options.includes(Contender::Renderhook) {
        return Ok(());
    }
    let fill = async |events| LargeStore::start(options, events, include_str!("history.sql")).await;
    let small = tour(options, &fill(SMALL).await?, true).await?;
    let mut store = fill(options.stored).await?;
    let large = tour(options, &store, true).await?;
    let mut shared = Stopwatch::default();
    // Moving the store takes minutes, so only when asked for by name.
    if !options.among(&[], &[Contender::Postgres]).is_empty() {
        let mut moving = Stopwatch::default();
        move_to_postgres(options, &mut store, &mut moving).await?;
        shared = tour(options, &store, false).await?.and(moving);
    }

    let mut calls: Vec<_> = large
        .calls()
        .chain(shared.calls().filter(|call| large.median(call).is_nan()))
        .collect();
    calls.sort_by(|a, b| {
        a.0.cmp(b.0)
            .then(large.median(b).total_cmp(&large.median(a)))
    });
    for call in calls {
        let cells = [&small, &large, &shared]
            .map(|times| number(times.median(call)))
            .join(" | ");
        report.row(TABLE, format!("{} | `{}` | {cells}", call.0, call.1));
    }
    let slowest = large
        .calls()
        .filter(|call| call.0 == "page")
        .map(|call| large.median(call))
        .fold(0.0, f64::max);
    report.target(
        "slowest dashboard page",
        slowest,
        Bound::AtMost(50.0),
        " ms",
    );
    Ok(())
}

async fn tour(options: &Options, store: &LargeStore, is_embedded: bool) -> Result<Stopwatch> {
    let receiver = Receiver::start(&options.tls, 1)?;
    let mut watch = Stopwatch::default();
    let fixture = Fixture {
        operator: &store.server.api,
        owner: &store.owner.api,
        owner_id: &store.owner.id,
        stuck: &store.stuck,
        url: receiver.reserve(0).0,
        folder: store.server.cluster.nodes[0].folder.path().into(),
    };
    // Pages go first, while the newest event and destination are still the crowded ones.
    for _ in 0..options.rounds {
        pages::visit(&mut watch, &fixture).await?;
    }
    for round in 1..=options.rounds {
        eprintln!("every route, tool and command, round {round}");
        routes::call_all(&mut watch, &fixture).await?;
        tools::call_all(&mut watch, &fixture).await?;
        commands::run_all(&mut watch, &fixture, &options.server()?).await?;
    }
    if is_embedded {
        commands::run_whole_store_commands(&mut watch, &fixture, &options.server()?).await?;
    }
    routes::require_all_timed(&watch, &fixture).await?;
    Ok(watch)
}

async fn move_to_postgres(
    options: &Options,
    store: &mut LargeStore,
    watch: &mut Stopwatch,
) -> Result<()> {
    let url = empty_database(options, "moved").await?;
    let process = &mut store.server.cluster.nodes[0];
    let files = format!("file://{}", process.folder.path().join("shared").display());
    process.kill().await?;
    let mut command = tokio::process::Command::new(options.server()?);
    command
        .args([
            "move",
            "--to",
            url.as_str(),
            "--files-url",
            &files,
            "--data",
        ])
        .arg(process.folder.path().join("data"));
    watch.run("move", &mut command).await?;
    process.set("RENDERHOOK_DATABASE_URL", url.as_str());
    process.set("RENDERHOOK_FILES_URL", &files);
    process.start_again().await
}
