//! The operations on render jobs. `runner` does the work, `files` stores the results and `downloads` serves them.

mod byte_range;
mod downloads;
mod event;
mod files;
mod idempotency;
mod input;
mod observing;
mod request;
mod runner;
mod scheduler;
mod shared_files;

use std::time::Duration;

pub use byte_range::ByteRange;
pub(crate) use downloads::LINK_LIFETIME;
pub use downloads::{DownloadLink, DownloadedFile};
pub use event::RenderEvent;
pub(crate) use files::Content;
pub use files::{Files, FilesError};
pub(crate) use input::JobInput;
pub(crate) use observing::RenderMetrics;
use renderhook_egress::IpNet;
use renderhook_model::{
    Account, AccountSeq, Credits, Job, JobError, JobId, JobOutput, JobStatus, RequestContext,
    month_of,
};
use renderhook_render::{AssetProblem, INSTALL_ADVICE};
use renderhook_store::{Admission, JobFilter, NewJob, Store, Topic};
pub use request::{ImageRequest, PdfRequest, RenderRequest};
pub(crate) use request::{batch_options, check_document};
pub(crate) use runner::JobRunner;
use serde::{Deserialize, Serialize};
pub use shared_files::FILES_MARK;
use utoipa::{IntoParams, ToSchema};

use crate::{
    Error, ErrorKind, Found, ItemPage, Library, PageQuery, Result, Service,
    input::{Created, IdempotencyKey, check_line, parse_id},
};

/// Large enough for 5 MiB of HTML in which JSON has escaped every character that is not ASCII, and for the options.
pub const MAX_RENDER_BODY: usize = 18 << 20;
const MAX_WAIT: Duration = Duration::from_secs(25);
/// For a caller that wants the file as the response, and so has no job to poll.
const MAX_WAIT_FOR_FILE: Duration = Duration::from_secs(120);

