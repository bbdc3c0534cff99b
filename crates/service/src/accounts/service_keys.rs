//! Keys for the operator's backend, each limited to its scopes.

use std::sync::Arc;

use renderhook_model::{Credential, RequestContext, Scope, ServiceKey};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{MAX_NAME_LENGTH, auth::random_secret, stored_key};
use crate::{
    Error, Found, Page, PageQuery, Result, Service,
    input::{check_line, parse_id},
};

pub(super) const SERVICE_KEY_PREFIX: &str = "renderhook_sk_";

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewServiceKey {
    #[schema(min_length = 1, max_length = 200, example = "Backend")]
    pub name: String,
    /// `publish`: publish events. `accounts`: create, read and update accounts, sign-in links and event types.
    /// `act`: any account's routes, with the `Renderhook-Account` header. `read`: the same, for `GET` only.
    /// `metrics`: `/metrics`.
    #[schema(min_items = 1, example = json!(["publish", "accounts"]))]
    pub scopes: Vec<Scope>,
}

#[derive(Serialize, ToSchema)]
pub struct ServiceKeyWithSecret {
    #[serde(flatten)]
    pub key: ServiceKey,
    /// Shown this once.
    pub secret: String,
}

impl Service {
    pub async fn create_service_key(&self, new: NewServiceKey) -> Result<ServiceKeyWithSecret> {
        check_line("name", &new.name, MAX_NAME_LENGTH)?;
        let mut scopes = Vec::new();
        for scope in new.scopes {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        if scopes.is_empty() {
            let message = "Give at least one scope: publish, accounts, act, read or metrics.";
            return Err(Error::invalid_value("scopes", message));
        }
        let secret = random_secret(SERVICE_KEY_PREFIX);
        let stored = stored_key(&new.name, &secret);
        let key = self.store.create_service_key(stored, &scopes).await?;
        Ok(ServiceKeyWithSecret { key, secret })
    }

    pub async fn service_keys(&self, page: &PageQuery) -> Result<Page<ServiceKey>> {
        page.newest_first(
            |key: &ServiceKey| key.seq,
            |before, limit| self.store.service_keys(before, limit),
        )
        .await
    }

    /// No node accepts it once this returns, nor the links that it made and their sessions.
    pub async fn revoke_service_key(&self, id: &str) -> Result<ServiceKey> {
        let key = self.store.revoke_service_key(parse_id(id)?).await?;
        let key = key.or_not_found()?;
        self.directory.wait_until_seen().await;
        Ok(key)
    }

    /// Refuses a hash that is not an active service key's.
    pub(super) async fn service_key(&self, hash: [u8; 32]) -> Result<Arc<ServiceKey>> {
        let load = || async { Ok(self.store.active_service_key(&hash).await?.map(Arc::new)) };
        let entries = self.directory.entries().await?;
        let key = entries.service_keys.get_or_load(&hash, load).await?;
        let key = key.ok_or_else(Error::unauthorized)?;
        RequestContext::set_credential(Credential::ServiceKey(key.id));
        Ok(key)
    }
}
