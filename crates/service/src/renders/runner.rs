//! Takes jobs from the queue, renders them, stores their files and records how they ended.

use std::{
    collections::{HashMap, HashSet},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::OptionFuture};
use renderhook_model::{Artifact, ErrorCategory, JobError, JobSeq};
use renderhook_render::{Failure, Rendered, Renderer};
use renderhook_store::{Claim, ClaimedJob, JobEnd, JobOutcome, Lease, Store, TeamEvent, Topic};
use sha2::{Digest, Sha256};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    Explanation, Files, downloads,
    input::{self, JobInput},
    job_ended,
    observing::{RenderMetrics, RenderObservation},
    scheduler::{InProgress, SLOW_AFTER, Scheduler},
};
use crate::{
    ErrorKind, MasterKey,
    batches::input::compose_row,
    cluster::{SharedSettings, valid_lease},
    designs::{Library, embed_assets},
};

const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// A job that is in progress whenever its node dies may be the cause.
const MAX_CLAIMS: i64 = 10;
const STORAGE_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct JobRunner {
    pub(crate) store: Store,
    pub(crate) renderer: Arc<Renderer>,
    /// For the rows of batches.
    pub(crate) templates: Arc<renderhook_template::Engine>,
    pub(crate) files: Files,
    pub(crate) master_key: MasterKey,
    pub(crate) settings: SharedSettings,
    pub(crate) concurrency: usize,
    pub(crate) metrics: RenderMetrics,
    pub(crate) stopping: CancellationToken,
}

/// This node's renders under one lease. Dropping it stops them.
#[derive(Default)]
struct Running {
    tasks: JoinSet<JobSeq>,
    /// The jobs that it has claimed, until their ends are stored.
    claimed: HashSet<JobSeq>,
    /// Those of them that take up a slot, until their files are stored.
    jobs: HashMap<JobSeq, InProgress>,
    scheduler: Scheduler,
    /// Set after a store error, when a claim may have committed without our knowing.
    may_have_strays: bool,
    /// Set while the browser will not start. Jobs then stay queued, for later or for another node.
    lacks_browser: bool,
}

/// What a job that succeeded leaves behind.
struct Made {
    artifact: Artifact,
    warnings: Option<Explanation>,
    event: Option<TeamEvent>,
}

impl JobRunner {
    /// Renders whenever the node holds a lease, until the service stops.
    pub(crate) async fn run(self: Arc<Self>, mut leases: watch::Receiver<Option<Lease>>) {
        while let Some(Some(lease)) = self
            .stopping
            .run_until_cancelled(valid_lease(&mut leases))
            .await
        {
            tokio::select! {
                () = self.run_with_lease(&lease) => break,
                () = lease.lost() => {}
            }
        }
        self.renderer.stop().await;
    }

    /// Returns when the service is stopping and the renders in progress have ended.
    async fn run_with_lease(self: &Arc<Self>, lease: &Lease) {
        let mut running = Running::default();
        let (slot_freed, mut freed_slots) = mpsc::unbounded_channel();
        let mut waiting = self.store.watch(Topic::JobsWaiting);
        let stopping = &self.stopping;
        while !stopping.is_cancelled() {
            while let Ok(job) = freed_slots.try_recv() {
                running.jobs.remove(&job);
            }
            while let Some(done) = running.tasks.try_join_next() {
                running
                    .claimed
                    .remove(&done.expect("a job's task does not panic"));
            }
            if let Err(error) = self.start_jobs(lease, &mut running, &slot_freed).await {
                tracing::warn!(%error, "cannot claim jobs, and will try again");
                running.may_have_strays = true;
            }
            tokio::select! {
                Some(job) = freed_slots.recv() => drop(running.jobs.remove(&job)),
                () = waiting.changed() => {}
                () = sleep(RETRY_PAUSE), if running.may_have_strays => {}
                () = sleep(SLOW_AFTER), if running.jobs.len() > self.concurrency || running.lacks_browser => {}
                () = stopping.cancelled() => {}
            }
        }
        running.tasks.join_all().await;
    }

