//! Documents that a finance team can send. Programs that share no code with ours check the files.

mod append;
mod e_invoices;
mod layouts;
mod one_call;
mod standards;

use std::{ffi::OsStr, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::Method;
use tempfile::NamedTempFile;

use crate::{harness::*, receiving::shell::repository};

const PDF_A_3B: &[&str] = &["PDF/A-3b"];

fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn run(program: impl AsRef<OsStr>, arguments: &[&str]) -> String {
    let program = program.as_ref();
    let output = Command::new(program)
        .args(arguments)
        .output()
        .expect("make tools installs it");
    assert!(output.status.success(), "{program:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

/// Asks for the file as the response.
async fn request_pdf(client: &Client, body: Value) -> TestResponse {
    let request = client.request(Method::POST, "/v1/pdf");
    send(request.header("accept", "application/pdf").json(&body)).await
}

struct Pdf(NamedTempFile);

impl Pdf {
    async fn render(client: &Client, body: Value) -> Self {
        let response = request_pdf(client, body).await;
        assert_eq!(response.status, 200, "{}", response.json);
        Self::new(&response.bytes)
    }

    fn new(bytes: &[u8]) -> Self {
        let file = NamedTempFile::with_suffix(".pdf").unwrap();
        std::fs::write(&file, bytes).unwrap();
        Self(file)
    }

    fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    fn bytes(&self) -> Vec<u8> {
        std::fs::read(&self.0).unwrap()
    }

    fn words(&self) -> String {
        let text = run("pdftotext", &["-layout", self.path(), "-"]);
        Vec::from_iter(text.split_whitespace()).join(" ")
    }

    /// As qpdf reads it, after checking its syntax.
    fn json(&self) -> Value {
        run("qpdf", &["--check", self.path()]);
        serde_json::from_str(&run("qpdf", &["--json", self.path()])).unwrap()
    }
}

/// Has veraPDF check that each file claims these standards, such as `PDF/A-3b`, and meets them. One call takes all the
/// files, as it is slow to start.
fn assert_conform<'a>(files: impl IntoIterator<Item = (&'a Pdf, &'a [&'a str])>) {
    let (paths, claims): (Vec<_>, Vec<_>) = (files.into_iter())
        .map(|(file, claims)| (file.path(), claims))
        .unzip();
    let output = Command::new(repository("scripts/verapdf.sh"))
        .args(["--format", "json"])
        .args(&paths)
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("run make tools: {output:?}"));
    let jobs = report["report"]["jobs"].as_array().unwrap();
    assert_eq!(jobs.len(), paths.len());
    for (index, (job, claims)) in jobs.iter().zip(claims).enumerate() {
        let results = &job["validationResult"];
        let profiles = claims
            .iter()
            .map(|name| format!("{name} validation profile"));
        assert_eq!(
            [column(results, "profileName"), column(results, "compliant")],
            [Value::from_iter(profiles), json!(vec![true; claims.len()])],
            "file {index}: {job}"
        );
    }
}

/// Saves a gallery design under its slug, and gives its sample data.
async fn save_design(client: &Client, slug: &str) -> Value {
    let mut design = client.get(&format!("/v1/gallery/{slug}")).await.expect(200);
    let template = json!({"slug": slug, "source": design["source"], "schema": design["schema"], "options": design["options"]});
    client.post("/v1/templates", template).await.expect(201);
    design["sample"].take()
}
