//! Shares out sockets, so that stalled destinations cannot use up those that healthy ones need.
//!
//! A destination that is not failing may always have one attempt in flight. Anything more comes from one of
//! two budgets: for those that have succeeded lately, and a smaller one for the rest.

use std::sync::Arc;

use renderhook_model::{Pace, SocketBudget};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) struct Sockets {
    proven: Arc<Semaphore>,
    unproven: Arc<Semaphore>,
}

/// Held for as long as its attempt is in flight.
pub(crate) struct Socket {
    _permit: Option<OwnedSemaphorePermit>,
}

impl Sockets {
    pub(crate) fn new(
        SocketBudget {
            proven, unproven, ..
        }: SocketBudget,
    ) -> Self {
        Self {
            proven: Arc::new(Semaphore::new(proven)),
            unproven: Arc::new(Semaphore::new(unproven)),
        }
    }

    pub(crate) fn take(&self, pace: &Pace, in_flight: usize) -> Option<Socket> {
        if in_flight == 0 && !pace.is_probing() {
            return Some(Socket { _permit: None });
        }
        let budget = if pace.is_proven() {
            &self.proven
        } else {
            &self.unproven
        };
        budget
            .clone()
            .try_acquire_owned()
            .ok()
            .map(|permit| Socket {
                _permit: Some(permit),
            })
    }
}
