//! Which nodes are alive, and which destinations each delivers to.
//!
//! A node's id is its fencing token: it is new each time that the node joins, and work is recorded only
//! while its row exists. No two clocks are compared; a node is judged by whether its heartbeat moves.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use renderhook_model::NodeId;
use serde::Deserialize;
use serde_bytes::ByteBuf;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    heartbeat::{END_STALLED_WRITERS, Heartbeat, LEASE, Ring},
    lease::Lease,
    master_key::MasterKeyIds,
    notifications::Topic,
    shards,
};
use crate::{
    db::{Driver, params},
    error::{Error, Result},
    store::Store,
    tx::Tx,
};

/// Longer than a lease, so that what the silent node had in flight has timed out.
const EVICTION_TIMEOUT: Duration = Duration::from_secs(25);
/// How often a node that is kept from joining asks whether a frozen one is the cause.
const STALL_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// A frozen node's own connection reads nothing, and would in time fill the queue of notifications that all nodes
/// share. Closing it also frees the leader's lock.
const END_NODE_CONNECTION: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database() AND usename = session_user
    AND objsubid = 1 AND mode = 'ExclusiveLock' AND (classid::bigint << 32) + objid::bigint = $1";

/// What a node offers to do for the cluster.
#[derive(Clone, Copy)]
pub struct Duties {
    pub delivers: bool,
    /// Whether it can be elected the leader, which does the maintenance.
    pub leads: bool,
}

#[derive(Deserialize)]
struct Node {
    id: NodeId,
    heartbeat: i64,
    delivers: bool,
    /// One bit for each.
    shards: i64,
}

/// A node's place among the others. Dropping it loses the lease.
pub struct Membership {
    store: Store,
    lease: Lease,
    ring: Arc<Mutex<Ring>>,
    delivers: bool,
    serving: u64,
    /// What the store says that it holds: `serving`, and the shards that it is handing over.
    held: u64,
    /// Each other node's heartbeat, and since when it has stood there.
    last_seen: HashMap<NodeId, (i64, Instant)>,
    _lose_on_drop: DropGuard,
}

impl Store {
    pub async fn join(&self, duties: Duties, keys: MasterKeyIds<'_>) -> Result<Membership> {
        let node = NodeId(rand::random_range(1..i64::MAX));
        let heartbeat = match self.driver() {
            Driver::Postgres(postgres) => Some(Heartbeat::connect(postgres, node).await?),
            Driver::Sqlite(_) => None,
        };
        let mut tx = self.begin_past_frozen_nodes().await?;
        // From before its row can be seen, so the lease ends before any other node would evict it.
        let valid_until = self.is_shared().then(|| Instant::now() + LEASE);
        tx.remove_node(self.notifier().node()).await?;
        let sql = "INSERT INTO nodes (id, heartbeat, delivers, shards) VALUES ($1, 0, $2, 0)";
        tx.defer(sql, &params![node, duties.delivers])?;
        tx.record_master_keys(node, keys).await?;
        self.notifier().set_node(node);
        tx.commit().await?;

        let lost = CancellationToken::new();
        let lease = Lease::new(node, valid_until, lost.clone());
        let ring = Arc::new(Mutex::new(Ring {
            is_stale: true,
            ..Ring::default()
        }));
        match heartbeat {
            Some(heartbeat) => {
                tokio::spawn(heartbeat.run(
                    lease.clone(),
                    ring.clone(),
                    self.notifier().clone(),
                    duties.leads,
                ));
            }
            None => lease.elect(),
        }
        Ok(Membership {
            store: self.clone(),
            lease,
            ring,
            delivers: duties.delivers,
            serving: 0,
            held: 0,
            last_seen: HashMap::new(),
            _lose_on_drop: lost.drop_guard(),
        })
    }

    async fn begin_past_frozen_nodes(&self) -> Result<Tx<'_>> {
        let end_stalled_writers = async {
            loop {
                tokio::time::sleep(STALL_CHECK_INTERVAL).await;
                // If the store is unreachable, `begin` says so.
                if self.is_shared() && self.end_stalled_writer().await.is_ok_and(|ended| ended > 0)
                {
                    tracing::warn!("ended the transaction of a node that had frozen in it");
                }
            }
        };
        tokio::select! {
            tx = self.begin_global() => tx,
            never = end_stalled_writers => never,
        }
    }

    async fn end_stalled_writer(&self) -> Result<u64> {
        self.read().await?.execute(END_STALLED_WRITERS, &[]).await
    }
}

impl Membership {
    pub fn lease(&self) -> &Lease {
        &self.lease
    }

    /// From now on it takes no shard, and hands over each one as soon as it is no longer busy.
    pub fn wind_down(&mut self) {
        self.ring.lock().is_stale |= self.delivers;
        self.delivers = false;
    }

