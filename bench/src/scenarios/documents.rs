//! What an e-invoice costs beside the same pages as a plain PDF, and how much memory a very long table needs.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use renderhook_template::gallery::E_INVOICE;
use reqwest::Method;
use serde_json::{Value, json};

use super::render::{self, Jobs, NUMBER};
use crate::options::{Contender, Options, Scenario};
use crate::process::Process;
use crate::report::{Bound, Report, number};

const NAMES: [&str; 2] = ["PDF/A-3b with Factur-X", "plain PDF"];
const MEMORY_FLAG: &str = "--max-render-memory";
const PAGES: usize = 300;
/// Of 7 mm each, under a header of the same height, on A4.
const ROWS_PER_PAGE: usize = 41;

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if options.runs(Scenario::FacturX) && options.includes(Contender::Renderhook) {
        e_invoice(options, report).await?;
    }
    if options.runs(Scenario::LongTable) && options.includes(Contender::Renderhook) {
        long_table(options, report).await?;
    }
    Ok(())
}

async fn e_invoice(options: &Options, report: &mut Report) -> Result<()> {
    let server = render::start_server(options).await?;
    let api = server.api.create_account().await?.api;
    let schema: Value = serde_json::from_str(E_INVOICE.schema)?;
    let mut data: Value = serde_json::from_str(E_INVOICE.sample)?;
    data["number"] = NUMBER.into();
    let mut jobs = Vec::new();
    for saved in [
        json!({"pdf": {"factur_x": {"xml": E_INVOICE.xml}}}),
        Value::Null,
    ] {
        let template = json!({"source": E_INVOICE.source, "schema": schema, "options": saved});
        let template = api.post("/v1/templates", &template).await?;
        jobs.push(Jobs::new(
            vec![api.clone()],
            &json!({"template_id": template["id"], "data": data}),
        ));
    }
    let trial = async |position: usize| jobs[position].run_trial(options, Some(server.pid)).await;
    let results = report
        .interleave(options, "e-invoice", &NAMES, trial)
        .await?;
    render::add_rows(report, "e-invoice", &results);
    let [hybrid, plain] = NAMES.map(|name| results.of(name).rate());
    report.target(
        "invoice as PDF/A-3b with Factur-X",
        hybrid / plain * 100.0,
        Bound::AtLeast(75.0),
        "% of plain",
    );
    Ok(())
}

/// Starts at the default memory limit, and doubles it for as long as the failure names that flag.
async fn long_table(options: &Options, report: &mut Report) -> Result<()> {
    let row = |row: usize| {
        format!(
            "<tr><td>{row}<td>Customer {}<td>Order {}<td>{}<td>${}.50",
            row % 93,
            row * 7,
            row % 17,
            row * 31
        )
    };
    let html = format!(
        "<!doctype html><style>body {{ margin: 0; font: 9pt sans-serif }} table {{ width: 100%; border-spacing: 0 }} \
         tr {{ height: 7mm; break-inside: avoid }}</style><table><thead><tr><th>Row<th>Customer<th>Order<th>Units<th>Total</thead>{}",
        (0..PAGES * ROWS_PER_PAGE).map(row).collect::<String>()
    );
    let browser = options.browser()?;
    for mebibytes in [1024, 2048, 4096] {
        let server = Process::renderhook(options, |command, _| {
            command
                .arg("--browser")
                .arg(&browser)
                .args(["--max-pages=400", "--render-timeout=100s"]);
            command.arg(format!("{MEMORY_FLAG}={mebibytes}"));
        })
        .await?;
        let api = server.api.create_account().await?.api;
        let request = api
            .request(Method::POST, "/v1/pdf")
            .header("accept", "application/pdf");
        let started = Instant::now();
        let response = request.json(&json!({"html": html})).send().await?;
        let is_made = response.status().is_success();
        let body = response.text().await?;
        let seconds = number(started.elapsed().as_secs_f64());
        let pages = body.matches("/Type /Page\n").count();
        let result = if is_made {
            ensure!(pages >= PAGES, "the table has {pages} pages");
            format!("{pages} pages")
        } else {
            ensure!(body.contains(MEMORY_FLAG), "the table failed: {body}");
            format!("fails, and names {MEMORY_FLAG}")
        };
        report.row(
            "long table | result | seconds",
            format!("{mebibytes} MiB | {result} | {seconds}"),
        );
        if is_made {
            return Ok(());
        }
    }
    bail!("the table does not fit in 4 GiB")
}
