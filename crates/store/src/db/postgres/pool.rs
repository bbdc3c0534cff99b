//! A node's connections: one that writes, a pool that reads, and one that listens.

use std::{future::poll_fn, time::Duration};

use deadpool_postgres::{Hook, HookError, Manager, Pool, PoolError, Runtime};
use renderhook_model::NodeId;
use tokio::sync::mpsc;
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::conn::{Conn, RESPONSE_TIMEOUT};
use crate::error::{Error, Result};

const READERS: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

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

pub struct PostgresSettings {
    pub config: Config,
    pub tls: rustls::ClientConfig,
}

pub(crate) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    readers: Pool,
    writer: Pool,
}

impl Postgres {
    pub(in crate::db) fn new(
        PostgresSettings { mut config, tls }: PostgresSettings,
    ) -> Result<Self> {
        config
            .application_name("renderhook")
            .keepalives_idle(RESPONSE_TIMEOUT);
        let tls = MakeRustlsConnect::new(tls);
        let pool = |size| {
            Pool::builder(Manager::new(config.clone(), tls.clone()))
                .max_size(size)
                .runtime(Runtime::Tokio1)
                .wait_timeout(Some(CONNECT_TIMEOUT))
                .create_timeout(Some(CONNECT_TIMEOUT))
                .post_create(Hook::async_fn(|client, _| {
                    Box::pin(async move {
                        client
                            .batch_execute(SESSION_SETTINGS)
                            .await
                            .map_err(HookError::Backend)
                    })
                }))
                .build()
                .map_err(Error::fault)
        };
        Ok(Self {
            readers: pool(READERS)?,
            writer: pool(1)?,
            config,
            tls,
        })
    }

    pub(in crate::db) async fn reader(&self) -> Result<Conn> {
        Ok(Conn::new(Box::pin(self.readers.get()).await?))
    }

    pub(in crate::db) async fn begin(&self) -> Result<Conn> {
        Ok(Conn::new(Box::pin(self.writer.get()).await?).begin())
    }

    pub(in crate::db) fn close(&self) {
        self.readers.close();
        self.writer.close();
    }

    /// Opens a connection that receives other nodes' notifications, and holds the advisory lock `node` while it lives.
    pub(crate) async fn listen(&self, node: NodeId) -> Result<Listener> {
        let connect = async {
            let (client, mut connection) = self.config.connect(self.tls.clone()).await?;
            let (sender, payloads) = mpsc::unbounded_channel();
            tokio::spawn(async move {
                while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                    if let AsyncMessage::Notification(notification) = message {
                        sender.send(notification.payload().to_owned()).ok();
                    }
                }
            });
            client
                .batch_execute(&format!(
                    "SELECT pg_advisory_lock({node}); LISTEN renderhook"
                ))
                .await?;
            Ok(Listener {
                payloads,
                _client: client,
            })
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connect)
            .await
            .map_err(Error::unavailable)?
    }
}

pub(crate) struct Listener {
    payloads: mpsc::UnboundedReceiver<String>,
    _client: Client,
}

impl Listener {
    /// `None` once the connection has ended.
    pub(crate) async fn next(&mut self) -> Option<String> {
        self.payloads.recv().await
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => error.into(),
            other => Self::unavailable(other),
        }
    }
}
