//! The lanes of one lease: a lane starts when its webhook has work, and ends when it has none.

use std::{
    collections::{HashMap, hash_map::Entry},
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use renderhook_model::{WebhookSeq, shard_bit};
use renderhook_store::{LaneSignal, Lease, Result};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Deliverer, task::LaneTask};

/// So that a lane that panics every time cannot spin.
const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(1);

/// Dropping it abandons the attempts in flight; they are made again by whoever leases their webhooks next.
pub struct Lanes(Arc<LaneRegistry>);

pub(crate) struct LaneRegistry {
    pub(crate) deliverer: Arc<Deliverer>,
    pub(crate) lease: Lease,
    serving: AtomicU64,
    senders: Mutex<HashMap<WebhookSeq, UnboundedSender<LaneSignal>>>,
    tasks: TaskTracker,
    abandon: CancellationToken,
    runtime: tokio::runtime::Handle,
}

impl Lanes {
    /// Serves no shard until [`Lanes::serve`] is called.
    pub fn start(deliverer: Arc<Deliverer>, lease: Lease) -> Self {
        let registry = Arc::new(LaneRegistry {
            deliverer,
            lease,
            serving: AtomicU64::new(0),
            senders: Mutex::default(),
            tasks: TaskTracker::new(),
            abandon: CancellationToken::new(),
            runtime: tokio::runtime::Handle::current(),
        });
        let listener = Arc::downgrade(&registry);
        registry.deliverer.store.listen_for_lanes(move |signals| {
            if let Some(registry) = listener.upgrade() {
                registry.dispatch(signals);
            }
        });
        Self(registry)
    }

    /// Lanes of other shards finish what they have in flight, and end. Returns the shards that are new.
    pub fn serve(&self, shards: u64) -> u64 {
        let before = self.0.serving.swap(shards, SeqCst);
        self.broadcast(before ^ shards, LaneSignal::Changed);
        shards & !before
    }

    /// Gives a lane to each webhook in `shards` that has work in the store.
    pub async fn find_work(&self, shards: u64) -> Result<()> {
        if shards != 0 {
            let webhooks = self.0.deliverer.store.webhooks_with_work(shards).await?;
            self.0.dispatch(
                webhooks
                    .into_iter()
                    .map(|webhook| (webhook, LaneSignal::Due))
                    .collect(),
            );
        }
        Ok(())
    }

    /// For when the notification of a change to a webhook may have been lost.
    pub fn reload_all(&self) {
        self.broadcast(u64::MAX, LaneSignal::Changed);
    }

    /// The shards in which a lane is still running.
    pub fn busy_shards(&self) -> u64 {
        self.0
            .senders
            .lock()
            .keys()
            .fold(0, |shards, webhook| shards | shard_bit(*webhook))
    }

    /// Starts nothing more, and returns when every attempt has ended and its result is stored.
    pub async fn drain(&self) {
        self.serve(0);
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }

    fn broadcast(&self, shards: u64, signal: LaneSignal) {
        for (_, sender) in self
            .0
            .senders
            .lock()
            .iter()
            .filter(|(webhook, _)| shard_bit(**webhook) & shards != 0)
        {
            sender.send(signal.clone()).ok();
        }
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        self.0.serving.store(0, SeqCst);
        self.0.abandon.cancel();
    }
}

impl LaneRegistry {
    pub(crate) fn is_leased(&self, webhook: WebhookSeq) -> bool {
        self.serving.load(SeqCst) & shard_bit(webhook) != 0 && self.lease.is_valid()
    }

    fn dispatch(self: &Arc<Self>, signals: Vec<(WebhookSeq, LaneSignal)>) {
        let mut senders = self.senders.lock();
        for (webhook, signal) in signals {
            let sender = match senders.entry(webhook) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) if self.is_leased(webhook) => {
                    entry.insert(self.spawn_lane(webhook))
                }
                Entry::Vacant(_) => continue,
            };
            sender.send(signal).ok();
        }
    }

    fn spawn_lane(self: &Arc<Self>, webhook: WebhookSeq) -> UnboundedSender<LaneSignal> {
        let (sender, signals) = unbounded_channel();
        let task = LaneTask::new(webhook, self.clone(), signals);
        let registry = self.clone();
        let supervised = async move {
            if let Some(Err(_panic)) = registry
                .abandon
                .run_until_cancelled(AssertUnwindSafe(task.run()).catch_unwind())
                .await
            {
                // Its deliveries are in the store, where a new lane finds them.
                tokio::time::sleep(PAUSE_AFTER_PANIC).await;
                registry.senders.lock().remove(&webhook);
                registry.dispatch(vec![(webhook, LaneSignal::Due)]);
            }
        };
        self.tasks.spawn_on(supervised, &self.runtime);
        sender
    }

    /// Removes a lane, unless a signal has just arrived for it.
    pub(crate) fn remove(
        &self,
        webhook: WebhookSeq,
        signals: &UnboundedReceiver<LaneSignal>,
    ) -> bool {
        let mut senders = self.senders.lock();
        signals.is_empty() && senders.remove(&webhook).is_some()
    }
}
