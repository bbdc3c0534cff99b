//! `Idempotency-Key` on the operations that return a secret: creating an account or a webhook, and rotating.

use renderhook_store::{EarlierRequest, IdempotentRequest};
use serde::Serialize;
use serde_json::Value;

use crate::{Error, Result, Service, input::IdempotencyKey};

impl Service {
    /// The hash is keyed, because a request may hold a password that could be guessed from a plain one.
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
            .sign("idempotency", request.to_string().as_bytes());
        Ok(Some(IdempotentRequest {
            scope,
            key,
            hash: hash.into(),
        }))
    }
}

/// So that a field that a later release adds changes no stored hash.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

pub(crate) fn require_same_request(
    request: Option<&IdempotentRequest>,
    earlier: &EarlierRequest,
) -> Result<()> {
    match request.is_some_and(|request| request.hash == earlier.request_hash) {
        true => Ok(()),
        false => Err(Error::idempotency_conflict()),
    }
}
