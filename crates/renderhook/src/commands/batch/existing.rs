//! Keeps a run from replacing any file but its own earlier output.

use std::{fs, io::ErrorKind, path::Path};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use renderhook_model::FileNames;
use renderhook_receiver::ApiError;
use serde_json::{Value, json, value::RawValue};
use sha2::{Digest, Sha256};

use super::{Work, ledger::Ledger};
use crate::cli::client::{Client, spinner, without_nulls};

const CONCURRENT_PREVIEWS: usize = 4;
const MAX_LISTED_NAMES: usize = 10;

/// The SHA-256 of what is at `path`, if anything is. It is empty for what cannot be read.
pub fn hash_of(path: &Path) -> Option<String> {
    match fs::read(path) {
        Ok(file) => Some(hex::encode(Sha256::digest(file))),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(_) => Some(String::new()),
    }
}

/// Whether saving under this name would destroy something that `work` did not make, or that has changed since.
pub fn is_protected(work: &Work, ledger: &Ledger, folder: &Path, name: &str) -> bool {
    let path = folder.join(name);
    let output = ledger.files.get(name);
    !work.overwrite
        && match output.filter(|output| work.made(output)) {
            Some(output) => hash_of(&path).is_some_and(|found| found != output.sha256),
            None => path.symlink_metadata().is_ok(),
        }
}

pub fn refuse_to_replace(work: &Work, folder: &Path, names: &[String]) -> Result<()> {
    ensure!(
        names.is_empty(),
        "{} has files that were not made from {}, or have changed since: {}\n  \
         Use another folder or --filename, or pass --overwrite to replace them",
        folder.display(),
        work.source,
        listed(names)
    );
    Ok(())
}

pub fn listed(names: &[String]) -> String {
    match names.split_at_checked(MAX_LISTED_NAMES) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// The names that the rows of these batches will get, after those in `names`. Previews cost no credit.
pub async fn foresee_names(
    client: &Client,
    work: &Work,
    batches: &[Vec<usize>],
    filename: Option<&str>,
    mut names: FileNames,
) -> Result<Vec<String>> {
    let _progress = spinner("Checking the names");
    let mut foreseen = Vec::new();
    for rows in batches {
        let Some(filename) = filename else {
            foreseen.extend(rows.iter().map(|row| names.assign("", *row)));
            continue;
        };
        let wanted = stream::iter(rows).map(|row| preview_name(client, work, filename, *row));
        let wanted: Vec<_> = wanted.buffered(CONCURRENT_PREVIEWS).try_collect().await?;
        let mut on_server = FileNames::new(work.format.extension(), rows.len());
        for (position, (row, wanted)) in rows.iter().zip(wanted).enumerate() {
            foreseen.push(names.assign(&on_server.assign(&wanted, position), *row));
        }
    }
    Ok(foreseen)
}

/// Empty for a row that the server refuses, since the batch's own check says why, and where.
async fn preview_name(client: &Client, work: &Work, filename: &str, row: usize) -> Result<String> {
    #[derive(serde::Serialize)]
    struct Request<'a> {
        #[serde(flatten)]
        rest: Value,
        data: &'a RawValue,
    }
    let source = format!("{{% autoescape false %}}{filename}{{% endautoescape %}}");
    let request = Request {
        rest: without_nulls(
            json!({"source": source, "brand_kit_id": work.settings["brand_kit_id"]}),
        ),
        data: &work.rows.rows[row].data,
    };
    let request = client.api.post(&["templates", "preview"]).json(&request);
    match client.send_with_retries(request).await {
        Ok(body) => {
            let preview: Value = serde_json::from_slice(&body).map_err(|_| ApiError::Unexpected)?;
            Ok(preview["html"].as_str().ok_or(ApiError::Unexpected)?.into())
        }
        Err(error) => match error.downcast_ref() {
            Some(ApiError::Refused(response)) if response.status.is_client_error() => {
                Ok(String::new())
            }
            _ => Err(error),
        },
    }
}
