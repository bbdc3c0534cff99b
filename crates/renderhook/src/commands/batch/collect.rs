//! Follows a batch's rows in order, and saves each file as it is made.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use renderhook_model::FileNames;
use renderhook_receiver::{Api, ApiError, Download, Job};
use serde::{Deserialize, Serialize};

use super::{
    Work, existing,
    ledger::{Ledger, Output},
};
use crate::{
    cli::{client::Client, transfer::progress_bar},
    commands::render::diagnostics,
};

const POLL: Duration = Duration::from_millis(250);
const CONCURRENT_DOWNLOADS: usize = 4;
/// Where there is no terminal for a progress bar.
const REMARK_INTERVAL: Duration = Duration::from_secs(10);
const MAX_DIAGNOSED_ROWS: usize = 20;

#[derive(Deserialize)]
struct Page {
    items: Vec<RowJob>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct RowJob {
    position: usize,
    filename: String,
    job: Job,
}

#[derive(Serialize)]
pub struct SavedFile {
    pub line: usize,
    pub filename: String,
    pub job_id: String,
    pub was_there: bool,
}

#[derive(Serialize)]
pub struct Failure {
    pub line: usize,
    pub job_id: String,
    pub reason: String,
}

pub struct Collector<'a> {
    client: &'a Client,
    work: &'a Work,
    folder: &'a Path,
    names: FileNames,
    /// By the row's index in the file.
    saved: BTreeMap<usize, SavedFile>,
    failures: Vec<Failure>,
    progress: ProgressBar,
    last_remark: Instant,
}

impl<'a> Collector<'a> {
    pub fn new(client: &'a Client, work: &'a Work, folder: &'a Path) -> Self {
        let count = work.rows.rows.len();
        Self {
            client,
            work,
            folder,
            names: FileNames::new(work.format.extension(), count),
            saved: BTreeMap::new(),
            failures: Vec::new(),
            progress: progress_bar("Rendering", count as u64),
            last_remark: Instant::now(),
        }
    }

    pub fn unsaved_rows(&self) -> Vec<usize> {
        (0..self.work.rows.rows.len())
            .filter(|row| !self.saved.contains_key(row))
            .collect()
    }

    /// Fails if a row of these batches, which have not been sent yet, would replace a file that it must not.
    pub async fn check_names(
        &self,
        ledger: &Ledger,
        batches: &[Vec<usize>],
        filename: Option<&str>,
    ) -> Result<()> {
        let is_protected =
            |name: &String| existing::is_protected(self.work, ledger, self.folder, name);
        let extension = format!(".{}", self.work.format.extension());
        let entries = std::fs::read_dir(self.folder)?.flatten();
        let mut present = entries.filter_map(|entry| entry.file_name().into_string().ok());
        // Names take a request each, so they are asked for only if there is a file to lose.
        if batches.is_empty()
            || !present.any(|name| name.to_lowercase().ends_with(&extension) && is_protected(&name))
        {
            return Ok(());
        }
        let names = existing::foresee_names(
            self.client,
            self.work,
            batches,
            filename,
            self.names.clone(),
        );
        let mut names = names.await?;
        names.retain(is_protected);
        existing::refuse_to_replace(self.work, self.folder, &names)
    }

    /// The files of earlier runs that no row has now.
    pub fn left_over(&self, ledger: &Ledger) -> Vec<String> {
        let current: HashSet<_> = self.saved.values().map(|file| &file.filename).collect();
        let left = ledger.files.iter().filter(|(name, output)| {
            self.work.made(output) && !current.contains(name) && self.folder.join(name).exists()
        });
        left.map(|(name, _)| name.clone()).collect()
    }

    pub fn finish(self) -> (Vec<SavedFile>, Vec<Failure>) {
        self.progress.finish_and_clear();
        (self.saved.into_values().collect(), self.failures)
    }

    /// Returns when every row of the batch has ended. A row of an earlier run that made no file is tried again, so only
    /// a new batch's rows count as failures.
    pub async fn collect(&mut self, ledger: &mut Ledger, index: usize, is_new: bool) -> Result<()> {
        // If the run is killed before this is saved, the next one knows the files by their jobs' hashes.
        let followed = self.follow(ledger, index, is_new).await;
        followed.and(ledger.save())
    }

