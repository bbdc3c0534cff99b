//! Files a second through the HTTP API, each one stored and downloaded, beside Puppeteer.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::api::{self, Api, text};
use crate::meter::{Meter, Trial, percentile};
use crate::options::{Contender, Options, Scenario};
use crate::process::Process;
use crate::puppeteer::Puppeteer;
use crate::report::{Bound, Report, Results, number};

const TABLE: &str =
    "render | by | files/s | range | kB | server CPU, ms | browser CPU, ms | bench CPU, ms";
/// Jobs under way at once.
const LANES: usize = 3;
/// Stands in a document for the job's number, so that no two are the same.
pub const NUMBER: &str = "@NUMBER@";

const INVOICE: &str = include_str!("../../documents/invoice.html");
const CARD: &str = include_str!("../../documents/card.html");
/// Each with its number of accounts, and the multiple of Puppeteer's rate that is its target.
const DOCUMENTS: [(Scenario, &str, &str, usize, f64); 6] = [
    (Scenario::Invoice, "one-page invoice", INVOICE, 1, 7.0),
    (
        Scenario::Accounts,
        "the invoice from 20 accounts",
        INVOICE,
        20,
        2.0,
    ),
    (Scenario::Tagged, "tagged invoice", INVOICE, 1, 4.0),
    (Scenario::Png, "1200×630 PNG", CARD, 1, 2.5),
    (
        Scenario::Report,
        "400-row report",
        include_str!("../../documents/report.html"),
        1,
        1.0,
    ),
    (
        Scenario::Chart,
        "JavaScript chart",
        include_str!("../../documents/chart.html"),
        1,
        2.0,
    ),
];

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let documents: Vec<_> = DOCUMENTS
        .into_iter()
        .filter(|document| options.runs(document.0))
        .collect();
    let both = [Contender::Renderhook, Contender::Puppeteer];
    let contenders = options.among(&both, &both);
    if documents.is_empty() || contenders.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = contenders
        .iter()
        .map(|contender| contender.name())
        .collect();
    let mut server = None;
    let mut puppeteer = None;
    for contender in &contenders {
        match contender {
            Contender::Puppeteer => puppeteer = Some(Puppeteer::start(&options.browser()?)?),
            _ => server = Some(start_server(options).await?),
        }
    }

    for (scenario, work, html, accounts, target) in documents {
        let html = html.replace("@ROWS@", &report_rows());
        let image = (scenario == Scenario::Png).then(|| json!({"width": 1200, "height": 630}));
        let request = match scenario {
            Scenario::Png => {
                json!({"html": html, "image": {"format": "png", "width": 1200, "height": 630}})
            }
            Scenario::Tagged => json!({"html": html, "pdf": {"tagged": true}}),
            Scenario::Chart => json!({"html": html, "javascript": {"mode": "enabled"}}),
            _ => json!({"html": html}),
        };
        let accounts = try_join_all(
            server
                .iter()
                .flat_map(|server| (0..accounts).map(|_| server.api.create_account())),
        );
        let jobs = Jobs::new(
            accounts
                .await?
                .into_iter()
                .map(|account| account.api)
                .collect(),
            &request,
        );

        let trial = async |position: usize| match puppeteer
            .as_mut()
            .filter(|_| contenders[position] == Contender::Puppeteer)
        {
            Some(puppeteer) => {
                let trial = |length: Duration| json!({"html": html, "image": image, "tagged": scenario == Scenario::Tagged, "milliseconds": length.as_millis(), "lanes": LANES});
                run_trial(options, puppeteer.pid, async |length| {
                    puppeteer.render(&trial(length)).await
                })
                .await
            }
            None => {
                jobs.run_trial(options, server.as_ref().map(|server| server.pid))
                    .await
            }
        };
        let results = report.interleave(options, work, &names, trial).await?;
        add_rows(report, work, &results);

        let [ours, theirs] = both.map(|contender| results.of(contender.name()));
        report.target(
            work,
            ours.rate() / theirs.rate(),
            Bound::AtLeast(target),
            "× Puppeteer",
        );
        if scenario == Scenario::Png {
            let ratio = ours.median(|trial| trial.bytes) / theirs.median(|trial| trial.bytes);
            report.target("the PNG's bytes", ratio, Bound::AtMost(1.5), "× Puppeteer");
        }
    }
    Ok(())
}

