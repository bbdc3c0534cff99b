//! `renderhook events publish-batch`

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use renderhook_service::{MAX_EVENT_BATCH_BYTES, MAX_EVENT_BATCH_EVENTS};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::cli::client::{Client, random_idempotency_key};
use crate::cli::{input, output};

/// Raw values, so that each event's data arrives as it was written.
type Event = BTreeMap<String, Box<RawValue>>;

#[derive(Deserialize)]
struct Results {
    results: Vec<Value>,
}

pub async fn run(client: &Client, file: &Path) -> Result<()> {
    let events = read_events(&input::text(file)?).with_context(|| {
        format!(
            "{} must hold JSON objects, one a line or in an array",
            input::name(file)
        )
    })?;
    let total = events.len();
    let mut events = events
        .into_iter()
        .map(with_idempotency_key)
        .collect::<Result<Vec<_>>>()?;
    let mut results = Vec::new();
    while !events.is_empty() {
        let batch: Vec<_> = events.drain(..batch_length(&events)).collect();
        let request = client
            .api
            .post(&["events", "batch"])
            .json(&BTreeMap::from([("events", batch)]));
        let response = client.send_with_retries(request).await;
        let response = response
            .with_context(|| format!("stopped after {} of {total} events", results.len()))?;
        results.extend(serde_json::from_slice::<Results>(&response)?.results);
    }

    let numbered = results
        .iter()
        .zip(1..)
        .filter(|(result, _)| result["event"].is_null());
    let failures: Vec<_> = numbered
        .map(|(result, number)| json!({"event": number, "code": result["error"]["code"], "field": result["error"]["details"][0]["field"], "message": result["error"]["message"]}))
        .collect();
    client.print_body(&serde_json::to_vec(&json!({"results": results}))?, |_| {
        if !failures.is_empty() {
            output::table(&failures, &["event", "code", "field", "message"])?;
        }
        output::line(format!(
            "Published {} of {total} events.",
            total - failures.len()
        ))
    })?;
    ensure!(
        failures.is_empty(),
        "{} of {total} events were refused",
        failures.len()
    );
    Ok(())
}

/// From JSON Lines, an array, or the body that the API takes.
fn read_events(text: &str) -> serde_json::Result<Vec<Event>> {
    if text.trim_start().starts_with('[') {
        return serde_json::from_str(text);
    }
    let objects: Vec<Event> = serde_json::Deserializer::from_str(text)
        .into_iter()
        .collect::<Result<_, _>>()?;
    match &objects[..] {
        [body] if body.len() == 1 && body.contains_key("events") => {
            serde_json::from_str(body["events"].get())
        }
        _ => Ok(objects),
    }
}

/// So that a request can be sent again after a lost response.
fn with_idempotency_key(mut event: Event) -> Result<Box<RawValue>> {
    if event
        .get("idempotency_key")
        .is_none_or(|key| key.get() == "null")
    {
        let key = random_idempotency_key();
        event.insert("idempotency_key".into(), to_raw_value(&key)?);
    }
    Ok(to_raw_value(&event)?)
}

/// How many of these one request can take, and at least one.
fn batch_length(events: &[Box<RawValue>]) -> usize {
    let mut bytes = r#"{"events":[]}"#.len();
    let fitting = events
        .iter()
        .take(MAX_EVENT_BATCH_EVENTS)
        .take_while(|event| {
            bytes += event.get().len() + 1;
            bytes <= MAX_EVENT_BATCH_BYTES
        });
    fitting.count().max(1)
}
