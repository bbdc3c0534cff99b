//! Keeps this node's lease, and its lanes in step with the shards that it holds.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use renderhook_delivery::{Deliverer, Lanes};
use renderhook_model::ATTEMPT_TIMEOUT;
use renderhook_store::{Duties, Error, Lease, Membership, Result, Store, Topic, Watcher};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{SharedSettings, Workers};
use crate::MasterKey;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A shard that is being handed over is served by nobody, so it is released as soon as it is idle.
const HANDOVER_INTERVAL: Duration = Duration::from_millis(100);
/// A safety net: every delivery is announced to its lane, so this search should find nothing new.
const SEARCH_INTERVAL: Duration = Duration::from_secs(60);
const LANES_DRAIN_TIMEOUT: Duration = ATTEMPT_TIMEOUT.saturating_add(Duration::from_secs(5));
const WORKERS_DRAIN_TIMEOUT: Duration = Duration::from_secs(40);

/// The time from joining until the lease is lost or given up.
struct Term {
    membership: Membership,
    lanes: Arc<Lanes>,
    serving: u64,
    /// Shards whose waiting work has yet to be looked for.
    unsearched: u64,
    searched_at: Instant,
    nodes: Watcher,
    /// Set until the nodes and the settings have been read again.
    cluster_changed: bool,
    missed: Watcher,
}

/// This process as a member of the cluster.
pub(crate) struct Node {
    pub(crate) store: Store,
    pub(crate) deliverer: Arc<Deliverer>,
    pub(crate) duties: Duties,
    pub(crate) master_key: MasterKey,
    pub(crate) settings: SharedSettings,
    /// `None` while it is cut off from the store.
    pub(crate) lease: watch::Sender<Option<Lease>>,
    pub(crate) workers: Workers,
}

impl Node {
    /// Joins the cluster, and from then on joins again whenever the lease is lost.
    pub(crate) async fn start(self) -> Result<()> {
        let first = self.begin_term().await?;
        self.workers.clone().spawn_node(self.run(first));
        Ok(())
    }

    async fn run(self, first: Term) {
        self.serve_term(first).await;
        let stopping = &self.workers.stopping;
        while !stopping.is_cancelled() {
            match self.begin_term().await {
                Ok(term) => self.serve_term(term).await,
                Err(error @ (Error::WrongMasterKey | Error::PreviousMasterKeyNeeded)) => {
                    return tracing::error!(%error, "the master key was replaced while this node was cut off");
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot join the store, and will try again");
                    stopping
                        .run_until_cancelled(sleep(CHECK_INTERVAL / 2))
                        .await;
                }
            }
        }
    }

    async fn begin_term(&self) -> Result<Term> {
        let nodes = self.store.watch(Topic::Nodes);
        let missed = self.store.watch(Topic::Missed);
        let mut membership = self.store.join(self.duties, self.master_key.ids()).await?;
        let lanes = Arc::new(Lanes::start(
            self.deliverer.clone(),
            membership.lease().clone(),
        ));
        let serving = membership.rebalance(0).await?;
        self.settings.reload().await?;
        let unsearched = lanes.serve(serving);
        self.lease.send_replace(Some(membership.lease().clone()));
        Ok(Term {
            membership,
            lanes,
            serving,
            unsearched,
            searched_at: Instant::now(),
            nodes,
            cluster_changed: false,
            missed,
        })
    }

    async fn serve_term(&self, mut term: Term) {
        let lease = term.membership.lease().clone();
        let lanes = term.lanes.clone();
        let drained = async {
            self.workers.stopping.cancelled().await;
            let workers = timeout(WORKERS_DRAIN_TIMEOUT, self.workers.tasks.wait());
            if !matches!(
                tokio::join!(timeout(LANES_DRAIN_TIMEOUT, lanes.drain()), workers),
                (Ok(()), Ok(()))
            ) {
                tracing::warn!("stopping with work unrecorded; it will be done again");
            }
        };
        let is_stopping = tokio::select! {
            () = self.follow_cluster(&mut term) => false,
            () = lease.lost() => false,
            () = drained => true,
        };
        self.lease.send_replace(None);
        if !is_stopping {
            tracing::warn!(
                "this node lost its lease, and has stopped its work until it joins again"
            );
        } else if let Err(error) = term.membership.leave().await {
            tracing::warn!(%error, "could not hand the lease back; it will run out instead");
        }
    }

    /// Never returns.
    async fn follow_cluster(&self, term: &mut Term) {
        loop {
            let interval = match self.rebalance_and_search(term).await {
                Ok(()) if term.membership.is_handing_over() => HANDOVER_INTERVAL,
                Ok(()) => CHECK_INTERVAL,
                Err(error) => {
                    tracing::warn!(%error, "cannot reach the store, and will try again");
                    CHECK_INTERVAL
                }
            };
            tokio::select! {
                () = sleep(interval) => {}
                () = term.nodes.notified() => term.cluster_changed = true,
                () = term.missed.notified() => {
                    term.lanes.reload_all();
                    term.unsearched = u64::MAX;
                    // Failing commits announce this again and again.
                    sleep(CHECK_INTERVAL / 4).await;
                }
            }
        }
    }

    async fn rebalance_and_search(&self, term: &mut Term) -> Result<()> {
        if self.workers.stopping.is_cancelled() {
            // One slow receiver or render must not hold up all of this node's other destinations.
            term.membership.wind_down();
        }
        term.cluster_changed |= term.membership.needs_rebalancing();
        if term.cluster_changed {
            term.serving = term.membership.rebalance(term.lanes.busy_shards()).await?;
            self.settings.reload().await?;
            term.cluster_changed = false;
        }
        if self.workers.stopping.is_cancelled() {
            return Ok(());
        }
        term.unsearched |= term.lanes.serve(term.serving);
        if term.searched_at.elapsed() > SEARCH_INTERVAL {
            term.unsearched = u64::MAX;
            term.searched_at = Instant::now();
        }
        term.lanes.find_work(term.unsearched & term.serving).await?;
        term.unsearched = 0;
        Ok(())
    }
}

/// Waits until the node holds a valid lease. `None` once the node has stopped.
pub(crate) async fn valid_lease(leases: &mut watch::Receiver<Option<Lease>>) -> Option<Lease> {
    let is_valid = |lease: &Option<Lease>| lease.as_ref().is_some_and(Lease::is_valid);
    leases.wait_for(is_valid).await.ok()?.clone()
}
