//! The lanes of one lease: made when a destination has work, and gone when it has none.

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
use renderhook_model::{Seq, shard_bit};
use renderhook_store::{LaneSignal, Lease, Result};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Deliverer, lane::Lane};

/// So that a lane that panics every time cannot spin.
const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(1);

/// Dropping it abandons the attempts in flight; they are made again by whoever leases their destinations next.
pub struct Lanes(Arc<Roster>);

pub(crate) struct Roster {
    pub(crate) deliverer: Arc<Deliverer>,
    pub(crate) lease: Lease,
    serving: AtomicU64,
    mailboxes: Mutex<HashMap<Seq, UnboundedSender<LaneSignal>>>,
    tasks: TaskTracker,
    abandon: CancellationToken,
    runtime: tokio::runtime::Handle,
}

impl Lanes {
    /// Serves no shard until told to.
    pub fn start(deliverer: Arc<Deliverer>, lease: Lease) -> Self {
        let roster = Arc::new(Roster {
            deliverer,
            lease,
            serving: AtomicU64::new(0),
            mailboxes: Mutex::default(),
            tasks: TaskTracker::new(),
            abandon: CancellationToken::new(),
            runtime: tokio::runtime::Handle::current(),
        });
        let listener = Arc::downgrade(&roster);
        roster.deliverer.store.listen_for_lanes(move |signals| {
            if let Some(roster) = listener.upgrade() {
                roster.tell(signals);
            }
        });
        Self(roster)
    }

    /// Lanes of other shards finish what they have in flight, and end. Returns the shards that are new.
    pub fn serve(&self, shards: u64) -> u64 {
        let before = self.0.serving.swap(shards, SeqCst);
        self.tell_lanes_in(before ^ shards, LaneSignal::Changed);
        shards & !before
    }

    /// Gives a lane to each destination in `shards` that has work in the store.
    pub async fn find_work(&self, shards: u64) -> Result<()> {
        if shards != 0 {
            let webhooks = self.0.deliverer.store.webhooks_with_work(shards).await?;
            self.0.tell(
                webhooks
                    .into_iter()
                    .map(|webhook| (webhook, LaneSignal::Due))
                    .collect(),
            );
        }
        Ok(())
    }

    /// For when a change to a destination may have gone unannounced.
    pub fn reload_all(&self) {
        self.tell_lanes_in(u64::MAX, LaneSignal::Changed);
    }

    /// The shards in which a lane is still running.
    pub fn busy_shards(&self) -> u64 {
        self.0
            .mailboxes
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

    fn tell_lanes_in(&self, shards: u64, signal: LaneSignal) {
        for (_, mailbox) in self
            .0
            .mailboxes
            .lock()
            .iter()
            .filter(|(webhook, _)| shard_bit(**webhook) & shards != 0)
        {
            mailbox.send(signal.clone()).ok();
        }
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        self.0.serving.store(0, SeqCst);
        self.0.abandon.cancel();
    }
}

impl Roster {
    pub(crate) fn serves(&self, webhook: Seq) -> bool {
        self.serving.load(SeqCst) & shard_bit(webhook) != 0 && self.lease.is_valid()
    }

    fn tell(self: &Arc<Self>, signals: Vec<(Seq, LaneSignal)>) {
        let mut mailboxes = self.mailboxes.lock();
        for (webhook, signal) in signals {
            let mailbox = match mailboxes.entry(webhook) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) if self.serves(webhook) => {
                    entry.insert(self.open_lane(webhook))
                }
                Entry::Vacant(_) => continue,
            };
            mailbox.send(signal).ok();
        }
    }

    fn open_lane(self: &Arc<Self>, webhook: Seq) -> UnboundedSender<LaneSignal> {
        let (mailbox, signals) = unbounded_channel();
        let (lane, roster) = (Lane::new(webhook, self.clone(), signals), self.clone());
        let supervised = async move {
            if let Some(Err(_panic)) = roster
                .abandon
                .run_until_cancelled(AssertUnwindSafe(lane.run()).catch_unwind())
                .await
            {
                // Its deliveries are in the store, where a new lane finds them.
                tokio::time::sleep(PAUSE_AFTER_PANIC).await;
                roster.mailboxes.lock().remove(&webhook);
                roster.tell(vec![(webhook, LaneSignal::Due)]);
            }
        };
        self.tasks.spawn_on(supervised, &self.runtime);
        mailbox
    }

    /// Takes a lane off the roster, unless a signal has just come for it.
    pub(crate) fn retire(&self, webhook: Seq, signals: &UnboundedReceiver<LaneSignal>) -> bool {
        let mut mailboxes = self.mailboxes.lock();
        signals.is_empty() && mailboxes.remove(&webhook).is_some()
    }
}
