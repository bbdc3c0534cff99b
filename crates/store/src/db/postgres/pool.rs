//! A node's connections: one for the batching writer, a pool for other writes, and a pool for reads.

use std::sync::Arc;

use deadpool::managed::{Pool, PoolError};
use deadpool_postgres::{ClientWrapper, Runtime};

use super::{
    conn::Conn,
    connect::{CONNECT_TIMEOUT, Connector, Notifications, PostgresSettings},
    manager::Manager,
};
use crate::error::{Error, Result};

const READERS: usize = 8;
const WRITERS: usize = 5;
/// A batch is for many accounts, so it gives up on a lock soon, and is tried again without that account.
const BATCH_SETTINGS: &str = "SET lock_timeout = '250ms'";

const SESSION_SETTINGS: &str = "
    -- A node that freezes in a transaction must not keep the others from writing.
    SET idle_in_transaction_session_timeout = '5s';
    SET lock_timeout = '8s';
    -- Every statement is written for an index. The queue swings between empty and huge faster than
    -- statistics follow, so a plan made from them would scan it.
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET enable_material = off; SET plan_cache_mode = force_generic_plan; SET jit = off;
    -- An accepted event is on disk, whatever the server's default.
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(crate) struct Postgres {
    connector: Arc<Connector>,
    readers: Pool<Manager>,
    writers: Pool<Manager>,
    batch_writer: Pool<Manager>,
}

impl Postgres {
    pub(in crate::db) fn new(settings: PostgresSettings) -> Result<Self> {
        let connector = Arc::new(Connector::new(settings));
        let pool = |size, settings| {
            Pool::builder(Manager {
                connector: connector.clone(),
                settings: format!("{SESSION_SETTINGS}; {settings}"),
            })
            .max_size(size)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(CONNECT_TIMEOUT))
            .build()
            .map_err(Error::fault)
        };
        Ok(Self {
            readers: pool(READERS, "")?,
            writers: pool(WRITERS, "")?,
            batch_writer: pool(1, BATCH_SETTINGS)?,
            connector,
        })
    }

    pub(in crate::db) async fn reader(&self) -> Result<Conn> {
        Ok(Conn::new(Box::pin(self.readers.get()).await?))
    }

    pub(in crate::db) async fn begin(&self) -> Result<Conn> {
        Ok(Conn::new(Box::pin(self.writers.get()).await?).begin())
    }

    pub(in crate::db) async fn begin_batch(&self) -> Result<Conn> {
        Ok(Conn::new(Box::pin(self.batch_writer.get()).await?).begin())
    }

    pub(in crate::db) fn close(&self) {
        self.readers.close();
        self.writers.close();
        self.batch_writer.close();
    }

    /// A connection outside the pools, for a node that joins the cluster. It may be joining again after a failover,
    /// so the pools start afresh too.
    pub(crate) async fn node_connection(&self) -> Result<(ClientWrapper, Notifications)> {
        let connection = self.connector.connect().await?;
        self.connector.reset();
        Ok(connection)
    }
}

impl From<PoolError<Error>> for Error {
    fn from(error: PoolError<Error>) -> Self {
        match error {
            PoolError::Backend(error) => error,
            other => Self::unavailable(other),
        }
    }
}
