//! What is waiting to be written, and which of it goes into the next batch.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::{
    error::{Error, Result},
    renders::{
        admission::{Admission, NewJob},
        ending::FinishedJob,
    },
    tx::locks::AccountRef,
    webhooks::{
        append::{NewEvent, Published},
        results::AttemptResult,
    },
};

const MAX_BATCH_BYTES: usize = 4 << 20;
/// Nobody waits for a success to be recorded, and many of them together touch few more pages than one.
const SUCCESS_DELAY: Duration = Duration::from_millis(25);
/// Below the number of unrecorded results at which a lane stops.
const MAX_DELAYED_RESULTS: usize = 384;

#[allow(
    clippy::large_enum_variant,
    reason = "a box would cost every attempt an allocation"
)]
pub(super) enum Item {
    Requests(Vec<Request>),
    Result(AttemptResult),
}

/// A write that a caller is waiting for.
pub(super) struct Request {
    pub(super) work: Work,
    pub(super) queued_at: Instant,
    pub(super) _capacity: Option<Arc<OwnedSemaphorePermit>>,
}

type Reply<T> = oneshot::Sender<Result<T>>;

pub(super) enum Work {
    Event(NewEvent, Reply<Published>),
    NewJob(Box<NewJob>, Reply<Admission>),
    FinishedJob(Box<FinishedJob>, Reply<()>),
}

impl Request {
    pub(super) fn account(&self) -> AccountRef {
        match &self.work {
            Work::Event(event, _) => AccountRef::Id(event.account),
            Work::NewJob(job, _) => AccountRef::Seq(job.account),
            Work::FinishedJob(job, _) => AccountRef::Seq(job.claim.account),
        }
    }

    fn bytes(&self) -> usize {
        match &self.work {
            Work::Event(event, _) => event.data.len(),
            Work::NewJob(job, _) => job.sealed_input.len(),
            Work::FinishedJob(..) => 0,
        }
    }

    pub(super) fn fail(self, error: &Error) {
        match self.work {
            Work::Event(_, reply) => drop(reply.send(Err(error.clone()))),
            Work::NewJob(_, reply) => drop(reply.send(Err(error.clone()))),
            Work::FinishedJob(_, reply) => drop(reply.send(Err(error.clone()))),
        }
    }
}

#[derive(Default)]
pub(super) struct Queue {
    pub(super) requests: VecDeque<Request>,
    /// They stay until they are written, however long that takes.
    pub(super) results: VecDeque<AttemptResult>,
    /// When the results are to be written. `None` if there are none.
    pub(super) results_due: Option<Instant>,
    /// After a failure, results wait until then, whatever arrives.
    pub(super) results_paused_until: Option<Instant>,
}

impl Queue {
    pub(super) fn push(&mut self, item: Item) {
        match item {
            Item::Requests(requests) => self.requests.extend(requests),
            Item::Result(result) => {
                let may_wait = result.is_success() && self.results.len() < MAX_DELAYED_RESULTS;
                if self.results_due.is_none() || !may_wait {
                    let delay = if may_wait {
                        SUCCESS_DELAY
                    } else {
                        Duration::ZERO
                    };
                    self.results_due = Some(Instant::now() + delay);
                }
                self.results.push_back(result);
            }
        }
    }

    pub(super) fn next_results_at(&self) -> Option<Instant> {
        self.results_due
            .max(self.results_due.and(self.results_paused_until))
    }

    /// The first `limit` requests, leaving out those of the `blocked` accounts.
    pub(super) fn take_requests(
        &mut self,
        limit: usize,
        blocked: &HashSet<AccountRef>,
    ) -> Vec<Request> {
        let mut bytes = 0;
        take(&mut self.requests, limit, |request| {
            let is_taken = bytes < MAX_BATCH_BYTES && !blocked.contains(&request.account());
            bytes += if is_taken { request.bytes() } else { 0 };
            is_taken
        })
    }

    /// The same for results, if they are due.
    pub(super) fn take_results(
        &mut self,
        limit: usize,
        blocked: &HashSet<AccountRef>,
    ) -> Vec<AttemptResult> {
        if self.next_results_at().is_none_or(|at| at > Instant::now()) {
            return Vec::new();
        }
        let is_free =
            |result: &AttemptResult| !blocked.contains(&AccountRef::Seq(result.account()));
        let results = take(&mut self.results, limit, is_free);
        self.results_due = self.results_due.filter(|_| !self.results.is_empty());
        results
    }

    /// Undoes taking them.
    pub(super) fn put_back(&mut self, requests: Vec<Request>, results: Vec<AttemptResult>) {
        for request in requests.into_iter().rev() {
            self.requests.push_front(request);
        }
        for result in results.into_iter().rev() {
            self.results_due = Some(Instant::now());
            self.results.push_front(result);
        }
    }
}

/// Removes the first `limit` items that are wanted, and keeps the order of the rest.
fn take<T>(items: &mut VecDeque<T>, limit: usize, mut is_wanted: impl FnMut(&T) -> bool) -> Vec<T> {
    let mut taken = Vec::with_capacity(limit.min(items.len()));
    let mut skipped = Vec::new();
    while taken.len() < limit
        && let Some(item) = items.pop_front()
    {
        match is_wanted(&item) {
            true => taken.push(item),
            false => skipped.push(item),
        }
    }
    for item in skipped.into_iter().rev() {
        items.push_front(item);
    }
    taken
}
