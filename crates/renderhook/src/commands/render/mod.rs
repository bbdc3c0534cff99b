//! Sends a document to the server, waits for its job, and saves the file.

mod css;
mod files;
mod html;
mod options;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::HumanBytes;
use renderhook_receiver::{ApiError, Download, Job};
use renderhook_render::FileContent;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::cli::client::{Client, ClientArgs, Role, idempotent, spinner};
use crate::cli::{input, output};

/// The server's advice names fields of the API, for which this command has flags.
const FLAGS_FOR_FIELDS: [(&str, &str); 7] = [
    ("Add it to files", "Send it with --include"),
    ("set pdf.title", "put pdf.title in --options"),
    (
        r#"set assets.on_error to "ignore""#,
        "pass --ignore-missing-assets",
    ),
    (
        r#"set javascript.on_error to "ignore""#,
        "pass --ignore-script-errors",
    ),
    (r#"set pdf.overflow to "clip""#, "pass --clip"),
    ("pdf.landscape", "--landscape"),
    (
        r#"Set javascript.mode to "enabled" to run it, or to "disabled""#,
        "Pass --javascript to run it, or --no-javascript",
    ),
];
const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(mut_arg("folder", |folder| folder.long("data-dir").alias(None)))]
#[command(
    after_help = "Images, fonts, stylesheets and scripts in the file's folder go along with it.\n\nExamples:\n  \
    renderhook render invoice.html -o invoice.pdf --paper Letter --margin 15mm\n  \
    renderhook render card.html -o card.png --width 1200 --height 630\n  \
    renderhook render report.html --standard pdf/a-3b --append terms.pdf\n  \
    renderhook render --url https://example.com -o page.png --full-page\n  \
    renderhook render --template invoice --data order.json -o invoice.pdf"
)]
pub struct Args {
    /// The HTML file; - is standard input
    #[arg(required_unless_present_any = ["template", "url"], conflicts_with_all = ["template", "url"])]
    file: Option<PathBuf>,
    /// Where to save it: .pdf, .png, .jpg or .webp [default: the file's name with .pdf, in this folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also send these files from the document's folder, such as those that only a script or the data names
    #[arg(long, value_name = "FILE", requires = "file", num_args = 1..)]
    include: Vec<PathBuf>,
    /// Have the server load this page instead of a file
    #[arg(long, value_name = "URL", conflicts_with_all = ["template", "data"], env = "RENDERHOOK_PAGE_URL")]
    url: Option<String>,
    /// Render this saved template, by its id or slug, instead of a file
    #[arg(long, value_name = "ID", requires = "data")]
    template: Option<String>,
    /// The template's version [default: the latest]
    #[arg(long, value_name = "N", requires = "template")]
    template_version: Option<u32>,
    /// A JSON file with the template's values. With it, an HTML file is a template too
    #[arg(long, value_name = "FILE", env = "RENDERHOOK_DATA_FILE")]
    data: Option<PathBuf>,
    /// Publish an event of this type, with a link to the file, when the job succeeds. Needs --account
    #[arg(long, value_name = "TYPE")]
    event: Option<String>,
    /// A JSON file with that event's data
    #[arg(long, value_name = "FILE", requires = "event")]
    event_data: Option<PathBuf>,
    /// The same key again makes no second job
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    options: options::Options,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Serialize)]
struct Request<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    html: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    template_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    files: BTreeMap<String, FileContent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<Event<'a>>,
    #[serde(flatten)]
    options: Value,
}

#[derive(Serialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    data: Option<Box<RawValue>>,
}

