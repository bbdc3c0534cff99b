//! `renderhook demo`: the whole product once through, by the same API that a customer calls.

use std::{
    io::{IsTerminal, stdout},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use clap::Parser;
use renderhook::server::{DataFolder, Environment, GivenSecrets, Options, Server};
use renderhook_receiver::{Api, Download, Job, unix_seconds};
use renderhook_render::INSTALL_ADVICE;
use renderhook_signature::{Key, verify};
use renderhook_template::gallery::INVOICE;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc};

use super::doctor;
use crate::cli::{
    output::{line, printable},
    shutdown,
};

const EVENT_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
pub struct Args {
    /// Where to save the PDF
    #[arg(long, value_name = "FILE", default_value = "demo-invoice.pdf")]
    out: PathBuf,
    /// Keep the server and the receiver running, to look around the dashboard
    #[arg(long)]
    keep: bool,
    /// Chromium, its headless shell, Chrome or Edge [default: found on PATH and in the usual places]
    #[arg(long, value_name = "PATH")]
    browser: Option<PathBuf>,
}

/// A request to the demo's receiver, and what its signature check said.
struct Arrival {
    signature: String,
    body: Bytes,
    verdict: Result<(), renderhook_signature::Error>,
}

type Arrivals = mpsc::Receiver<Arrival>;

pub async fn run(args: Args) -> Result<()> {
    let download =
        Download::to(&args.out).with_context(|| format!("cannot write {}", args.out.display()))?;
    let folder = tempfile::Builder::new()
        .prefix("renderhook-demo-")
        .tempdir()?;
    let options = server_options(folder.path(), args.browser.clone()).await?;
    let stop = shutdown::on_signal()?;
    let server = Server::start(
        options,
        GivenSecrets::default(),
        Environment::of_this_process()?,
    )
    .await?;
    let tour = async {
        let arrivals = tour(&server, folder.path(), download, &args.out).await?;
        if args.keep {
            stay(&server, folder.path(), arrivals).await
        } else {
            what_next()
        }
    };
    let toured = stop.run_until_cancelled(tour).await;
    server.stop().await;
    toured.unwrap_or(Ok(()))
}

async fn server_options(folder: &Path, browser: Option<PathBuf>) -> Result<Options> {
    let mut options =
        Options::try_parse_from(["serve", "--listen=127.0.0.1:0", "--allow-egress=127.0.0.1"])?;
    options.data = folder.into();
    options.render.browser = browser;
    let config = options
        .render
        .browser_config()
        .with_context(|| format!("there is no browser. {INSTALL_ADVICE}"))?;
    let trial = doctor::browser::start(config).await?;
    trial.renderer.stop().await;
    if trial.sandbox_failure.is_some() {
        line(
            "The browser's sandbox does not work here, so the demo goes without. See `renderhook doctor`.\n",
        )?;
        options.render.no_browser_sandbox = true;
    }
    Ok(options)
}

