//! Divides sockets among webhooks, so that stalled ones cannot use up those that healthy ones need.

use std::sync::Arc;

use renderhook_model::{Pace, SocketBudget};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The budget that an attempt's socket comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SocketClass {
    /// None: a webhook that is not being probed may always have one attempt in flight.
    Reserved,
    /// For webhooks that have succeeded recently.
    Proven,
    /// A smaller budget, for the rest.
    Unproven,
}

impl SocketClass {
    pub(crate) fn of(pace: &Pace, in_flight: usize) -> Self {
        if in_flight == 0 && !pace.is_probing() {
            Self::Reserved
        } else if pace.is_proven() {
            Self::Proven
        } else {
            Self::Unproven
        }
    }
}

pub(crate) struct Sockets {
    proven: Arc<Semaphore>,
    unproven: Arc<Semaphore>,
}

/// Held for as long as its attempt is in flight.
pub(crate) struct SocketPermit {
    _permit: Option<OwnedSemaphorePermit>,
}

impl Sockets {
    pub(crate) fn new(budget: SocketBudget) -> Self {
        Self {
            proven: Arc::new(Semaphore::new(budget.proven)),
            unproven: Arc::new(Semaphore::new(budget.unproven)),
        }
    }

    pub(crate) fn acquire(&self, class: SocketClass) -> Option<SocketPermit> {
        let budget = match class {
            SocketClass::Reserved => return Some(SocketPermit { _permit: None }),
            SocketClass::Proven => &self.proven,
            SocketClass::Unproven => &self.unproven,
        };
        let permit = budget.clone().try_acquire_owned().ok()?;
        Some(SocketPermit {
            _permit: Some(permit),
        })
    }
}
