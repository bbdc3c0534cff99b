//! Notifications of what was just committed, for whoever waits on it, on this node or another.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use renderhook_model::{
    AccountSeq, Delivery, EventSeq, JobSeq, NodeId, Time, WebhookSeq, shard_bit,
};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

/// PostgreSQL takes payloads of under 8000 bytes, and a notification is under 55.
const NOTIFICATIONS_PER_PAYLOAD: usize = 140;
/// Notifications are lost while a node is cut off, so watchers also poll.
const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// Past this, lanes are left to read other nodes' deliveries themselves.
const MAX_REMOTE_DELIVERIES: usize = 4096;
const REMOTE_DELIVERIES_PER_READ: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Topic {
    /// This account's event log grew.
    Events(AccountSeq),
    /// This webhook's test ended.
    Test(WebhookSeq),
    /// A job is waiting for a node to render it.
    JobsWaiting,
    /// This job ended.
    JobEnded(JobSeq),
    /// A node joined, left or gave up shards.
    Nodes,
    /// Something may have been committed without a notification.
    Missed,
}

/// What is sent to a webhook's lane.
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
    /// This event is in the store, and is to be sent before anything else.
    Resend(EventSeq),
    /// The result of an attempt at this event is stored.
    Recorded {
        event: EventSeq,
        retry_at: Option<Time>,
    },
}

/// A notification as it travels between nodes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Remote {
    Queued(WebhookSeq, EventSeq),
    Due(WebhookSeq),
    Changed(WebhookSeq),
    Resumed(WebhookSeq),
    Resend(WebhookSeq, EventSeq),
    #[serde(untagged)]
    Topic(Topic),
}

#[derive(Default)]
pub(crate) struct Outbox {
    pub(crate) topics: Vec<Topic>,
    pub(crate) signals: Vec<(WebhookSeq, LaneSignal)>,
    pub(crate) new_events: u64,
}

impl Outbox {
    pub(crate) fn payloads(&self, from: NodeId) -> Vec<String> {
        let signals = self
            .signals
            .iter()
            .filter_map(|(webhook, signal)| match signal {
                LaneSignal::Queued(delivery) => {
                    Some(Remote::Queued(*webhook, delivery.event.seq()))
                }
                LaneSignal::Due => Some(Remote::Due(*webhook)),
                LaneSignal::Changed => Some(Remote::Changed(*webhook)),
                LaneSignal::Resumed => Some(Remote::Resumed(*webhook)),
                LaneSignal::Resend(event) => Some(Remote::Resend(*webhook, *event)),
                LaneSignal::Recorded { .. } => None,
            });
        let mut seen = HashSet::new();
        let distinct: Vec<_> = signals
            .chain(self.topics.iter().copied().map(Remote::Topic))
            .filter(|notification| seen.insert(*notification))
            .collect();
        let encode = |chunk| serde_json::to_string(&(from, chunk)).expect("plain enums serialise");
        distinct
            .chunks(NOTIFICATIONS_PER_PAYLOAD)
            .map(encode)
            .collect()
    }
}

type LaneListener = Box<dyn Fn(Vec<(WebhookSeq, LaneSignal)>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Notifier {
    /// This node's current id, by which it knows the echo of its own notifications.
    node: AtomicI64,
    watched: Mutex<HashMap<Topic, watch::Sender<()>>>,
    lanes: RwLock<Option<LaneListener>>,
    events_accepted: AtomicU64,
    /// Set after a commit that may have happened without its notifications.
    has_missed: AtomicBool,
    /// The shards that this node delivers to.
    shards: AtomicU64,
    remote: Mutex<RemoteDeliveries>,
    has_remote: Notify,
}

pub(crate) type DeliveryKey = (WebhookSeq, EventSeq);

/// Deliveries that other nodes have queued for this node's lanes.
#[derive(Default)]
struct RemoteDeliveries {
    unread: Vec<DeliveryKey>,
    /// While some are being read: the results that have been recorded meanwhile. A lane may have found one of them
    /// by itself, and would send it twice if it were handed over after that.
    recorded: Option<HashSet<DeliveryKey>>,
}

/// Dropped, it assumes that a commit happened whose notifications were not sent: its response may have been lost.
pub(crate) struct CommitInDoubt<'a>(&'a Notifier);

impl CommitInDoubt<'_> {
    pub(crate) fn committed(self) {
        std::mem::forget(self);
    }
}

impl Drop for CommitInDoubt<'_> {
    fn drop(&mut self) {
        self.0.has_missed.store(true, Relaxed);
        self.0.wake(Topic::Missed);
    }
}

impl Notifier {
    pub(crate) fn node(&self) -> NodeId {
        NodeId(self.node.load(Relaxed))
    }

    pub(crate) fn set_node(&self, node: NodeId) {
        self.node.store(node.0, Relaxed);
    }

    pub(crate) fn watch(self: &Arc<Self>, topic: Topic) -> Watcher {
        Watcher {
            notifier: self.clone(),
            topic,
            changes: self.watched.lock().entry(topic).or_default().subscribe(),
        }
    }

