//! Times calls, and keeps those of one kind together.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::process::Command;

use crate::api;
use crate::meter::percentile;

/// An interface, and what was asked of it.
pub type Call = (&'static str, String);

#[derive(Default)]
pub struct Stopwatch(BTreeMap<Call, Vec<f64>>);

impl Stopwatch {
    pub async fn time<T>(
        &mut self,
        interface: &'static str,
        name: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let started = Instant::now();
        let outcome = work.await.with_context(|| format!("{interface} {name}"))?;
        self.0
            .entry((interface, without_ids(name)))
            .or_default()
            .push(started.elapsed().as_secs_f64() * 1e3);
        Ok(outcome)
    }

    /// Until the response's last byte.
    pub async fn send(
        &mut self,
        interface: &'static str,
        name: &str,
        request: RequestBuilder,
    ) -> Result<Vec<u8>> {
        self.time(interface, name, async {
            Ok(api::send(request).await?.bytes().await?.into())
        })
        .await
    }

    /// Returns what it printed, if that is JSON.
    pub async fn run(&mut self, name: &str, command: &mut Command) -> Result<Value> {
        let output = self
            .time("command", name, async {
                Ok(command.stdin(Stdio::null()).output().await?)
            })
            .await?;
        let said = String::from_utf8_lossy(&output.stderr);
        // The tours' destinations hang up on their test events.
        ensure!(
            output.status.success() || said.contains("not delivered"),
            "{name}: {said}"
        );
        Ok(serde_json::from_slice(&output.stdout).unwrap_or_default())
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.0.keys()
    }

    /// In milliseconds; NaN if it was never made.
    pub fn median(&self, call: &Call) -> f64 {
        percentile(self.0.get(call).into_iter().flatten().copied(), 0.5)
    }

    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }
}

/// So that a list's fifty links count as one page, and each round's new objects as the same call.
pub fn without_ids(name: &str) -> String {
    let is_id =
        |word: &str| word.len() > 12 && word.contains(|character: char| character.is_ascii_digit());
    let separators = ['/', '?', '&', '=', ' '];
    let without_id = |part: &str| {
        let word = part.trim_end_matches(separators);
        format!(
            "{}{}",
            if is_id(word) { "…" } else { word },
            &part[word.len()..]
        )
    };
    name.split_inclusive(separators).map(without_id).collect()
}
