//! A store with a million events waiting and five million attempts: its flood, its memory,
//! and what bulk operations on it do to other accounts' requests.

use std::cell::Cell;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::json;
use tokio::time::sleep;

use super::flood;
use crate::api::{self, Account, Api, text};
use crate::meter::{self, percentile};
use crate::options::{Contender, Options, Scenario};
use crate::report::{Bound, Report, number};
use crate::sender::{Sender, WorkloadSpec};

const TABLE: &str =
    "on the large store | took, s | others' requests | p50, ms | p99, ms | slowest, ms";
/// Another account's request counts as stalled past this.
const STALL_MS: f64 = 100.0;

pub struct LargeStore {
    pub server: Sender,
    pub owner: Account,
    /// The destination at which every event waits.
    pub stuck: String,
    /// The destination at which a fifth of the events have failed, and the rest were missed.
    pub failed: String,
    /// Serves both, and never responds.
    _receiver: TcpListener,
}

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if !options.runs(Scenario::Backlog) || !options.includes(Contender::Renderhook) {
        return Ok(());
    }
    let store = LargeStore::start(options, options.stored, "").await?;
    let empty = Sender::start(options, Contender::Renderhook).await?;
    let participants = [("empty store", &empty), ("large store", &store.server)];
    let results = flood::compare(
        options,
        report,
        "50 destinations",
        WorkloadSpec::USUAL,
        &participants,
    )
    .await?;
    let share = results.of("large store").rate() / results.of("empty store").rate();
    report.target(
        "flood on the large store",
        share * 100.0,
        Bound::AtLeast(80.0),
        "% of empty",
    );

    store.time_operations(options, report).await?;
    let peak = meter::peak_resident(store.server.cluster.nodes[0].pid)?;
    report.target(
        "peak resident memory on the large store",
        peak / 1e6,
        Bound::AtMost(100.0),
        " MB",
    );
    Ok(())
}

impl LargeStore {
    /// `more` is SQL that runs after `large_store.sql`.
    pub async fn start(options: &Options, events: u32, more: &str) -> Result<Self> {
        let mut server = Sender::start(options, Contender::Renderhook).await?;
        let owner = server.api.create_account().await?;
        let receiver = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let register = async |path| {
            let url = format!("https://{}/{path}", receiver.local_addr()?);
            text(
                &owner.api.post("/v1/webhooks", &json!({"url": url})).await?,
                "/id",
            )
        };
        let stuck = register("stuck").await?;
        let failed = register("failed").await?;

        eprintln!("filling a store with {events} events");
        let process = &mut server.cluster.nodes[0];
        process.kill().await?;
        fill(
            &process.folder.path().join("data/renderhook.db"),
            events,
            &stuck,
            &failed,
            more,
        )?;
        process.start_again().await?;
        Ok(Self {
            server,
            owner,
            stuck,
            failed,
            _receiver: receiver,
        })
    }

    /// Each runs once, since it changes the store.
    async fn time_operations(&self, options: &Options, report: &mut Report) -> Result<()> {
        let Self {
            server,
            owner,
            stuck,
            failed,
            ..
        } = self;
        let bystander = Bystander {
            operator: &server.api,
            account: server.api.create_account().await?,
        };
        let failed_events = options.stored.div_ceil(5);

        let nothing = async {
            sleep(options.trial).await;
            Ok(())
        };
        bystander.watch(report, "nothing", nothing).await?;

        let list = async {
            // No event has this type, so the filter has the whole log to go through.
            let paths = [
                "/v1/webhooks",
                &format!("/v1/webhooks/{stuck}/deliveries"),
                "/v1/events",
                "/v1/events?type=render.failed",
            ];
            let end = Instant::now() + options.trial;
            for path in paths.iter().cycle().take_while(|_| Instant::now() < end) {
                get(&owner.api, path).await?;
            }
            get(&server.api, "/metrics").await
        };
        let requeue = async |operation: &str, body, field: &str, expected: u32| {
            let response = owner
                .api
                .post(&format!("/v1/webhooks/{failed}/{operation}"), &body)
                .await?;
            ensure!(
                response[field] == expected,
                "{operation} returned {response}, not {expected}"
            );
            Ok(())
        };
        let replay = requeue("replay", json!({}), "replayed", failed_events);
        let since = json!({"since": "2000-01-01T00:00:00Z"});
        let recover = requeue(
            "recover",
            since,
            "recovered",
            options.stored - failed_events,
        );
        let delete = async {
            api::send(
                owner
                    .api
                    .request(Method::DELETE, &format!("/v1/webhooks/{stuck}")),
            )
            .await?;
            // The rows go in the background, after the response.
            sleep(options.trial * 2).await;
            Ok(())
        };
        let slowest = [
            bystander.watch(report, "list", list).await?,
            bystander.watch(report, "replay", replay).await?,
            bystander.watch(report, "recover", recover).await?,
            bystander.watch(report, "delete", delete).await?,
        ];
        let what = "slowest other request during list, replay, recover and delete";
        report.target(
            what,
            percentile(slowest, 1.0),
            Bound::AtMost(STALL_MS),
            " ms",
        );
        Ok(())
    }
}

fn fill(database: &Path, events: u32, stuck: &str, failed: &str, more: &str) -> Result<()> {
    let connection = rusqlite::Connection::open(database)?;
    let data = json!({"pad": "x".repeat(WorkloadSpec::USUAL.data_bytes)}).to_string();
    let given =
        "CREATE TEMP TABLE given AS SELECT ?1 AS events, ?2 AS stuck, ?3 AS failed, ?4 AS data";
    connection.execute(given, (events, stuck, failed, data))?;
    let script = include_str!("large_store.sql");
    Ok(connection.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; BEGIN; {script} {more} COMMIT;"
    ))?)
}

async fn get(api: &Api, path: &str) -> Result<()> {
    api::send(api.request(Method::GET, path))
        .await?
        .bytes()
        .await?;
    Ok(())
}

/// Another account, which goes on writing and reading.
struct Bystander<'a> {
    operator: &'a Api,
    account: Account,
}

impl Bystander<'_> {
    /// Times its requests while `operation` runs. Returns the slowest, in milliseconds.
    async fn watch(
        &self,
        report: &mut Report,
        name: &str,
        operation: impl Future<Output = Result<()>>,
    ) -> Result<f64> {
        eprintln!("on the large store: {name}");
        let started = Instant::now();
        let done = Cell::new(false);
        let operation = async {
            operation.await?;
            done.set(true);
            Ok(started.elapsed().as_secs_f64())
        };
        let (took, times) = tokio::try_join!(operation, self.requests_until(&done))?;
        let [p50, p99, slowest] =
            [0.5, 0.99, 1.0].map(|share| percentile(times.iter().copied(), share));
        let cells = [p50, p99, slowest].map(number).join(" | ");
        report.row(
            TABLE,
            format!("{name} | {} | {} | {cells}", number(took), times.len()),
        );
        Ok(slowest)
    }

    async fn requests_until(&self, done: &Cell<bool>) -> Result<Vec<f64>> {
        let event = json!({"account_id": self.account.id, "type": "render.succeeded", "data": {}});
        let mut times = Vec::new();
        while !done.get() {
            let started = Instant::now();
            if times.len() % 2 == 0 {
                self.operator.post("/v1/events", &event).await?;
            } else {
                get(&self.account.api, "/v1/webhooks").await?;
            }
            times.push(started.elapsed().as_secs_f64() * 1e3);
            sleep(Duration::from_millis(2)).await;
        }
        Ok(times)
    }
}
