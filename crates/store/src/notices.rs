//! Word of what was just committed, for whoever waits on it, on this node or another.

use std::{
    collections::{HashMap, HashSet},
    sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use renderhook_model::{Delivery, Seq, Time};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::Store;

/// PostgreSQL takes payloads of under 8000 bytes, and a notice is under 40.
const NOTICES_A_PAYLOAD: usize = 180;
/// Notices are lost while a node is cut off, so watchers look for themselves now and then.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Topic {
    /// This account's event log grew.
    Events(Seq),
    /// This destination's test ended.
    Test(Seq),
    /// A job is waiting for a node to render it.
    JobsWaiting,
    /// This job ended.
    JobEnded(Seq),
    /// A node joined, left or gave up shards.
    Nodes,
    /// Something may have been committed unannounced.
    Missed,
}

/// What a destination's lane is told.
#[derive(Debug, Clone)]
pub enum LaneSignal {
    /// A new delivery, handed over so that it need not be read back.
    Queued(Delivery),
    /// There are deliveries in the store.
    Due,
    /// Its settings, state or waiting test changed.
    Changed,
    /// As `Changed` and `Due`, and its pause is over.
    Resumed,
    /// The result of an attempt at this event is stored.
    Recorded { event: Seq, retry_at: Option<Time> },
}

/// A notice as it travels between nodes.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Remote {
    Due(Seq),
    Changed(Seq),
    Resumed(Seq),
    #[serde(untagged)]
    Topic(Topic),
}

#[derive(Default)]
pub(crate) struct Outbox {
    pub(crate) topics: Vec<Topic>,
    pub(crate) signals: Vec<(Seq, LaneSignal)>,
    pub(crate) new_events: u64,
}

impl Outbox {
    pub(crate) fn payloads(&self, from: i64) -> Vec<String> {
        let signals = self
            .signals
            .iter()
            .filter_map(|(webhook, signal)| match signal {
                LaneSignal::Queued(_) | LaneSignal::Due => Some(Remote::Due(*webhook)),
                LaneSignal::Changed => Some(Remote::Changed(*webhook)),
                LaneSignal::Resumed => Some(Remote::Resumed(*webhook)),
                LaneSignal::Recorded { .. } => None,
            });
        let distinct: HashSet<_> = signals
            .chain(self.topics.iter().copied().map(Remote::Topic))
            .collect();
        let encode = |chunk| serde_json::to_string(&(from, chunk)).expect("plain enums serialise");
        Vec::from_iter(distinct)
            .chunks(NOTICES_A_PAYLOAD)
            .map(encode)
            .collect()
    }
}

type LaneListener = Box<dyn Fn(Vec<(Seq, LaneSignal)>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Notices {
    /// This node's current id, by which it knows the echo of its own notices.
    node: AtomicI64,
    watched: Mutex<HashMap<Topic, watch::Sender<()>>>,
    lanes: RwLock<Option<LaneListener>>,
    events_accepted: AtomicU64,
}

impl Notices {
    pub(crate) fn node(&self) -> i64 {
        self.node.load(Relaxed)
    }

    pub(crate) fn set_node(&self, node: i64) {
        self.node.store(node, Relaxed);
    }

    pub(crate) fn wake(&self, topic: Topic) {
        if let Some(watchers) = self.watched.lock().get(&topic) {
            watchers.send_replace(());
        }
    }

    pub(crate) fn deliver(&self, outbox: Outbox) {
        if let Some(lanes) = &*self.lanes.read() {
            lanes(outbox.signals);
        }
        outbox.topics.into_iter().for_each(|topic| self.wake(topic));
        self.events_accepted.fetch_add(outbox.new_events, Relaxed);
    }

    pub(crate) fn deliver_remote(&self, payload: &str) {
        let Ok((from, notices)) = serde_json::from_str::<(i64, Vec<Remote>)>(payload) else {
            // A node of a newer release may say things that this one does not know.
            return self.wake(Topic::Missed);
        };
        if from == self.node() {
            return;
        }
        let mut outbox = Outbox::default();
        for notice in notices {
            match notice {
                Remote::Due(webhook) => outbox.signals.push((webhook, LaneSignal::Due)),
                Remote::Changed(webhook) => outbox.signals.push((webhook, LaneSignal::Changed)),
                Remote::Resumed(webhook) => outbox.signals.push((webhook, LaneSignal::Resumed)),
                Remote::Topic(topic) => outbox.topics.push(topic),
            }
        }
        self.deliver(outbox);
    }
}

/// Make one before reading what it is about; then nothing can slip in between the read and the wait.
pub struct Watcher {
    store: Store,
    topic: Topic,
    changes: watch::Receiver<()>,
}

impl Watcher {
    /// Returns when it is worth reading again.
    pub async fn changed(&mut self) {
        tokio::time::timeout(LOOK_AGAIN, self.announced())
            .await
            .ok();
    }

    /// Returns only on a notice.
    pub async fn announced(&mut self) {
        self.changes.changed().await.ok();
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let mut watched = self.store.0.notices.watched.lock();
        // Let go under the lock, so that of two watchers that leave together one sees that it is the last.
        self.changes = watch::channel(()).1;
        if watched
            .get(&self.topic)
            .is_some_and(watch::Sender::is_closed)
        {
            watched.remove(&self.topic);
        }
    }
}

impl Store {
    pub fn watch(&self, topic: Topic) -> Watcher {
        let changes = self
            .0
            .notices
            .watched
            .lock()
            .entry(topic)
            .or_default()
            .subscribe();
        Watcher {
            store: self.clone(),
            topic,
            changes,
        }
    }

    /// How many events this node has committed since it started.
    pub fn events_accepted(&self) -> u64 {
        self.0.notices.events_accepted.load(Relaxed)
    }

    /// `listener` is called between transactions, and so must not wait for anything.
    pub fn listen_for_lanes(
        &self,
        listener: impl Fn(Vec<(Seq, LaneSignal)>) + Send + Sync + 'static,
    ) {
        *self.0.notices.lanes.write() = Some(Box::new(listener));
    }
}
