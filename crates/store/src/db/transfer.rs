//! Copies an embedded store whole: to a file as a backup, or into PostgreSQL.
//!
//! Tables and columns are read from the schema, so a new table is carried with no change here.

use std::{fs::File, path::Path, time::Duration};

use renderhook_model::Clock;
use rusqlite::{Connection, OpenFlags, types::Value as Stored};

use super::{
    conn::Conn,
    driver::{Database, Driver},
    migrate,
    postgres::connect::PostgresSettings,
    value::{Params, Value, params},
};
use crate::{
    cluster::master_key::{ACTIVE, RETIRING},
    error::{Error, Result},
};

const BATCH_ROWS: usize = 5000;
const BATCH_BYTES: usize = 4 << 20;

/// An embedded store, opened for reading alone. Its methods block.
pub struct EmbeddedStore {
    connection: Connection,
    /// Keeps a server from starting on it.
    _lock: Option<Driver>,
}

impl EmbeddedStore {
    /// A server may be using it meanwhile.
    pub fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.busy_timeout(Duration::from_secs(10))?;
        let format = connection.query_row("SELECT format FROM state", [], |row| row.get(0))?;
        migrate::require_supported(format)?;
        Ok(Self {
            connection,
            _lock: None,
        })
    }

    /// Fails if a server is using it, and brings it to this release's format.
    pub async fn open_alone(path: &Path) -> Result<Self> {
        let store = Self::open(path)?;
        let lock = Driver::open(Database::Sqlite(path.into()))?;
        migrate::migrate(&lock).await?;
        Ok(Self {
            _lock: Some(lock),
            ..store
        })
    }

    /// Writes it to a new file as it is at one moment, without what has been erased. Writers do not wait.
    pub fn snapshot(&self, path: &Path) -> Result<()> {
        self.connection.execute(
            "VACUUM INTO CAST(?1 AS TEXT)",
            [path.as_os_str().as_encoded_bytes()],
        )?;
        Ok(File::open(path)?.sync_all()?)
    }

    /// The ids of the master keys that it does not open without.
    pub fn needed_master_keys(&self) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT value FROM settings WHERE name IN (?1, ?2)";
        let mut select = self.connection.prepare(sql)?;
        let ids = select.query_map([ACTIVE, RETIRING], |row| row.get(0))?;
        Ok(ids.collect::<rusqlite::Result<_>>()?)
    }

    /// The names of the files that jobs offer for download.
    pub fn retained_files(&self) -> Result<Vec<String>> {
        let mut select = self
            .connection
            .prepare("SELECT name FROM jobs JOIN files ON name = file WHERE remove_at > ?1")?;
        Ok(select
            .query_map([Clock::default().now().0], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// Brings a snapshot in line with files that went from the live store before they could be copied.
    pub fn note_deleted_files(snapshot: &Path, names: &[String]) -> Result<()> {
        let names = serde_json::to_string(names).map_err(Error::fault)?;
        let now = Clock::default().now().0;
        let snapshot = Connection::open(snapshot)?;
        let gone = "(SELECT value FROM json_each(?1))";
        snapshot.execute(
            &format!("UPDATE jobs SET deleted = 1 WHERE file IN {gone} AND expires_at > ?2"),
            (&names, now),
        )?;
        snapshot.execute(&format!("DELETE FROM files WHERE name IN {gone}"), [&names])?;
        Ok(())
    }

    pub fn count_rows(&self) -> Result<u64> {
        let count = |table: &Table| {
            let sql = format!("SELECT count(*) FROM {}", table.name);
            Ok(self
                .connection
                .query_row(&sql, [], |row| row.get::<_, i64>(0))? as u64)
        };
        self.tables()?.iter().map(count).sum()
    }

    fn tables(&self) -> Result<Vec<Table>> {
        let sql = "SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c
                   WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' ORDER BY t.rowid, c.cid";
        let mut statement = self.connection.prepare(sql)?;
        let mut tables = Vec::<Table>::new();
        for column in statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))? {
            let (name, column, kind): (String, String, String) = column?;
            let null = match &*kind {
                "TEXT" => Value::Text(None),
                "BLOB" => Value::Blob(None),
                _ => Value::Int(None),
            };
            let mut table = tables.pop_if(|last| last.name == name).unwrap_or(Table {
                name,
                ..Table::default()
            });
            table.columns.push(column);
            table.nulls.push(null);
            tables.push(table);
        }
        Ok(tables)
    }
}

