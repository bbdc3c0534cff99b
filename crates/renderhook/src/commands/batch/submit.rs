//! Sends rows to the server as batches.

use anyhow::{Result, anyhow};
use renderhook_model::{MAX_BATCH_BYTES, MAX_BATCH_ROWS, split_row_field};
use renderhook_receiver::{ApiError, ErrorResponse};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::{
    Work,
    ledger::{Ledger, Submitted},
};
use crate::cli::client::{Client, idempotent, random_idempotency_key, spinner};

/// The rest of a request is its settings.
const MAX_ROW_BYTES: usize = MAX_BATCH_BYTES - (1 << 20);

#[derive(Serialize)]
struct Request<'a> {
    #[serde(flatten)]
    settings: Value,
    rows: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Accepted {
    id: String,
}

/// Divides rows into as few batches as the server's limits allow.
pub fn split(work: &Work, rows: &[usize]) -> Vec<Vec<usize>> {
    let mut batches = Vec::<Vec<usize>>::new();
    let mut bytes = 0;
    for &row in rows {
        let size = work.rows.rows[row].data.get().len();
        bytes += size;
        match batches.last_mut() {
            Some(batch) if batch.len() < MAX_BATCH_ROWS && bytes <= MAX_ROW_BYTES => {
                batch.push(row)
            }
            _ => {
                batches.push(vec![row]);
                bytes = size;
            }
        }
    }
    batches
}

/// Adds a batch to the ledger, unless the server refuses it.
pub async fn start(
    client: &Client,
    work: &Work,
    ledger: &mut Ledger,
    rows: &[usize],
    filename: Option<String>,
) -> Result<()> {
    ledger.batches.push(Submitted {
        idempotency_key: random_idempotency_key(),
        id: None,
        filename,
        rows: rows.iter().map(|row| work.keys.of(*row).into()).collect(),
    });
    ledger.save()?;
    send(client, work, ledger, ledger.batches.len() - 1, rows).await
}

/// Picks up a batch of an earlier run. False if it has nothing for this one.
pub async fn resume(
    client: &Client,
    work: &Work,
    ledger: &mut Ledger,
    index: usize,
) -> Result<bool> {
    let batch = &ledger.batches[index];
    let wanted: Vec<_> = batch
        .rows
        .iter()
        .filter_map(|key| work.keys.row(key))
        .collect();
    let is_all_wanted = wanted.len() == batch.rows.len();
    let Some(id) = &batch.id else {
        if is_all_wanted {
            send(client, work, ledger, index, &wanted).await?;
        }
        return Ok(is_all_wanted);
    };
    let api = &client.api;
    let progress: Value = match api.json(api.get(&["batches", id, "progress"])).await {
        // It has expired, or it is another server's.
        Err(ApiError::Refused(response)) if response.status == 404 => return Ok(false),
        progress => progress?,
    };
    // Rows that have since been changed or removed must not cost credits. The others go into a new batch.
    if !is_all_wanted && progress["finished_at"].is_null() {
        client
            .send_with_retries(api.post(&["batches", id, "cancel"]))
            .await?;
    }
    Ok(!wanted.is_empty())
}

async fn send(
    client: &Client,
    work: &Work,
    ledger: &mut Ledger,
    index: usize,
    rows: &[usize],
) -> Result<()> {
    let batch = &mut ledger.batches[index];
    let mut request = Request {
        settings: work.settings.clone(),
        rows: rows.iter().map(|row| &*work.rows.rows[*row].data).collect(),
    };
    request.settings["filename"] = batch.filename.clone().into();
    let _progress = spinner("Checking the rows");
    let request = client
        .api
        .with_long_timeout()?
        .post(&["batches"])
        .json(&request);
    let sent = client
        .send_with_retries(idempotent(request, Some(batch.idempotency_key.clone())))
        .await;
    match sent.map_err(anyhow::Error::downcast::<ApiError>) {
        Ok(body) => {
            let Accepted { id } =
                serde_json::from_slice(&body).map_err(|_| ApiError::Unexpected)?;
            eprintln!("Rendering {} rows as {id}", rows.len());
            batch.id = Some(id);
            ledger.save()
        }
        Err(Ok(ApiError::Refused(response))) if response.status.is_client_error() => {
            ledger.batches.remove(index);
            ledger.save()?;
            Err(explain(response, work, rows))
        }
        Err(error) => Err(error.map_or_else(|other| other, Into::into)),
    }
}

/// Gives each bad row its place in the file.
fn explain(response: ErrorResponse, work: &Work, rows: &[usize]) -> anyhow::Error {
    if response.code() == Some("javascript_mode_required") {
        return anyhow!(
            "the template has a script; pass --javascript to run it, or --no-javascript to render without it"
        );
    }
    let located = response.reasons().filter_map(|(field, reason)| {
        let (position, pointer) = split_row_field(field)?;
        Some(format!(
            "\n  {}{reason}",
            work.rows.place_of(*rows.get(position)?, pointer)
        ))
    });
    match located.collect::<String>() {
        lines if lines.is_empty() => ApiError::Refused(response).into(),
        lines => anyhow!(
            "{} has rows that the template cannot use, so the batch was not started{lines}",
            work.source
        ),
    }
}
