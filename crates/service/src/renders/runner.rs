//! Takes jobs from the queue, renders them, stores their files and records how they ended.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use renderhook_model::{Artifact, ErrorCategory, JobError, Seq};
use renderhook_render::{Failure, Rendered, Renderer};
use renderhook_store::{Claim, Lease, Outcome, Topic};
use sha2::{Digest, Sha256};
use tokio::{task::JoinSet, time::sleep};

use super::{Explanation, input, turns::Turns};
use crate::Service;

const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// A job that is under way whenever its node dies may be the cause.
const MAX_CLAIMS: i64 = 10;
const STORAGE_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Metrics {
    renders: Family<[(&'static str, &'static str); 2], Counter>,
    seconds: Histogram,
}

/// This node's renders under one lease. Dropping it stops them.
#[derive(Default)]
struct Running {
    tasks: JoinSet<Seq>,
    /// Each job's account.
    jobs: HashMap<Seq, Seq>,
    turns: Turns,
    /// Set after a store error, when a claim may have committed without our knowing.
    may_have_strays: bool,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self {
            renders: Family::default(),
            seconds: Histogram::new(exponential_buckets(0.005, 2.0, 14)),
        };
        registry.register(
            "renders",
            "Renders on this node, by output and outcome",
            metrics.renders.clone(),
        );
        registry.register(
            "render_seconds",
            "Time from claiming a job to having its file stored",
            metrics.seconds.clone(),
        );
        metrics
    }
}

impl Service {
    pub(crate) fn start_render_workers(&self) {
        self.spawn_worker("file sweeper", self.clone().sweep_files());
        match (&self.renders.renderer, self.config.roles.render) {
            (Some(_), _) => self.spawn_worker("job runner", self.clone().run_jobs()),
            (None, true) => {
                tracing::warn!(
                    "there is no browser, so nothing can be rendered. {}",
                    renderhook_render::INSTALL_ADVICE
                )
            }
            (None, false) => {}
        }
    }

    fn renderer(&self) -> &Renderer {
        self.renders
            .renderer
            .as_ref()
            .expect("the runner is started only with a renderer")
    }

    async fn run_jobs(self) {
        let (mut leases, stopping) = (self.lease.subscribe(), &self.workers.stopping);
        loop {
            let valid = async {
                leases
                    .wait_for(|lease| lease.as_ref().is_some_and(Lease::is_valid))
                    .await
                    .ok()?
                    .clone()
            };
            let Some(Some(lease)) = stopping.run_until_cancelled(valid).await else {
                break;
            };
            tokio::select! {
                () = self.run_under(&lease) => break,
                () = lease.lost() => {}
            }
        }
        self.renderer().stop().await;
    }

    /// Returns when the service is stopping and the renders under way have ended.
    async fn run_under(&self, lease: &Lease) {
        let (mut running, mut waiting) = (Running::default(), self.store.watch(Topic::JobsWaiting));
        let stopping = &self.workers.stopping;
        while !stopping.is_cancelled() {
            if let Err(error) = self.start_jobs(lease, &mut running).await {
                tracing::warn!(%error, "cannot claim jobs, and will try again");
                running.may_have_strays = true;
            }
            tokio::select! {
                Some(done) = running.tasks.join_next() => drop(running.jobs.remove(&done.expect("a job's task does not panic"))),
                () = waiting.changed() => {}
                () = sleep(RETRY_PAUSE), if running.may_have_strays => {}
                () = stopping.cancelled() => {}
            }
        }
        running.tasks.join_all().await;
    }

    async fn start_jobs(
        &self,
        lease: &Lease,
        running: &mut Running,
    ) -> renderhook_store::Result<()> {
        if running.may_have_strays {
            self.store
                .release_stray_jobs(lease, &Vec::from_iter(running.jobs.keys().copied()))
                .await?;
            running.may_have_strays = false;
        }
        while lease.is_valid() && !self.workers.stopping.is_cancelled() {
            let accounts = Vec::from_iter(running.jobs.values().copied());
            let next =
                running
                    .turns
                    .next_job(&self.store, &accounts, self.config.render.concurrency);
            let Some(job) = next.await? else { break };
            if let Some(claim) = self.store.claim_job(lease, job).await? {
                running.jobs.insert(job, claim.account);
                running
                    .tasks
                    .spawn(self.clone().run_job(lease.clone(), claim));
            }
        }
        Ok(())
    }

