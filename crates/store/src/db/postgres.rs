//! The shared database: one writing connection a node, a pool of reading ones, and one that listens.

use std::{error::Error as _, future::poll_fn, pin::pin, time::Duration};

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError, Runtime};
use futures_util::TryStreamExt;
use tokio::sync::mpsc;
use tokio_postgres::{
    AsyncMessage, Client, Config,
    types::{ToSql, Type},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Cell, Output, Params, Row, Value, numbered};
use crate::{Error, Result};

const READERS: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A server that says nothing for this long is taken for gone.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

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

/// Each statement after the lock must see what the previous holder wrote, hence the isolation level.
const BEGIN: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(1919446892, 1)";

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
    pub(super) fn new(PostgresSettings { mut config, tls }: PostgresSettings) -> Result<Self> {
        config
            .application_name("renderhook")
            .keepalives_idle(ANSWER_TIMEOUT);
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

    pub(super) async fn reader(&self) -> Result<Conn> {
        Ok(Conn {
            client: Some(Box::new(Box::pin(self.readers.get()).await?)),
            in_transaction: false,
        })
    }

    pub(super) async fn begin(&self) -> Result<Conn> {
        let mut conn = Conn {
            client: Some(Box::new(Box::pin(self.writer.get()).await?)),
            in_transaction: true,
        };
        conn.answered(async |client| Ok(client.batch_execute(BEGIN).await?))
            .await?;
        Ok(conn)
    }

    pub(super) fn close(&self) {
        self.readers.close();
        self.writer.close();
    }

    /// Opens a connection that hears other nodes' notices, and holds the advisory lock `node` while it lives.
    pub(crate) async fn listen(&self, node: i64) -> Result<Listener> {
        let connect = async {
            let (client, mut connection) = self.config.connect(self.tls.clone()).await?;
            let (heard, payloads) = mpsc::unbounded_channel();
            tokio::spawn(async move {
                while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                    if let AsyncMessage::Notification(notice) = message {
                        heard.send(notice.payload().to_owned()).ok();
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

pub(crate) struct Conn {
    client: Option<Box<Object>>,
    in_transaction: bool,
}

impl Conn {
    fn client(&self) -> Result<&Object> {
        self.client
            .as_deref()
            .ok_or_else(|| Error::unavailable("the connection was lost"))
    }

    async fn answered<T>(&mut self, work: impl AsyncFnOnce(&Object) -> Result<T>) -> Result<T> {
        let outcome = tokio::time::timeout(ANSWER_TIMEOUT, work(self.client()?)).await;
        outcome.unwrap_or_else(|_| {
            drop(self.client.take().map(|client| Object::take(*client)));
            Err(Error::unavailable("PostgreSQL did not answer in time"))
        })
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        self.answered(async |client| Ok(client.batch_execute("COMMIT").await?))
            .await?;
        self.in_transaction = false;
        Ok(())
    }

    /// Has no timeout: a migration takes as long as its tables are large.
    pub(super) async fn define(&mut self, ddl: &str) -> Result<()> {
        let ddl = ddl
            .replace("INTEGER", "BIGINT")
            .replace("BLOB", "BYTEA")
            .replace("WITHOUT ROWID", "");
        Ok(self
            .client()?
            .batch_execute(&ddl.replace("-- postgres: ", ""))
            .await?)
    }

    pub(super) async fn run(&mut self, sql: &str, params: Params<'_>) -> Result<Output> {
        let (sql, (types, values)): (_, (Vec<_>, Vec<_>)) = match params {
            Params::One(values) => (sql.to_owned(), values.iter().map(scalar).unzip()),
            Params::Rows { values, width } => {
                let arrays = numbered(width, |index| format!("${index}"));
                let columns = numbered(width, |index| format!("column{index}"));
                let rows = format!("SELECT * FROM unnest({arrays}) AS given ({columns})");
                let sql = sql
                    .replace("IN {rows}", "IN ({rows})")
                    .replace("{rows}", &rows);
                (
                    sql,
                    (0..width)
                        .map(|column| array(&values[column..], width))
                        .unzip(),
                )
            }
        };
        self.answered(async move |client| {
            let statement = client.prepare_typed_cached(&sql, &types).await?;
            let mut stream = pin!(client.query_raw(&statement, values).await?);
            let mut rows = Vec::new();
            while let Some(row) = stream.try_next().await? {
                let cells = (0..row.len())
                    .map(|index| cell(&row, index))
                    .collect::<Result<Vec<_>>>()?;
                rows.push(Row(cells.into_iter()));
            }
            Ok(Output {
                rows,
                changed: stream.rows_affected().unwrap_or(0),
            })
        })
        .await
    }
}

impl Drop for Conn {
    fn drop(&mut self) {
        if let (true, Some(client), Ok(runtime)) = (
            self.in_transaction,
            self.client.take(),
            tokio::runtime::Handle::try_current(),
        ) {
            // The pool has the connection back only after this, so no transaction can start inside the old one.
            let mut conn = Conn {
                client: Some(client),
                in_transaction: false,
            };
            runtime.spawn(async move {
                conn.answered(async |client| Ok(client.batch_execute("ROLLBACK").await?))
                    .await
            });
        }
    }
}

type Bound<'a> = (Type, Box<dyn ToSql + Sync + Send + 'a>);

fn scalar<'a>(value: &'a Value<'a>) -> Bound<'a> {
    match value {
        Value::Int(number) => (Type::INT8, Box::new(number)),
        Value::Text(text) => (Type::TEXT, Box::new(text.as_deref())),
        Value::Blob(bytes) => (Type::BYTEA, Box::new(bytes)),
    }
}

/// The column that starts at `values[0]`, as one array.
fn array<'a>(values: &'a [Value<'a>], width: usize) -> Bound<'a> {
    let (mut numbers, mut texts, mut blobs) = (Vec::new(), Vec::new(), Vec::new());
    for value in values.iter().step_by(width) {
        match value {
            Value::Int(number) => numbers.push(*number),
            Value::Text(text) => texts.push(text.as_deref()),
            Value::Blob(bytes) => blobs.push(*bytes),
        }
    }
    match values[0] {
        Value::Int(_) => (Type::INT8_ARRAY, Box::new(numbers)),
        Value::Text(_) => (Type::TEXT_ARRAY, Box::new(texts)),
        Value::Blob(_) => (Type::BYTEA_ARRAY, Box::new(blobs)),
    }
}

fn cell(row: &tokio_postgres::Row, index: usize) -> Result<Cell> {
    let cell = match *row.columns()[index].type_() {
        Type::INT8 => row
            .try_get::<_, Option<i64>>(index)
            .map(|value| value.map(Cell::Int)),
        Type::INT4 => row
            .try_get::<_, Option<i32>>(index)
            .map(|value| value.map(|n| Cell::Int(n.into()))),
        Type::BOOL => row
            .try_get::<_, Option<bool>>(index)
            .map(|value| value.map(|b| Cell::Int(b.into()))),
        Type::BYTEA => row
            .try_get::<_, Option<Vec<u8>>>(index)
            .map(|value| value.map(Cell::Blob)),
        Type::VOID => Ok(None),
        _ => row
            .try_get::<_, Option<String>>(index)
            .map(|value| value.map(Cell::Text)),
    };
    Ok(cell.map_err(Error::fault)?.unwrap_or(Cell::Null))
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(reported) = error.as_db_error() else {
            return Self::Unavailable(
                error
                    .source()
                    .map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}")),
            );
        };
        // The message alone: the detail quotes stored values.
        match &reported.code().code()[..2] {
            // Connection, transaction state, sign-in, rollback, resources, locks, operator action, system.
            "08" | "25" | "28" | "40" | "53" | "55" | "57" | "58" => {
                Self::unavailable(reported.message())
            }
            _ => Self::fault(reported.message()),
        }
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
