//! The worker: for each waiting event it reads the job, saves the file and runs the program.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reqwest::StatusCode;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::download::remove_partial_files;
use crate::inbox::{Outcome, Task};
use crate::{Api, ApiError, Download, DownloadError, Inbox, Job, Program, backoff};

const MAX_CONCURRENT_TASKS: usize = 8;
/// About half an hour of attempts, at the delays below.
const MAX_FAULTS: u32 = 15;
const MAX_OUTAGE_BACKOFF: Duration = Duration::from_secs(30);
const MAX_FAULT_BACKOFF: Duration = Duration::from_secs(600);
/// While the API is in trouble, a backlog must not turn into a flood of requests.
const OUTAGE_PAUSE: Duration = Duration::from_millis(250);
/// How soon a `receive retry` from another process is noticed.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const EXPIRY_INTERVAL: Duration = Duration::from_secs(3600);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

pub struct Collector {
    inbox: Inbox,
    api: Api,
    out: PathBuf,
    program: Option<Program>,
}

/// Why an attempt saved nothing.
enum CollectError {
    /// The API, the key or the disk is failing. That is not the event's fault, so it is retried without limit.
    Outage {
        why: String,
        retry_after: Duration,
    },
    /// This event failed, and may succeed later.
    Transient(String),
    Permanent(String),
}

impl Collector {
    pub fn new(
        inbox: Inbox,
        api: Api,
        out: &Path,
        program: Option<Program>,
    ) -> io::Result<Collector> {
        std::fs::create_dir_all(out)?;
        let out = out.canonicalize()?;
        remove_partial_files(&out)?;
        // An unwritable folder is reported now, not at the first event.
        Download::to(&out.join("probe"))?;
        Ok(Collector {
            inbox,
            api,
            out,
            program,
        })
    }

    /// Works until `stop`, then gives attempts in progress time to finish. Those cut off stay waiting.
    pub async fn run(self, retention: Duration, stop: CancellationToken) {
        let collector = Arc::new(self);
        let mut running = JoinSet::new();
        stop.run_until_cancelled(async {
            tokio::join!(
                collector.dispatch(&mut running),
                collector.expire(retention)
            )
        })
        .await;
        let _ = timeout(SHUTDOWN_GRACE, async {
            while running.join_next().await.is_some() {}
        })
        .await;
        running.shutdown().await;
    }

    async fn dispatch(self: &Arc<Self>, running: &mut JoinSet<(i64, Duration)>) {
        let mut in_progress = HashSet::new();
        let mut resume_at = Instant::now();
        loop {
            let mut next_poll = POLL_INTERVAL;
            if in_progress.len() < MAX_CONCURRENT_TASKS && Instant::now() >= resume_at {
                let tasks = self.inbox.next_tasks(MAX_CONCURRENT_TASKS).await;
                for task in tasks
                    .inspect_err(|error| tracing::error!(%error, "cannot read the inbox"))
                    .unwrap_or_default()
                {
                    if !task.due_in.is_zero() {
                        next_poll = next_poll.min(task.due_in);
                    } else if in_progress.len() < MAX_CONCURRENT_TASKS
                        && in_progress.insert(task.seq)
                    {
                        running.spawn(self.clone().run_task(task));
                    }
                }
            }
            let is_paused = Instant::now() < resume_at;
            tokio::select! {
                Some(ended) = running.join_next() => {
                    // A panic takes the process with it, rather than leave it accepting over a dead worker.
                    let (seq, pause) = ended.expect("a collector task panicked");
                    in_progress.remove(&seq);
                    resume_at = resume_at.max(Instant::now() + pause);
                }
                () = self.inbox.arrival.notified(), if !is_paused => {}
                () = sleep_until(if is_paused { resume_at } else { Instant::now() + next_poll }) => {}
            }
        }
    }

    async fn expire(&self, retention: Duration) {
        loop {
            if let Err(error) = self.inbox.expire(retention).await {
                tracing::error!(%error, "cannot remove old events");
            }
            sleep(EXPIRY_INTERVAL).await;
        }
    }

