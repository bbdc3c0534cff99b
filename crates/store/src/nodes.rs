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
use renderhook_model::SHARD_COUNT;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    Error, Result, Store, Topic,
    db::{Driver, Row, params},
    tx::Tx,
};

/// A node that could not renew for this long stops starting work.
const LEASE: Duration = Duration::from_secs(12);
/// The others wait longer, so that what it had in flight has timed out.
const SILENCE_THAT_EVICTS: Duration = Duration::from_secs(25);

/// This node's right to work. Clones share it.
#[derive(Clone)]
pub struct Lease(Arc<LeaseState>);

struct LeaseState {
    node: i64,
    /// `None` on an embedded store, where no other node can take over.
    valid_until: Mutex<Option<Instant>>,
    lost: CancellationToken,
}

impl Lease {
    pub fn node(&self) -> i64 {
        self.0.node
    }

    pub fn is_valid(&self) -> bool {
        !self.0.lost.is_cancelled() && self.0.valid_until.lock().is_none_or(|until| Instant::now() < until)
    }

    /// Returns when work under this lease must stop.
    pub async fn lost(&self) {
        let expiry = async {
            loop {
                let until = *self.0.valid_until.lock();
                match until {
                    Some(until) if until <= Instant::now() => return self.0.lost.cancel(),
                    Some(until) => tokio::time::sleep_until(until.into()).await,
                    None => std::future::pending().await,
                }
            }
        };
        self.0.lost.run_until_cancelled(expiry).await;
    }
}

struct Node {
    id: i64,
    heartbeat: i64,
    delivers: bool,
    shards: u64,
}

/// A node's place among the others. Dropping it loses the lease.
pub struct Membership {
    store: Store,
    lease: Lease,
    serving: u64,
    /// Each other node's heartbeat, and since when it has stood there.
    last_heard: HashMap<i64, (i64, Instant)>,
    _lose_on_drop: DropGuard,
}

impl Store {
    pub async fn join(&self, delivers: bool) -> Result<Membership> {
        let (node, lost) = (rand::random_range(1..i64::MAX), CancellationToken::new());
        let lose_on_drop = lost.clone().drop_guard();
        let previous = self.0.notices.node();
        if let Driver::Postgres(postgres) = &self.0.driver {
            let (mut listener, store, lost) = (postgres.listen(node).await?, self.clone(), lost.clone());
            tokio::spawn(async move {
                while let Some(Some(payload)) = lost.run_until_cancelled(listener.next()).await {
                    store.0.notices.deliver_remote(&payload);
                }
                // Deaf to changes, it must not go on delivering.
                lost.cancel();
            });
        }
        let valid_until = Mutex::new(self.is_shared().then(|| Instant::now() + LEASE));
        let mut tx = self.begin().await?;
        tx.remove_node(previous).await?;
        let sql = "INSERT INTO nodes (id, heartbeat, delivers, shards) VALUES ($1, 0, $2, 0)";
        tx.execute(sql, &params![node, delivers]).await?;
        self.0.notices.set_node(node);
        tx.commit().await?;
        let lease = Lease(Arc::new(LeaseState { node, valid_until, lost }));
        Ok(Membership {
            store: self.clone(),
            lease,
            serving: 0,
            last_heard: HashMap::new(),
            _lose_on_drop: lose_on_drop,
        })
    }
}

impl Membership {
    pub fn lease(&self) -> &Lease {
        &self.lease
    }

    /// Renews the lease, evicts dead nodes, and returns the shards to serve: an even share of them.
    /// A shard that it no longer serves stays its own while it is in `busy`, so a handover sends nothing twice.
    pub async fn renew(&mut self, busy: u64) -> Result<u64> {
        let (started, store, me) = (Instant::now(), self.store.clone(), self.lease.node());
        let mut tx = store.begin().await?;
        let mut nodes = self.living_nodes(&mut tx).await?;
        let Some(mine) = nodes.iter().position(|node| node.id == me).map(|index| nodes.swap_remove(index)) else {
            self.lease.0.lost.cancel();
            return Err(Error::unavailable("the other nodes gave this one up for dead"));
        };
        let delivering = 1 + nodes.iter().filter(|node| node.delivers).count() as u32;
        let share = if mine.delivers { SHARD_COUNT.div_ceil(delivering) } else { 0 };
        let free = !nodes.iter().fold(0, |taken, node| taken | node.shards);
        let kept = lowest_bits(self.serving, share);
        let serving = kept | lowest_bits(free & !kept, share - kept.count_ones());
        let shards = serving | self.serving | (busy & mine.shards);
        let sql = "UPDATE nodes SET heartbeat = heartbeat + 1, shards = $2 WHERE id = $1";
        tx.execute(sql, &params![me, shards as i64]).await?;
        if mine.shards & !shards != 0 {
            tx.announce(Topic::Nodes);
        }
        tx.commit().await?;
        if let Some(until) = &mut *self.lease.0.valid_until.lock() {
            *until = started + LEASE;
        }
        self.serving = serving;
        Ok(serving)
    }

    async fn living_nodes(&mut self, tx: &mut Tx<'_>) -> Result<Vec<Node>> {
        let read = |row: &mut Row| {
            Ok(Node {
                id: row.take()?,
                heartbeat: row.take()?,
                delivers: row.take()?,
                shards: row.take::<i64>()? as u64,
            })
        };
        let (mut living, last_heard) = (Vec::new(), std::mem::take(&mut self.last_heard));
        for node in tx.query("SELECT id, heartbeat, delivers, shards FROM nodes", &[], read).await? {
            let unmoved = last_heard.get(&node.id).filter(|(heartbeat, _)| *heartbeat == node.heartbeat);
            let since = unmoved.map_or_else(Instant::now, |(_, since)| *since);
            let is_dead = node.id != self.lease.node()
                // On SQLite this process holds the folder's lock. On PostgreSQL a free lock means a closed connection.
                && (!self.store.is_shared()
                    || since.elapsed() > SILENCE_THAT_EVICTS
                    || tx.one("SELECT pg_try_advisory_xact_lock($1)", &params![node.id]).await?);
            if is_dead {
                tx.remove_node(node.id).await?;
            } else {
                self.last_heard.insert(node.id, (node.heartbeat, since));
                living.push(node);
            }
        }
        Ok(living)
    }

    /// Hands everything back at once.
    pub async fn leave(self) -> Result<()> {
        let mut tx = self.store.begin().await?;
        tx.remove_node(self.lease.node()).await?;
        tx.commit().await
    }
}

impl Tx<'_> {
    async fn remove_node(&mut self, node: i64) -> Result<()> {
        self.execute("DELETE FROM nodes WHERE id = $1", &params![node]).await?;
        self.release_jobs(node, &[]).await?;
        self.routing_changed();
        self.announce(Topic::Nodes);
        Ok(())
    }
}

fn lowest_bits(bits: u64, count: u32) -> u64 {
    (0..u64::BITS).map(|index| 1 << index).filter(|bit| bits & bit != 0).take(count as usize).sum()
}
