//! Chooses the next job. Accounts are served round-robin, and one with fewer renders in progress goes first,
//! so neither many jobs nor slow ones keep another account waiting.

use std::time::{Duration, Instant};

use renderhook_model::{AccountSeq, JobSeq, Seq};
use renderhook_store::{Result, Store, WaitingJob};

/// A render that has run for this long may be waiting for its timeout, so it keeps no other account from starting.
pub(super) const SLOW_AFTER: Duration = Duration::from_secs(1);
/// With slow renders in progress, a node runs up to this many times its concurrency.
const MAX_OVERCOMMIT: usize = 5;

/// A render in progress on this node.
pub(super) struct InProgress {
    pub account: AccountSeq,
    pub started: Instant,
}

#[derive(Default)]
pub(super) struct Scheduler {
    last_account: AccountSeq,
}

/// An account's oldest queued job.
struct Candidate {
    account: AccountSeq,
    job: JobSeq,
    /// How many of the account's renders are in progress on this node.
    in_progress: usize,
}

impl Scheduler {
    pub async fn next_job(
        &mut self,
        store: &Store,
        running: &[&InProgress],
        concurrency: usize,
    ) -> Result<Option<JobSeq>> {
        let recent = running
            .iter()
            .filter(|job| job.started.elapsed() < SLOW_AFTER)
            .count();
        if running.len() > concurrency
            && (recent >= concurrency || running.len() >= concurrency * MAX_OVERCOMMIT)
        {
            return Ok(None);
        }
        // Visits each account that has work at most once, and stops at the first with nothing in progress.
        let mut candidates = Vec::<Candidate>::new();
        let mut after = self.last_account;
        while candidates.last().is_none_or(|last| last.in_progress > 0) {
            match store.next_waiting_job(after).await? {
                None if after == AccountSeq::MIN => break,
                None => after = AccountSeq::MIN,
                Some(WaitingJob { account, .. })
                    if candidates.iter().any(|seen| seen.account == account) =>
                {
                    break;
                }
                Some(WaitingJob { account, job }) => {
                    let in_progress = running
                        .iter()
                        .filter(|other| other.account == account)
                        .count();
                    candidates.push(Candidate {
                        account,
                        job,
                        in_progress,
                    });
                    after = account;
                }
            }
        }
        let least_busy = candidates
            .into_iter()
            .min_by_key(|candidate| candidate.in_progress);
        // The slots past `concurrency` are reserved for accounts with nothing in progress.
        let chosen = least_busy
            .filter(|candidate| running.len() < concurrency || candidate.in_progress == 0);
        Ok(chosen.map(|candidate| {
            self.last_account = candidate.account;
            candidate.job
        }))
    }
}
