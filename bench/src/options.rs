//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use tempfile::TempDir;
use url::Url;

use crate::cluster::Topology;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scenario {
    /// Flood to 50 destinations, on SQLite and on PostgreSQL
    Flood,
    /// Flood to one destination
    Single,
    /// Flood to 5,000 destinations
    Wide,
    /// Flood with ten destinations an account
    Fanout,
    /// Flood of 64 KiB events
    Large,
    /// Flood with idempotency keys
    Idempotent,
    /// Flood with a service key, against the publish key
    ServiceKey,
    /// Flood in batches of 100 events
    Batch,
    /// Flood for a minute with expiry running, to accounts in random order
    Sustained,
    /// Flood with PostgreSQL 1 ms away, on one node and on three
    Remote,
    /// Latency on three nodes with PostgreSQL 1 ms away
    RemoteLatency,
    /// Renders on three nodes with PostgreSQL 1 ms away
    RemoteRenders,
    /// Flood from 256 publishers with PostgreSQL 5 ms away, on one node and on three
    Distant,
    /// Latency in the first seconds of a new store
    Cold,
    /// Flood, large, and the scenarios from batch to cold
    Store,
    /// From publishing to receipt at 100 events a second
    Latency,
    /// The same beside a hung receiver with 2,000 events waiting
    HungOne,
    /// The same beside 1,000 hung receivers
    HungMany,
    /// Flood, memory and bulk operations on a large store
    Backlog,
    /// Events accepted by `renderhook receive`
    Receive,
    /// A one-page invoice
    Invoice,
    /// The invoice from 20 accounts in turn
    Accounts,
    /// A 1200×630 PNG
    Png,
    /// A 400-row report
    Report,
    /// A chart drawn by JavaScript
    Chart,
    /// A saved, branded invoice against its raw HTML
    Branded,
    /// A batch of invoices with its archive, against the same invoices sent singly
    MonthEnd,
    /// The time to check and queue a batch of 10,000 invoices
    Accept,
    /// The invoice as a tagged PDF
    Tagged,
    /// The e-invoice as PDF/A-3b with Factur-X, against the same pages as a plain PDF
    FacturX,
    /// A table of 300 pages, and the memory limit that it needs
    LongTable,
    /// Every route, page, tool and command, on a small store and on a large one
    Width,
    /// Mixed renders and events with failing receivers, for --minutes; only when named
    Soak,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Contender {
    /// Renderhook on its embedded store
    Renderhook,
    /// Renderhook on PostgreSQL (needs --database-url)
    Postgres,
    /// The ceiling: signs and forwards, stores nothing
    Relay,
    /// Svix (needs --svix-command)
    Svix,
    /// Puppeteer on the same browser, a tab a job
    Puppeteer,
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Renderhook => "Renderhook",
            Self::Postgres => "Renderhook on PostgreSQL",
            Self::Relay => "relay",
            Self::Svix => "Svix",
            Self::Puppeteer => "Puppeteer",
        }
    }
}