pub struct RenderSettings {
    /// `None` if there is no browser.
    pub browser: Option<renderhook_render::Config>,
    pub allow_assets: Vec<IpNet>,
    pub files: Files,
    /// Concurrent renders on this node. An account with none in progress may start one past this.
    pub concurrency: usize,
    pub max_live_jobs: u32,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct JobWithDownload {
    #[serde(flatten)]
    pub job: Job,
    /// Null unless there is a file.
    #[schema(required)]
    pub download: Option<DownloadLink>,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RenderQuery {
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
    /// Clamped to 1–100; 20 if left out.
    pub limit: Option<i64>,
    /// Part of a reference or of a template's name, in any case.
    #[param(max_length = 200)]
    pub q: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Diagnostics {
    pub id: JobId,
    pub status: JobStatus,
    #[schema(required)]
    pub error: Option<JobError>,
    #[serde(flatten)]
    pub explanation: Explanation,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// What happened, in words.
    pub message: String,
    /// The first twenty assets that are not in the file, the worst first.
    pub assets: Vec<AssetProblem>,
}

impl Service {
    /// Returns once the job is on disk, or, if the request says to wait, once it has ended or 25 seconds have passed.
    /// `before_waiting` is called once the document has left memory.
    pub async fn create_render(
        &self,
        account: &Account,
        request: impl Into<RenderRequest>,
        key: Option<IdempotencyKey>,
        before_waiting: impl FnOnce(),
    ) -> Result<Created<JobWithDownload>> {
        let request = request.into();
        let wait = request.wait;
        let max_wait = if request.accepted_files.is_empty() {
            MAX_WAIT
        } else {
            MAX_WAIT_FOR_FILE
        };
        let Created {
            value: job,
            is_replay,
        } = self.accept(account, request, key).await?;
        before_waiting();
        let ended = match wait && job.status.is_live() {
            true => self
                .workers
                .wait_up_to(max_wait, job_ended(&self.store, account.seq, job.id))
                .await
                .flatten(),
            false => None,
        };
        // The job exists whatever the store does now, so the caller must get it.
        let job = match ended {
            None if wait => self
                .store
                .job(account.seq, job.id)
                .await
                .ok()
                .flatten()
                .unwrap_or(job),
            ended => ended.unwrap_or(job),
        };
        Ok(Created {
            value: self.with_download(job),
            is_replay,
        })
    }

    /// `id` is of either output, here and below.
    pub async fn render(&self, account: &Account, id: &str) -> Result<JobWithDownload> {
        Ok(self.with_download(self.job(account, id).await?))
    }

    /// Newest first; both outputs unless one is named.
    pub async fn renders(
        &self,
        account: &Account,
        output: Option<JobOutput>,
        query: RenderQuery,
    ) -> Result<ItemPage<Job>> {
        let RenderQuery { cursor, limit, q } = query;
        let text = q.as_deref().unwrap_or_default().trim();
        if !text.is_empty() {
            check_line("q", text, 200)?;
        }
        let fetch = |before, limit| {
            self.store.jobs(
                JobFilter {
                    account: account.seq,
                    output,
                    text,
                },
                before,
                limit,
            )
        };
        let page = PageQuery { cursor, limit }
            .newest_first(|job: &Job| job.id.seq, fetch)
            .await?;
        Ok(page.into())
    }

    /// A job that has already ended is returned as it is.
    pub async fn cancel_render(&self, account: &Account, id: &str) -> Result<JobWithDownload> {
        let job = self
            .store
            .cancel_job(account.seq, parse_id(id)?, &self.public_url())
            .await?;
        Ok(self.with_download(job.or_not_found()?))
    }

    /// Removes the file. The job stays in the history.
    pub async fn delete_render(&self, account: &Account, id: &str) -> Result<JobWithDownload> {
        let job = self.job(account, id).await?;
        if job.status.is_live() {
            return Err(Error::new(
                ErrorKind::JobNotFinished,
                "This job has not ended. Wait for it, or cancel it.",
            ));
        }
        if let Some(artifact) = job.retained_artifact() {
            self.store
                .delete_job_file(account.seq, job.id.seq, &artifact.file)
                .await?;
            // It is out of reach already, and maintenance tries again if this fails.
            self.config.render.files.remove(&artifact.file).await.ok();
        }
        self.render(account, id).await
    }

    pub async fn render_diagnostics(&self, account: &Account, id: &str) -> Result<Diagnostics> {
        let Job {
            id, status, error, ..
        } = self.job(account, id).await?;
        let stored = if status.is_live() {
            None
        } else {
            self.store.job_diagnostics(id.seq).await?
        };
        let message = match status {
            JobStatus::Queued => "The job is waiting in the queue.",
            JobStatus::Running => "The job is being rendered.",
            JobStatus::Succeeded => "The file was made, with every asset.",
            JobStatus::Failed => "The job failed.",
            JobStatus::Cancelled => "The job was cancelled.",
        };
        let explanation = match stored {
            Some(json) => serde_json::from_str(&json).map_err(Error::internal)?,
            None => Explanation {
                message: message.into(),
                assets: Vec::new(),
            },
        };
        Ok(Diagnostics {
            id,
            status,
            error,
            explanation,
        })
    }

    /// `None` for an unmetered account.
    pub async fn credits(&self, account: &Account) -> Result<Option<Credits>> {
        let Some(monthly) = account.monthly_credits else {
            return Ok(None);
        };
        let now = self.now();
        let used = self.store.credits_used(account.seq, now).await?;
        Ok(Some(Credits {
            monthly,
            used,
            remaining: (monthly - used).max(0),
            renews_at: month_of(now).end,
        }))
    }

    async fn accept(
        &self,
        account: &Account,
        request: RenderRequest,
        key: Option<IdempotencyKey>,
    ) -> Result<Created<Job>> {
        request.check()?;
        let output = request.output();
        let hashes = key
            .as_ref()
            .map(|_| tokio::task::block_in_place(|| idempotency::RequestHashes::of(&request)));
        let hashes = hashes.transpose().map_err(Error::internal)?;
        let replay = |job, first_hash: Vec<u8>| match hashes
            .as_ref()
            .is_some_and(|hashes| hashes.matches(&first_hash))
        {
            true => Ok(Created {
                value: job,
                is_replay: true,
            }),
            false => Err(Error::idempotency_conflict()),
        };
        // Before the template is looked at, since it may have been changed or archived since the first time.
        if let Some(key) = &key
            && let Some((job, first_hash)) =
                self.store.job_with_key(account.seq, output, &key.0).await?
        {
            return replay(job, first_hash);
        }

        let library = Library::new(account.seq, request.is_acting);
        let document = self.compose(library, request.document()).await?;
        let media_type = document.options.output.media_type();
        if !request.accepted_files.is_empty() && !request.accepted_files.contains(&media_type) {
            let message = format!(
                "This request makes {media_type}. Name that in the Accept header, or application/json."
            );
            return Err(Error::new(ErrorKind::NotAcceptable, message));
        }
        let filename = request.filename(media_type);
        let event = match &request.event {
            Some(event) => Some(
                self.check_render_event(event, filename.clone(), media_type)
                    .await?,
            ),
            None => None,
        };
        check_document(&document.options, &document.html)?;
        self.require_a_renderer().await?;
        let hash = (hashes.as_ref()).map(|hashes| hashes.to_store(document.has_saved_options));
        let salt = rand::random();
        let job_input = input::JobInput {
            options: document.options,
            includes_system: library.includes_system,
            retention_days: request.retention_days,
            event,
        };
        let new = NewJob {
            account: account.seq,
            output,
            salt,
            filename,
            sealed_input: input::seal(&self.master_key, salt, &job_input, &document.html),
            reference: request.reference.clone(),
            template: document.template,
            idempotency: key.map(|key| key.0).zip(hash),
            max_live_jobs: self.config.render.max_live_jobs.into(),
            trace: RequestContext::trace(),
        };
        match self.store.create_job(new).await? {
            Admission::New(job) => Ok(Created {
                value: job,
                is_replay: false,
            }),
            Admission::KeyInUse(job, first_hash) => replay(job, first_hash),
            Admission::UnknownAccount => Err(Error::unauthorized()),
            Admission::NoCredit => {
                let message = "This month's credits are used up. Wait for the next month, or ask the operator for more.";
                Err(Error::new(ErrorKind::InsufficientCredits, message))
            }
            Admission::TooManyLive => {
                let limit = self.config.render.max_live_jobs;
                let message = format!(
                    "This account has {limit} jobs queued or running. Wait for some to end."
                );
                Err(Error::new(ErrorKind::TooManyJobs, message).retry_after(5))
            }
        }
    }

    /// A node that leaves rendering to others cannot know what they have, and trusts that they are there.
    pub(crate) async fn require_a_renderer(&self) -> Result<()> {
        let message = match (&self.renderer, self.config.roles.render) {
            (Some(renderer), _) => match renderer.start().await {
                Ok(_) => return Ok(()),
                Err(failure) => failure.message,
            },
            (None, true) => format!("This server has no browser to render with. {INSTALL_ADVICE}"),
            (_, false) if !self.store.is_shared() => {
                "This server does not render. Add render to its --roles.".into()
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Overloaded, message).retry_after(60))
    }

    async fn job(&self, account: &Account, id: &str) -> Result<Job> {
        self.store
            .job(account.seq, parse_id(id)?)
            .await?
            .or_not_found()
    }
}

/// Returns when the job has ended, on whichever node. `None` if it has gone with its account.
async fn job_ended(store: &Store, account: AccountSeq, id: JobId) -> Option<Job> {
    let mut watcher = store.watch(Topic::JobEnded(id.seq));
    loop {
        match store.job(account, id).await {
            Ok(job) if job.as_ref().is_none_or(|job| !job.status.is_live()) => return job,
            _ => watcher.changed().await,
        }
    }
}