    /// While this is true, nobody delivers to some destinations, so it should rebalance again soon.
    pub fn is_handing_over(&self) -> bool {
        self.held != self.serving
    }

    /// Whether [`Membership::rebalance`] has anything to do, apart from after a notification of [`Topic::Nodes`].
    pub fn needs_rebalancing(&self) -> bool {
        self.ring.lock().is_stale || self.is_handing_over()
    }

    /// Evicts dead nodes, and returns the shards to serve: an even share of them.
    /// A shard that it no longer serves stays its own while it is in `busy`, so a handover sends nothing twice.
    pub async fn rebalance(&mut self, busy: u64) -> Result<u64> {
        // Stays set if this fails.
        self.ring.lock().is_stale = true;
        let store = self.store.clone();
        let me = self.lease.node();
        let mut tx = store.begin_global().await?;
        let mut others = self.living_nodes(&mut tx).await?;
        let Some(position) = others.iter().position(|node| node.id == me) else {
            self.lease.revoke();
            return Err(Error::unavailable("the other nodes evicted this one"));
        };
        let mine = others.remove(position);
        let serving = if self.delivers {
            let delivering =
                |nodes: &[Node]| nodes.iter().filter(|node| node.delivers).count() as u32;
            let share = shards::share(delivering(&others[..position]), delivering(&others) + 1);
            let taken = others
                .iter()
                .fold(0, |taken, node| taken | node.shards as u64);
            shards::choose(self.serving, taken, share)
        } else {
            0
        };
        // What it served until now may still get a lane before the caller gets this result.
        let held = serving | self.serving | (busy & mine.shards as u64);
        let sql = "UPDATE nodes SET delivers = $2, shards = $3 WHERE id = $1";
        tx.defer(sql, &params![me, self.delivers, held as i64])?;
        if mine.shards as u64 & !held != 0 || mine.delivers != self.delivers {
            tx.cluster_changed()?;
        }
        let version: ByteBuf = tx
            .one(
                "SELECT value FROM settings WHERE name = 'cluster_version'",
                &[],
            )
            .await?;
        tx.commit().await?;
        *self.ring.lock() = Ring {
            next: others.get(position).or(others.first()).map(|node| node.id),
            version: version.into_vec(),
            is_stale: false,
        };
        self.serving = serving;
        store.notifier().set_shards(serving);
        self.held = held;
        Ok(serving)
    }

    async fn living_nodes(&mut self, tx: &mut Tx<'_>) -> Result<Vec<Node>> {
        let mut living = Vec::new();
        let mut seen = HashMap::new();
        let sql = "SELECT id, heartbeat, delivers, shards FROM nodes ORDER BY id";
        for node in tx.query::<Node>(sql, &[]).await? {
            let unmoved = self
                .last_seen
                .get(&node.id)
                .filter(|(heartbeat, _)| *heartbeat == node.heartbeat);
            let since = unmoved.map_or_else(Instant::now, |(_, since)| *since);
            seen.insert(node.id, (node.heartbeat, since));
            if node.id != self.lease.node() && self.is_dead(tx, node.id, since.elapsed()).await? {
                tx.remove_node(node.id).await?;
            } else {
                living.push(node);
            }
        }
        self.last_seen = seen;
        Ok(living)
    }

    async fn is_dead(&self, tx: &mut Tx<'_>, node: NodeId, silence: Duration) -> Result<bool> {
        if !self.store.is_shared() {
            // This process holds the folder's lock.
            return Ok(true);
        }
        if silence > EVICTION_TIMEOUT {
            tracing::warn!(%node, "taking over the work of a node that has gone silent");
            tx.execute(END_NODE_CONNECTION, &params![node]).await?;
            return Ok(true);
        }
        // Its own connection holds this lock, so a free lock means a closed connection.
        tx.one(
            "SELECT pg_try_advisory_xact_lock_shared($1)",
            &params![node],
        )
        .await
    }

    /// Hands everything back at once.
    pub async fn leave(self) -> Result<()> {
        let mut tx = self.store.begin_global().await?;
        tx.remove_node(self.lease.node()).await?;
        tx.commit().await
    }
}

impl Tx<'_> {
    async fn remove_node(&mut self, node: NodeId) -> Result<()> {
        if self
            .execute("DELETE FROM nodes WHERE id = $1", &params![node])
            .await?
            > 0
        {
            // Its claims have ended with its row. It may have died between a commit and that commit's notifications.
            self.notify(Topic::JobsWaiting);
            self.notify(Topic::Missed);
        }
        self.cluster_changed()
    }

    /// Makes every node read the nodes and the shared settings again: at once if it gets the notification,
    /// and otherwise at its next heartbeat.
    pub(crate) fn cluster_changed(&mut self) -> Result<()> {
        self.notify(Topic::Nodes);
        self.set_setting("cluster_version", &rand::random::<[u8; 8]>())
    }
}
