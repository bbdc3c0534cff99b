//! One way to run SQL on either database.
//!
//! Statements are written once, with `$1` parameters. One that works on many rows at a time holds `{rows}`:
//! as a source (`INSERT INTO t (a, b) {rows}`, or `FROM ({rows}) AS r` with columns `column1`…), or as
//! `WHERE (a, b) IN {rows}`. SQLite runs it once a row, which is its fastest way; PostgreSQL gets arrays.
//! PostgreSQL's `sum` is not an integer: write `CAST(sum(x) AS BIGINT)`.

mod checkpoints;
mod postgres;
mod sqlite;
mod value;

pub(crate) use postgres::Postgres;
pub use postgres::PostgresSettings;
pub(crate) use sqlite::Sqlite;
pub(crate) use value::{Cell, FromCell, Param, Row, Value, params};

use crate::{Database, Error, Result};

pub(crate) enum Driver {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

impl Driver {
    pub(crate) fn open(database: Database) -> Result<Self> {
        match database {
            Database::Sqlite(path) => Sqlite::open(&path).map(Self::Sqlite),
            Database::Postgres(settings) => Ok(Self::Postgres(Box::new(Postgres::new(*settings)?))),
        }
    }

    pub(crate) async fn reader(&self) -> Result<Conn> {
        match self {
            Self::Sqlite(sqlite) => sqlite.readers.get().await.map(Conn::Sqlite),
            Self::Postgres(postgres) => postgres.reader().await.map(Conn::Postgres),
        }
    }

    /// Waits until no node is writing, and opens a transaction. Dropping it rolls back.
    pub(crate) async fn begin(&self) -> Result<Conn> {
        match self {
            Self::Sqlite(sqlite) => sqlite.begin().await.map(Conn::Sqlite),
            Self::Postgres(postgres) => postgres.begin().await.map(Conn::Postgres),
        }
    }

    pub(crate) fn close(&self) {
        match self {
            Self::Sqlite(sqlite) => sqlite.close(),
            Self::Postgres(postgres) => postgres.close(),
        }
    }
}

pub(crate) enum Conn {
    Sqlite(sqlite::Conn),
    Postgres(postgres::Conn),
}

#[derive(Clone, Copy)]
pub(crate) enum Params<'a> {
    One(&'a [Value<'a>]),
    /// Rows laid end to end.
    Rows {
        values: &'a [Value<'a>],
        width: usize,
    },
}

#[derive(Default)]
pub(crate) struct Output {
    rows: Vec<Row>,
    changed: u64,
}

impl Output {
    fn read<T>(self, mut read: impl FnMut(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        self.rows
            .into_iter()
            .map(|mut row| read(&mut row))
            .collect()
    }
}

impl Conn {
    pub(crate) async fn run(&mut self, sql: &str, params: Params<'_>) -> Result<Output> {
        match (self, params) {
            (_, Params::Rows { values: [], .. }) => Ok(Output::default()),
            (Self::Sqlite(conn), _) => conn.run(sql, params),
            // Boxed, or its state would be inlined into every future that touches the store.
            (Self::Postgres(conn), _) => Box::pin(conn.run(sql, params)).await,
        }
    }

    pub(crate) async fn commit(&mut self) -> Result<()> {
        match self {
            Self::Sqlite(conn) => conn.commit(),
            Self::Postgres(conn) => conn.commit().await,
        }
    }

    /// Runs schema statements, which are written as SQLite reads them.
    pub(crate) async fn define(&mut self, ddl: &str) -> Result<()> {
        match self {
            Self::Sqlite(conn) => conn.script(ddl),
            Self::Postgres(conn) => conn.define(ddl).await,
        }
    }

    /// Returns how many rows an INSERT, UPDATE or DELETE changed.
    pub(crate) async fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        Ok(self.run(sql, Params::One(params)).await?.changed)
    }

    pub(crate) async fn query<T>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.run(sql, Params::One(params)).await?.read(read)
    }

    pub(crate) async fn find<T>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.query(sql, params, read).await?.pop())
    }

    /// The single column of a row that may be missing.
    pub(crate) async fn value<T: FromCell>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
    ) -> Result<Option<T>> {
        self.find(sql, params, Row::take).await
    }

    /// The single column of a row that is always there, such as a count.
    pub(crate) async fn one<T: FromCell>(&mut self, sql: &str, params: &[Value<'_>]) -> Result<T> {
        self.value(sql, params)
            .await?
            .ok_or_else(|| Error::fault("a row is missing"))
    }

    pub(crate) async fn execute_rows<const N: usize>(
        &mut self,
        sql: &str,
        rows: &[[Value<'_>; N]],
    ) -> Result<u64> {
        Ok(self
            .run(
                sql,
                Params::Rows {
                    values: rows.as_flattened(),
                    width: N,
                },
            )
            .await?
            .changed)
    }

    /// Deletes the rows that `rest` (a WHERE and a LIMIT) picks. It takes two statements because, for a key of several
    /// columns, SQLite answers `(a, b) IN (SELECT …)` by scanning the whole table.
    pub(crate) async fn delete_picked(
        &mut self,
        table: &str,
        key: &str,
        rest: &str,
        params: &[Value<'_>],
    ) -> Result<u64> {
        let picked = self
            .run(
                &format!("SELECT {key} FROM {table} {rest}"),
                Params::One(params),
            )
            .await?
            .rows;
        let values: Vec<_> = picked
            .iter()
            .flat_map(|row| row.0.as_slice())
            .map(Cell::as_value)
            .collect();
        let keys = Params::Rows {
            values: &values,
            width: key.split(',').count(),
        };
        Ok(self
            .run(
                &format!("DELETE FROM {table} WHERE ({key}) IN {{rows}}"),
                keys,
            )
            .await?
            .changed)
    }

    /// `rows` must be distinct; the result is in no particular order.
    pub(crate) async fn query_rows<T, const N: usize>(
        &mut self,
        sql: &str,
        rows: &[[Value<'_>; N]],
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.run(
            sql,
            Params::Rows {
                values: rows.as_flattened(),
                width: N,
            },
        )
        .await?
        .read(read)
    }
}

/// `1..=count`, each written by `write`, separated by commas.
fn numbered(count: usize, write: impl Fn(usize) -> String) -> String {
    (1..=count).map(write).collect::<Vec<_>>().join(", ")
}