    async fn run_job(self, lease: Lease, claim: Claim) -> Seq {
        let started = Instant::now();
        let made = tokio::select! {
            made = self.make_file(&claim) => Some(made),
            _ = self.job_ended(claim.account, claim.id) => None,
        };
        let (outcome, explanation) = match made {
            None => (Outcome::Cancelled, None),
            Some(Ok((artifact, skipped))) => (Outcome::Succeeded(artifact), skipped),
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
                    tracing::error!(job = %claim.id, code, cause = message, "a job failed through no fault of its own");
                }
                (
                    Outcome::Failed(JobError {
                        category,
                        code: code.into(),
                    }),
                    Some(Explanation { message, assets }),
                )
            }
        };
        self.note(&claim, &outcome, started.elapsed());
        let diagnostics = explanation
            .map(|explanation| serde_json::to_string(&explanation).expect("text serialises"));
        let public_url = &self.config.public_url;
        patiently(|| {
            self.store
                .finish_job(&lease, &claim, &outcome, diagnostics.as_deref(), public_url)
        })
        .await;
        claim.id.seq
    }

    /// The file is durable when this returns.
    async fn make_file(&self, claim: &Claim) -> Result<(Artifact, Option<Explanation>), Failure> {
        let internal =
            |code, message: &str| Failure::new(ErrorCategory::InternalFailure, code, message);
        if claim.number > MAX_CLAIMS {
            return Err(internal(
                "interrupted",
                "The server stopped each time that it began this job.",
            ));
        }
        let sealed = patiently(|| self.store.job_input(claim.id.seq)).await;
        let input = sealed.and_then(|sealed| input::open(&self.master_key, claim.id.salt, &sealed));
        let (options, html) = input
            .ok_or_else(|| internal("input_unreadable", "The job's input could not be read."))?;
        let embedded = patiently(|| async {
            match self.embed_brand_assets(claim.account, html.clone()).await {
                Err(error) if error.status == 503 => Err(error),
                embedded => Ok(embedded),
            }
        });
        let html = embedded.await.map_err(|error| {
            Failure::new(ErrorCategory::ResourceLimit, error.code, error.message)
        })?;

        let rendered = self
            .renderer()
            .render(&claim.account.to_string(), &html, &options)
            .await?;
        drop(html);
        let storing = patiently(|| {
            self.config
                .render
                .files
                .put(&claim.file, rendered.bytes.clone())
        });
        let stored = tokio::time::timeout(STORAGE_PATIENCE, storing).await;
        stored.map_err(|_| {
            internal(
                "storage_failed",
                "The file was made, but the server could not store it.",
            )
        })?;

        let artifact = Artifact {
            media_type: options.output.media_type().into(),
            byte_size: rendered.bytes.len() as i64,
            sha256: hex::encode(Sha256::digest(&rendered.bytes)),
            expires_at: self.now() + self.config.render.file_retention,
            removed_reason: None,
            file: claim.file.clone(),
        };
        Ok((artifact, flaws(rendered)))
    }

    fn note(&self, claim: &Claim, outcome: &Outcome, took: Duration) {
        let outcome = match outcome {
            Outcome::Succeeded(_) => "succeeded",
            Outcome::Failed(error) => error.category.as_str(),
            Outcome::Cancelled => "cancelled",
        };
        let Metrics { renders, seconds } = &self.renders.metrics;
        renders
            .get_or_create(&[("output", claim.id.output.as_str()), ("outcome", outcome)])
            .inc();
        seconds.observe(took.as_secs_f64());
        tracing::debug!(job = %claim.id, outcome, ms = took.as_millis() as u64, "rendered");
    }
}

/// What the owner of a file that was made should still know.
fn flaws(
    Rendered {
        skipped_assets: assets,
        script_error,
        ..
    }: Rendered,
) -> Option<Explanation> {
    let made = if assets.is_empty() {
        "The file was made."
    } else {
        "The file was made without the assets listed."
    };
    let message = match script_error {
        Some(error) => format!("{made} It may be unfinished, since a script threw {error}"),
        None if assets.is_empty() => return None,
        None => made.into(),
    };
    Some(Explanation { message, assets })
}

/// Tries until it works: an outage must not turn into a job's result.
async fn patiently<T, E: std::fmt::Display, Try: Future<Output = Result<T, E>>>(
    attempt: impl Fn() -> Try,
) -> T {
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(error) => tracing::warn!(%error, "a job is held up, and will try again"),
        }
        sleep(RETRY_PAUSE).await;
    }
}
