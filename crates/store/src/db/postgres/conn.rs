//! One PostgreSQL connection, which pipelines its statements.

use std::{error::Error as _, pin::pin, time::Duration};

use futures_util::{TryStreamExt, future::try_join_all};
use tokio_postgres::{
    error::SqlState,
    types::{ToSql, Type},
};

use crate::{
    db::{
        row::{Cell, Output},
        value::{Params, Value, placeholders},
    },
    error::{Error, Result},
};

type Object = deadpool::managed::Object<super::manager::Manager>;

/// A server that is silent for this long is treated as gone.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(15);

/// Each statement after a lock must see what the previous holder wrote, hence the isolation level.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

pub(crate) struct Conn {
    client: Option<Box<Object>>,
    /// Statements that have not been sent yet.
    queue: Vec<Statement>,
    after_commit: Vec<Statement>,
    transaction: Transaction,
}

#[derive(Clone, Copy, PartialEq)]
enum Transaction {
    None,
    /// Its BEGIN goes with the first statements.
    Unsent,
    Open,
    /// PostgreSQL would take a COMMIT, roll back, and report no error.
    Failed,
}

struct Statement {
    sql: String,
    types: Vec<Type>,
    values: Vec<Box<dyn ToSql + Sync + Send>>,
    may_fail: bool,
}

impl Conn {
    pub(super) fn new(client: Object) -> Self {
        Self {
            client: Some(Box::new(client)),
            queue: Vec::new(),
            after_commit: Vec::new(),
            transaction: Transaction::None,
        }
    }

    pub(super) fn begin(mut self) -> Self {
        self.transaction = Transaction::Unsent;
        self
    }

    /// Returns its place among the outputs of the next flush.
    pub(in crate::db) fn enqueue(&mut self, sql: &str, params: Params<'_>) -> usize {
        self.queue.push(Statement::new(sql, params));
        self.queue.len() - 1
    }

    /// Runs the queued statements in one round trip.
    pub(in crate::db) async fn flush(&mut self) -> Result<Vec<Output>> {
        let mut statements = std::mem::take(&mut self.queue);
        let begins = self.transaction == Transaction::Unsent;
        match self.transaction {
            Transaction::None => return self.run(&statements).await,
            Transaction::Failed => return Err(Error::fault("an earlier statement failed")),
            Transaction::Unsent => statements.insert(0, Statement::new(BEGIN, Params::One(&[]))),
            Transaction::Open => {}
        }
        self.transaction = Transaction::Failed;
        let mut outputs = self.run(&statements).await?;
        self.transaction = Transaction::Open;
        Ok(outputs.split_off(usize::from(begins)))
    }

    pub(in crate::db) fn after_commit(&mut self, sql: &str, params: Params<'_>) {
        let statement = Statement::new(sql, params);
        self.after_commit.push(Statement {
            may_fail: true,
            ..statement
        });
    }

    pub(in crate::db) async fn commit(&mut self) -> Result<Vec<Output>> {
        self.enqueue("COMMIT", Params::One(&[]));
        self.queue.append(&mut self.after_commit);
        let outputs = self.flush().await?;
        self.transaction = Transaction::None;
        Ok(outputs)
    }

    /// Has no timeout: a migration takes as long as its tables are large.
    pub(in crate::db) async fn define(&mut self, ddl: &str) -> Result<()> {
        let ddl = uncomment(ddl)
            .replace("INTEGER", "BIGINT")
            .replace("BLOB", "BYTEA")
            .replace("WITHOUT ROWID", "");
        Ok(self.client()?.batch_execute(&ddl).await?)
    }

    async fn run(&mut self, statements: &[Statement]) -> Result<Vec<Output>> {
        self.with_timeout(async |client| {
            // All are prepared before any is sent, or one that is cached would overtake one that is not.
            let mut prepared = Vec::with_capacity(statements.len());
            for Statement { sql, types, .. } in statements {
                prepared.push(client.prepare_typed_cached(sql, types).await?);
            }
            // Each request is sent when its future is first polled, and they are polled in order.
            let mut requests = Vec::with_capacity(statements.len());
            for (statement, prepared) in statements.iter().zip(prepared) {
                requests.push(async move {
                    match statement.run(client, prepared).await {
                        Err(error) if statement.may_fail => {
                            tracing::warn!(%error, "a statement failed after its transaction");
                            Ok(Output::default())
                        }
                        output => output,
                    }
                });
            }
            try_join_all(requests).await
        })
        .await
    }

    fn client(&self) -> Result<&Object> {
        let client = self.client.as_deref();
        client.ok_or_else(|| Error::unavailable("the connection was lost"))
    }

    async fn with_timeout<T>(&mut self, work: impl AsyncFnOnce(&Object) -> Result<T>) -> Result<T> {
        let outcome = tokio::time::timeout(RESPONSE_TIMEOUT, work(self.client()?)).await;
        outcome.unwrap_or_else(|_| {
            drop(self.client.take().map(|client| Object::take(*client)));
            Err(Error::unavailable("PostgreSQL did not respond in time"))
        })
    }
}