    async fn start_jobs(
        self: &Arc<Self>,
        lease: &Lease,
        running: &mut Running,
        slot_freed: &mpsc::UnboundedSender<JobSeq>,
    ) -> renderhook_store::Result<()> {
        if running.may_have_strays {
            self.store
                .release_stray_jobs(lease, &Vec::from_iter(running.claimed.iter().copied()))
                .await?;
            running.may_have_strays = false;
        }
        while lease.is_valid() && !self.stopping.is_cancelled() {
            let in_progress = running.jobs.values().copied().collect();
            let next = running
                .scheduler
                .next_jobs(&self.store, in_progress, self.concurrency);
            let accounts = next.await?;
            if accounts.is_empty() {
                break;
            }
            let failure = self.renderer.start().await.err();
            if let Some(failure) = failure.as_ref().filter(|_| !running.lacks_browser) {
                tracing::error!(cause = failure.message, "jobs are waiting for the browser");
            }
            running.lacks_browser = failure.is_some();
            if running.lacks_browser {
                break;
            }
            let claimed = self.store.claim_jobs(lease, &accounts).await?;
            // If other nodes were quicker, other jobs may be waiting for the slots.
            let is_done = claimed.len() == accounts.len();
            for job in claimed {
                let Claim { id, account, .. } = job.claim;
                let started = Instant::now();
                running.claimed.insert(id.seq);
                running.jobs.insert(id.seq, InProgress { account, started });
                running
                    .tasks
                    .spawn(self.clone().run_job(job, slot_freed.clone()));
            }
            if is_done {
                break;
            }
        }
        Ok(())
    }

    async fn run_job(
        self: Arc<Self>,
        job: ClaimedJob,
        slot_freed: mpsc::UnboundedSender<JobSeq>,
    ) -> JobSeq {
        let claim = job.claim;
        let observation = RenderObservation::start(&claim, job.traceparent.as_deref());
        let rendered = tokio::select! {
            rendered = fail_on_panic(self.render(&claim, job.sealed_input)) => Some(rendered),
            _ = job_ended(&self.store, claim.account, claim.id) => None,
        };
        // A cancel does not interrupt this. A write that is dropped goes on, and could end after its file's removal.
        let storing = rendered.map(|rendered| async {
            let (rendered, input) = rendered?;
            fail_on_panic(self.store_file(&claim, rendered, input)).await
        });
        let made = OptionFuture::from(storing).await;
        let (outcome, explanation, event) = match made {
            None => (JobOutcome::Cancelled, None, None),
            Some(Ok(made)) => (
                JobOutcome::Succeeded(made.artifact),
                made.warnings,
                made.event,
            ),
            Some(Err(Failure {
                category,
                code,
                message,
                assets,
            })) => {
                if matches!(
                    category,
                    ErrorCategory::RendererFailure | ErrorCategory::InternalFailure
                ) {
                    tracing::error!(account = %claim.account_id, job = %claim.id, code, cause = message, "a job failed through no fault of its own");
                }
                (
                    JobOutcome::Failed(JobError {
                        category,
                        code: code.into(),
                    }),
                    Some(Explanation { message, assets }),
                    None,
                )
            }
        };
        slot_freed.send(claim.id.seq).ok();
        let trace = observation.end(&self.metrics, &outcome);
        let diagnostics = explanation
            .map(|explanation| serde_json::to_string(&explanation).expect("text serialises"));
        let end = JobEnd {
            outcome,
            diagnostics,
            event,
            trace,
            public_url: self.settings.get().public_url.clone(),
        };
        retry_forever(&claim, || self.store.finish_job(claim.clone(), end.clone())).await;
        claim.id.seq
    }

    async fn render(
        &self,
        claim: &Claim,
        sealed: Option<Vec<u8>>,
    ) -> Result<(Rendered, JobInput), Failure> {
        if claim.number > MAX_CLAIMS {
            return Err(internal(
                "interrupted",
                "The server stopped each time that it began this job.",
            ));
        }
        let input = match sealed {
            Some(sealed) => input::open(&self.master_key, claim.id.salt, &sealed),
            None => match retry_forever(claim, || self.store.batch_row_input(claim.id.seq)).await {
                Some(row) => compose_row(&self.master_key, &self.templates, &row).await?,
                None => None,
            },
        };
        let (mut input, mut html) = input
            .ok_or_else(|| internal("input_unreadable", "The job's input could not be read."))?;
        // A canvas of an impossible size was refused when the job was accepted.
        html.push_str(input.options.fit_to_canvas(&html).unwrap_or_default());
        let library = Library::new(claim.account, input.includes_system);
        let html = self.with_stored_files(claim, library, &html).await?;
        for (_, margin) in input.options.margin_html_mut() {
            *margin = self.with_stored_files(claim, library, margin).await?;
        }

        let rendered = self
            .renderer
            .render(&claim.account.to_string(), &html, &input.options)
            .await?;
        Ok((rendered, input))
    }

