//! A write transaction. It is the only one running, on any node, so what it reads stays true until it commits.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use renderhook_model::{Seq, Time};
use tokio::sync::MutexGuard;

use crate::{
    Error, LaneSignal, Lease, Result, Store, Topic,
    db::{Conn, Value, params},
    notices::Outbox,
    routing::Routing,
};

const TURN_TIMEOUT: Duration = Duration::from_secs(10);

/// Dropped without a commit, it rolls back and announces nothing.
pub(crate) struct Tx<'a> {
    store: &'a Store,
    // Before `routing`, so that the connection is given back before the turn is.
    pub(crate) conn: Conn,
    pub(crate) routing: MutexGuard<'a, Routing>,
    pub(crate) now: Time,
    last_seq: Seq,
    routing_version: i64,
    state_changed: bool,
    pub(crate) outbox: Outbox,
}

impl Store {
    /// Hold it briefly: every other write waits. Work on many rows takes many small transactions.
    pub(crate) async fn begin(&self) -> Result<Tx<'_>> {
        let turn = tokio::time::timeout(TURN_TIMEOUT, self.0.write_turn.lock()).await;
        let mut routing = turn.map_err(|_| Error::unavailable("too many writes are waiting"))?;
        let mut conn = self.0.driver.begin().await?;
        let state = conn.find("SELECT last_seq, routing_version FROM state", &[], |row| {
            Ok((row.take()?, row.take()?))
        });
        let (last_seq, routing_version) = state
            .await?
            .ok_or_else(|| Error::fault("the state row is missing"))?;
        routing.refresh(&mut conn, routing_version).await?;
        let (now, outbox) = (self.0.clock.now(), Outbox::default());
        Ok(Tx {
            store: self,
            conn,
            routing,
            now,
            last_seq,
            routing_version,
            state_changed: false,
            outbox,
        })
    }

    /// A transaction of one statement.
    pub(crate) async fn execute(&self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        let mut tx = self.begin().await?;
        let changed = tx.execute(sql, params).await?;
        tx.commit().await?;
        Ok(changed)
    }
}

impl Tx<'_> {
    /// The key for a new row in any table.
    pub(crate) fn next_seq(&mut self) -> Seq {
        self.last_seq = self.now.0.max(self.last_seq + 1);
        self.state_changed = true;
        self.last_seq
    }

    /// Makes every node's writer load its [`Routing`] again.
    pub(crate) fn routing_changed(&mut self) {
        self.routing.version = None;
        self.routing_version += 1;
        self.state_changed = true;
    }

    /// The fence: a node that was given up for dead must record nothing.
    pub(crate) fn holds(&self, lease: &Lease) -> bool {
        self.routing.nodes.contains(&lease.node())
    }

    /// Wakes the topic's watchers, on every node, once this commits.
    pub(crate) fn announce(&mut self, topic: Topic) {
        self.outbox.topics.push(topic);
    }

    /// Tells the destination's lane, on whichever node, once this commits.
    pub(crate) fn signal(&mut self, webhook: Seq, signal: LaneSignal) {
        self.outbox.signals.push((webhook, signal));
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        let notices = &self.store.0.notices;
        if self.state_changed {
            let sql = "UPDATE state SET last_seq = $1, routing_version = $2";
            self.conn
                .execute(sql, &params![self.last_seq, self.routing_version])
                .await?;
        }
        if self.store.is_shared()
            && self
                .routing
                .nodes
                .iter()
                .any(|node| *node != notices.node())
        {
            for payload in self.outbox.payloads(notices.node()) {
                self.conn
                    .execute("SELECT pg_notify('renderhook', $1)", &params![payload])
                    .await?;
            }
        }
        // A commit whose answer was lost may have happened all the same.
        self.conn
            .commit()
            .await
            .inspect_err(|_| notices.wake(Topic::Missed))?;
        // Still holding the turn, so lanes hear of things in the order in which they happened.
        notices.deliver(self.outbox);
        Ok(())
    }
}

impl Deref for Tx<'_> {
    type Target = Conn;
    fn deref(&self) -> &Conn {
        &self.conn
    }
}

impl DerefMut for Tx<'_> {
    fn deref_mut(&mut self) -> &mut Conn {
        &mut self.conn
    }
}
