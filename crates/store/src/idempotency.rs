//! Idempotency keys of the operations that have no column for one. A key commits with what its request made.

use renderhook_model::{AccountSeq, Time};
use serde::Deserialize;

use crate::{db::params, error::Result, tx::Tx};

pub struct IdempotentRequest {
    /// The operation, and whose it is. A key means nothing outside its scope.
    pub scope: String,
    pub key: String,
    /// Encrypted.
    pub hash: Vec<u8>,
}

/// The first request with a key.
#[derive(Deserialize)]
pub struct EarlierRequest {
    #[serde(with = "serde_bytes")]
    pub request_hash: Vec<u8>,
    /// The key of the account or the webhook that it made or changed.
    pub object: i64,
    pub secret_prefix: Option<String>,
    pub created_at: Time,
}

pub enum Idempotent<T> {
    Done(T),
    /// The key has been used, and nothing was changed.
    Repeat(EarlierRequest),
}

impl Tx<'_> {
    /// A key ends with its object, which is a row of `table`.
    pub(crate) async fn earlier_request(
        &mut self,
        request: Option<&IdempotentRequest>,
        table: &str,
    ) -> Result<Option<EarlierRequest>> {
        let Some(request) = request else {
            return Ok(None);
        };
        let sql = format!(
            "SELECT * FROM idempotent_requests r WHERE scope = $1 AND idempotency_key = $2
             AND EXISTS (SELECT 1 FROM {table} WHERE seq = r.object)"
        );
        self.find(&sql, &params![&request.scope, &request.key])
            .await
    }

    pub(crate) fn remember_request(
        &mut self,
        request: Option<&IdempotentRequest>,
        account: AccountSeq,
        object: i64,
        secret_prefix: Option<&str>,
    ) -> Result<()> {
        let Some(IdempotentRequest { scope, key, hash }) = request else {
            return Ok(());
        };
        let sql = "DELETE FROM idempotent_requests WHERE scope = $1 AND idempotency_key = $2";
        self.defer(sql, &params![scope, key])?;
        let sql = "INSERT INTO idempotent_requests (scope, idempotency_key, request_hash, account, object, secret_prefix, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let values = params![
            scope,
            key,
            &hash[..],
            account,
            object,
            secret_prefix,
            self.now
        ];
        self.defer(sql, &values)
    }
}
