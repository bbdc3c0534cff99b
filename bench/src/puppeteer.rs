//! Drives `puppeteer/render.mjs`, the baseline for renders.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout, Command};

/// Dropping it closes the script's input, and the script then closes its browser.
pub struct Puppeteer {
    pub pid: Option<u32>,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Puppeteer {
    pub fn start(browser: &Path) -> Result<Self> {
        let mut command = Command::new("node");
        command
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/puppeteer/render.mjs"))
            .arg(browser);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("running node")?;
        let (input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .expect("both are piped");
        Ok(Self {
            pid: child.id(),
            input,
            output: BufReader::new(output).lines(),
        })
    }

    /// Runs a trial, as the script defines it, and returns the size of each file.
    pub async fn render(&mut self, trial: &Value) -> Result<Vec<usize>> {
        self.input
            .write_all(format!("{trial}\n").as_bytes())
            .await?;
        let line = self
            .output
            .next_line()
            .await?
            .context("Puppeteer stopped; `make bench` installs it")?;
        Ok(serde_json::from_str(&line)?)
    }
}