    /// Returns the event's `seq`, and how long no new attempt should start.
    async fn run_task(self: Arc<Self>, task: Task) -> (i64, Duration) {
        let result = self.collect(&task).await;
        let mut pause = match &result {
            Err(CollectError::Outage { retry_after, .. }) => OUTAGE_PAUSE.max(*retry_after),
            _ => Duration::ZERO,
        };
        let outcome = decide(result, task.tries, task.faults);
        let job = &task.job.to_string();
        match &outcome {
            Outcome::Collected { .. } => tracing::info!(job, "collected"),
            Outcome::Failed { why } => tracing::warn!(job, why, "not collected"),
            Outcome::Later { why, wait, .. } => tracing::warn!(job, why, ?wait, "will try again"),
        }
        if let Err(error) = self.inbox.record(task.seq, outcome).await {
            tracing::error!(%error, job, "cannot record the outcome, so the job will be collected again");
            pause = MAX_OUTAGE_BACKOFF;
        }
        (task.seq, pause)
    }

    /// Each attempt starts from the job, so it always holds a fresh link.
    async fn collect(&self, task: &Task) -> Result<PathBuf, CollectError> {
        let job: Job = self
            .api
            .json(self.api.get_job(task.job))
            .await
            .map_err(classify_job_error)?;
        if job.is_live() {
            return Err(CollectError::Transient("the job has not ended".to_owned()));
        }
        if let Some(why) = job.failure() {
            return Err(CollectError::Permanent(why));
        }
        let file = self
            .out
            .join(task.job.to_string())
            .with_extension(job.extension());
        let download = Download::to(&file)
            .map_err(DownloadError::Disk)
            .map_err(classify_download_error)?;
        download
            .save(&self.api, &job)
            .await
            .map_err(classify_download_error)?;
        if let Some(program) = &self.program {
            let ran = program.run(&file, &task.event_id, &job).await;
            ran.map_err(|why| {
                CollectError::Transient(format!("the file was saved, but the program {why}"))
            })?;
        }
        Ok(file)
    }
}

fn classify_job_error(error: ApiError) -> CollectError {
    match &error {
        // A 404 without the API's envelope means that the address is wrong, not that the job is unknown.
        ApiError::Refused(response)
            if response.status == StatusCode::NOT_FOUND && response.code().is_some() =>
        {
            CollectError::Permanent(
                "the API knows no such job: a test event, or another account's key".to_owned(),
            )
        }
        _ => CollectError::Outage {
            why: error.to_string(),
            retry_after: error.retry_after(),
        },
    }
}

fn classify_download_error(error: DownloadError) -> CollectError {
    let why = error.to_string();
    match error {
        DownloadError::Removed(_) => CollectError::Permanent(why),
        DownloadError::Api(error) if error.is_transient() => CollectError::Outage {
            why,
            retry_after: error.retry_after(),
        },
        DownloadError::Disk(_) => CollectError::Outage {
            why,
            retry_after: Duration::ZERO,
        },
        DownloadError::Api(_) | DownloadError::NoLink | DownloadError::Corrupt => {
            CollectError::Transient(why)
        }
    }
}

fn decide(
    result: Result<PathBuf, CollectError>,
    earlier_tries: u32,
    earlier_faults: u32,
) -> Outcome {
    match result {
        Ok(file) => Outcome::Collected {
            file: file.display().to_string(),
        },
        Err(CollectError::Permanent(why)) => Outcome::Failed { why },
        Err(CollectError::Transient(why)) if earlier_faults + 1 >= MAX_FAULTS => {
            Outcome::Failed { why }
        }
        Err(CollectError::Transient(why)) => Outcome::Later {
            why,
            wait: backoff(earlier_faults + 1, MAX_FAULT_BACKOFF),
            is_fault: true,
        },
        Err(CollectError::Outage { why, retry_after }) => {
            let wait = backoff(earlier_tries + 1, MAX_OUTAGE_BACKOFF).max(retry_after);
            Outcome::Later {
                why,
                wait,
                is_fault: false,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_retried_without_limit() {
        let outage = |seconds| {
            Err(CollectError::Outage {
                why: String::new(),
                retry_after: Duration::from_secs(seconds),
            })
        };
        assert!(matches!(
            decide(outage(0), 1_000_000, 0),
            Outcome::Later {
                wait: MAX_OUTAGE_BACKOFF,
                ..
            }
        ));
        assert!(
            matches!(decide(outage(45), 0, 0), Outcome::Later { wait, is_fault: false, .. } if wait.as_secs() == 45)
        );
    }

    #[test]
    fn transient_failures_are_retried_for_about_half_an_hour() {
        let waits = (0..).map_while(|faults| {
            match decide(Err(CollectError::Transient(String::new())), faults, faults) {
                Outcome::Later { wait, .. } => Some(wait),
                _ => None,
            }
        });
        assert_eq!(waits.sum::<Duration>().as_secs() / 60, 37);
    }
}
