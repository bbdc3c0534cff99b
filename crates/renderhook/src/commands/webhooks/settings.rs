//! The flags that set a destination's settings.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::cli::{client::without_nulls, input, output};

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
#[group(skip)]
pub struct Settings {
    /// What the destination is for; an empty text removes it
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Send these headers too, one "Name: value" a line; - is standard input
    #[arg(long, value_name = "FILE")]
    headers: Option<PathBuf>,
    /// Stop sending this header
    #[arg(long, value_name = "NAME")]
    remove_header: Vec<String>,
    /// The most requests a second
    #[arg(long, value_name = "N")]
    rate_limit: Option<u32>,
    /// Remove the rate limit
    #[arg(long, conflicts_with = "rate_limit")]
    no_rate_limit: bool,
    /// Keep the first 2 KiB of each failed attempt's response
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", require_equals = true)]
    keep_responses: Option<bool>,
    /// What the body holds: the whole event, or its data alone
    #[arg(long, value_parser = ["envelope", "data"])]
    payload: Option<String>,
    /// Send svix-id, svix-timestamp and svix-signature too
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", require_equals = true)]
    svix_headers: Option<bool>,
    /// Leave the render events out of the wildcard *
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", require_equals = true)]
    own_events_only: Option<bool>,
}

impl Settings {
    /// As the API takes them. `None` if no flag was given.
    pub fn to_patch(&self) -> Result<Option<Value>> {
        let mut patch = without_nulls(json!({
            "description": self.description,
            "rate_limit": self.rate_limit,
            "keep_responses": self.keep_responses,
            "payload": self.payload,
            "svix_headers": self.svix_headers,
            "own_events_only": self.own_events_only,
        }));
        if self.no_rate_limit {
            patch["rate_limit"] = Value::Null;
        }
        for name in &self.remove_header {
            patch["headers"][name] = Value::Null;
        }
        if let Some(file) = &self.headers {
            let lines = input::text(file)?;
            for line in lines.lines().filter(|line| !line.trim().is_empty()) {
                let (name, value) = line
                    .split_once(':')
                    .context("write each line of --headers as Name: value")?;
                patch["headers"][name.trim()] = value.trim().into();
            }
        }
        Ok(Some(patch).filter(|patch| *patch != json!({})))
    }
}

pub fn show(settings: &Value) -> Result<()> {
    let mut shown = settings.clone();
    let headers = settings["headers"].as_object().into_iter().flatten();
    let names: Vec<_> = headers.map(|(name, _)| name).collect();
    shown["headers"] = json!((!names.is_empty()).then_some(names));
    output::record(&shown, &[])
}