pub async fn start_server(options: &Options) -> Result<Process> {
    let browser = options.browser()?;
    Process::renderhook(options, |command, _| {
        _ = command.arg("--browser").arg(browser)
    })
    .await
}

pub fn add_rows(report: &mut Report, work: &str, results: &Results) {
    for (name, series) in &results.0 {
        let size = number(series.median(|trial| trial.bytes) / 1e3);
        report.row(
            TABLE,
            format!(
                "{work} | {name} | {} | {size} | {}",
                series.rate_cells(),
                series.cpu_cells(1e3)
            ),
        );
    }
}

fn report_rows() -> String {
    let row = |row| {
        format!(
            "<tr><td>{NUMBER}-{row}<td>Customer {}<td>{}<td>${}.50",
            row * 7 % 93,
            row % 17,
            row * 31
        )
    };
    (1..=400).map(row).collect()
}

/// `render` makes files for the given time and returns their sizes.
async fn run_trial(
    options: &Options,
    pid: Option<u32>,
    mut render: impl AsyncFnMut(Duration) -> Result<Vec<usize>>,
) -> Result<Trial> {
    render(options.trial / 10).await?;
    let meter = Meter::start(pid)?;
    let sizes = render(options.trial).await?;
    let trial = meter.finish(sizes.len())?;
    Ok(Trial {
        bytes: percentile(sizes.into_iter().map(|size| size as f64), 0.5),
        ..trial
    })
}

/// One request, to be sent again and again with a new number, by each account in turn.
pub struct Jobs {
    accounts: Vec<Api>,
    path: &'static str,
    request: String,
    made: AtomicUsize,
}

impl Jobs {
    pub fn new(accounts: Vec<Api>, request: &Value) -> Self {
        let path = if request.get("image").is_some() {
            "/v1/image"
        } else {
            "/v1/pdf"
        };
        Self {
            accounts,
            path,
            request: request.to_string(),
            made: AtomicUsize::new(0),
        }
    }

    pub async fn run_trial(&self, options: &Options, pid: Option<u32>) -> Result<Trial> {
        run_trial(options, pid, async |length| {
            let end = Instant::now() + length;
            Ok(try_join_all((0..LANES).map(|_| self.lane(end)))
                .await?
                .concat())
        })
        .await
    }

    async fn lane(&self, end: Instant) -> Result<Vec<usize>> {
        let mut sizes = Vec::new();
        while sizes.is_empty() || Instant::now() < end {
            let number = self.made.fetch_add(1, Ordering::Relaxed);
            let api = &self.accounts[number % self.accounts.len()];
            sizes.push(
                render(
                    api,
                    self.path,
                    self.request.replace(NUMBER, &number.to_string()),
                )
                .await?
                .len(),
            );
        }
        Ok(sizes)
    }
}

/// Renders a file, downloads it, and checks it against its job.
pub async fn render(api: &Api, path: &str, request: String) -> Result<Vec<u8>> {
    let request = api
        .request(Method::POST, path)
        .header("content-type", "application/json")
        .body(request);
    let job: Value = api::send(request).await?.json().await?;
    ensure!(
        job["status"] == "succeeded",
        "a job is {}: {}",
        job["status"],
        job["error"]
    );
    let file = api::send(api.without_key(Method::GET, &text(&job, "/download/url")?))
        .await?
        .bytes()
        .await?;
    ensure!(
        hex::encode(Sha256::digest(&file)) == text(&job, "/artifact/sha256")?,
        "a download is not its job's file"
    );
    Ok(file.into())
}
