//! A long mix of events and renders, with receivers that fail and hang. Nothing may be lost, and nothing may grow.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use renderhook_template::gallery::INVOICE;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::month_end::Invoices;
use super::render::render;
use crate::api::{self, Api, text};
use crate::load::Workload;
use crate::meter::{footprint, percentile};
use crate::options::{Contender, Options, Scenario};
use crate::process::Process;
use crate::receiver::Receiver;
use crate::report::{Bound, Report, number};
use crate::sender::{Sender, WorkloadSpec};

const TABLE: &str = "soak, quarter | server, MB | descriptors | child processes | their MB";
const FIGURES: [&str; 4] = [
    "the server's memory",
    "descriptors",
    "child processes",
    "their memory",
];
/// Short enough for retries, pauses and expiry to come round many times.
const SETTINGS: [&str; 4] = [
    "--retry-schedule=1s,1s,2s,2s,4s,8s,16s",
    "--probe-pause=4s",
    "--event-retention=3m",
    "--file-retention=1m",
];
const EVENT_GAP: Duration = Duration::from_millis(10);
const RENDER_GAP: Duration = Duration::from_millis(200);
const RENDER_ACCOUNTS: usize = 4;
const BATCH_GAP: Duration = Duration::from_secs(10);
const BATCH_ROWS: usize = 10;

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if !options.runs(Scenario::Soak) {
        return Ok(());
    }
    let process = Process::renderhook(options, |command, _| _ = command.args(SETTINGS)).await?;
    let pid = process.pid;
    let sender = Sender::new(Contender::Renderhook, process.into());
    let receiver = Receiver::start(&options.tls, 60)?;
    let spec = WorkloadSpec {
        accounts: 20,
        ..WorkloadSpec::USUAL
    };
    let healthy = sender.create_workload(&receiver, 0, spec).await?;
    let flaky = sender
        .create_workload(
            &receiver,
            20,
            WorkloadSpec {
                failure_rate: 0.1,
                ..spec
            },
        )
        .await?;
    let hanging = sender.create_workload(&receiver, 40, spec).await?;

    let length = Duration::from_secs(60 * u64::from(options.minutes));
    let end = Instant::now() + length;
    let count = length.div_duration_f64(EVENT_GAP) as usize;
    let (samples, jobs, ..) = tokio::try_join!(
        sample(pid, end),
        keep_rendering(&sender.api, end),
        keep_batching(&sender.api, end),
        hang_now_and_then(&hanging, end),
        healthy.pace(count, EVENT_GAP),
        flaky.pace(count, EVENT_GAP),
        hanging.pace(count, EVENT_GAP),
    )?;
    for workload in [&healthy, &flaky, &hanging] {
        workload.ledger.drain().await?;
        report.repeats += workload.ledger.repeats();
    }
    report.row(
        "soak | events | jobs",
        format!("accepted and accounted for | {} | {jobs}", 3 * count),
    );

    let medians = |samples: &[[f64; 4]]| {
        [0, 1, 2, 3].map(|i| percentile(samples.iter().map(|sample| sample[i]), 0.5))
    };
    let quarters: Vec<_> = samples
        .chunks(samples.len().div_ceil(4))
        .map(medians)
        .collect();
    for (position, quarter) in quarters.iter().enumerate() {
        report.row(
            TABLE,
            format!("{} | {}", position + 1, quarter.map(number).join(" | ")),
        );
    }
    // The first quarter fills the caches.
    for (index, what) in FIGURES.iter().enumerate() {
        let growth = quarters[3][index] / quarters[1][index];
        report.target(
            &format!("soak: {what}, last quarter"),
            growth,
            Bound::AtMost(1.2),
            "× the second",
        );
    }
    Ok(())
}

async fn sample(pid: u32, end: Instant) -> Result<Vec<[f64; 4]>> {
    let mut samples = Vec::new();
    while Instant::now() < end {
        sleep(Duration::from_secs(1)).await;
        samples.push(footprint(pid)?);
    }
    Ok(samples)
}

