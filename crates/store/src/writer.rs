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

use crate::{AttemptResult, Error, NewEvent, Published, Result, Store};

/// Past this, publishers are turned away at once.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// What a waiting request costs beside its data.
const EVENT_OVERHEAD_BYTES: usize = 8 << 10;
const MAX_BATCH_ITEMS: usize = 1024;
const MAX_BATCH_BYTES: usize = 4 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

enum Item {
    Event(NewEvent, Reply),
    Result(AttemptResult),
}

struct Reply {
    to: oneshot::Sender<Result<Published>>,
    _room: OwnedSemaphorePermit,
}

pub(crate) struct Writer {
    items: mpsc::UnboundedSender<Item>,
    room: Arc<Semaphore>,
    /// Set while results cannot be written, on a full disk for one.
    stuck: AtomicBool,
    stop: CancellationToken,
}

impl Writer {
    pub(crate) fn new() -> (Self, Queue) {
        let (items, queue) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(MAX_QUEUED_BYTES));
        (
            Self {
                items,
                room,
                stuck: AtomicBool::new(false),
                stop: CancellationToken::new(),
            },
            Queue(queue),
        )
    }

    pub(crate) async fn stop(&self) {
        self.stop.cancel();
        self.items.closed().await;
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.stuck.load(Relaxed) || self.items.is_closed() {
            true => Err(Error::unavailable("writes are failing")),
            false => Ok(()),
        }
    }
}

impl Store {
    /// Returns once the event and its deliveries are on disk.
    pub async fn publish(&self, event: NewEvent) -> Result<Published> {
        let writer = &self.0.writer;
        let cost = u32::try_from(event.data.len() + EVENT_OVERHEAD_BYTES).unwrap_or(u32::MAX);
        let room = writer.room.clone().try_acquire_many_owned(cost);
        let (to, reply) = oneshot::channel();
        let reply_to = Reply {
            to,
            _room: room.map_err(|_| Error::unavailable("too many events are waiting"))?,
        };
        writer.items.send(Item::Event(event, reply_to)).ok();
        reply
            .await
            .map_err(|_| Error::unavailable("the writer has stopped"))?
    }

    /// Stores results in the order given, however long that takes. The lane hears when each is stored.
    pub fn record(&self, result: AttemptResult) {
        self.0.writer.items.send(Item::Result(result)).ok();
    }

    /// Returns if the writer ends, after which nothing more can be published or recorded.
    pub async fn writer_stopped(&self) {
        self.0.writer.items.closed().await;
    }
}

pub(crate) struct Queue(mpsc::UnboundedReceiver<Item>);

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

    fn answer(&mut self, outcomes: impl Iterator<Item = Result<Published>>) {
        for (reply, outcome) in self.replies.drain(..).zip(outcomes) {
            reply.to.send(outcome).ok();
        }
        self.events.clear();
        self.bytes = 0;
    }
}

impl Queue {
    pub(crate) fn start(self, store: &Store) -> Result<()> {
        let (is_shared, runtime) = (store.is_shared(), tokio::runtime::Handle::current());
        let work = self.run(store.clone());
        if is_shared {
            runtime.spawn(work);
        } else {
            // SQLite's work is done by the calling thread, so it gets one of its own.
            std::thread::Builder::new()
                .name("store-writer".into())
                .spawn(move || runtime.block_on(work))?;
        }
        Ok(())
    }

    async fn run(mut self, store: Store) {
        let writer = &store.0.writer;
        let mut batch = Batch::default();
        loop {
            tokio::select! {
                biased;
                () = writer.stop.cancelled() => return,
                Some(item) = self.0.recv() => batch.push(item),
                () = async { tokio::time::sleep(RETRY_PAUSE).await }, if !batch.results.is_empty() => {}
            }
            for _ in 1..MAX_BATCH_ITEMS {
                let Ok(item) = self.0.try_recv() else { break };
                batch.push(item);
                if batch.bytes >= MAX_BATCH_BYTES {
                    break;
                }
            }
            match write(&store, &batch.events, &batch.results).await {
                Ok(published) => {
                    batch.results.clear();
                    batch.answer(published.into_iter().map(Ok));
                }
                Err(error) => self.after_failure(&store, &mut batch, error).await,
            }
            writer.stuck.store(!batch.results.is_empty(), Relaxed);
        }
    }

    async fn after_failure(&mut self, store: &Store, batch: &mut Batch, error: Error) {
        tracing::error!(%error, events = batch.events.len(), results = batch.results.len(), "a batch was not written");
        batch
            .results
            .iter_mut()
            .for_each(|result| result.may_be_recorded = true);
        if let Error::Unavailable(_) = error {
            // Those who queued meanwhile would only wait as long again for the same answer.
            while let Ok(item) = self.0.try_recv() {
                batch.push(item);
            }
            return batch.answer(std::iter::repeat_with(|| Err(error.clone())));
        }
        // One bad item must not fail the others, so each gets a transaction of its own.
        let mut outcomes = Vec::new();
        for event in batch.events.chunks(1) {
            outcomes.push(
                write(store, event, &[])
                    .await
                    .map(|mut published| published.remove(0)),
            );
        }
        batch.answer(outcomes.into_iter());
        for result in std::mem::take(&mut batch.results) {
            if write(store, &[], std::slice::from_ref(&result))
                .await
                .is_err()
            {
                batch.results.push(result);
            }
        }
    }
}

async fn write(
    store: &Store,
    events: &[NewEvent],
    results: &[AttemptResult],
) -> Result<Vec<Published>> {
    let mut tx = store.begin().await?;
    // Events first, so that lanes get to send them before they get to tidy up.
    let published = tx.append_events(events).await?;
    tx.record_results(results).await?;
    tx.commit().await?;
    Ok(published)
}
