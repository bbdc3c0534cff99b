//! The handle that the other crates hold. Each area's folder adds its own methods.

use std::sync::Arc;

use renderhook_model::{AccountSeq, Clock, Share, Shares, WebhookSeq};

use crate::{
    cluster::notifications::{LaneSignal, Notifier, Topic, Watcher},
    db::{Conn, Database, Driver, Value, migrate},
    error::Result,
    tx::{Transactions, Tx},
    webhooks::{
        append::{NewEvent, Published},
        results::AttemptResult,
    },
    writer::Writer,
};

const MAX_CONCURRENT_SCANS: usize = 2;

/// Clones share everything.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    transactions: Arc<Transactions>,
    writer: Writer,
    scans: Shares,
}

impl Store {
    /// Opens the database and brings its schema up to date. Needs a multi-threaded Tokio runtime.
    pub async fn open(database: Database, clock: Clock) -> Result<Self> {
        let driver = Driver::open(database)?;
        migrate::migrate(&driver).await?;
        let transactions = Arc::new(Transactions::new(driver, clock));
        Ok(Self(Arc::new(Shared {
            writer: Writer::start(transactions.clone())?,
            transactions,
            scans: Shares::new(1, MAX_CONCURRENT_SCANS),
        })))
    }

    pub fn clock(&self) -> &Clock {
        &self.0.transactions.clock
    }

    /// Whether other nodes may be using it too.
    pub fn is_shared(&self) -> bool {
        self.driver().is_shared()
    }

    /// Stops the batching writer, and lets another process open an embedded store.
    pub async fn close(&self) {
        self.0.writer.stop().await;
        self.0.transactions.close().await;
    }

    /// Succeeds if a write could be made now.
    pub async fn check(&self) -> Result<()> {
        self.0.writer.check()?;
        let mut tx = self.begin_global().await?;
        // So that the commit writes something, and notices a full disk.
        tx.new_seq::<AccountSeq>().await?;
        tx.commit().await
    }

    /// Returns once the event and its deliveries are on disk.
    pub async fn publish(&self, event: NewEvent) -> Result<Published> {
        self.0.writer.publish(event).await
    }

    /// Stores results in the order given, however long that takes. The lane gets a signal when each is stored.
    pub fn record(&self, result: AttemptResult) {
        self.0.writer.record(result);
    }

    /// Returns if the writer ends, after which nothing more can be published or recorded.
    pub async fn writer_stopped(&self) {
        self.0.writer.stopped().await;
    }

    pub fn watch(&self, topic: Topic) -> Watcher {
        self.notifier().watch(topic)
    }

    /// `listener` is called as each transaction commits, and so must not block.
    pub fn listen_for_lanes(
        &self,
        listener: impl Fn(Vec<(WebhookSeq, LaneSignal)>) + Send + Sync + 'static,
    ) {
        self.notifier().set_lane_listener(Box::new(listener));
    }

    /// How many events this node has committed since it started.
    pub fn events_accepted(&self) -> u64 {
        self.notifier().events_accepted()
    }

    pub(crate) async fn read(&self) -> Result<Conn> {
        self.driver().reader().await
    }

    /// Held by a read that may go through millions of rows, so that such reads never have all the connections,
    /// and one account's wait behind each other.
    pub(crate) async fn scan_permit(&self, account: AccountSeq) -> Share {
        self.0.scans.take(account, 1).await
    }

    /// A transaction that changes one account's rows. Nothing else changes them until it ends.
    /// Fails with [`AccountErased`](crate::Error::AccountErased) if the account is gone.
    pub(crate) async fn begin(&self, account: AccountSeq) -> Result<Tx<'_>> {
        self.0.transactions.begin(account).await
    }

    /// A transaction on what belongs to no one account, such as event types and settings. These run one at a time.
    pub(crate) async fn begin_global(&self) -> Result<Tx<'_>> {
        self.0.transactions.begin_global().await
    }

    /// A transaction that takes no lock, for statements that are right whatever runs beside them, such as expiry.
    pub(crate) async fn begin_unlocked(&self) -> Result<Tx<'_>> {
        self.0.transactions.begin_unlocked().await
    }

    /// Commits one statement on an account's rows.
    pub(crate) async fn write(
        &self,
        account: AccountSeq,
        sql: &str,
        params: &[Value<'_>],
    ) -> Result<()> {
        let mut tx = self.begin(account).await?;
        tx.defer(sql, params)?;
        tx.commit().await
    }

    pub(crate) fn driver(&self) -> &Driver {
        &self.0.transactions.driver
    }

    pub(crate) fn notifier(&self) -> &Arc<Notifier> {
        &self.0.transactions.notifier
    }
}
