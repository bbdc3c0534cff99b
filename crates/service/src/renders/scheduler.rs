//! Chooses whose jobs to start. Accounts are served round-robin, and one with fewer renders in progress goes first,
//! so neither many jobs nor slow ones keep another account waiting.

use std::time::{Duration, Instant};

use renderhook_model::AccountSeq;
use renderhook_store::{Result, Store, WaitingAccount};

/// A render that has run for this long may be waiting for its timeout, so it keeps no other account from starting.
pub(super) const SLOW_AFTER: Duration = Duration::from_secs(1);
/// With slow renders in progress, a node runs up to this many times its concurrency.
const MAX_OVERCOMMIT: usize = 5;

/// A render in progress on this node.
#[derive(Clone, Copy)]
pub(super) struct InProgress {
    pub account: AccountSeq,
    pub started: Instant,
}

#[derive(Default)]
pub(super) struct Scheduler {
    last_account: AccountSeq,
}

impl Scheduler {
    /// The account of each job to start now.
    pub async fn next_jobs(
        &mut self,
        store: &Store,
        running: Vec<InProgress>,
        concurrency: usize,
    ) -> Result<Vec<AccountSeq>> {
        if is_full(&running, concurrency) {
            return Ok(Vec::new());
        }
        // Enough to find, for each free slot, an account with nothing in progress.
        let limit = running.len() + concurrency + 1;
        let waiting = store.waiting_accounts(self.last_account, limit).await?;
        let chosen = choose(waiting, running, concurrency);
        self.last_account = *chosen.last().unwrap_or(&self.last_account);
        Ok(chosen)
    }
}

fn is_full(running: &[InProgress], concurrency: usize) -> bool {
    let recent = running
        .iter()
        .filter(|job| job.started.elapsed() < SLOW_AFTER)
        .count();
    running.len() > concurrency
        && (recent >= concurrency || running.len() >= concurrency * MAX_OVERCOMMIT)
}

/// `waiting` is in round-robin order.
fn choose(
    mut waiting: Vec<WaitingAccount>,
    mut running: Vec<InProgress>,
    concurrency: usize,
) -> Vec<AccountSeq> {
    let mut chosen = Vec::new();
    while !is_full(&running, concurrency) {
        let in_progress = |account| running.iter().filter(|job| job.account == account).count();
        let with_jobs = waiting.iter_mut().filter(|next| next.jobs > 0);
        let least_busy = with_jobs.min_by_key(|next| in_progress(next.account));
        // The slots past `concurrency` are reserved for accounts with nothing in progress.
        let Some(next) =
            least_busy.filter(|next| running.len() < concurrency || in_progress(next.account) == 0)
        else {
            break;
        };
        next.jobs -= 1;
        chosen.push(next.account);
        running.push(InProgress {
            account: next.account,
            started: Instant::now(),
        });
    }
    chosen
}

#[test]
fn free_slots_go_to_the_least_busy_accounts_first() {
    let [busy, quiet] = [AccountSeq(1), AccountSeq(2)];
    let waiting = vec![
        WaitingAccount {
            account: busy,
            jobs: 9,
        },
        WaitingAccount {
            account: quiet,
            jobs: 1,
        },
    ];
    let running = vec![InProgress {
        account: busy,
        started: Instant::now(),
    }];
    assert_eq!(
        choose(waiting.clone(), running.clone(), 4),
        [quiet, busy, busy]
    );
    assert_eq!(choose(waiting, running, 1), [quiet]);
}
