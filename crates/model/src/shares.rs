//! A semaphore with a limit for each account, so that no account can hold all of its permits.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::AccountSeq;

pub struct Shares {
    each: usize,
    total: Arc<Semaphore>,
    by_owner: Mutex<HashMap<AccountSeq, Weak<Semaphore>>>,
}

/// Released when it is dropped.
pub struct Share {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Shares {
    pub fn new(each: usize, total: usize) -> Self {
        Self {
            each,
            total: Arc::new(Semaphore::new(total)),
            by_owner: Mutex::default(),
        }
    }

    /// Waits, first behind the owner's other callers. More than a whole share counts as a whole one.
    pub async fn take(&self, owner: AccountSeq, amount: usize) -> Share {
        let amount = amount.min(self.each) as u32;
        let take = async |from: Arc<Semaphore>| {
            from.acquire_many_owned(amount)
                .await
                .expect("it is never closed")
        };
        Share {
            _permits: [
                take(self.share_of(owner)).await,
                take(self.total.clone()).await,
            ],
        }
    }

    pub fn try_take(&self, owner: AccountSeq, amount: usize) -> Option<Share> {
        let take = |from: Arc<Semaphore>| {
            from.try_acquire_many_owned(amount.min(self.each) as u32)
                .ok()
        };
        Some(Share {
            _permits: [take(self.share_of(owner))?, take(self.total.clone())?],
        })
    }

    fn share_of(&self, owner: AccountSeq) -> Arc<Semaphore> {
        let mut by_owner = self.by_owner.lock();
        by_owner
            .get(&owner)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                // Only when the map would grow, so that the sweep costs each caller a constant.
                if by_owner.len() == by_owner.capacity() {
                    by_owner.retain(|_, share| share.strong_count() > 0);
                }
                let share = Arc::new(Semaphore::new(self.each));
                by_owner.insert(owner, Arc::downgrade(&share));
                share
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_at_its_limit_leaves_the_rest_to_others() {
        let shares = Shares::new(4, 6);
        let whole = shares.try_take(AccountSeq(1), 99).unwrap();
        assert!(shares.try_take(AccountSeq(1), 1).is_none());
        assert!(shares.try_take(AccountSeq(2), 3).is_none());
        let _rest = shares.try_take(AccountSeq(2), 2).unwrap();
        drop(whole);
        assert!(shares.try_take(AccountSeq(1), 4).is_some());
    }

    #[test]
    fn owners_that_hold_nothing_are_forgotten() {
        let shares = Shares::new(1, 1);
        (0..10_000).for_each(|owner| drop(shares.try_take(AccountSeq(owner), 1).unwrap()));
        assert!(shares.by_owner.lock().len() < 10);
    }
}
