//! Render jobs through the API, in real Chromium. What is in the files is tested in the `render` crate.

mod commands;
mod credits;
mod ending;
mod files;
mod requests;
pub mod s3;
mod safety;

use std::{path::Path, sync::Arc};

use axum::{Router, extract::Path as Segment, routing::get};
use tokio::sync::watch;

use crate::harness::*;

pub const ALLOW_ASSETS: &str = "--allow-assets=127.0.0.1";

/// Holds renders open: a document's style sheet is not served until the gate opens.
pub struct Gate {
    pub url: String,
    is_open: watch::Sender<bool>,
    arrived: watch::Receiver<Vec<String>>,
}

impl Gate {
    pub async fn shut() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (is_open, mut opened) = watch::channel(false);
        let (note, arrived) = watch::channel(Vec::new());
        let note = Arc::new(note);
        let hold = async move |Segment(name): Segment<String>| {
            note.send_modify(|arrived| arrived.push(name));
            opened.wait_for(|is_open| *is_open).await.ok();
        };
        tokio::spawn(
            axum::serve(listener, Router::new().route("/{name}", get(hold))).into_future(),
        );
        Self {
            url,
            is_open,
            arrived,
        }
    }

    /// A request whose render will stop at the gate.
    pub fn request(&self, name: &str) -> Value {
        json!({"html": format!("<link rel=stylesheet href='{}/{name}'>{name}", self.url), "wait": false})
    }

    /// Waits until `count` renders have reached the gate, and names all that have.
    pub async fn reached_by(&self, count: usize) -> Vec<String> {
        let mut arrived = self.arrived.clone();
        tokio::time::timeout(TIMEOUT, arrived.wait_for(|names| names.len() >= count))
            .await
            .unwrap()
            .unwrap()
            .clone()
    }

    pub fn open(&self) {
        self.is_open.send_replace(true);
    }
}

pub fn path_of(job: &Value) -> String {
    let id = text(&job["id"]);
    format!("/v1/{}/{id}", id.split('_').next().unwrap())
}

pub async fn ended(account: &TestAccount, job: &Value) -> Value {
    let has_ended = async || {
        Some(account.get(&path_of(job)).await.expect(200))
            .filter(|job| !job["finished_at"].is_null())
    };
    eventually("the job has ended", has_ended).await
}

/// Starts a job and gives it once it has ended, however busy the machine is.
pub async fn render(account: &TestAccount, route: &str, request: Value) -> Value {
    let response = account.post(route, request).await;
    if response.status == 202 {
        ended(account, &response.json).await
    } else {
        response.expect(200)
    }
}

pub async fn download(account: &TestAccount, job: &Value) -> TestResponse {
    account
        .with_key(None)
        .get(&text(&job["download"]["url"]))
        .await
}

async fn pdf_text(account: &TestAccount, job: &Value) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, download(account, job).await.bytes).unwrap();
    text_of_pdf(file.path())
}

pub fn text_of_pdf(file: &Path) -> String {
    let output = std::process::Command::new("pdftotext")
        .arg(file)
        .arg("-")
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().into()
}

async fn events(account: &TestAccount) -> Vec<Value> {
    serde_json::from_value(account.get("/v1/events?limit=100").await.expect(200)["data"].take())
        .unwrap()
}

/// How many rendered files the site's folder holds.
fn stored_files(site: &Site) -> usize {
    let folders = [site.data().join("files"), site.folder.path().join("files")];
    let entries = |folder: &Path| {
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    folders
        .iter()
        .flat_map(|folder| entries(folder))
        .flat_map(|folder| entries(&folder).collect::<Vec<_>>())
        .count()
}
