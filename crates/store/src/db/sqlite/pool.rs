//! One writing connection and a few reading ones.

use std::{
    fs::{File, TryLockError},
    path::Path,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::{
    Connection, ErrorCode, ToSql,
    config::DbConfig,
    types::{Assign, ValueRef},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::block_in_place,
};

use super::{checkpoints::Checkpoints, space::Space};
use crate::{
    db::{
        row::{Cell, Output},
        value::{Params, Value, placeholders},
    },
    error::{Error, Result},
};

const READERS: usize = 6;
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

/// Compacting copies the whole file in memory, and a stop must not take long.
const MAX_COMPACTED_BYTES: i64 = 256 << 20;

/// A little more than `wal_autocheckpoint` pages.
const USUAL_LOG_BYTES: u64 = 25 << 20;

const WRITER_SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA foreign_keys = ON;
    -- A commit is on disk before it returns; on macOS that takes the second setting too.
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    -- Deleted rows are overwritten.
    PRAGMA secure_delete = ON;
    -- Hot pages are copied from the log once a checkpoint, so fewer checkpoints are less work.
    PRAGMA wal_autocheckpoint = 6000;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA cache_size = -8192;";
const READER_SETTINGS: &str = "PRAGMA query_only = ON; PRAGMA cache_size = -1024;";

pub(crate) struct Sqlite {
    readers: Arc<Pool>,
    writer: Arc<Pool>,
    /// Proves that this is the only node, which can therefore resume unfinished work at once.
    lock: File,
    checkpoints: Arc<Checkpoints>,
    space: Mutex<Space>,
}

impl Sqlite {
    pub(in crate::db) fn open(path: &Path) -> Result<Self> {
        let lock = File::create(path.with_extension("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        let space = Mutex::new(Space::new(path)?);
        let writer = Pool::open(path, 1, WRITER_SETTINGS)?;
        let checkpoints = Checkpoints::start(Connection::open(path)?)?;
        Ok(Self {
            checkpoints,
            readers: Pool::open(path, READERS, READER_SETTINGS)?,
            writer,
            lock,
            space,
        })
    }

    pub(in crate::db) async fn reader(&self) -> Result<Conn> {
        self.readers.get().await
    }

    pub(in crate::db) async fn begin(&self, is_upkeep: bool) -> Result<Conn> {
        let mut conn = self.writer.get().await?;
        conn.blocking(|connection| {
            self.space.lock().limit_growth(connection, is_upkeep)?;
            Ok(connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?)
        })?;
        conn.checkpoints = Some(self.checkpoints.clone());
        Ok(conn)
    }

    /// After migrating, so that the first commits are as quick as later ones.
    pub(crate) async fn warm_up(&self) -> Result<()> {
        let mut conn = self.writer.get().await?;
        // Not before: a migration's statement journal is as large as the table that it drops.
        conn.script("PRAGMA temp_store = MEMORY")?;
        conn.blocking(|_| Ok(self.space.lock().extend_log(USUAL_LOG_BYTES)?))
    }

    /// Whether there is no room for new events.
    pub(crate) async fn is_full(&self) -> Result<bool> {
        let mut conn = self.writer.get().await?;
        conn.blocking(|connection| self.space.lock().is_full(connection))
    }

    /// False if a reader was in the way.
    pub(crate) async fn empty_log(&self) -> Result<bool> {
        self.writer.get().await?.blocking(|connection| {
            // Writes wait meanwhile, and a backup reads for minutes.
            connection.busy_timeout(BUSY_TIMEOUT / 40)?;
            let is_busy = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| {
                row.get::<_, bool>(0)
            });
            connection.busy_timeout(BUSY_TIMEOUT)?;
            Ok(!is_busy?)
        })
    }

    /// Rewrites the file with nothing but its rows. False if it is too large.
    pub(crate) async fn compact(&self) -> Result<bool> {
        self.writer.get().await?.blocking(|connection| {
            let sql = "SELECT (page_count - freelist_count) * page_size <= ?1
                       FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
            let is_small = connection.query_row(sql, [MAX_COMPACTED_BYTES], |row| row.get(0))?;
            if is_small {
                connection.execute_batch("VACUUM")?;
            }
            Ok(is_small)
        })
    }

    pub(in crate::db) fn close(&self) {
        self.checkpoints.stop();
        // The writer goes last, and so folds the log into the main file.
        for pool in [&self.readers, &self.writer] {
            pool.permits.close();
            pool.idle.lock().clear();
        }
        self.lock.unlock().ok();
    }
}

struct Pool {
    idle: Mutex<Vec<Connection>>,
    permits: Arc<Semaphore>,
}

impl Pool {
    fn open(path: &Path, size: usize, settings: &str) -> Result<Arc<Self>> {
        let open = |_| {
            let connection = Connection::open(path)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            // Otherwise a statement is planned again whenever a parameter such as its LIMIT is bound.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            connection.set_prepared_statement_cache_capacity(256);
            connection.execute_batch(settings)?;
            Ok(connection)
        };
        let idle = (0..size).map(open).collect::<Result<_>>()?;
        Ok(Arc::new(Self {
            idle: Mutex::new(idle),
            permits: Arc::new(Semaphore::new(size)),
        }))
    }

    async fn get(self: &Arc<Self>) -> Result<Conn> {
        let closed = || Error::unavailable("it is closed");
        let permit = self
            .permits
            .clone()
            .acquire_owned()
            .await
            .map_err(|_| closed())?;
        let connection = self.idle.lock().pop().ok_or_else(closed)?;
        Ok(Conn {
            connection: Some(Box::new(connection)),
            pool: self.clone(),
            checkpoints: None,
            _permit: permit,
        })
    }
}

pub(crate) struct Conn {
    connection: Option<Box<Connection>>,
    pool: Arc<Pool>,
    /// Set on the writing connection.
    checkpoints: Option<Arc<Checkpoints>>,
    _permit: OwnedSemaphorePermit,
}

impl Conn {
    /// SQLite blocks, so the runtime is told to move its other tasks elsewhere meanwhile.
    fn blocking<T>(&mut self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let connection = self
            .connection
            .as_ref()
            .expect("only a drop takes the connection");
        block_in_place(|| work(connection))
    }

    pub(in crate::db) fn script(&mut self, sql: &str) -> Result<()> {
        self.blocking(|connection| Ok(connection.execute_batch(sql)?))
    }

    pub(in crate::db) fn commit(&mut self) -> Result<()> {
        self.script("COMMIT")?;
        self.checkpoints
            .iter()
            .for_each(|checkpoints| checkpoints.start_if_due());
        Ok(())
    }

    pub(in crate::db) fn run(&mut self, sql: &str, params: Params<'_>) -> Result<Output> {
        let (Params::One(values) | Params::Rows { values, .. }) = params;
        self.checkpoints
            .iter()
            .for_each(|checkpoints| checkpoints.count(values));
        // To SQLite `$2` is a name, numbered by where it first stands; `?2` is the second parameter.
        let sql = sql.replace('$', "?");
        self.blocking(|connection| match params {
            Params::One(values) => run_each(connection, &sql, &mut std::iter::once(values)),
            Params::Rows { values, width } => {
                let row = placeholders("?", width);
                let sql = sql
                    .replace("IN {rows}", &format!("= ({row})"))
                    .replace("{rows}", &format!("VALUES ({row})"));
                run_each(connection, &sql, &mut values.chunks(width))
            }
        })
    }
}

/// The statement that has taken the most steps of SQLite's virtual machine.
#[cfg(test)]
pub(crate) static MOST_STEPS: Mutex<(i32, String)> = Mutex::new((0, String::new()));

fn run_each<'a>(
    connection: &Connection,
    sql: &str,
    runs: &mut dyn Iterator<Item = &'a [Value<'a>]>,
) -> Result<Output> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut output = Output::default();
    for values in runs {
        let mut rows = statement.query(rusqlite::params_from_iter(values))?;
        while let Some(row) = rows.next()? {
            // Counted now: `*` is expanded again if the schema has changed since it was prepared.
            for index in 0..row.as_ref().column_count() {
                output.cells.push(cell(row.get_ref(index)?)?);
            }
        }
        output.changed += connection.changes();
    }
    #[cfg(test)]
    {
        let mut most = MOST_STEPS.lock();
        *most = most.clone().max((
            statement.reset_status(rusqlite::StatementStatus::VmStep),
            sql.into(),
        ));
    }
    if !output.cells.is_empty() {
        output.columns = statement.column_names().map(Into::into).collect();
    }
    Ok(output)
}

fn cell(value: ValueRef<'_>) -> Result<Cell> {
    Ok(match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Int(number),
        ValueRef::Text(text) => Cell::Text(String::from_utf8(text.into()).map_err(Error::fault)?),
        ValueRef::Blob(bytes) => Cell::Blob(bytes.into()),
        ValueRef::Real(_) => return Err(Error::fault("a column holds a fraction")),
    })
}

impl Drop for Conn {
    fn drop(&mut self) {
        let Some(connection) = self.connection.take() else {
            return;
        };
        if !connection.is_autocommit() {
            connection.execute_batch("ROLLBACK").ok();
        }
        self.pool.idle.lock().push(*connection);
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match self {
            Value::Int(number) => number.to_sql(slot),
            Value::Text(text) => text.to_sql(slot),
            Value::Blob(bytes) => bytes.to_sql(slot),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::*;
        match error.sqlite_error_code() {
            Some(
                DatabaseBusy | DatabaseLocked | DiskFull | SystemIoFailure | CannotOpen | ReadOnly
                | OutOfMemory,
            ) => Self::unavailable(error),
            _ => Self::fault(error),
        }
    }
}