impl Drop for Conn {
    fn drop(&mut self) {
        if matches!(self.transaction, Transaction::Open | Transaction::Failed)
            && let Some(client) = self.client.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            // The pool gets the connection back only after this, so no transaction can start inside the old one.
            let mut conn = Conn::new(*client);
            runtime.spawn(async move {
                conn.with_timeout(async |client| Ok(client.batch_execute("ROLLBACK").await?))
                    .await
            });
        }
    }
}

impl Statement {
    fn new(sql: &str, params: Params<'_>) -> Self {
        let sql = uncomment(sql);
        match params {
            Params::One(values) => Self::bound(sql, values.iter().map(scalar)),
            Params::Rows { values, width } => {
                let arrays = placeholders("$", width);
                let columns = placeholders("column", width);
                let rows = format!("SELECT * FROM unnest({arrays}) AS given ({columns})");
                let sql = sql
                    .replace("IN {rows}", "IN ({rows})")
                    .replace("{rows}", &rows);
                Self::bound(
                    sql,
                    (0..width).map(|column| array(&values[column..], width)),
                )
            }
        }
    }

    fn bound(sql: String, params: impl Iterator<Item = Bound>) -> Self {
        let (types, values) = params.unzip();
        Self {
            sql,
            types,
            values,
            may_fail: false,
        }
    }

    async fn run(&self, client: &Object, prepared: tokio_postgres::Statement) -> Result<Output> {
        let mut values = Vec::<&(dyn ToSql + Sync)>::with_capacity(self.values.len());
        for value in &self.values {
            values.push(&**value);
        }
        let mut rows = pin!(client.query_raw(&prepared, values).await?);
        let mut output = Output::default();
        while let Some(row) = rows.try_next().await? {
            if output.columns.is_empty() {
                output.columns = row
                    .columns()
                    .iter()
                    .map(|column| column.name().into())
                    .collect();
            }
            for index in 0..row.len() {
                output.cells.push(cell(&row, index).map_err(Error::fault)?);
            }
        }
        output.changed = rows.rows_affected().unwrap_or(0);
        Ok(output)
    }
}

/// Turns on the parts that SQLite reads as comments.
fn uncomment(sql: &str) -> String {
    match sql.contains("postgres:") {
        true => sql
            .replace("-- postgres: ", "")
            .replace("/* postgres:", "")
            .replace("*/", ""),
        false => sql.into(),
    }
}

type Bound = (Type, Box<dyn ToSql + Sync + Send>);

fn scalar(value: &Value<'_>) -> Bound {
    match value {
        Value::Int(number) => (Type::INT8, Box::new(*number)),
        Value::Text(text) => (Type::TEXT, Box::new(text.as_deref().map(String::from))),
        Value::Blob(bytes) => (Type::BYTEA, Box::new(bytes.map(Vec::from))),
    }
}

/// The column that starts at `values[0]`, as one array.
fn array(values: &[Value<'_>], width: usize) -> Bound {
    let mut numbers = Vec::new();
    let mut texts = Vec::new();
    let mut blobs = Vec::new();
    for value in values.iter().step_by(width) {
        match value {
            Value::Int(number) => numbers.push(*number),
            Value::Text(text) => texts.push(text.as_deref().map(String::from)),
            Value::Blob(bytes) => blobs.push(bytes.map(Vec::from)),
        }
    }
    match values[0] {
        Value::Int(_) => (Type::INT8_ARRAY, Box::new(numbers)),
        Value::Text(_) => (Type::TEXT_ARRAY, Box::new(texts)),
        Value::Blob(_) => (Type::BYTEA_ARRAY, Box::new(blobs)),
    }
}

fn cell(
    row: &tokio_postgres::Row,
    index: usize,
) -> std::result::Result<Cell, tokio_postgres::Error> {
    let cell = match *row.columns()[index].type_() {
        Type::INT8 => row.try_get::<_, Option<i64>>(index)?.map(Cell::Int),
        Type::INT4 => row
            .try_get::<_, Option<i32>>(index)?
            .map(i64::from)
            .map(Cell::Int),
        Type::BOOL => row
            .try_get::<_, Option<bool>>(index)?
            .map(i64::from)
            .map(Cell::Int),
        Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.map(Cell::Blob),
        Type::VOID => None,
        _ => row.try_get::<_, Option<String>>(index)?.map(Cell::Text),
    };
    Ok(cell.unwrap_or_default())
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(reported) = error.as_db_error() else {
            return match error.source() {
                Some(cause) => Self::Unavailable(format!("{error}: {cause}")),
                None => Self::unavailable(error),
            };
        };
        if [
            SqlState::LOCK_NOT_AVAILABLE,
            SqlState::T_R_DEADLOCK_DETECTED,
        ]
        .contains(reported.code())
        {
            return Self::LockTimeout;
        }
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