pub async fn run(args: Args) -> Result<()> {
    let destination = destination(&args)?;
    let (route, mut options) = args.options.for_file(&destination)?;
    let html = args.file.as_deref().map(document).transpose()?;
    let given_files = options
        .as_object_mut()
        .and_then(|options| options.remove("files"));
    let mut files: BTreeMap<_, _> =
        serde_json::from_value(given_files.unwrap_or_else(|| serde_json::json!({})))
            .context("files in --options must be an object of base64")?;
    if let (Some(file), Some(html)) = (&args.file, &html) {
        files.extend(files_beside(file, html, &options, &args.include)?);
    }
    let event_data = args
        .event_data
        .as_deref()
        .map(input::json_object)
        .transpose()?;
    let request = Request {
        event: args.event.as_deref().map(|kind| Event {
            kind,
            data: event_data,
        }),
        html,
        url: args.url.as_deref(),
        files,
        template_id: args.template.as_deref(),
        version: args.template_version,
        data: args.data.as_deref().map(input::json_object).transpose()?,
        options,
    };
    let client = args.client.connect(Role::Account)?;
    let cannot_write = || format!("cannot write {}", destination.display());
    // A folder that takes no file must show before a credit is spent.
    Download::to(&destination).with_context(cannot_write)?;

    let progress = spinner("Rendering");
    let mut response = client
        .send_with_retries(idempotent(
            client.api.post(&[route]).json(&request),
            args.idempotency_key,
        ))
        .await
        .map_err(|error| match format!("{error:#}") {
            message if with_flags(&message) != message => anyhow!(with_flags(&message)),
            _ => error,
        })?;
    let job = loop {
        let job: Job = serde_json::from_slice(&response).map_err(|_| ApiError::Unexpected)?;
        if !job.is_live() {
            break job;
        }
        tokio::time::sleep(POLL).await;
        let read = client.send_with_retries(client.api.get_job(job.id)).await;
        response = read.with_context(|| format!("lost track of the job {}", job.id))?;
    };
    if let Some(why) = job.failure() {
        drop(progress);
        client.print_body(&response, |_| Ok(()))?;
        bail!(
            "{why}{}",
            diagnostics(&client, &job).await.unwrap_or_default()
        );
    }

    progress.set_message("Downloading");
    let saved = Download::to(&destination)
        .with_context(cannot_write)?
        .save(&client.api, &job)
        .await;
    let size = saved.with_context(|| format!("the job {} succeeded, but was not saved", job.id))?;
    drop(progress);
    let summary = format!(
        "Saved {} ({}, {})",
        destination.display(),
        HumanBytes(size),
        job.id
    );
    client
        .print_body(&response, |_| output::line(summary))
        .map(drop)
}

fn destination(args: &Args) -> Result<PathBuf> {
    let name = args
        .file
        .as_deref()
        .filter(|file| !input::is_stdin(file))
        .and_then(Path::file_name);
    let beside = name.map(|name| Path::new(name).with_extension("pdf"));
    args.output
        .clone()
        .or(beside)
        .context("say where to save the file, such as -o invoice.pdf")
}

fn document(file: &Path) -> Result<String> {
    let html = input::text(file)?;
    ensure!(!html.trim().is_empty(), "{} is empty", input::name(file));
    Ok(html)
}

/// A document from standard input has no folder, so only what is `included` goes along, from the current one.
fn files_beside(
    file: &Path,
    html: &str,
    options: &Value,
    included: &[PathBuf],
) -> Result<BTreeMap<String, FileContent>> {
    let absolute = std::path::absolute(file)?;
    let mut folder = files::Folder::new(absolute.parent().unwrap_or(&absolute))?;
    if !input::is_stdin(file) {
        let margins =
            ["header_template", "footer_template"].map(|name| options["pdf"][name].as_str());
        for html in margins.into_iter().flatten().chain([html]) {
            folder.add_named_in(html)?;
        }
    }
    for file in included {
        folder.add_chosen(file)?;
    }
    for warning in &folder.warnings {
        eprintln!("warning: {}", output::printable(warning));
    }
    Ok(folder.files)
}

fn with_flags(message: &str) -> String {
    FLAGS_FOR_FIELDS
        .iter()
        .fold(message.to_owned(), |message, (field, flag)| {
            message.replace(field, flag)
        })
}

/// The server's explanation of a failure. None from a server without the route, such as thirds.ai.
pub(super) async fn diagnostics(client: &Client, job: &Job) -> Option<String> {
    let request = client
        .api
        .get(&[job.id.output.as_str(), &job.id.to_string(), "diagnostics"]);
    let found: Value = client.api.json(request).await.ok()?;
    let mut text = format!("\n{}", with_flags(found["message"].as_str()?));
    for asset in found["assets"].as_array().into_iter().flatten() {
        text += &format!(
            "\n  {}: {}",
            asset["url"].as_str()?,
            with_flags(asset["reason"].as_str()?)
        );
    }
    Some(text)
}
