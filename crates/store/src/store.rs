//! The handle that the other crates hold. Each area's folder adds its own methods.

use std::{sync::Arc, time::Duration};

use renderhook_model::{AccountSeq, Clock, Share, Shares, Time, WebhookSeq};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    clock::{CHECK_INTERVAL, TrustedClock},
    cluster::notifications::{LaneSignal, Notifier, Topic, Watcher},
    db::{Conn, Database, Driver, migrate, params},
    error::{Error, Result},
    tx::{Transactions, Tx},
    webhooks::{
        append::{NewEvent, Published},
        handover::hand_over_remote_deliveries,
        results::AttemptResult,
    },
    writer::Writer,
};

const MAX_CONCURRENT_SCANS: usize = 2;
const MAX_CONCURRENT_LARGE_FILES: usize = 2;
const LAST_CHECK_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Default)]
pub struct StoreOptions {
    /// The most bytes of templates and assets for one account.
    pub account_storage: Option<u64>,
    /// Whether deliveries are read with their traces.
    pub reads_traces: bool,
}

/// Clones share everything.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    transactions: Arc<Transactions>,
    writer: Writer,
    scans: Shares,
    large_files: Shares,
    trusted_clock: TrustedClock,
    closed: CancellationToken,
}

impl Store {
    /// Opens the database and brings its schema up to date. Needs a multi-threaded Tokio runtime.
    pub async fn open(database: Database, clock: Clock) -> Result<Self> {
        let driver = Driver::open(database)?;
        migrate::migrate(&driver).await?;
        if let Driver::Sqlite(sqlite) = &driver {
            sqlite.warm_up().await?;
        }
        let transactions = Arc::new(Transactions::new(driver, clock));
        let store = Self(Arc::new(Shared {
            writer: Writer::start(transactions.clone())?,
            transactions,
            scans: Shares::new(1, MAX_CONCURRENT_SCANS),
            large_files: Shares::new(1, MAX_CONCURRENT_LARGE_FILES),
            trusted_clock: TrustedClock::default(),
            closed: CancellationToken::new(),
        }));
        store.check_clock().await;
        tokio::spawn(store.clone().run_until_closed());
        Ok(store)
    }

    /// Only the first call counts.
    pub fn configure(&self, options: StoreOptions) {
        self.0.transactions.options.get_or_init(|| options);
    }

    pub(crate) fn options(&self) -> StoreOptions {
        self.0.transactions.options()
    }

    async fn run_until_closed(self) {
        let check_clock = async {
            loop {
                sleep(CHECK_INTERVAL).await;
                self.check_clock().await;
            }
        };
        tokio::select! {
            () = check_clock => {}
            () = hand_over_remote_deliveries(self.0.transactions.clone()) => {}
            () = self.0.closed.cancelled() => {}
        }
    }

    async fn check_clock(&self) {
        if let Err(error) = self.0.trusted_clock.check(&self.0.transactions).await {
            tracing::warn!(%error, "could not record the time, and will try again");
        }
    }

    /// The time to delete by. It is the clock's, unless that has jumped lately.
    pub fn expiry_time(&self) -> Time {
        self.clock()
            .now()
            .min(self.0.trusted_clock.now(self.clock()))
    }

    /// The time to count a retention from. It is the clock's, unless that has been set back lately.
    pub fn retention_start(&self) -> Time {
        self.clock()
            .now()
            .max(self.0.trusted_clock.now(self.clock()))
    }

    /// A key such that all rows below it were written before `time`. It is that time itself, unless the clock has been
    /// set back, and then it is up to a minute early.
    pub(crate) async fn key_before(&self, time: Time) -> Result<i64> {
        let sql = "SELECT last_seq FROM key_times WHERE written_before <= $1 ORDER BY written_before DESC LIMIT 1";
        let recorded = self.read().await?.find(sql, &params![time]).await?;
        Ok(time.0.max(recorded.unwrap_or(0)))
    }

    /// On PostgreSQL it follows the database's.
    pub fn clock(&self) -> &Clock {
        &self.0.transactions.clock
    }

    /// Whether other nodes may be using it too.
    pub fn is_shared(&self) -> bool {
        self.driver().is_shared()
    }

    /// Stops the batching writer, and lets another process open an embedded store.
    pub async fn close(&self) {
        if self.0.closed.is_cancelled() {
            return self.0.transactions.close().await;
        }
        self.0.closed.cancel();
        self.0.writer.stop().await;
        // Time since the last check would not count as running. An unreachable store must not hold up the stop.
        timeout(LAST_CHECK_TIMEOUT, self.check_clock()).await.ok();
        if let Err(error) = self.scrub_pages().await {
            tracing::warn!(%error, "could not finish erasing, and will continue at the next start");
        }
        self.0.transactions.close().await;
    }

    /// Succeeds if a write could be made now.
    pub async fn check(&self) -> Result<()> {
        self.0.writer.check()?;
        let mut tx = self.begin_global().await?;
        // So that the commit writes something, and notices a full disk.
        tx.new_seq::<AccountSeq>().await?;
        tx.defer("UPDATE state SET format = format", &[])?;
        tx.commit().await?;
        match self.driver() {
            Driver::Sqlite(sqlite) if sqlite.is_full().await? => {
                Err(Error::unavailable("the disk is full"))
            }
            _ => Ok(()),
        }
    }

    /// Returns once the event and its deliveries are on disk.
    pub async fn publish(&self, event: NewEvent) -> Result<Published> {
        self.publish_batch(vec![event]).await?.remove(0)
    }

    /// The same for many, with an outcome for each. An account's events are stored in the order given.
    pub async fn publish_batch(&self, events: Vec<NewEvent>) -> Result<Vec<Result<Published>>> {
        self.0.writer.publish(events).await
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

    /// Held while a large file is read, which takes several times its size in memory.
    pub(crate) async fn large_file_permit(&self, account: AccountSeq) -> Share {
        self.0.large_files.take(account, 1).await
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

    pub(crate) fn writer(&self) -> &Writer {
        &self.0.writer
    }

    pub(crate) fn driver(&self) -> &Driver {
        &self.0.transactions.driver
    }

    pub(crate) fn notifier(&self) -> &Arc<Notifier> {
        &self.0.transactions.notifier
    }
}
