//! Schema, SQL and the batching writer, on SQLite or PostgreSQL.
//!
//! Write transactions take turns, on every node, so each sees all that came before it and nothing beside it.
//! Throughput comes from putting many events in one transaction. Reads never wait for writes.

mod accounts;
mod append;
mod attempts;
mod brand_kits;
mod browse;
mod charts;
mod cleanup;
mod db;
mod error;
mod event_log;
mod event_types;
mod inspection;
mod jobs;
mod keys;
mod migrate;
mod nodes;
mod notices;
mod queue;
mod requeue;
mod results;
mod routing;
mod sessions;
mod templates;
mod transfer;
mod tx;
mod webhooks;
mod writer;

use std::{path::PathBuf, sync::Arc};

pub use accounts::AccountChanges;
pub use append::{NewEvent, Published};
pub use brand_kits::{BrandFile, BrandKitChanges};
pub use browse::{BacklogSize, Capped, EventSummary, QueueSize, Undelivered};
pub use charts::{HOUR, MINUTE, Periods, Tally};
pub use db::PostgresSettings;
pub use error::{Error, Result};
pub use event_log::{EventFilter, StoredEvent};
pub use inspection::{Inspection, inspect};
pub use jobs::{Admission, Claim, JobCounts, JobFilter, NewJob, Outcome};
pub use keys::NewKey;
pub use nodes::{Lease, Membership};
pub use notices::{LaneSignal, Topic, Watcher};
pub use queue::{Backlog, Destination, Waiting};
use renderhook_model::{Clock, Seq, Share, Shares};
pub use results::{AttemptResult, Next};
pub use sessions::Session;
pub use templates::{TemplateChanges, TemplateFilter};
pub use transfer::{EmbeddedStore, MoveTarget};
pub use webhooks::{SealedSecret, TestQueued};

use crate::db::{Conn, Driver};

const SCANS_AT_ONCE: usize = 2;

pub enum Database {
    /// The path of the file, which is made if it is missing.
    Sqlite(PathBuf),
    Postgres(Box<PostgresSettings>),
}

/// Clones share everything.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    driver: Driver,
    clock: Clock,
    /// Held for the whole of a write transaction.
    write_turn: tokio::sync::Mutex<routing::Routing>,
    scans: Shares,
    notices: notices::Notices,
    writer: writer::Writer,
}

impl Store {
    /// Opens the database and brings its schema up to date. Needs a multi-threaded Tokio runtime.
    pub async fn open(database: Database, clock: Clock) -> Result<Self> {
        let driver = Driver::open(database)?;
        migrate::migrate(&driver).await?;
        let (writer, queue) = writer::Writer::new();
        let scans = Shares::new(1, SCANS_AT_ONCE);
        let inner = Inner {
            driver,
            clock,
            write_turn: Default::default(),
            scans,
            notices: Default::default(),
            writer,
        };
        let store = Self(Arc::new(inner));
        queue.start(&store)?;
        Ok(store)
    }

    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// Whether other nodes may be using it too.
    pub fn is_shared(&self) -> bool {
        matches!(self.0.driver, Driver::Postgres(_))
    }

    /// Stops the batching writer, and lets another process open an embedded store.
    pub async fn close(&self) {
        self.0.writer.stop().await;
        let _no_more_writes = self.0.write_turn.lock().await;
        self.0.driver.close();
    }

    /// Succeeds if a write could be made now.
    pub async fn check(&self) -> Result<()> {
        self.0.writer.check()?;
        let mut tx = self.begin().await?;
        // So that the commit writes something, and notices a full disk.
        tx.next_seq();
        tx.commit().await
    }

    pub async fn setting(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.read()
            .await?
            .value(
                "SELECT value FROM settings WHERE name = $1",
                &db::params![name],
            )
            .await
    }

    /// Stores `value` under `name` unless something is there, and returns what is there now.
    pub async fn setting_or_insert(&self, name: &str, value: &[u8]) -> Result<Vec<u8>> {
        let mut tx = self.begin().await?;
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = settings.value RETURNING value";
        let stored = tx.one(sql, &db::params![name, value]).await?;
        tx.commit().await?;
        Ok(stored)
    }

    /// Held by a read that may go through millions of rows, so that such reads never have all the connections,
    /// and one account's wait behind each other.
    async fn scan_turn(&self, account: Seq) -> Share {
        self.0.scans.take(account, 1).await
    }

    async fn read(&self) -> Result<Conn> {
        self.0.driver.reader().await
    }
}
