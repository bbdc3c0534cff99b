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

const AT_ONCE: usize = 8;
/// About half an hour of tries, at the waits below.
const MOST_FAULTS: u32 = 15;
const LONGEST_OUTAGE_WAIT: Duration = Duration::from_secs(30);
const LONGEST_FAULT_WAIT: Duration = Duration::from_secs(600);
/// While the API is in trouble, a backlog must not turn into a flood of requests.
const OUTAGE_PAUSE: Duration = Duration::from_millis(250);
/// How soon a `receive retry` from another process is noticed.
const POLL: Duration = Duration::from_secs(1);
const EXPIRY_INTERVAL: Duration = Duration::from_secs(3600);
const GRACE: Duration = Duration::from_secs(10);

pub struct Collector {
    inbox: Inbox,
    api: Api,
    out: PathBuf,
    program: Option<Program>,
}

/// Why a try saved nothing.
enum Setback {
    /// The API, the key or the disk is out of order. No event is to blame, so none is ever given up for it.
    Outage {
        why: String,
        retry_after: Duration,
    },
    /// This event went wrong, in a way that may pass.
    Fault(String),
    Final(String),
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
        // A folder that takes no files shows now, not at the first event.
        Download::to(&out.join("probe"))?;
        Ok(Collector {
            inbox,
            api,
            out,
            program,
        })
    }

    /// Works until `stop`, then gives the tries under way a moment. What is cut off stays waiting.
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
        let _ = timeout(GRACE, async {
            while running.join_next().await.is_some() {}
        })
        .await;
        running.shutdown().await;
    }

    async fn dispatch(self: &Arc<Self>, running: &mut JoinSet<(i64, Duration)>) {
        let mut taken = HashSet::new();
        let mut resume_at = Instant::now();
        loop {
            let mut look_again = POLL;
            if taken.len() < AT_ONCE && Instant::now() >= resume_at {
                let tasks = self.inbox.next_tasks(AT_ONCE).await;
                for task in tasks
                    .inspect_err(|error| tracing::error!(%error, "cannot read the inbox"))
                    .unwrap_or_default()
                {
                    if !task.due_in.is_zero() {
                        look_again = look_again.min(task.due_in);
                    } else if taken.len() < AT_ONCE && taken.insert(task.seq) {
                        running.spawn(self.clone().work_on(task));
                    }
                }
            }
            let is_paused = Instant::now() < resume_at;
            tokio::select! {
                Some(ended) = running.join_next() => {
                    // A panic takes the process with it, rather than leave it accepting over a dead worker.
                    let (seq, pause) = ended.expect("a collector task panicked");
                    taken.remove(&seq);
                    resume_at = resume_at.max(Instant::now() + pause);
                }
                () = self.inbox.arrival.notified(), if !is_paused => {}
                () = sleep_until(if is_paused { resume_at } else { Instant::now() + look_again }) => {}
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

    /// Returns the event's place in the inbox, and how long no new try should start.
    async fn work_on(self: Arc<Self>, task: Task) -> (i64, Duration) {
        let result = self.collect(&task).await;
        let mut pause = match &result {
            Err(Setback::Outage { retry_after, .. }) => OUTAGE_PAUSE.max(*retry_after),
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
            pause = LONGEST_OUTAGE_WAIT;
        }
        (task.seq, pause)
    }

    /// Each try starts from the job, so it always holds a fresh link.
    async fn collect(&self, task: &Task) -> Result<PathBuf, Setback> {
        let job: Job = self
            .api
            .json(self.api.get_job(task.job))
            .await
            .map_err(job_setback)?;
        if job.is_live() {
            return Err(Setback::Fault("the job has not ended".to_owned()));
        }
        if let Some(why) = job.failure() {
            return Err(Setback::Final(why));
        }
        let file = self
            .out
            .join(task.job.to_string())
            .with_extension(job.extension());
        let download = Download::to(&file)
            .map_err(DownloadError::Disk)
            .map_err(download_setback)?;
        download
            .save(&self.api, &job)
            .await
            .map_err(download_setback)?;
        if let Some(program) = &self.program {
            let ran = program.run(&file, &task.event_id, &job).await;
            ran.map_err(|why| {
                Setback::Fault(format!("the file was saved, but the program {why}"))
            })?;
        }
        Ok(file)
    }
}

fn job_setback(error: ApiError) -> Setback {
    match &error {
        // A 404 without the API's envelope says that the address is wrong, not that the job is unknown.
        ApiError::Refused(refusal)
            if refusal.status == StatusCode::NOT_FOUND && refusal.code().is_some() =>
        {
            Setback::Final(
                "the API knows no such job: a test event, or another account's key".to_owned(),
            )
        }
        _ => Setback::Outage {
            why: error.to_string(),
            retry_after: error.retry_after(),
        },
    }
}

fn download_setback(error: DownloadError) -> Setback {
    let why = error.to_string();
    match error {
        DownloadError::Removed(_) => Setback::Final(why),
        DownloadError::Api(error) if error.is_transient() => Setback::Outage {
            why,
            retry_after: error.retry_after(),
        },
        DownloadError::Disk(_) => Setback::Outage {
            why,
            retry_after: Duration::ZERO,
        },
        DownloadError::Api(_) | DownloadError::NoLink | DownloadError::Corrupt => {
            Setback::Fault(why)
        }
    }
}

fn decide(result: Result<PathBuf, Setback>, earlier_tries: u32, earlier_faults: u32) -> Outcome {
    match result {
        Ok(file) => Outcome::Collected {
            file: file.display().to_string(),
        },
        Err(Setback::Final(why)) => Outcome::Failed { why },
        Err(Setback::Fault(why)) if earlier_faults + 1 >= MOST_FAULTS => Outcome::Failed { why },
        Err(Setback::Fault(why)) => Outcome::Later {
            why,
            wait: backoff(earlier_faults + 1, LONGEST_FAULT_WAIT),
            is_fault: true,
        },
        Err(Setback::Outage { why, retry_after }) => {
            let wait = backoff(earlier_tries + 1, LONGEST_OUTAGE_WAIT).max(retry_after);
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
    fn an_outage_is_waited_out_however_long_it_lasts() {
        let outage = |seconds| {
            Err(Setback::Outage {
                why: String::new(),
                retry_after: Duration::from_secs(seconds),
            })
        };
        assert!(matches!(
            decide(outage(0), 1_000_000, 0),
            Outcome::Later {
                wait: LONGEST_OUTAGE_WAIT,
                ..
            }
        ));
        assert!(
            matches!(decide(outage(45), 0, 0), Outcome::Later { wait, is_fault: false, .. } if wait.as_secs() == 45)
        );
    }

    #[test]
    fn faults_are_given_up_after_about_half_an_hour() {
        let waits = (0..).map_while(|faults| {
            match decide(Err(Setback::Fault(String::new())), faults, faults) {
                Outcome::Later { wait, .. } => Some(wait),
                _ => None,
            }
        });
        assert_eq!(waits.sum::<Duration>().as_secs() / 60, 37);
    }
}
