//! Signed events a second that `renderhook receive` stores and acknowledges.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use renderhook_signature::Key;
use serde_json::Value;
use tokio::process::Command;

use crate::load::{PUBLISHERS, post_until_accepted, publishers};
use crate::meter::Meter;
use crate::options::{Contender, Options, Scenario};
use crate::process::Process;
use crate::report::{Bound, Report};
use crate::signatures;

const NAME: &str = "renderhook receive";

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    if !options.runs(Scenario::Receive) || !options.includes(Contender::Renderhook) {
        return Ok(());
    }
    // An API that never responds keeps every event waiting, so that accepting is measured apart from collecting.
    let silent_api = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let folder = options.scratch_folder()?;
    let secret = format!("thirds_whsec_{}", signatures::random_secret());
    let data = [OsString::from("--data"), folder.path().join("data").into()];
    let mut command = Command::new(options.server()?);
    command.env("RENDERHOOK_WEBHOOK_SECRET", &secret);
    command.env(
        "RENDERHOOK_API_KEY",
        format!("thirds_sk_v1_{}", signatures::random_secret()),
    );
    command
        .args([
            "receive",
            "--api",
            &format!("http://{}", silent_api.local_addr()?),
        ])
        .args(&data);
    command
        .arg("--out")
        .arg(folder.path().join("out"))
        .arg("--listen");
    let mut process = Process::start(command, folder, "none", "/healthz").await?;

    let key = Key::new(&secret);
    let accepted = Arc::new(AtomicUsize::new(0));
    let trial = async |_| {
        let before = accepted.load(Ordering::Relaxed);
        let meter = Meter::start(Some(process.pid))?;
        flood(&process, &key, options.trial, &accepted).await?;
        meter.finish(accepted.load(Ordering::Relaxed) - before)
    };
    let results = report
        .interleave(options, "receiving", &[NAME], trial)
        .await?;

    process.kill().await?;
    let status = Command::new(options.server()?)
        .args(["receive", "status", "--json"])
        .args(&data)
        .output()
        .await?;
    ensure!(
        status.status.success(),
        "receive status: {}",
        String::from_utf8_lossy(&status.stderr)
    );
    let status = serde_json::from_slice::<Value>(&status.stdout)?;
    let accepted = accepted.load(Ordering::Relaxed);
    ensure!(
        status["waiting"] == accepted,
        "{accepted} events were acknowledged, but {} are stored",
        status["waiting"]
    );

    super::flood::add_rows(report, "receiving", &results);
    report.target(
        "events accepted by `renderhook receive`",
        results.of(NAME).rate(),
        Bound::AtLeast(5000.0),
        "/s",
    );
    Ok(())
}

async fn flood(
    process: &Process,
    key: &Key,
    length: Duration,
    accepted: &Arc<AtomicUsize>,
) -> Result<()> {
    let end = Instant::now() + length;
    publishers(&[process.api.address], PUBLISHERS, length, |_, mut wire| {
        let key = key.clone();
        let accepted = accepted.clone();
        async move {
            while Instant::now() < end {
                let id = format!("evt_{:032x}", rand::random::<u128>());
                let body = render_succeeded(&id);
                let headers = signatures::sign(&key, &id, body.as_bytes());
                post_until_accepted(&mut wire, "/", &[&headers], &[body.as_bytes()]).await?;
                accepted.fetch_add(1, Ordering::Relaxed);
            }
            Ok(())
        }
    })
    .await
}

fn render_succeeded(id: &str) -> String {
    let job = format!("pdf_{:032x}", rand::random::<u128>());
    let job = format!(
        r#"{{"id":"{job}","state":"succeeded","output":"pdf","url":"http://127.0.0.1/v1/pdf/{job}"}}"#
    );
    format!(
        r#"{{"id":"{id}","type":"render.succeeded","created_at":"2027-01-01T00:00:00Z","data":{{"job":{job}}}}}"#
    )
}
