//! Whose job is next. Accounts take turns, and one with fewer renders under way goes before one with more,
//! so neither many jobs nor slow ones keep another account waiting.

use renderhook_model::Seq;
use renderhook_store::{Result, Store};

#[derive(Default)]
pub(super) struct Turns {
    last_account: Seq,
}

impl Turns {
    /// `running` has the account of each render under way on this node.
    pub async fn next_job(
        &mut self,
        store: &Store,
        running: &[Seq],
        concurrency: usize,
    ) -> Result<Option<Seq>> {
        if running.len() > concurrency {
            return Ok(None);
        }
        // Goes once round the accounts that have work, and stops at the first with nothing under way.
        let (mut seen, mut after) = (Vec::<(usize, Seq, Seq)>::new(), self.last_account);
        while seen.last().is_none_or(|(under_way, ..)| *under_way > 0) {
            match store.next_waiting_job(after).await? {
                None if after == 0 => break,
                None => after = 0,
                Some((account, _)) if seen.iter().any(|(_, other, _)| *other == account) => break,
                Some((account, job)) => {
                    seen.push((
                        running.iter().filter(|other| **other == account).count(),
                        account,
                        job,
                    ));
                    after = account;
                }
            }
        }
        let fewest = seen.into_iter().min_by_key(|(under_way, ..)| *under_way);
        // The one place past `concurrency` is kept for an account with nothing under way.
        let chosen =
            fewest.filter(|(under_way, ..)| running.len() < concurrency || *under_way == 0);
        Ok(chosen.map(|(_, account, job)| {
            self.last_account = account;
            job
        }))
    }
}
