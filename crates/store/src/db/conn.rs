//! A connection to either database.
//!
//! On PostgreSQL each `await` is a round trip. A statement whose result is not needed yet can be deferred, and then
//! travels with the next one that is awaited, or with the commit. Statements always run in the order given.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::{
    postgres,
    row::Output,
    sqlite,
    value::{Params, Value},
};
use crate::error::{Error, Result};

pub(crate) struct Conn {
    backend: Backend,
    /// One for each statement that has run, in order.
    outputs: Vec<Output>,
}

enum Backend {
    Sqlite(sqlite::pool::Conn),
    Postgres(postgres::conn::Conn),
}

/// The rows of a deferred query. [`Conn::receive`] gets them.
#[must_use]
pub(crate) struct Pending<T> {
    /// Its place among the outputs. `None` if there was nothing to run.
    position: Option<usize>,
    rows: PhantomData<fn() -> T>,
}

impl Conn {
    pub(super) fn sqlite(conn: sqlite::pool::Conn) -> Self {
        Self {
            backend: Backend::Sqlite(conn),
            outputs: Vec::new(),
        }
    }

    pub(super) fn postgres(conn: postgres::conn::Conn) -> Self {
        Self {
            backend: Backend::Postgres(conn),
            outputs: Vec::new(),
        }
    }

    pub(crate) fn is_postgres(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    pub(crate) async fn query<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
    ) -> Result<Vec<T>> {
        let pending = self.defer_query(sql, params)?;
        self.receive(pending).await
    }

    /// A row that may be missing.
    pub(crate) async fn find<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
    ) -> Result<Option<T>> {
        Ok(self.query(sql, params).await?.pop())
    }

    /// A row that is always there, such as a count.
    pub(crate) async fn one<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        params: &[Value<'_>],
    ) -> Result<T> {
        let row = self.find(sql, params).await?;
        row.ok_or_else(|| Error::fault("a row is missing"))
    }

    /// `rows` must be distinct; the result is in no particular order.
    pub(crate) async fn query_rows<T: DeserializeOwned, const N: usize>(
        &mut self,
        sql: &str,
        rows: &[[Value<'_>; N]],
    ) -> Result<Vec<T>> {
        let pending = self.defer_query_rows(sql, rows)?;
        self.receive(pending).await
    }

    /// Returns how many rows an INSERT, UPDATE or DELETE changed.
    pub(crate) async fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        Ok(self.run(sql, Params::One(params)).await?.changed)
    }

    /// For a write whose result is not needed. If it fails, so does a later call, or the commit.
    pub(crate) fn defer(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        self.send(sql, Params::One(params)).map(drop)
    }

    pub(crate) fn defer_rows<const N: usize>(
        &mut self,
        sql: &str,
        rows: &[[Value<'_>; N]],
    ) -> Result<()> {
        self.send(sql, Params::rows(rows)).map(drop)
    }

    pub(crate) fn defer_query<T>(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Pending<T>> {
        self.send(sql, Params::One(params)).map(Pending::at)
    }

    pub(crate) fn defer_query_rows<T, const N: usize>(
        &mut self,
        sql: &str,
        rows: &[[Value<'_>; N]],
    ) -> Result<Pending<T>> {
        self.send(sql, Params::rows(rows)).map(Pending::at)
    }

    pub(crate) async fn receive<T: DeserializeOwned>(
        &mut self,
        pending: Pending<T>,
    ) -> Result<Vec<T>> {
        self.output(pending.position).await?.read()
    }

    /// Deletes the rows that `filter` (a WHERE and a LIMIT) selects, and says how many. It takes two statements because,
    /// for a key of several columns, SQLite runs `(a, b) IN (SELECT …)` by scanning the whole table.
    pub(crate) async fn delete_selected(
        &mut self,
        table: &str,
        key: &str,
        filter: &str,
        params: &[Value<'_>],
    ) -> Result<u64> {
        let select = format!("SELECT {key} FROM {table} {filter}");
        let selected = self.run(&select, Params::One(params)).await?;
        let keys = Params::Rows {
            values: &selected.as_values(),
            width: key.split(',').count(),
        };
        let delete = format!("DELETE FROM {table} WHERE ({key}) IN {{rows}}");
        Ok(self.run(&delete, keys).await?.changed)
    }

    /// Runs schema statements, which are written in SQLite's dialect.
    pub(crate) async fn define(&mut self, ddl: &str) -> Result<()> {
        self.flush().await?;
        match &mut self.backend {
            Backend::Sqlite(conn) => conn.script(ddl),
            Backend::Postgres(conn) => conn.define(ddl).await,
        }
    }

    /// Deferred. Migrations take it too, and release 0.1.0 took it for every write.
    pub(crate) fn lock_global(&mut self) -> Result<()> {
        match self.is_postgres() {
            true => self.defer("SELECT pg_advisory_xact_lock(1919446892, 1)", &[]),
            false => Ok(()),
        }
    }

    /// On PostgreSQL, sends a statement right behind the COMMIT. Its failure does not fail the commit.
    pub(crate) fn after_commit(&mut self, sql: &str, params: &[Value<'_>]) {
        if let Backend::Postgres(conn) = &mut self.backend {
            conn.after_commit(sql, Params::One(params));
        }
    }

    pub(crate) async fn commit(&mut self) -> Result<()> {
        match &mut self.backend {
            Backend::Sqlite(conn) => conn.commit(),
            Backend::Postgres(conn) => {
                self.outputs.extend(Box::pin(conn.commit()).await?);
                Ok(())
            }
        }
    }

    pub(super) async fn run(&mut self, sql: &str, params: Params<'_>) -> Result<Output> {
        let position = self.send(sql, params)?;
        self.output(position).await
    }

    fn send(&mut self, sql: &str, params: Params<'_>) -> Result<Option<usize>> {
        if let Params::Rows { values: [], .. } = params {
            return Ok(None);
        }
        let mut position = self.outputs.len();
        match &mut self.backend {
            Backend::Sqlite(conn) => self.outputs.push(conn.run(sql, params)?),
            Backend::Postgres(conn) => position += conn.enqueue(sql, params),
        }
        Ok(Some(position))
    }

    async fn output(&mut self, position: Option<usize>) -> Result<Output> {
        let Some(position) = position else {
            return Ok(Output::default());
        };
        if position >= self.outputs.len() {
            self.flush().await?;
        }
        let output = self.outputs.get_mut(position).map(std::mem::take);
        output.ok_or_else(|| Error::fault("an earlier statement failed"))
    }

    async fn flush(&mut self) -> Result<()> {
        if let Backend::Postgres(conn) = &mut self.backend {
            // Boxed, or its state would be inlined into every future that touches the store.
            self.outputs.extend(Box::pin(conn.flush()).await?);
        }
        Ok(())
    }
}

impl<T> Pending<T> {
    fn at(position: Option<usize>) -> Self {
        Self {
            position,
            rows: PhantomData,
        }
    }
}