/// Long enough for attempts to time out, and for the destinations to be paused.
async fn hang_now_and_then(workload: &Workload, end: Instant) -> Result<()> {
    while Instant::now() + Duration::from_secs(55) < end {
        for (is_hung, seconds) in [(true, 25), (false, 35)] {
            workload.hung.send_replace(is_hung);
            sleep(Duration::from_secs(seconds)).await;
        }
    }
    Ok(())
}

async fn keep_batching(operator: &Api, end: Instant) -> Result<()> {
    let invoices = Invoices::new(operator.create_account().await?.api).await?;
    while Instant::now() + BATCH_GAP < end {
        invoices.as_batch(BATCH_ROWS).await?;
        sleep(BATCH_GAP).await;
    }
    Ok(())
}

/// Returns how many jobs it made. Each one's file is checked, and its event must be in its account's log.
async fn keep_rendering(operator: &Api, end: Instant) -> Result<usize> {
    let mut accounts = Vec::new();
    for _ in 0..RENDER_ACCOUNTS {
        accounts.push((operator.create_account().await?.api, String::new()));
    }
    let mut ticks = interval(RENDER_GAP);
    let mut made = 0;
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while Instant::now() < end {
        ticks.tick().await;
        let (api, cursor) = &mut accounts[made % RENDER_ACCOUNTS];
        make_job(api, made).await?;
        let log: Value = api::send(api.request(Method::GET, &format!("/v1/events?{cursor}")))
            .await?
            .json()
            .await?;
        let is_told = log["data"][0]["data"]["job"]["reference"].as_str()
            == Some(&made.to_string())
            && log["data"][1].is_null();
        ensure!(is_told, "job {made} does not have exactly one event: {log}");
        *cursor = format!("cursor={}", text(&log, "/next_cursor")?);
        made += 1;
    }
    Ok(made)
}

/// Nine kinds in turn, so that each account gets them all.
async fn make_job(api: &Api, number: usize) -> Result<()> {
    let html = format!(
        "<h1>Document {number}</h1>{}",
        "<p>A line of text".repeat(number % 200)
    );
    let scripts = json!({"mode": "enabled"});
    let mut request = match number % 9 {
        0 => json!({"html": html}),
        1 => {
            json!({"html": html, "pdf": {"password": "secret", "footer_template": "<i class=pageNumber></i>"}})
        }
        2 => json!({"html": html, "image": {"format": "png", "width": 600, "height": 315}}),
        3 => {
            json!({"html": INVOICE.source, "data": serde_json::from_str::<Value>(INVOICE.sample)?})
        }
        4 => {
            json!({"html": "<script>document.write(Math.random())</script>", "javascript": scripts})
        }
        5 => json!({"html": "<img src='file:///logo.png'>"}),
        6 => json!({"html": "<script>for (;;);</script>", "javascript": scripts, "wait": false}),
        7 => {
            json!({"html": format!("<html lang=en><title>A</title>{html}"), "pdf": {"standards": ["pdf/a-3b", "pdf/ua-1"]}})
        }
        // The file is `p{color:red}`.
        _ => {
            json!({"html": format!("<link rel=stylesheet href=a.css>{html}"), "files": {"a.css": "cHtjb2xvcjpyZWR9"}})
        }
    };
    request["reference"] = number.to_string().into();
    let path = if request["image"].is_null() {
        "/v1/pdf"
    } else {
        "/v1/image"
    };
    match number % 9 {
        5 => ensure!(
            api.post(path, &request).await?["status"] == "failed",
            "a local file was loaded"
        ),
        6 => {
            let cancel = format!(
                "{path}/{}/cancel",
                text(&api.post(path, &request).await?, "/id")?
            );
            // So that it is cancelled while it runs.
            sleep(RENDER_GAP / 2).await;
            ensure!(
                api.post(&cancel, &json!({})).await?["status"] == "cancelled",
                "an endless job ended"
            );
        }
        _ => drop(render(api, path, request.to_string()).await?),
    }
    Ok(())
}
