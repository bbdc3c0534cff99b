//! What goes into a lane, and what comes out.

use std::{num::NonZeroU32, time::Duration};

use renderhook_model::{Delivery, EventSeq, Outcome, Pause, Purpose, Time};
use renderhook_store::{Candidate, LaneSignal, Next, Waiting};

use crate::sockets::SocketClass;

pub(crate) enum Input {
    Signal(LaneSignal),
    /// The result of [`Action::LoadWebhook`]. `None` if the webhook is deleted or its row is damaged.
    WebhookLoaded(Option<StoredState>),
    /// The result of [`Action::ListOldest`].
    OldestListed(Vec<Waiting>),
    /// The result of [`Action::ListNewest`].
    NewestListed(Vec<Candidate>),
    /// The result of [`Action::FindDelivery`].
    DeliveryFound(EventSeq, Option<Waiting>),
    /// The result of [`Action::LoadBodies`]. `is_complete` is false if memory ran out before the last of them.
    BodiesLoaded {
        deliveries: Vec<Delivery>,
        is_complete: bool,
    },
    /// There is no memory for even the first body. The lane reads nothing more until [`Input::MemoryGranted`].
    NoMemory,
    MemoryGranted,
    ReadFailed,
    /// An [`Action::Send`] could not start.
    NoSocket(Attempt),
    AttemptEnded(Attempt, AttemptReport),
}

/// After a read, its result must be the next input. A row that is read just as its attempt is recorded is then still
/// known to be in progress, and is not sent twice.
pub(crate) enum Action {
    LoadWebhook,
    /// List the deliveries that are due soonest.
    ListOldest {
        limit: usize,
    },
    /// List the newest untried deliveries. None became due before `since`.
    ListNewest {
        since: Time,
        limit: usize,
    },
    FindDelivery(EventSeq),
    LoadBodies(Vec<Waiting>),
    Send(Attempt, SocketClass),
    Record(Verdict),
    /// Wait for an input, or until that time.
    Wait(Option<Time>),
    /// Nothing is queued or in progress, so the lane may end unless work arrives soon.
    Idle,
    /// Nothing is in progress and nothing may be sent, so the lane can end.
    Stop,
}

/// What the store holds about a webhook's delivery.
pub(crate) struct StoredState {
    pub(crate) is_held: bool,
    pub(crate) failure_count: i64,
    pub(crate) pause: Pause,
    pub(crate) rate_limit: Option<NonZeroU32>,
    pub(crate) test: Option<Delivery>,
}

pub(crate) struct Attempt {
    pub(crate) delivery: Delivery,
    pub(super) purpose: Purpose,
}

pub(crate) struct AttemptReport {
    pub(crate) outcome: Outcome,
    /// Only from a 429 or a 503.
    pub(crate) retry_after: Option<Duration>,
    /// A random number from 0 to 1, which spreads retries.
    pub(crate) jitter: f64,
}

impl AttemptReport {
    pub(super) fn is_throttled(&self) -> bool {
        self.outcome.status_code == Some(429) || self.retry_after.is_some()
    }
}

/// An attempt's outcome and its consequences, to be stored together.
pub(crate) struct Verdict {
    pub(crate) delivery: Delivery,
    pub(crate) outcome: Outcome,
    pub(crate) next: Next,
    pub(crate) pause: Pause,
}
