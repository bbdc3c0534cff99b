//! Group commit: one transaction takes every event and result that is waiting, with no timer.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    error::{Error, Result},
    tx::Transactions,
    webhooks::{
        append::{NewEvent, Published},
        results::AttemptResult,
    },
};

/// Past this, publishers are refused at once.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// What a waiting request costs beside its data.
const EVENT_OVERHEAD_BYTES: usize = 8 << 10;
const MAX_BATCH_ITEMS: usize = 1024;
const MAX_BATCH_BYTES: usize = 4 << 20;
const RETRY_DELAY: Duration = Duration::from_millis(200);

enum Item {
    Event(NewEvent, Reply),
    Result(AttemptResult),
}

struct Reply {
    to: oneshot::Sender<Result<Published>>,
    _capacity: OwnedSemaphorePermit,
}

pub(crate) struct Writer {
    items: mpsc::UnboundedSender<Item>,
    capacity: Arc<Semaphore>,
    /// Set while results cannot be written, on a full disk for one.
    is_stuck: Arc<AtomicBool>,
    stop: CancellationToken,
}

impl Writer {
    pub(crate) fn start(transactions: Arc<Transactions>) -> Result<Self> {
        let (items, queue) = mpsc::unbounded_channel();
        let writer = Self {
            items,
            capacity: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
            is_stuck: Arc::default(),
            stop: CancellationToken::new(),
        };
        let is_shared = transactions.driver.is_shared();
        let task = Task {
            transactions,
            queue,
            is_stuck: writer.is_stuck.clone(),
            stop: writer.stop.clone(),
        };
        let runtime = tokio::runtime::Handle::current();
        if is_shared {
            runtime.spawn(task.run());
        } else {
            // SQLite's work is done by the calling thread, so it gets one of its own.
            std::thread::Builder::new()
                .name("store-writer".into())
                .spawn(move || runtime.block_on(task.run()))?;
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
        match self.is_stuck.load(Relaxed) || self.items.is_closed() {
            true => Err(Error::unavailable("writes are failing")),
            false => Ok(()),
        }
    }

    pub(crate) async fn publish(&self, event: NewEvent) -> Result<Published> {
        let cost = u32::try_from(event.data.len() + EVENT_OVERHEAD_BYTES).unwrap_or(u32::MAX);
        let capacity = self.capacity.clone().try_acquire_many_owned(cost);
        let (to, response) = oneshot::channel();
        let reply = Reply {
            to,
            _capacity: capacity.map_err(|_| Error::unavailable("too many events are waiting"))?,
        };
        self.items.send(Item::Event(event, reply)).ok();
        response
            .await
            .map_err(|_| Error::unavailable("the writer has stopped"))?
    }

    pub(crate) fn record(&self, result: AttemptResult) {
        self.items.send(Item::Result(result)).ok();
    }
}

#[derive(Default)]
struct Batch {
    events: Vec<NewEvent>,
    replies: Vec<Reply>,
    bytes: usize,
    /// Results stay here until they are written.
    results: Vec<AttemptResult>,
}

impl Batch {
    fn push(&mut self, item: Item) {
        match item {
            Item::Event(event, reply) => {
                self.bytes += event.data.len();
                self.events.push(event);
                self.replies.push(reply);
            }
            Item::Result(result) => self.results.push(result),
        }
    }

    fn reply(&mut self, outcomes: impl Iterator<Item = Result<Published>>) {
        for (reply, outcome) in self.replies.drain(..).zip(outcomes) {
            reply.to.send(outcome).ok();
        }
        self.events.clear();
        self.bytes = 0;
    }
}

struct Task {
    transactions: Arc<Transactions>,
    queue: mpsc::UnboundedReceiver<Item>,
    is_stuck: Arc<AtomicBool>,
    stop: CancellationToken,
}

impl Task {
    async fn run(mut self) {
        let mut batch = Batch::default();
        loop {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return,
                Some(item) = self.queue.recv() => batch.push(item),
                () = async { tokio::time::sleep(RETRY_DELAY).await }, if !batch.results.is_empty() => {}
            }
            for _ in 1..MAX_BATCH_ITEMS {
                let Ok(item) = self.queue.try_recv() else {
                    break;
                };
                batch.push(item);
                if batch.bytes >= MAX_BATCH_BYTES {
                    break;
                }
            }
            match self.write(&batch.events, &batch.results).await {
                Ok(published) => {
                    batch.results.clear();
                    batch.reply(published.into_iter().map(Ok));
                }
                Err(error) => self.after_failure(&mut batch, error).await,
            }
            self.is_stuck.store(!batch.results.is_empty(), Relaxed);
        }
    }

    async fn after_failure(&mut self, batch: &mut Batch, error: Error) {
        tracing::error!(%error, events = batch.events.len(), results = batch.results.len(), "a batch was not written");
        for result in &mut batch.results {
            result.may_be_recorded = true;
        }
        if let Error::Unavailable(_) = error {
            // Those who queued meanwhile would only wait as long again for the same error.
            while let Ok(item) = self.queue.try_recv() {
                batch.push(item);
            }
            return batch.reply(std::iter::repeat_with(|| Err(error.clone())));
        }
        // One bad item must not fail the others, so each gets a transaction of its own.
        let mut outcomes = Vec::new();
        for event in batch.events.chunks(1) {
            let published = self.write(event, &[]).await;
            outcomes.push(published.map(|mut published| published.remove(0)));
        }
        batch.reply(outcomes.into_iter());
        for result in std::mem::take(&mut batch.results) {
            if self
                .write(&[], std::slice::from_ref(&result))
                .await
                .is_err()
            {
                batch.results.push(result);
            }
        }
    }

    async fn write(
        &self,
        events: &[NewEvent],
        results: &[AttemptResult],
    ) -> Result<Vec<Published>> {
        let mut tx = self.transactions.begin_global().await?;
        // Append events before results, so that lanes start sending as early as possible.
        let published = tx.append_events(events).await?;
        tx.record_results(results).await?;
        tx.commit().await?;
        Ok(published)
    }
}
