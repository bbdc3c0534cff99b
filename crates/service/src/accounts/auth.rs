//! Who a key belongs to.

use std::sync::Arc;

use renderhook_model::{Account, AccountStatus, Credential, RequestContext, Scope, ServiceKey};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::service_keys::SERVICE_KEY_PREFIX;
use crate::{Error, ErrorKind, Result, Service};

#[derive(Debug, Clone)]
pub enum Caller {
    /// Always an active one.
    Account(Account),
    Operator,
    /// A service key that names no account.
    Service(Arc<ServiceKey>),
    /// A service key or the operator key, acting for this active account.
    Acting(Account),
}

pub(crate) struct Credentials {
    operator: [u8; 32],
    publish: Option<[u8; 32]>,
}

impl Credentials {
    pub(crate) fn new(operator: &SecretString, publish: Option<&SecretString>) -> Self {
        Self {
            operator: hash(operator.expose_secret()),
            publish: publish.map(|key| hash(key.expose_secret())),
        }
    }
}

/// Keys and tokens are long and random, so a plain hash is all that they need.
pub(crate) fn hash(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

/// A new key, token or signing secret: `prefix` and 64 hex characters.
pub fn random_secret(prefix: &str) -> String {
    format!("{prefix}{}", hex::encode(rand::random::<[u8; 32]>()))
}

/// Enough of a secret to tell it from others in a list.
pub(crate) fn display_prefix(secret: &str) -> &str {
    &secret[..secret.len() - 56]
}

pub(crate) fn require_active(account: Option<Account>) -> Result<Account> {
    if let Some(account) = &account {
        RequestContext::set_account(account.id);
    }
    match account {
        None => Err(Error::unauthorized()),
        Some(account) if account.status == AccountStatus::Suspended => Err(Error::suspended()),
        Some(account) => Ok(account),
    }
}

impl Service {
    /// For an API key, a service key or the operator key.
    pub async fn authenticate(&self, key: &str) -> Result<Caller> {
        let key_hash = hash(key);
        if key.starts_with(SERVICE_KEY_PREFIX) && !self.is_operator(&key_hash) {
            return self.service_key(key_hash).await.map(Caller::Service);
        }
        self.authenticate_hash(&key_hash).await
    }

    /// Gives the service key, or `None` for the operator key and, if `or_publisher` is set, the publish key.
    /// Those two need no store, so the operator can read metrics while it is down.
    pub async fn authenticate_operator(
        &self,
        key: &str,
        or_publisher: bool,
    ) -> Result<Option<Arc<ServiceKey>>> {
        let key_hash = hash(key);
        let publish_key = self.credentials.publish.filter(|_| or_publisher);
        if publish_key.is_some_and(|known| known.ct_eq(&key_hash).into()) {
            return Ok(None);
        }
        if self.is_operator(&key_hash) {
            RequestContext::set_credential(Credential::Operator);
            return Ok(None);
        }
        match key.starts_with(SERVICE_KEY_PREFIX) {
            true => self.service_key(key_hash).await.map(Some),
            false => Err(Error::unauthorized()),
        }
    }

    /// `account` is an id or an external id, and is looked up only for a caller that has `scope`.
    pub async fn act_for(&self, caller: Caller, scope: Scope, account: &str) -> Result<Caller> {
        match caller {
            Caller::Operator => {}
            Caller::Service(key) if key.allows(scope) => {}
            Caller::Service(_) => return Err(Error::missing_scope(scope)),
            Caller::Account(_) | Caller::Acting(_) => return Err(Error::cannot_act()),
        }
        let account = self
            .account(account)
            .await
            .map_err(|error| match error.kind {
                ErrorKind::NotFound => error.with_message(
                    "No account has the id or the external id in the Renderhook-Account header.",
                ),
                _ => error,
            })?;
        require_active(Some(account)).map(Caller::Acting)
    }

    pub(crate) async fn authenticate_hash(&self, key_hash: &[u8]) -> Result<Caller> {
        if self.is_operator(key_hash) {
            RequestContext::set_credential(Credential::Operator);
            return Ok(Caller::Operator);
        }
        let found = self.store.account_of_key(key_hash).await?;
        if let Some(found) = &found {
            RequestContext::set_credential(Credential::ApiKey(found.key_id));
            self.note_key_use(key_hash, found.last_used_at).await;
        }
        require_active(found.map(|found| found.account)).map(Caller::Account)
    }

    fn is_operator(&self, key_hash: &[u8]) -> bool {
        self.credentials.operator.ct_eq(key_hash).into()
    }
}