    async fn with_stored_files(
        &self,
        claim: &Claim,
        library: Library,
        html: &str,
    ) -> Result<String, Failure> {
        let embedded = retry_forever(claim, || async {
            match embed_assets(&self.store, library, html.into()).await {
                Err(error) if error.kind == ErrorKind::Overloaded => Err(error),
                embedded => Ok(embedded),
            }
        });
        embedded.await.map_err(|error| match error.kind {
            ErrorKind::Template(code) => {
                Failure::new(ErrorCategory::ResourceLimit, code.as_str(), error.message)
            }
            _ => internal("internal_error", &error.message),
        })
    }

    /// The file is durable when this returns.
    async fn store_file(
        &self,
        claim: &Claim,
        rendered: Rendered,
        input: JobInput,
    ) -> Result<Made, Failure> {
        let retention = input
            .retention_days
            .map_or(Duration::MAX, |days| Duration::from_hours(24) * days);
        let storing = retry_forever(claim, || {
            self.files.put(&claim.file, rendered.bytes.clone())
        });
        let stored = tokio::time::timeout(STORAGE_TIMEOUT, storing).await;
        stored.map_err(|_| {
            internal(
                "storage_failed",
                "The file was made, but the server could not store it.",
            )
        })?;

        let artifact = Artifact {
            media_type: input.options.output.media_type().into(),
            byte_size: rendered.bytes.len() as i64,
            sha256: hex::encode(Sha256::digest(&rendered.bytes)),
            expires_at: self.store.retention_start()
                + self.settings.get().file_retention.min(retention),
            removed_reason: None,
            file: claim.file.clone(),
        };
        let event = input.event.map(|event| {
            let link = downloads::link_path(&self.master_key, claim.id, artifact.expires_at);
            let url = format!("{}{link}", self.settings.get().public_url);
            let filename = downloads::default_filename(claim.id, &artifact.media_type);
            TeamEvent {
                data: event.data_with(&artifact, &url, &filename),
                kind: event.kind,
            }
        });
        Ok(Made {
            artifact,
            warnings: warnings(rendered),
            event,
        })
    }
}

fn internal(code: &'static str, message: &str) -> Failure {
    Failure::new(ErrorCategory::InternalFailure, code, message)
}

/// A fault of ours that one document brings out must not stop the server.
async fn fail_on_panic<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| {
            let message = "The server hit a fault of its own while rendering this job.";
            Err(internal("internal_error", message))
        })
}

/// What the owner of a file that was made should still know.
fn warnings(
    Rendered {
        skipped_assets: assets,
        script_error,
        ..
    }: Rendered,
) -> Option<Explanation> {
    let made = if assets.is_empty() {
        "The file was made."
    } else {
        "The file was made without what is listed."
    };
    let message = match script_error {
        Some(error) => format!("{made} It may be unfinished, since a script threw {error}"),
        None if assets.is_empty() => return None,
        None => made.into(),
    };
    Some(Explanation { message, assets })
}

/// Retries until it succeeds: an outage must not turn into a job's result.
async fn retry_forever<T, E: std::fmt::Display, Try: Future<Output = Result<T, E>>>(
    claim: &Claim,
    attempt: impl Fn() -> Try,
) -> T {
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(error) => {
                tracing::warn!(account = %claim.account_id, job = %claim.id, %error, "a job is held up, and will try again")
            }
        }
        sleep(RETRY_PAUSE).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_the_failure_of_its_job() {
        let failure = fail_on_panic::<()>(async { panic!("a fault") })
            .await
            .unwrap_err();
        assert_eq!(failure.category, ErrorCategory::InternalFailure);
    }
}
