//! A write transaction. It is the only one running, on any node, so what it reads stays true until it commits.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use renderhook_model::{AccountSeq, Clock, Seq, Time, WebhookSeq};
use serde::Deserialize;
use tokio::sync::{Mutex, MutexGuard};

use crate::{
    cluster::{
        lease::Lease,
        notifications::{LaneSignal, Notifier, Outbox, Topic},
    },
    db::{Conn, Driver, params},
    error::{Error, Result},
    webhooks::routing::Routing,
};

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// What a node's transactions share.
pub(crate) struct Transactions {
    pub(crate) driver: Driver,
    pub(crate) clock: Clock,
    pub(crate) notifier: Arc<Notifier>,
    /// Held for the whole of a transaction.
    write_lock: Mutex<Routing>,
}

/// Dropped without a commit, it rolls back and notifies nobody.
pub(crate) struct Tx<'a> {
    shared: &'a Transactions,
    // Before `routing`, so that the connection is released before the lock is.
    pub(crate) conn: Conn,
    pub(crate) routing: MutexGuard<'a, Routing>,
    pub(crate) now: Time,
    state: State,
    state_changed: bool,
    pub(crate) outbox: Outbox,
}

#[derive(Deserialize)]
struct State {
    last_seq: i64,
    routing_version: i64,
}

impl Transactions {
    pub(crate) fn new(driver: Driver, clock: Clock) -> Self {
        Self {
            driver,
            clock,
            notifier: Arc::default(),
            write_lock: Mutex::default(),
        }
    }

    pub(crate) async fn begin(&self, account: AccountSeq) -> Result<Tx<'_>> {
        let mut tx = self.begin_global().await?;
        let sql = "SELECT count(*) FROM accounts WHERE seq = $1 AND status <> 'erased'";
        match tx.one(sql, &params![account]).await? {
            true => Ok(tx),
            false => Err(Error::AccountErased),
        }
    }

    pub(crate) async fn begin_unlocked(&self) -> Result<Tx<'_>> {
        self.begin_global().await
    }

    pub(crate) async fn begin_global(&self) -> Result<Tx<'_>> {
        let lock = tokio::time::timeout(LOCK_TIMEOUT, self.write_lock.lock()).await;
        let mut routing = lock.map_err(|_| Error::unavailable("too many writes are waiting"))?;
        let mut conn = self.driver.begin().await?;
        let sql = "SELECT last_seq, routing_version FROM state";
        let state: State = conn.one(sql, &[]).await?;
        routing.refresh(&mut conn, state.routing_version).await?;
        Ok(Tx {
            shared: self,
            conn,
            routing,
            now: self.clock.now(),
            state,
            state_changed: false,
            outbox: Outbox::default(),
        })
    }

    pub(crate) async fn close(&self) {
        let _no_more_writes = self.write_lock.lock().await;
        self.driver.close();
    }
}

impl Tx<'_> {
    /// The key for a new row.
    pub(crate) async fn new_seq<S: Seq>(&mut self) -> Result<S> {
        self.state.last_seq = self.now.0.max(self.state.last_seq + 1);
        self.state_changed = true;
        Ok(self.state.last_seq.into())
    }

    /// Makes every node's writer load its [`Routing`] again.
    pub(crate) fn routing_changed(&mut self) {
        self.routing.version = None;
        self.state.routing_version += 1;
        self.state_changed = true;
    }

    /// The fence: a node that has been evicted must record nothing.
    pub(crate) fn holds(&self, lease: &Lease) -> bool {
        self.routing.nodes.contains(&lease.node())
    }

    /// Wakes the topic's watchers, on every node, once this commits.
    pub(crate) fn notify(&mut self, topic: Topic) {
        self.outbox.topics.push(topic);
    }

    /// Sends a signal to the webhook's lane, on whichever node, once this commits.
    pub(crate) fn signal(&mut self, webhook: WebhookSeq, signal: LaneSignal) {
        self.outbox.signals.push((webhook, signal));
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        let notifier = &self.shared.notifier;
        if self.state_changed {
            let sql = "UPDATE state SET last_seq = $1, routing_version = $2";
            let params = params![self.state.last_seq, self.state.routing_version];
            self.conn.defer(sql, &params)?;
        }
        let this_node = notifier.node();
        let has_peers = self.routing.nodes.iter().any(|node| *node != this_node);
        if self.shared.driver.is_shared() && has_peers {
            for payload in self.outbox.payloads(this_node) {
                let sql = "SELECT pg_notify('renderhook', $1)";
                self.conn.defer(sql, &params![payload])?;
            }
        }
        // A commit whose response was lost may have happened all the same.
        let committed = self.conn.commit().await;
        committed.inspect_err(|_| notifier.wake(Topic::Missed))?;
        // Still holding the lock, so lanes get their signals in commit order.
        notifier.dispatch(self.outbox);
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
