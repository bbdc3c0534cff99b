//! An account's API keys.

use std::time::Duration;

use renderhook_model::{Account, ApiKey, KeyId, KeyStatus, Time};
use renderhook_store::NewKey;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Error, ErrorKind, Found, Page, PageQuery, Result, Service,
    accounts::MAX_NAME_LENGTH,
    accounts::auth::{display_prefix, hash, random_secret},
    input::{check_line, parse_id, present},
};

/// How often a key's use is recorded, and how long a request waits for that.
const USE_INTERVAL: Duration = Duration::from_secs(60);
const USE_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewApiKey {
    #[schema(min_length = 1, max_length = 200)]
    pub name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiKeyPatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(
        nullable = false,
        min_length = 1,
        max_length = 200,
        example = "Production server"
    )]
    pub name: Option<String>,
    /// Only null is accepted: there is no overage.
    pub monthly_overage_cap: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct ApiKeyWithSecret {
    pub id: KeyId,
    pub name: String,
    pub display_prefix: String,
    pub status: KeyStatus,
    pub created_at: Time,
    /// Shown this once.
    pub secret: String,
}

pub(crate) fn new_api_key() -> String {
    random_secret("thirds_sk_v1_")
}

pub(crate) fn stored_key<'a>(name: &'a str, secret: &'a str) -> NewKey<'a> {
    NewKey {
        name,
        hash: hash(secret),
        display_prefix: display_prefix(secret),
    }
}

impl Service {
    pub async fn create_key(
        &self,
        account: &Account,
        request: NewApiKey,
    ) -> Result<ApiKeyWithSecret> {
        check_line("name", &request.name, MAX_NAME_LENGTH)?;
        let secret = new_api_key();
        match self
            .store
            .create_key(account.seq, stored_key(&request.name, &secret))
            .await?
        {
            Some(key) => Ok(ApiKeyWithSecret {
                id: key.id,
                name: key.name,
                display_prefix: key.display_prefix,
                status: key.status,
                created_at: key.created_at,
                secret,
            }),
            None => Err(Error::new(
                ErrorKind::KeyLimitReached,
                "This account has ten active keys. Revoke one first.",
            )),
        }
    }

    pub async fn keys(&self, account: &Account, page: &PageQuery) -> Result<Page<ApiKey>> {
        page.newest_first(
            |key: &ApiKey| key.seq,
            |before, limit| self.store.keys(account.seq, before, limit),
        )
        .await
    }

    pub async fn update_key(
        &self,
        account: &Account,
        id: &str,
        patch: ApiKeyPatch,
    ) -> Result<ApiKey> {
        if patch.monthly_overage_cap.is_some() {
            return Err(Error::not_built("monthly_overage_cap", "overage"));
        }
        if let Some(name) = &patch.name {
            check_line("name", name, MAX_NAME_LENGTH)?;
        }
        let updated =
            self.store
                .update_key(account.seq, parse_id(id)?, patch.name.as_deref(), false);
        updated.await?.or_not_found()
    }

    pub async fn revoke_key(&self, account: &Account, id: &str) -> Result<ApiKey> {
        let revoked = self
            .store
            .update_key(account.seq, parse_id(id)?, None, true);
        revoked.await?.or_not_found()
    }

    /// The request goes on if this fails or is slow, so that reads keep working while the store takes no writes.
    pub(super) async fn note_key_use(&self, key_hash: &[u8], last_used_at: Option<Time>) {
        if last_used_at.is_none_or(|time| time + USE_INTERVAL <= self.now()) {
            // Boxed, so that the usual request does not carry its state.
            let recording = Box::pin(self.store.record_key_use(key_hash));
            tokio::time::timeout(USE_TIMEOUT, recording).await.ok();
        }
    }
}
