//! Group commit: one transaction takes the events, jobs and results that are waiting.

mod batch;
mod linger;
mod queue;
mod task;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use queue::{Item, Request, Work};
use task::Task;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    error::{Error, Result},
    renders::{
        admission::{Admission, NewJob},
        ending::FinishedJob,
    },
    tx::Transactions,
    webhooks::{
        append::{NewEvent, Published},
        results::AttemptResult,
    },
};

/// Past this, publishers are refused at once.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// What a waiting request costs beside its data.
const REQUEST_OVERHEAD_BYTES: usize = 8 << 10;
/// What each of its events costs beside its data.
const EVENT_OVERHEAD_BYTES: usize = 512;

pub(crate) struct Writer {
    items: mpsc::UnboundedSender<Item>,
    capacity: Arc<Semaphore>,
    /// Set while results cannot be written, on a full disk for one.
    is_failing: Arc<AtomicBool>,
    stop: CancellationToken,
}

impl Writer {
    pub(crate) fn start(transactions: Arc<Transactions>) -> Result<Self> {
        let (items, receiver) = mpsc::unbounded_channel();
        let writer = Self {
            items,
            capacity: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
            is_failing: Arc::default(),
            stop: CancellationToken::new(),
        };
        let is_shared = transactions.driver.is_shared();
        let task = Task::new(transactions, receiver, writer.is_failing.clone());
        let run = task.run(writer.stop.clone());
        let runtime = tokio::runtime::Handle::current();
        if is_shared {
            runtime.spawn(run);
        } else {
            // SQLite's work is done by the calling thread, so it gets one of its own.
            std::thread::Builder::new()
                .name("store-writer".into())
                .spawn(move || runtime.block_on(run))?;
        }
        Ok(writer)
    }

    pub(crate) async fn stop(&self) {
        self.stop.cancel();
        self.stopped().await;
    }

    pub(crate) async fn stopped(&self) {
        self.items.closed().await;
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.is_failing.load(Relaxed) || self.items.is_closed() {
            true => Err(Error::unavailable("writes are failing")),
            false => Ok(()),
        }
    }

    /// Queues all of them or none. An account's events are stored in the order given.
    pub(crate) async fn publish(&self, events: Vec<NewEvent>) -> Result<Vec<Result<Published>>> {
        let sizes = events
            .iter()
            .map(|event| event.data.len() + EVENT_OVERHEAD_BYTES);
        let cost = u32::try_from(sizes.sum::<usize>() + REQUEST_OVERHEAD_BYTES).unwrap_or(u32::MAX);
        let capacity = self.capacity.clone().try_acquire_many_owned(cost);
        let capacity =
            Arc::new(capacity.map_err(|_| Error::unavailable("too many events are waiting"))?);
        let mut work = Vec::with_capacity(events.len());
        let mut responses = Vec::with_capacity(events.len());
        for event in events {
            let (reply, response) = oneshot::channel();
            work.push(Work::Event(event, reply));
            responses.push(response);
        }
        self.send(work, Some(capacity));
        let mut published = Vec::with_capacity(responses.len());
        for response in responses {
            published.push(receive(response).await);
        }
        Ok(published)
    }

    pub(crate) async fn create_job(&self, job: NewJob) -> Result<Admission> {
        let (reply, response) = oneshot::channel();
        self.send(vec![Work::NewJob(Box::new(job), reply)], None);
        receive(response).await
    }

    pub(crate) async fn finish_job(&self, job: FinishedJob) -> Result<()> {
        let (reply, response) = oneshot::channel();
        self.send(vec![Work::FinishedJob(Box::new(job), reply)], None);
        receive(response).await
    }

    pub(crate) fn record(&self, result: AttemptResult) {
        self.items.send(Item::Result(result)).ok();
    }

    fn send(&self, work: Vec<Work>, capacity: Option<Arc<OwnedSemaphorePermit>>) {
        let queued_at = Instant::now();
        let request = |work| Request {
            work,
            queued_at,
            _capacity: capacity.clone(),
        };
        let requests = work.into_iter().map(request).collect();
        self.items.send(Item::Requests(requests)).ok();
    }
}

async fn receive<T>(response: oneshot::Receiver<Result<T>>) -> Result<T> {
    let stopped = |_| Error::unavailable("the writer has stopped");
    response.await.map_err(stopped)?
}