async fn tour(server: &Server, folder: &Path, download: Download, out: &Path) -> Result<Arrivals> {
    let key = DataFolder(folder.into())
        .read_secret(DataFolder::API_KEY)?
        .context("the server saved no API key")?;
    let api = Api::new(server.url.parse()?, &key)?;
    let create = async |route, body: Value| api.json::<Value>(api.post(&[route]).json(&body)).await;
    line(format!(
        "1. Started a server at {}, on a temporary store.",
        server.url
    ))?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/events", listener.local_addr()?);
    let webhook = create("webhooks", json!({"url": url})).await?;
    let mut arrivals = receive(listener, Key::new(text(&webhook["secret"])));
    line(format!(
        "2. Registered a receiver at {url}, and gave it its signing secret."
    ))?;

    let schema: Value = serde_json::from_str(INVOICE.schema)?;
    let data: Value = serde_json::from_str(INVOICE.sample)?;
    let template = create(
        "templates",
        json!({"name": INVOICE.name, "source": INVOICE.source, "schema": schema}),
    )
    .await?;
    let asked = Instant::now();
    let request = json!({"template_id": template["id"], "data": data, "reference": "demo-invoice", "wait": false});
    let queued = create("pdf", request).await?;
    line(format!(
        "3. Asked for an invoice from the gallery: job {} is {}.",
        text(&queued["id"]),
        text(&queued["status"])
    ))?;

    let arrival = tokio::time::timeout(EVENT_TIMEOUT, arrivals.recv())
        .await
        .ok()
        .flatten()
        .context("no event came")?;
    line(format!(
        "4. Its event reached the receiver {} ms later, the browser's start included.",
        asked.elapsed().as_millis()
    ))?;
    let event = show(arrival)?;

    let id = text(&event["data"]["job"]["id"]);
    let job: Job = api.json(api.get(&["pdf", id])).await?;
    if job.failure().is_some() {
        let diagnostics: Value = api.json(api.get(&["pdf", id, "diagnostics"])).await?;
        bail!(
            "the render failed: {} Run `renderhook doctor`.",
            text(&diagnostics["message"])
        );
    }
    line("5. Read the job with the API key: it has succeeded, and has a download link.")?;
    let size = download.save(&api, &job).await?;
    line(format!(
        "6. Saved {} ({size} bytes), after checking its size and SHA-256.",
        out.display()
    ))?;
    Ok(arrivals)
}

/// The least that a receiver does: check the signature on the raw body, keep the event, and respond at once.
fn receive(listener: TcpListener, key: Key) -> Arrivals {
    let (keep, arrivals) = mpsc::channel(16);
    let take = async move |headers: HeaderMap, body: Bytes| {
        let signature = headers
            .get("thirds-signature")
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        let verdict = verify(&body, signature, &[key], unix_seconds());
        let status = if verdict.is_ok() {
            StatusCode::NO_CONTENT
        } else {
            StatusCode::UNAUTHORIZED
        };
        keep.send(Arrival {
            signature: signature.into(),
            body,
            verdict,
        })
        .await
        .ok();
        status
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/events", post(take))).into_future());
    arrivals
}

fn show(
    Arrival {
        signature,
        body,
        verdict,
    }: Arrival,
) -> Result<Value> {
    verdict.context("the receiver refused a request")?;
    let shown = format!(
        "Thirds-Signature: {signature}\n{}\nThe signature verifies.",
        String::from_utf8_lossy(&body)
    );
    printable(&shown)
        .lines()
        .try_for_each(|shown| line(format_args!("     {shown}")))?;
    Ok(serde_json::from_slice(&body)?)
}

fn what_next() -> Result<()> {
    line(
        "\nTry next:
  renderhook demo --keep          the same, then look around the dashboard
  renderhook serve                run a server that keeps its data in ./renderhook-data
  renderhook render page.html     beside that server, turn your own HTML into a PDF
  renderhook doctor               check this machine's browser, sandbox and fonts",
    )
}

async fn stay(server: &Server, folder: &Path, mut arrivals: Arrivals) -> Result<()> {
    let key_file = folder.join(DataFolder::API_KEY);
    // The link is a credential, so it must not reach a log.
    match &server.first_account {
        Some(account) if stdout().is_terminal() => {
            let link = server.dashboard_link(account).await?;
            line(format!("\nOpen the dashboard within ten minutes: {link}"))?;
        }
        _ => line(format!(
            "\nOpen {}, and sign in with the API key in {}",
            server.url,
            key_file.display()
        ))?,
    }
    line(format!(
        "Or render something, and watch its event arrive here:\n  curl {}/v1/pdf -H \"Authorization: Bearer $(cat '{}')\" \
         -H 'Content-Type: application/json' -d '{{\"html\": \"<h1>Hello</h1>\"}}'\nCtrl-C stops the demo and removes its store.",
        server.url,
        key_file.display()
    ))?;
    while let Some(arrival) = arrivals.recv().await {
        line("")?;
        show(arrival)
            .map(drop)
            .or_else(|error| line(format!("     {error:#}")))?;
    }
    Ok(())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
