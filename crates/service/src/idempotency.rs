//! `Idempotency-Key` on the operations that return a secret: creating an account or a webhook, and rotating.

use renderhook_store::{EarlierRequest, IdempotentRequest};
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Error, Result, Service, input::IdempotencyKey};

impl Service {
    /// The hash is encrypted, because a request may hold a password that could be guessed from a plain one.
    pub(crate) fn idempotent_request(
        &self,
        scope: String,
        key: Option<IdempotencyKey>,
        request: &impl Serialize,
    ) -> Result<Option<IdempotentRequest>> {
        let Some(IdempotencyKey(key)) = key else {
            return Ok(None);
        };
        let mut request = serde_json::to_value(request).map_err(Error::internal)?;
        drop_nulls(&mut request);
        let hash = self
            .master_key
            .seal(&scope, &Sha256::digest(request.to_string()));
        Ok(Some(IdempotentRequest { scope, key, hash }))
    }

    pub(crate) fn require_same_request(
        &self,
        request: Option<&IdempotentRequest>,
        earlier: &EarlierRequest,
    ) -> Result<()> {
        let is_same = request.is_some_and(|IdempotentRequest { scope, hash, .. }| {
            self.master_key.open(scope, hash) == self.master_key.open(scope, &earlier.request_hash)
        });
        is_same
            .then_some(())
            .ok_or_else(Error::idempotency_conflict)
    }
}

/// So that a field that a later release adds changes no stored hash.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}