    async fn follow(&mut self, ledger: &mut Ledger, index: usize, is_new: bool) -> Result<()> {
        let id = &ledger.batches[index]
            .id
            .clone()
            .expect("the batch was accepted");
        let mut cursor = None;
        let mut next_position = 0;
        loop {
            let request = self
                .client
                .api
                .get(&["batches", id, "rows"])
                .query(&[("limit", Some("100")), ("cursor", cursor.as_deref())]);
            let body = self.client.send_with_retries(request).await;
            let body = body.context(
                "lost track of the batch, which goes on; run the command again to resume",
            )?;
            let page: Page = serde_json::from_slice(&body).map_err(|_| ApiError::Unexpected)?;
            let is_page_done = page.items.iter().all(|row| !row.job.is_live());
            // In order, so that rows that want the same name get the same numbers on every run.
            let unseen = page
                .items
                .iter()
                .filter(|row| row.position >= next_position);
            let ended: Vec<_> = unseen.take_while(|row| !row.job.is_live()).collect();
            next_position = ended.last().map_or(next_position, |row| row.position + 1);
            self.take(ledger, index, &ended, is_new).await?;
            self.show_progress();
            match page.next_cursor {
                _ if !is_page_done => tokio::time::sleep(POLL).await,
                None => return Ok(()),
                next => cursor = next,
            }
        }
    }

    async fn take(
        &mut self,
        ledger: &mut Ledger,
        index: usize,
        ended: &[&RowJob],
        is_new: bool,
    ) -> Result<()> {
        let batch = &ledger.batches[index];
        let mut outputs = Vec::new();
        let mut protected = Vec::new();
        let mut downloads = Vec::new();
        for RowJob {
            position,
            filename,
            job,
        } in ended
        {
            let row = batch
                .rows
                .get(*position)
                .and_then(|key| self.work.keys.row(key));
            let Some(row) = row.filter(|row| !self.saved.contains_key(row)) else {
                continue;
            };
            let line = self.work.rows.rows[row].line;
            if job.failure().is_some() {
                if is_new {
                    self.add_failure(line, job).await;
                }
                continue;
            }
            // The server's numbers count from the start of a batch, and ours from the start of the file.
            let wanted = if batch.filename.is_some() {
                filename
            } else {
                ""
            };
            let filename = self.names.assign(wanted, row);
            let path = self.folder.join(&filename);
            let found = existing::hash_of(&path);
            let was_there = found.is_some() && found.as_deref() == job.sha256();
            if !was_there && !is_new && !job.has_file() {
                self.names.release(&filename);
                continue;
            }
            if !was_there && existing::is_protected(self.work, ledger, self.folder, &filename) {
                protected.push(filename);
                continue;
            }
            let output = Output {
                origin: self.work.origin.clone(),
                sha256: job.sha256().unwrap_or_default().into(),
            };
            outputs.push((filename.clone(), output));
            downloads.extend((!was_there).then_some((path, job)));
            let job_id = job.id.to_string();
            self.saved.insert(
                row,
                SavedFile {
                    line,
                    filename,
                    job_id,
                    was_there,
                },
            );
        }
        let api = &self.client.api;
        let saves = stream::iter(downloads).map(|(path, job)| save(api, path, job));
        saves
            .buffer_unordered(CONCURRENT_DOWNLOADS)
            .try_collect::<()>()
            .await?;
        ledger.files.extend(outputs);
        existing::refuse_to_replace(self.work, self.folder, &protected)
    }

    async fn add_failure(&mut self, line: usize, job: &Job) {
        let mut reason = job.failure().unwrap_or_default();
        if self.failures.len() < MAX_DIAGNOSED_ROWS {
            reason += &diagnostics(self.client, job)
                .await
                .unwrap_or_default()
                .replace('\n', "\n    ");
        }
        let job_id = job.id.to_string();
        self.failures.push(Failure {
            line,
            job_id,
            reason,
        });
    }

    fn show_progress(&mut self) {
        let ended = self.saved.len() + self.failures.len();
        self.progress.set_position(ended as u64);
        if self.progress.is_hidden() && self.last_remark.elapsed() >= REMARK_INTERVAL {
            eprintln!("{ended} of {} rows", self.work.rows.rows.len());
            self.last_remark = Instant::now();
        }
    }
}

async fn save(api: &Api, path: PathBuf, job: &Job) -> Result<()> {
    let failed = || {
        format!(
            "cannot save {}; run the command again to resume",
            path.display()
        )
    };
    let download = Download::to(&path).with_context(failed)?;
    download.save(api, job).await.map(drop).with_context(failed)
}
