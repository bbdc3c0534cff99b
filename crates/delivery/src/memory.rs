//! One budget for the bodies that all lanes hold, however many lanes there are.
//!
//! It has two pools, so that slow receivers cannot take the memory of those that respond at once. A lane that gets
//! nothing from its pool waits in line, and its deliveries stay in the store meanwhile.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const FAST_POOL_BYTES: usize = 128 << 20;
const SLOW_POOL_BYTES: usize = 96 << 20;
/// A lane is fast if its latest attempt took less than this.
const FAST_ATTEMPT: Duration = Duration::from_secs(1);
/// Any lane may hold this much from the fast pool, so that a small event never waits behind large ones.
const SMALL_RESERVATION_BYTES: usize = 32 << 10;

pub(crate) struct MemoryBudget {
    fast: Arc<Semaphore>,
    slow: Arc<Semaphore>,
}

impl MemoryBudget {
    pub(crate) fn new() -> Self {
        Self::with_pools(FAST_POOL_BYTES, SLOW_POOL_BYTES)
    }

    fn with_pools(fast: usize, slow: usize) -> Self {
        Self {
            fast: Arc::new(Semaphore::new(fast)),
            slow: Arc::new(Semaphore::new(slow)),
        }
    }

    pub(crate) fn reservation(&self) -> Reservation {
        let nothing_from = |pool: &Arc<Semaphore>| {
            let permit = pool.clone().try_acquire_many_owned(0);
            permit.expect("a pool is never closed")
        };
        Reservation {
            fast: nothing_from(&self.fast),
            slow: nothing_from(&self.slow),
            is_fast: false,
        }
    }
}

/// One lane's part of the budget. Dropping it gives everything back.
pub(crate) struct Reservation {
    fast: OwnedSemaphorePermit,
    slow: OwnedSemaphorePermit,
    is_fast: bool,
}

/// Memory that a lane has waited for.
pub(crate) struct Grant(OwnedSemaphorePermit);

impl Reservation {
    pub(crate) fn attempt_took(&mut self, duration: Duration) {
        self.is_fast = duration < FAST_ATTEMPT;
    }

    pub(crate) fn is_fast(&self) -> bool {
        self.is_fast
    }

    fn bytes(&self) -> usize {
        self.fast.num_permits() + self.slow.num_permits()
    }

    fn pool_for(&mut self, total: usize) -> &mut OwnedSemaphorePermit {
        match self.is_fast || total <= SMALL_RESERVATION_BYTES {
            true => &mut self.fast,
            false => &mut self.slow,
        }
    }

    /// False if the pool has too little, or other lanes are waiting for it.
    pub(crate) fn try_grow_to(&mut self, total: usize) -> bool {
        let Some(missing @ 1..) = total.checked_sub(self.bytes()) else {
            return true;
        };
        let held = self.pool_for(total);
        let pool = held.semaphore().clone();
        let permit = pool.try_acquire_many_owned(missing as u32);
        permit.map(|permit| held.merge(permit)).is_ok()
    }

    /// Waits in line for `bytes` more.
    pub(crate) fn request(&mut self, bytes: usize) -> BoxFuture<'static, Grant> {
        let pool = self.pool_for(self.bytes() + bytes).semaphore().clone();
        Box::pin(async move {
            let permit = pool.acquire_many_owned(bytes as u32).await;
            Grant(permit.expect("a pool is never closed"))
        })
    }

    pub(crate) fn add(&mut self, Grant(permit): Grant) {
        match Arc::ptr_eq(permit.semaphore(), self.fast.semaphore()) {
            true => self.fast.merge(permit),
            false => self.slow.merge(permit),
        }
    }

    pub(crate) fn shrink_to(&mut self, total: usize) {
        let mut surplus = self.bytes().saturating_sub(total);
        for held in [&mut self.fast, &mut self.slow] {
            let returned = surplus.min(held.num_permits());
            if returned > 0 {
                drop(held.split(returned));
                surplus -= returned;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const LARGE: usize = 250_000;

    #[test]
    fn slow_lanes_leave_memory_for_small_events_and_for_fast_lanes() {
        let budget = MemoryBudget::with_pools(2 * LARGE, 2 * LARGE);
        let mut slow = budget.reservation();
        assert!(slow.try_grow_to(2 * LARGE));
        let mut other = budget.reservation();
        assert!(!other.try_grow_to(LARGE));
        assert!(other.try_grow_to(400));
        other.attempt_took(Duration::from_millis(20));
        assert!(other.try_grow_to(2 * LARGE));
        assert!(!other.try_grow_to(2 * LARGE + 1));
    }

    #[test]
    fn returned_memory_goes_to_the_lane_that_waited() {
        let budget = MemoryBudget::with_pools(0, LARGE);
        let mut first = budget.reservation();
        assert!(first.try_grow_to(LARGE));
        let mut second = budget.reservation();
        let mut request = second.request(LARGE);
        assert!((&mut request).now_or_never().is_none());
        first.shrink_to(0);
        assert!(!first.try_grow_to(LARGE));
        second.add(request.now_or_never().unwrap());
        assert!(second.try_grow_to(LARGE));
        drop(second);
        assert!(first.try_grow_to(LARGE));
    }
}
