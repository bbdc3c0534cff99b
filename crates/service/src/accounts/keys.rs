//! An account's API keys.

use renderhook_model::{Account, ApiKey};
use renderhook_store::NewKey;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Error, ErrorKind, Found, Page, PageQuery, Result, Service,
    accounts::MAX_NAME_LENGTH,
    accounts::auth::{display_prefix, hash, random_secret},
    input::{check_line, parse_id},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewApiKey {
    #[schema(min_length = 1, max_length = 200)]
    pub name: String,
}

#[derive(Serialize, ToSchema)]
pub struct ApiKeyWithSecret {
    #[serde(flatten)]
    pub key: ApiKey,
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
            Some(key) => Ok(ApiKeyWithSecret { key, secret }),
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

    pub async fn revoke_key(&self, account: &Account, id: &str) -> Result<ApiKey> {
        self.store
            .revoke_key(account.seq, parse_id(id)?)
            .await?
            .or_not_found()
    }
}