#[derive(Default)]
struct Table {
    name: String,
    columns: Vec<String>,
    /// For each column, a null of its type.
    nulls: Vec<Value<'static>>,
}

/// A PostgreSQL database that holds no store.
pub struct MoveTarget(Driver);

impl MoveTarget {
    pub async fn open(settings: PostgresSettings) -> Result<Self> {
        let target = Self(Driver::open(Database::Postgres(Box::new(settings)))?);
        // Rolled back. It tries the role's rights now, rather than after hours of copying files.
        target.begin().await?;
        Ok(target)
    }

    /// Makes the schema, in a transaction that it leaves open.
    async fn begin(&self) -> Result<Conn> {
        let mut conn = self.0.begin_global().await?;
        if migrate::format(&mut conn).await? != 0 {
            return Err(Error::NotEmpty);
        }
        migrate::upgrade(&mut conn).await?;
        // Reading the next batch from a slow disk may take longer than a node is allowed to idle.
        conn.define("SET LOCAL idle_in_transaction_session_timeout = '10min'")
            .await?;
        Ok(conn)
    }

    /// One transaction: if it fails, the database is as empty as before. `copied` is called with the size of each batch of rows.
    pub async fn fill(
        self,
        source: &EmbeddedStore,
        setting: (&str, &[u8]),
        copied: impl Fn(u64),
    ) -> Result<()> {
        let mut conn = self.begin().await?;
        for table in source.tables()? {
            table.copy(&source.connection, &mut conn, &copied).await?;
        }
        conn.defer("SELECT setval('row_keys', last_seq) FROM state", &[])?;
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        conn.execute(sql, &params![setting.0, setting.1]).await?;
        conn.commit().await
    }
}

impl Table {
    async fn copy(
        &self,
        source: &Connection,
        target: &mut Conn,
        copied: &impl Fn(u64),
    ) -> Result<()> {
        let name = &self.name;
        let columns = self.columns.join(", ");
        let width = self.columns.len();
        // The source has its own version of the rows that the schema starts with.
        target.execute(&format!("DELETE FROM {name}"), &[]).await?;
        let insert = format!("INSERT INTO {name} ({columns}) {{rows}}");
        let mut select = source.prepare(&format!("SELECT {columns} FROM {name}"))?;
        let mut rows = select.query([])?;
        loop {
            let batch = read_batch(&mut rows, width)?;
            if batch.is_empty() {
                return target.define(&format!("ANALYZE {name}")).await;
            }
            let values = batch
                .iter()
                .zip(self.nulls.iter().cycle())
                .map(|(stored, null)| match (stored, null) {
                    (Stored::Null, _) => Ok(null.clone()),
                    (Stored::Integer(number), Value::Int(_)) => Ok(Value::Int(Some(*number))),
                    (Stored::Text(text), Value::Text(_)) => Ok(Value::Text(Some(text.into()))),
                    (Stored::Blob(bytes), Value::Blob(_)) => Ok(Value::Blob(Some(bytes))),
                    _ => Err(Error::Fault(format!(
                        "a value in {name} is not of its column's type"
                    ))),
                });
            target
                .run(
                    &insert,
                    Params::Rows {
                        values: &values.collect::<Result<Vec<_>>>()?,
                        width,
                    },
                )
                .await?;
            copied((batch.len() / width) as u64);
        }
    }
}

/// Rows laid end to end.
fn read_batch(rows: &mut rusqlite::Rows<'_>, width: usize) -> Result<Vec<Stored>> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while batch.len() < BATCH_ROWS * width
        && bytes < BATCH_BYTES
        && let Some(row) = rows.next()?
    {
        for index in 0..width {
            bytes += row.get_ref(index)?.as_bytes().map_or(0, <[u8]>::len);
            batch.push(row.get(index)?);
        }
    }
    Ok(batch)
}