/// Measures Renderhook beside its peers. Tables go to standard output, progress to standard error.
#[derive(Parser)]
pub struct Options {
    /// What to measure [default: all but the soak]
    scenarios: Vec<Scenario>,
    /// Who takes part [default: all that are configured]
    #[arg(long, value_delimiter = ',')]
    senders: Vec<Contender>,
    /// Trials for each sender; figures are medians over them
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    pub rounds: u16,
    /// Length of a trial; trials that measure latency last twice as long
    #[arg(long = "seconds", value_name = "SECONDS", default_value = "2", value_parser = parse_seconds)]
    pub trial: Duration,
    /// Events in the large store, each waiting after five attempts
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1000..))]
    pub stored: u32,
    /// Invoices in each trial of month-end
    #[arg(long, default_value_t = 2000)]
    pub invoices: usize,
    /// Length of the soak
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    pub minutes: u16,
    /// The renderhook binary [default: the one beside this program]
    #[arg(long, env = "BENCH_SERVER")]
    server: Option<PathBuf>,
    /// The browser for both Renderhook and Puppeteer [default: found on PATH]
    #[arg(long, env = "BENCH_BROWSER")]
    browser: Option<PathBuf>,
    /// A PostgreSQL on which the benchmark may create and drop databases of its own
    #[arg(long, env = "BENCH_DATABASE_URL", hide_env_values = true)]
    pub database_url: Option<Url>,
    /// Nodes of Renderhook on PostgreSQL and of Svix, where the scenario does not set their number
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=9))]
    nodes: u8,
    /// Added to each round trip to PostgreSQL and Redis, where the scenario does not set it
    #[arg(long, value_name = "MILLISECONDS", default_value = "0", value_parser = parse_milliseconds)]
    delay: Duration,
    /// A program that starts one Svix node on the address that is its argument
    #[arg(long, env = "BENCH_SVIX_COMMAND", requires_all = ["svix_token", "database_url", "redis_url"])]
    pub svix_command: Option<PathBuf>,
    /// A throwaway Redis, for Svix's queue
    #[arg(long, env = "BENCH_REDIS_URL", hide_env_values = true)]
    pub redis_url: Option<Url>,
    /// Svix's bearer token
    #[arg(long, env = "BENCH_SVIX_TOKEN", hide_env_values = true)]
    pub svix_token: Option<String>,
    /// Folder of the receiver's cert.pem and key.pem, made if missing
    #[arg(long, env = "BENCH_TLS", default_value = "target/bench/tls")]
    pub tls: PathBuf,
    /// Where temporary stores go. Not the system's temporary folder, which may be memory and make syncing free
    #[arg(long, env = "BENCH_WORK_DIR", default_value = "target/bench")]
    work_dir: PathBuf,
    /// Be the relay, on this address
    #[arg(long, hide = true)]
    pub relay: Option<SocketAddr>,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn parse_milliseconds(text: &str) -> Result<Duration> {
    Ok(parse_seconds(text)? / 1000)
}

impl Options {
    pub fn topology(&self) -> Topology {
        Topology {
            nodes: self.nodes.into(),
            delay: self.delay,
        }
    }

    pub fn runs(&self, scenario: Scenario) -> bool {
        use Scenario::*;
        let is_about_the_store = matches!(
            scenario,
            Flood
                | Large
                | Batch
                | Sustained
                | Remote
                | RemoteLatency
                | RemoteRenders
                | Distant
                | Cold
        );
        self.scenarios.contains(&scenario)
            || is_about_the_store && self.scenarios.contains(&Store)
            || self.scenarios.is_empty() && scenario != Soak
    }

    /// Those of `usual` that are measured. One that is asked for by name does so even if it isn't usual.
    pub fn among(&self, usual: &[Contender], possible: &[Contender]) -> Vec<Contender> {
        if !self.senders.is_empty() {
            return possible
                .iter()
                .copied()
                .filter(|contender| self.senders.contains(contender))
                .collect();
        }
        let configured = |contender: &Contender| match contender {
            Contender::Postgres => self.database_url.is_some(),
            Contender::Svix => self.svix_command.is_some(),
            _ => true,
        };
        usual.iter().copied().filter(configured).collect()
    }

    pub fn includes(&self, contender: Contender) -> bool {
        !self.among(&[contender], &[contender]).is_empty()
    }

    pub fn server(&self) -> Result<PathBuf> {
        Ok(self
            .server
            .clone()
            .unwrap_or(std::env::current_exe()?.with_file_name("renderhook")))
    }

    pub fn browser(&self) -> Result<PathBuf> {
        renderhook_render::find_browser(self.browser.as_deref())
            .context("no Chromium found; name one with --browser")
    }

    pub fn scratch_folder(&self) -> Result<TempDir> {
        std::fs::create_dir_all(&self.work_dir)?;
        Ok(TempDir::with_prefix_in("run-", &self.work_dir)?)
    }
}
