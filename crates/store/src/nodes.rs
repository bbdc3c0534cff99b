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

/// How often a node that is kept from writing asks whether a frozen one is the cause.
const STALL_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// Closes those of this database's sessions that hold an advisory lock and meet the condition that follows.
const END_LOCK_HOLDERS: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database() AND usename = session_user AND";
/// The write lock is the only one with two keys. PostgreSQL's own timeout ends a transaction that is idle,
/// but not one whose client froze while a large answer was on its way to it.
const IS_STALLED_WRITER: &str =
    "objsubid = 2 AND wait_event_type = 'Client' AND state_change < now() - interval '5 seconds'";
/// A frozen node's listener reads nothing, and would in time fill the queue of notices that all nodes share.
const IS_LISTENER_OF_NODE: &str = "objsubid = 1 AND (classid::bigint << 32) + objid::bigint = $1";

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
        !self.0.lost.is_cancelled()
            && self
                .0
                .valid_until
                .lock()
                .is_none_or(|until| Instant::now() < until)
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
    delivers: bool,
    serving: u64,
    /// What the store says that it holds: `serving`, and the shards that it is handing over.
    held: u64,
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
            let (mut listener, store, lost) =
                (postgres.listen(node).await?, self.clone(), lost.clone());
            tokio::spawn(async move {
                while let Some(Some(payload)) = lost.run_until_cancelled(listener.next()).await {
                    store.0.notices.deliver_remote(&payload);
                }
                // Deaf to changes, it must not go on delivering.
                lost.cancel();
            });
        }
        let valid_until = Mutex::new(self.is_shared().then(|| Instant::now() + LEASE));
        let mut tx = self.begin_past_frozen_nodes().await?;
        tx.remove_node(previous).await?;
        let sql = "INSERT INTO nodes (id, heartbeat, delivers, shards) VALUES ($1, 0, $2, 0)";
        tx.execute(sql, &params![node, delivers]).await?;
        self.0.notices.set_node(node);
        tx.commit().await?;
        let lease = Lease(Arc::new(LeaseState {
            node,
            valid_until,
            lost,
        }));
        Ok(Membership {
            store: self.clone(),
            lease,
            delivers,
            serving: 0,
            held: 0,
            last_heard: HashMap::new(),
            _lose_on_drop: lose_on_drop,
        })
    }

    async fn begin_past_frozen_nodes(&self) -> Result<Tx<'_>> {
        let end_stalled_writers = async {
            loop {
                tokio::time::sleep(STALL_CHECK_INTERVAL).await;
                // If the store is out of reach, `begin` says so.
                if self.is_shared() && self.end_stalled_writer().await.is_ok_and(|ended| ended > 0)
                {
                    tracing::warn!("ended the transaction of a node that had frozen in it");
                }
            }
        };
        tokio::select! {
            tx = self.begin() => tx,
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
        let (started, store, me) = (Instant::now(), self.store.clone(), self.lease.node());
        let mut tx = store.begin_past_frozen_nodes().await?;
        let mut nodes = self.living_nodes(&mut tx).await?;
        let Some(mine) = nodes
            .iter()
            .position(|node| node.id == me)
            .map(|index| nodes.swap_remove(index))
        else {
            self.lease.0.lost.cancel();
            return Err(Error::unavailable(
                "the other nodes gave this one up for dead",
            ));
        };
        let serving = if self.delivers {
            even_share(self.serving, &nodes)
        } else {
            0
        };
        // What it served until now may still get a lane before the caller hears of this answer.
        let held = serving | self.serving | (busy & mine.shards);
        let sql =
            "UPDATE nodes SET heartbeat = heartbeat + 1, delivers = $2, shards = $3 WHERE id = $1";
        tx.execute(sql, &params![me, self.delivers, held as i64])
            .await?;
        if mine.shards & !held != 0 {
            tx.announce(Topic::Nodes);
        }
        tx.commit().await?;
        // A lease that has run out stays so: lanes and jobs that saw it run out have let their work go.
        if let Some(until) = self
            .lease
            .0
            .valid_until
            .lock()
            .as_mut()
            .filter(|until| Instant::now() < **until)
        {
            *until = started + LEASE;
        }
        (self.serving, self.held) = (serving, held);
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
        let (mut living, mut heard) = (Vec::new(), HashMap::new());
        for node in tx
            .query(
                "SELECT id, heartbeat, delivers, shards FROM nodes",
                &[],
                read,
            )
            .await?
        {
            let unmoved = self
                .last_heard
                .get(&node.id)
                .filter(|(heartbeat, _)| *heartbeat == node.heartbeat);
            let since = unmoved.map_or_else(Instant::now, |(_, since)| *since);
            heard.insert(node.id, (node.heartbeat, since));
            if node.id != self.lease.node() && self.is_dead(tx, node.id, since.elapsed()).await? {
                tx.remove_node(node.id).await?;
            } else {
                living.push(node);
            }
        }
        self.last_heard = heard;
        Ok(living)
    }

    async fn is_dead(&self, tx: &mut Tx<'_>, node: i64, silence: Duration) -> Result<bool> {
        if !self.store.is_shared() {
            // This process holds the folder's lock.
            return Ok(true);
        }
        if silence > SILENCE_THAT_EVICTS {
            tracing::warn!(node, "taking over the work of a node that has gone silent");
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
        let mut tx = self.store.begin().await?;
        tx.remove_node(self.lease.node()).await?;
        tx.commit().await
    }
}

impl Tx<'_> {
    async fn remove_node(&mut self, node: i64) -> Result<()> {
        self.execute("DELETE FROM nodes WHERE id = $1", &params![node])
            .await?;
        self.release_jobs(node, &[]).await?;
        self.routing_changed();
        self.announce(Topic::Nodes);
        Ok(())
    }
}

/// Keeps as much of `serving` as is its share, and fills that up with shards that nobody holds.
fn even_share(serving: u64, others: &[Node]) -> u64 {
    let share = SHARD_COUNT.div_ceil(1 + others.iter().filter(|node| node.delivers).count() as u32);
    let free = !others.iter().fold(0, |taken, node| taken | node.shards);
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
