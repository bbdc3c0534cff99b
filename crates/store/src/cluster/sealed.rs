//! Every column that is encrypted with the master key, and how its values move to another key.

use std::collections::HashSet;

use renderhook_model::AccountSeq;
use serde::Deserialize;

use crate::{
    db::{
        params,
        steps::{ROWS_PER_STEP, rows_in_step},
    },
    error::Result,
    store::Store,
    tx::locks::AccountRef,
};

pub struct SealedColumn {
    pub table: &'static str,
    pub column: &'static str,
    /// An indexed integer. It need not be unique.
    key: &'static str,
    /// These two are expressions on the row `t`.
    account: &'static str,
    /// The text that a value is bound to. It must be what the service encrypts the value with.
    context: &'static str,
}

/// A new encrypted column must be listed here, or its values are lost with the old key.
/// A rotation moves a `secret` to `previous_secret`, so they are in that order.
#[rustfmt::skip]
pub const SEALED_COLUMNS: &[SealedColumn] = &[
    SealedColumn { table: "webhooks", column: "secret", key: "seq", account: "t.account", context: "t.id" },
    SealedColumn { table: "webhooks", column: "previous_secret", key: "seq", account: "t.account", context: "t.id" },
    SealedColumn { table: "webhooks", column: "headers", key: "seq", account: "t.account", context: "t.id || '/headers'" },
    SealedColumn { table: "idempotent_requests", column: "request_hash", key: "created_at", account: "t.account", context: "t.scope" },
    SealedColumn {
        table: "job_inputs", column: "sealed", key: "job",
        account: "(SELECT account FROM jobs WHERE seq = t.job)",
        context: "(SELECT 'job ' || salt FROM jobs WHERE seq = t.job)",
    },
    SealedColumn {
        table: "batch_designs", column: "sealed", key: "batch",
        account: "(SELECT account FROM batches WHERE seq = t.batch)",
        context: "(SELECT id FROM batches WHERE seq = t.batch)",
    },
    SealedColumn {
        table: "batch_rows", column: "sealed", key: "job",
        account: "(SELECT account FROM batches WHERE seq = t.batch)",
        context: "(SELECT id FROM batches WHERE seq = t.batch) || '/' || t.position",
    },
];

#[derive(Deserialize)]
struct Found {
    row_key: i64,
    bytes: usize,
}

#[derive(Deserialize)]
struct SealedValue {
    row_key: i64,
    account: AccountSeq,
    context: String,
    #[serde(with = "serde_bytes")]
    sealed: Vec<u8>,
}

impl Store {
    /// Passes some values that start with `key_id`, in rows after `after`, through `reencrypt` with their contexts.
    /// Returns where to continue from, or `None` at the end. A value that changes meanwhile is left as it is.
    pub async fn reencrypt_some(
        &self,
        sealed: &SealedColumn,
        key_id: &[u8],
        after: i64,
        mut reencrypt: impl FnMut(&str, &[u8]) -> Option<Vec<u8>>,
    ) -> Result<Option<i64>> {
        let SealedColumn {
            table,
            column,
            key,
            account,
            context,
        } = sealed;
        let rows = format!(
            "FROM {table} t WHERE {key} > $1 AND substr({column}, 1, {}) = $2",
            key_id.len()
        );
        let mut conn = self.read().await?;
        let sql = format!(
            "SELECT {key} AS row_key, length({column}) AS bytes {rows} ORDER BY {key} LIMIT $3"
        );
        let step = params![after, key_id, ROWS_PER_STEP];
        let found: Vec<Found> = conn.query(&sql, &step).await?;
        let count = rows_in_step(found.iter().map(|row| row.bytes));
        let Some(last) = found[..count].last().map(|row| row.row_key) else {
            return Ok(None);
        };
        let sql = format!(
            "SELECT {key} AS row_key, {account} AS account, {context} AS context, {column} AS sealed {rows} AND {key} <= $3"
        );
        let values: Vec<SealedValue> = conn.query(&sql, &params![after, key_id, last]).await?;
        drop(conn);

        let renewed = values
            .iter()
            .map(|old| reencrypt(&old.context, &old.sealed));
        let renewed: Vec<_> = renewed.collect();
        let changes = values
            .iter()
            .zip(&renewed)
            .filter_map(|(old, new)| Some(params![old.row_key, &old.sealed[..], new.as_deref()?]));
        let changes: Vec<_> = changes.collect();
        let accounts = values.iter().map(|value| AccountRef::Seq(value.account));
        let accounts: HashSet<_> = accounts.collect();
        let mut tx = self.begin_unlocked().await?;
        // A transaction that has read a whole row, and writes it back, would undo the change.
        tx.lock_accounts(&Vec::from_iter(accounts), 0)?;
        let sql = format!(
            "UPDATE {table} SET {column} = r.column3 FROM ({{rows}}) AS r WHERE {key} = r.column1 AND {column} = r.column2"
        );
        tx.defer_rows(&sql, &changes)?;
        tx.commit().await?;
        Ok(Some(last))
    }
}