    pub(crate) fn set_lane_listener(&self, listener: LaneListener) {
        *self.lanes.write() = Some(listener);
    }

    pub(crate) fn events_accepted(&self) -> u64 {
        self.events_accepted.load(Relaxed)
    }

    pub(crate) fn wake(&self, topic: Topic) {
        if let Some(watchers) = self.watched.lock().get(&topic) {
            watchers.send_replace(());
        }
    }

    pub(crate) fn set_shards(&self, shards: u64) {
        self.shards.store(shards, Relaxed);
    }

    pub(crate) fn start_commit(&self, outbox: &mut Outbox) -> CommitInDoubt<'_> {
        if self.has_missed.swap(false, Relaxed) {
            outbox.topics.push(Topic::Missed);
        }
        CommitInDoubt(self)
    }

    /// Waits for some. The caller reads them, and then calls [`Notifier::dispatch_remote_deliveries`].
    pub(crate) async fn next_remote_deliveries(&self) -> Vec<DeliveryKey> {
        while self.remote.lock().unread.is_empty() {
            self.has_remote.notified().await;
        }
        let mut remote = self.remote.lock();
        remote.recorded = Some(HashSet::new());
        let count = remote.unread.len().min(REMOTE_DELIVERIES_PER_READ);
        remote.unread.drain(..count).collect()
    }

    pub(crate) fn dispatch_remote_deliveries(
        &self,
        keys: Vec<DeliveryKey>,
        mut loaded: HashMap<DeliveryKey, Delivery>,
    ) {
        let mut remote = self.remote.lock();
        let recorded = remote.recorded.take().unwrap_or_default();
        let signal = |key: DeliveryKey| {
            let delivery = loaded.remove(&key).filter(|_| !recorded.contains(&key));
            (key.0, delivery.map_or(LaneSignal::Due, LaneSignal::Queued))
        };
        self.signal_lanes(keys.into_iter().map(signal).collect());
    }

    fn signal_lanes(&self, signals: Vec<(WebhookSeq, LaneSignal)>) {
        if let Some(lanes) = &*self.lanes.read() {
            lanes(signals);
        }
    }

    /// False if it is not this node's, or if too many are waiting.
    fn queue_remote_delivery(&self, key: DeliveryKey) -> bool {
        let unread = &mut self.remote.lock().unread;
        let is_wanted = self.shards.load(Relaxed) & shard_bit(key.0) != 0
            && unread.len() < MAX_REMOTE_DELIVERIES;
        unread.extend(is_wanted.then_some(key));
        is_wanted
    }

    pub(crate) fn dispatch(&self, outbox: Outbox) {
        let mut remote = self.remote.lock();
        if let Some(recorded) = &mut remote.recorded {
            for (webhook, signal) in &outbox.signals {
                if let LaneSignal::Recorded { event, .. } = signal {
                    recorded.insert((*webhook, *event));
                }
            }
        }
        self.signal_lanes(outbox.signals);
        drop(remote);
        outbox.topics.into_iter().for_each(|topic| self.wake(topic));
        self.events_accepted.fetch_add(outbox.new_events, Relaxed);
    }

    pub(crate) fn dispatch_remote(&self, payload: &str) {
        let Ok((from, notifications)) = serde_json::from_str::<(NodeId, Vec<Remote>)>(payload)
        else {
            // A node of a newer release may send things that this one does not know.
            return self.wake(Topic::Missed);
        };
        if from == self.node() {
            return;
        }
        let mut outbox = Outbox::default();
        for notification in notifications {
            match notification {
                Remote::Queued(webhook, event) if self.queue_remote_delivery((webhook, event)) => {}
                Remote::Queued(webhook, _) | Remote::Due(webhook) => {
                    outbox.signals.push((webhook, LaneSignal::Due))
                }
                Remote::Changed(webhook) => outbox.signals.push((webhook, LaneSignal::Changed)),
                Remote::Resumed(webhook) => outbox.signals.push((webhook, LaneSignal::Resumed)),
                Remote::Resend(webhook, event) => {
                    outbox.signals.push((webhook, LaneSignal::Resend(event)))
                }
                Remote::Topic(topic) => outbox.topics.push(topic),
            }
        }
        self.dispatch(outbox);
        self.has_remote.notify_one();
    }
}

/// Make one before reading what it is about; then nothing can slip in between the read and the wait.
pub struct Watcher {
    notifier: Arc<Notifier>,
    topic: Topic,
    changes: watch::Receiver<()>,
}

impl Watcher {
    /// Returns when it is worth reading again.
    pub async fn changed(&mut self) {
        tokio::time::timeout(POLL_INTERVAL, self.notified())
            .await
            .ok();
    }

    /// Returns only on a notification.
    pub async fn notified(&mut self) {
        self.changes.changed().await.ok();
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let mut watched = self.notifier.watched.lock();
        // Unsubscribe under the lock, so that of two watchers that leave together one sees that it is the last.
        self.changes = watch::channel(()).1;
        if watched
            .get(&self.topic)
            .is_some_and(watch::Sender::is_closed)
        {
            watched.remove(&self.topic);
        }
    }
}
