//! Write transactions.
//!
//! On PostgreSQL a transaction locks the rows of the accounts that it writes for, so what it reads of them stays true
//! until it commits. On SQLite, transactions run one at a time.

mod keys;
pub(crate) mod locks;

use std::{
    ops::{Deref, DerefMut},
    sync::{Arc, OnceLock},
    time::Duration,
};

use keys::Keys;
use locks::AccountRef;
use renderhook_model::{AccountSeq, Clock, Seq, Share, Shares, Time, WebhookSeq};
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, MutexGuard};

use crate::{
    cluster::notifications::{LaneSignal, Notifier, Outbox, Topic},
    db::{Conn, Driver, Pending, Purpose, params},
    error::{Error, Result},
    store::StoreOptions,
    webhooks::routes::Routes,
};

const QUEUE_TIMEOUT: Duration = Duration::from_secs(10);
/// On PostgreSQL. It leaves some of the writing connections to transactions that are for no account.
const MAX_ACCOUNT_TRANSACTIONS: usize = 3;
/// Enough for most transactions. One that needs more takes another round trip.
const USUAL_KEYS: usize = 16;

/// What a node's transactions share.
pub(crate) struct Transactions {
    pub(crate) driver: Driver,
    pub(crate) clock: Clock,
    pub(crate) notifier: Arc<Notifier>,
    pub(crate) options: OnceLock<StoreOptions>,
    /// An account's transactions queue here, so that however many it starts, others wait for at most one of them.
    accounts: Shares,
    /// On SQLite, held for the whole of a transaction. It has the routes that the last batch used, unless another
    /// transaction has run since.
    embedded: Mutex<Routes>,
}

/// Dropped without a commit, it rolls back and notifies nobody.
pub(crate) struct Tx<'a> {
    shared: &'a Transactions,
    // Before the lock and the share, so that the connection is released first.
    pub(crate) conn: Conn,
    embedded: Option<MutexGuard<'a, Routes>>,
    _share: Option<Share>,
    purpose: Purpose,
    /// By the database's clock.
    pub(crate) now: Time,
    keys: Keys,
    pub(crate) routes: Routes,
    pub(crate) outbox: Outbox,
}

impl Transactions {
    pub(crate) fn new(driver: Driver, clock: Clock) -> Self {
        let at_once = if driver.is_shared() {
            MAX_ACCOUNT_TRANSACTIONS
        } else {
            1
        };
        Self {
            driver,
            clock,
            notifier: Arc::default(),
            options: OnceLock::new(),
            accounts: Shares::new(1, at_once),
            embedded: Mutex::default(),
        }
    }

    pub(crate) fn options(&self) -> StoreOptions {
        self.options.get().copied().unwrap_or_default()
    }

    pub(crate) async fn begin(&self, account: AccountSeq) -> Result<Tx<'_>> {
        let share = in_queue(self.accounts.take(account, 1)).await?;
        let mut tx = self.open(Purpose::Account).await?;
        tx._share = Some(share);
        tx.lock_accounts(&[AccountRef::Seq(account)], USUAL_KEYS)?;
        let sql = "SELECT count(*) FROM accounts WHERE seq = $1 AND status <> 'erased'";
        if !tx.one(sql, &params![account]).await? {
            return Err(Error::AccountErased);
        }
        tx.wait_for_locks().await?;
        Ok(tx)
    }

    pub(crate) async fn begin_global(&self) -> Result<Tx<'_>> {
        let mut tx = self.open(Purpose::Upkeep).await?;
        tx.lock_global()?;
        tx.keys.request(&mut tx.conn, &self.clock, USUAL_KEYS)?;
        tx.wait_for_locks().await?;
        Ok(tx)
    }

    pub(crate) async fn begin_unlocked(&self) -> Result<Tx<'_>> {
        self.open(Purpose::Upkeep).await
    }

    /// Takes no lock.
    pub(crate) async fn open(&self, purpose: Purpose) -> Result<Tx<'_>> {
        let mut embedded = match self.driver.is_shared() {
            true => None,
            false => Some(in_queue(self.embedded.lock()).await?),
        };
        let cached = embedded.as_deref_mut().map(std::mem::take);
        let mut conn = self.driver.begin(purpose).await?;
        let now = self.clock.now();
        Ok(Tx {
            shared: self,
            keys: Keys::new(&mut conn, now).await?,
            conn,
            embedded,
            _share: None,
            purpose,
            now,
            routes: cached.filter(|_| purpose.is_batch()).unwrap_or_default(),
            outbox: Outbox::default(),
        })
    }

    pub(crate) async fn close(&self) {
        let _no_more_writes = self.embedded.lock().await;
        self.driver.close();
    }
}

async fn in_queue<T>(wait: impl Future<Output = T>) -> Result<T> {
    let waited = tokio::time::timeout(QUEUE_TIMEOUT, wait).await;
    waited.map_err(|_| Error::unavailable("too many writes are waiting"))
}

impl Tx<'_> {
    pub(crate) fn options(&self) -> StoreOptions {
        self.shared.options()
    }

    /// The key for a new row. It is above every key that the locked accounts' rows have.
    pub(crate) async fn new_seq<S: Seq>(&mut self) -> Result<S> {
        let key = self.keys.next(&mut self.conn, &self.shared.clock).await?;
        Ok(key.into())
    }

    /// Deferred, like the reads that follow it. `keys` is about how many new rows there will be.
    pub(crate) fn lock_accounts(&mut self, accounts: &[AccountRef], keys: usize) -> Result<()> {
        locks::lock_accounts(&mut self.conn, accounts)?;
        // Only keys that are reserved under its lock rise in the order of an account's commits.
        self.keys.request(&mut self.conn, &self.shared.clock, keys)
    }

    /// Sends what has been deferred, and brings `now` up to date.
    pub(crate) async fn wait_for_locks(&mut self) -> Result<()> {
        let now = self
            .keys
            .receive(&mut self.conn, &self.shared.clock)
            .await?;
        self.now = now.unwrap_or(self.now);
        Ok(())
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
        self.finish().await
    }

    /// Commits in the same round trip as the deferred queries, and returns their rows.
    pub(crate) async fn commit_and_receive<T: DeserializeOwned>(
        mut self,
        queries: Vec<Pending<T>>,
    ) -> Result<Vec<Vec<T>>> {
        self.finish().await?;
        let mut results = Vec::with_capacity(queries.len());
        for pending in queries {
            results.push(self.receive(pending).await?);
        }
        Ok(results)
    }

    async fn finish(&mut self) -> Result<()> {
        let notifier = &self.shared.notifier;
        self.keys.save(&mut self.conn)?;
        let in_doubt = notifier.start_commit(&mut self.outbox);
        if self.conn.is_postgres() {
            // Inside a transaction, NOTIFY would hold a lock that all commits share until this one is on disk.
            let sql = "SELECT pg_notify('renderhook', $1) WHERE EXISTS (SELECT FROM nodes WHERE id <> $2)";
            for payload in self.outbox.payloads(notifier.node()) {
                self.conn
                    .after_commit(sql, &params![payload, notifier.node()]);
            }
        }
        self.conn.commit().await?;
        in_doubt.committed();
        notifier.dispatch(std::mem::take(&mut self.outbox));
        if let Some(cache) = &mut self.embedded
            && self.purpose.is_batch()
        {
            **cache = std::mem::take(&mut self.routes).into_cache();
        }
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
