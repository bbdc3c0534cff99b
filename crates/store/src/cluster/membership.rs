//! Which nodes are alive, and which destinations each delivers to.
//!
//! A node's id is its fencing token: it is new each time that the node joins, and work is recorded only
//! while its row exists. No two clocks are compared; a node is judged by whether its heartbeat moves.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use renderhook_model::{NodeId, SHARD_COUNT};
use serde::Deserialize;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{lease::Lease, notifications::Topic};
use crate::{
    db::{Driver, params},
    error::{Error, Result},
    store::Store,
    tx::Tx,
};

/// A node that could not renew for this long stops starting work.
const LEASE: Duration = Duration::from_secs(12);
/// The others wait longer, so that what it had in flight has timed out.
const EVICTION_TIMEOUT: Duration = Duration::from_secs(25);

/// How often a node that is kept from writing asks whether a frozen one is the cause.
const STALL_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// Closes those of this database's sessions that hold an advisory lock and meet the condition that follows.
const END_LOCK_HOLDERS: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database() AND usename = session_user AND";
/// The write lock is the only one with two keys. PostgreSQL's own timeout ends a transaction that is idle,
/// but not one whose client froze while a large response was on its way to it.
const IS_STALLED_WRITER: &str =
    "objsubid = 2 AND wait_event_type = 'Client' AND state_change < now() - interval '5 seconds'";
/// A frozen node's listener reads nothing, and would in time fill the queue of notifications that all nodes share.
const IS_LISTENER_OF_NODE: &str = "objsubid = 1 AND (classid::bigint << 32) + objid::bigint = $1";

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
    delivers: bool,
    serving: u64,
    /// What the store says that it holds: `serving`, and the shards that it is handing over.
    held: u64,
    /// Each other node's heartbeat, and since when it has stood there.
    last_seen: HashMap<NodeId, (i64, Instant)>,
    _lose_on_drop: DropGuard,
}

impl Store {
    pub async fn join(&self, delivers: bool) -> Result<Membership> {
        let node = NodeId(rand::random_range(1..i64::MAX));
        let lost = CancellationToken::new();
        let lose_on_drop = lost.clone().drop_guard();
        let previous = self.notifier().node();
        if let Driver::Postgres(postgres) = self.driver() {
            let mut listener = postgres.listen(node).await?;
            let notifier = self.notifier().clone();
            let lost = lost.clone();
            tokio::spawn(async move {
                while let Some(Some(payload)) = lost.run_until_cancelled(listener.next()).await {
                    notifier.dispatch_remote(&payload);
                }
                // Without notifications of changes, it must not go on delivering.
                lost.cancel();
            });
        }
        let valid_until = self.is_shared().then(|| Instant::now() + LEASE);
        let mut tx = self.begin_past_frozen_nodes().await?;
        tx.remove_node(previous).await?;
        let sql = "INSERT INTO nodes (id, heartbeat, delivers, shards) VALUES ($1, 0, $2, 0)";
        tx.execute(sql, &params![node, delivers]).await?;
        self.notifier().set_node(node);
        tx.commit().await?;
        Ok(Membership {
            store: self.clone(),
            lease: Lease::new(node, valid_until, lost),
            delivers,
            serving: 0,
            held: 0,
            last_seen: HashMap::new(),
            _lose_on_drop: lose_on_drop,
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
        self.read()
            .await?
            .execute(&format!("{END_LOCK_HOLDERS} {IS_STALLED_WRITER}"), &[])
            .await
    }
}

impl Membership {
    pub fn lease(&self) -> &Lease {
        &self.lease
    }

    /// From now on it takes no shard, and hands over each one as soon as it is no longer busy.
    pub fn wind_down(&mut self) {
        self.delivers = false;
    }

    /// While this is true, nobody delivers to some destinations, so it should renew again soon.
    pub fn is_handing_over(&self) -> bool {
        self.held != self.serving
    }

    /// Renews the lease, evicts dead nodes, and returns the shards to serve: an even share of them.
    /// A shard that it no longer serves stays its own while it is in `busy`, so a handover sends nothing twice.
    pub async fn renew(&mut self, busy: u64) -> Result<u64> {
        let started = Instant::now();
        let store = self.store.clone();
        let me = self.lease.node();
        let mut tx = store.begin_past_frozen_nodes().await?;
        let mut nodes = self.living_nodes(&mut tx).await?;
        let Some(mine) = nodes
            .iter()
            .position(|node| node.id == me)
            .map(|index| nodes.swap_remove(index))
        else {
            self.lease.revoke();
            return Err(Error::unavailable("the other nodes evicted this one"));
        };
        let serving = if self.delivers {
            even_share(self.serving, &nodes)
        } else {
            0
        };
        // What it served until now may still get a lane before the caller gets this result.
        let held = serving | self.serving | (busy & mine.shards as u64);
        let sql =
            "UPDATE nodes SET heartbeat = heartbeat + 1, delivers = $2, shards = $3 WHERE id = $1";
        tx.execute(sql, &params![me, self.delivers, held as i64])
            .await?;
        if mine.shards as u64 & !held != 0 {
            tx.notify(Topic::Nodes);
        }
        tx.commit().await?;
        self.lease.extend(started + LEASE);
        self.serving = serving;
        self.held = held;
        Ok(serving)
    }

    async fn living_nodes(&mut self, tx: &mut Tx<'_>) -> Result<Vec<Node>> {
        let mut living = Vec::new();
        let mut seen = HashMap::new();
        let sql = "SELECT id, heartbeat, delivers, shards FROM nodes";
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
            tx.execute(
                &format!("{END_LOCK_HOLDERS} {IS_LISTENER_OF_NODE}"),
                &params![node],
            )
            .await?;
            return Ok(true);
        }
        // Its listener holds this lock, so a free lock means a closed connection.
        tx.one("SELECT pg_try_advisory_xact_lock($1)", &params![node])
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
        self.execute("DELETE FROM nodes WHERE id = $1", &params![node])
            .await?;
        self.release_jobs(node, &[]).await?;
        self.routing_changed();
        self.notify(Topic::Nodes);
        Ok(())
    }
}

/// Keeps as much of `serving` as is its share, and fills that up with shards that nobody holds.
fn even_share(serving: u64, others: &[Node]) -> u64 {
    let share = SHARD_COUNT.div_ceil(1 + others.iter().filter(|node| node.delivers).count() as u32);
    let free = !others
        .iter()
        .fold(0, |taken, node| taken | node.shards as u64);
    let kept = lowest_bits(serving, share);
    kept | lowest_bits(free & !kept, share - kept.count_ones())
}

fn lowest_bits(bits: u64, count: u32) -> u64 {
    (0..u64::BITS)
        .map(|index| 1 << index)
        .filter(|bit| bits & bit != 0)
        .take(count as usize)
        .sum()
}
