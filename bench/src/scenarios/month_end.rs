//! A batch of invoices with its archive, against the same invoices sent singly; and the time to accept the largest batch.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use renderhook_template::gallery::INVOICE;
use reqwest::Method;
use serde_json::{Value, json};

use super::render;
use crate::api::{self, Api, text};
use crate::meter::{Meter, Trial, percentile};
use crate::options::{Contender, Options, Scenario};
use crate::report::{Bound, Report};

const LARGEST_BATCH: usize = 10_000;
const WARM_UP_ROWS: usize = 30;
const POLL: Duration = Duration::from_millis(100);
/// Each with its number of requests in progress at once.
const WAYS: [(&str, Option<usize>); 4] = [
    ("batch and archive", None),
    ("singly, 3 at once", Some(3)),
    ("singly, 6 at once", Some(6)),
    ("singly, 12 at once", Some(12)),
];

pub struct Invoices {
    api: Api,
    template_id: String,
    sample: Value,
}

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let runs = |scenario| options.runs(scenario) && options.includes(Contender::Renderhook);
    if !runs(Scenario::MonthEnd) && !runs(Scenario::Accept) {
        return Ok(());
    }
    let server = render::start_server(options).await?;
    let api = server.api.create_account().await?.api;
    let invoices = Invoices::new(api).await?;
    invoices.singly(WARM_UP_ROWS, 3).await?;

    if runs(Scenario::MonthEnd) {
        let count = options.invoices;
        let work = format!("{count} invoices");
        let trial = async |position: usize| {
            let meter = Meter::start(Some(server.pid))?;
            let bytes = match WAYS[position].1 {
                None => invoices.as_batch(count).await?,
                Some(lanes) => invoices.singly(count, lanes).await?,
            };
            Ok(Trial {
                bytes: bytes as f64 / count as f64,
                ..meter.finish(count)?
            })
        };
        let results = report
            .interleave(options, &work, &WAYS.map(|way| way.0), trial)
            .await?;
        render::add_rows(report, &work, &results);
        let [batch, singly @ ..] = WAYS.map(|way| results.of(way.0).rate());
        let best = singly.into_iter().fold(0.0, f64::max);
        report.target(
            &format!("a batch of {work}"),
            batch / best,
            Bound::AtLeast(1.0),
            "× singly",
        );
    }
    if runs(Scenario::Accept) {
        let request = invoices.batch_request(LARGEST_BATCH);
        let mut seconds = Vec::new();
        for _ in 0..options.rounds {
            let started = Instant::now();
            let batch = invoices.api.post("/v1/batches", &request).await?;
            seconds.push(started.elapsed().as_secs_f64());
            let cancel = format!("/v1/batches/{}/cancel", text(&batch, "/id")?);
            api::send(invoices.api.request(Method::POST, &cancel)).await?;
        }
        let median = percentile(seconds, 0.5);
        report.target(
            "accepting 10,000 invoices",
            median,
            Bound::AtMost(5.0),
            " s",
        );
    }
    Ok(())
}

impl Invoices {
    pub async fn new(api: Api) -> Result<Self> {
        let template = json!({"source": INVOICE.source, "schema": serde_json::from_str::<Value>(INVOICE.schema)?});
        Ok(Self {
            template_id: text(&api.post("/v1/templates", &template).await?, "/id")?,
            sample: serde_json::from_str(INVOICE.sample)?,
            api,
        })
    }

    fn data(&self, number: usize) -> Value {
        let mut data = self.sample.clone();
        data["number"] = format!("INV-{number}").into();
        data
    }

    fn batch_request(&self, count: usize) -> Value {
        let rows: Value = (0..count).map(|number| self.data(number)).collect();
        json!({"template_id": self.template_id, "format": "pdf", "filename": "{{ number }}", "rows": rows})
    }

    /// Returns the size of the archive.
    pub async fn as_batch(&self, count: usize) -> Result<usize> {
        let batch = self
            .api
            .post("/v1/batches", &self.batch_request(count))
            .await?;
        let path = format!("/v1/batches/{}/progress", text(&batch, "/id")?);
        let progress = loop {
            let progress: Value = api::send(self.api.request(Method::GET, &path))
                .await?
                .json()
                .await?;
            if !progress["finished_at"].is_null() {
                break progress;
            }
            tokio::time::sleep(POLL).await;
        };
        ensure!(
            progress["state"] == "complete",
            "the batch is {}",
            progress["state"]
        );
        let link = text(&progress, "/archive_url")?;
        let archive = api::send(self.api.without_key(Method::GET, &link))
            .await?
            .bytes()
            .await?;
        // A ZIP ends in a record of 22 bytes, which has its number of entries. The manifest is one.
        let entries = archive
            .last_chunk::<22>()
            .map(|end| u16::from_le_bytes([end[10], end[11]]));
        ensure!(
            entries.map(usize::from) == Some(count + 1),
            "the archive lacks files"
        );
        Ok(archive.len())
    }

    /// Returns the size of all the files.
    async fn singly(&self, count: usize, lanes: usize) -> Result<usize> {
        let next = AtomicUsize::new(0);
        let lane = async |_| {
            let mut bytes = 0;
            while let Some(number) =
                Some(next.fetch_add(1, Ordering::Relaxed)).filter(|number| *number < count)
            {
                let request = json!({"template_id": self.template_id, "data": self.data(number)});
                bytes += render::render(&self.api, "/v1/pdf", request.to_string())
                    .await?
                    .len();
            }
            anyhow::Ok(bytes)
        };
        Ok(try_join_all((0..lanes).map(&lane)).await?.iter().sum())
    }
}
