//! Limits each account's requests a second.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    time::{Duration, Instant},
};

use crate::AccountSeq;

const SECOND: Duration = Duration::from_secs(1);

/// A token bucket for each account, which holds one second's requests.
pub struct RateLimiter {
    /// How long one token takes to come back.
    interval: Duration,
    /// When each bucket is full again. Most of those that are full are left out.
    full_at: HashMap<AccountSeq, Instant>,
}

impl RateLimiter {
    pub fn new(per_second: NonZeroU32) -> Self {
        Self {
            interval: SECOND / per_second.get(),
            full_at: HashMap::new(),
        }
    }

    /// A request that is refused takes no token.
    pub fn admits(&mut self, account: AccountSeq, now: Instant) -> bool {
        if self.full_at.len() == self.full_at.capacity() {
            self.full_at.retain(|_, full_at| *full_at > now);
            // So that the next sweep is as many requests away as this one cost.
            self.full_at.reserve(self.full_at.len() + 1);
        }
        let full_at = self.full_at.entry(account).or_insert(now);
        let after = now.max(*full_at) + self.interval;
        let has_token = after <= now + SECOND;
        if has_token {
            *full_at = after;
        }
        has_token
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_account_gets_a_burst_and_then_its_rate_and_is_forgotten_when_idle() {
        let mut limiter = RateLimiter::new(NonZeroU32::new(10).unwrap());
        let start = Instant::now();
        let mut admitted = |account, millis| {
            let now = start + Duration::from_millis(millis);
            let requests = (0..50).filter(|_| limiter.admits(AccountSeq(account), now));
            requests.count()
        };
        assert_eq!([admitted(1, 0), admitted(2, 0)], [10, 10]);
        assert_eq!(
            [99, 100, 450, 9000].map(|at| admitted(1, at)),
            [0, 1, 3, 10]
        );
        for account in 10..1000 {
            assert_eq!(admitted(account, account as u64 * 1000), 10);
        }
        assert!(limiter.full_at.len() < 10);
    }
}
