//! Who a key belongs to.

use renderhook_model::{Account, AccountStatus};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{Error, Result, Service};

#[derive(Debug, Clone)]
pub enum Caller {
    /// Always an active one.
    Account(Account),
    Operator,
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
    match account {
        None => Err(Error::unauthorized()),
        Some(account) if account.status == AccountStatus::Suspended => Err(Error::suspended()),
        Some(account) => Ok(account),
    }
}

impl Service {
    /// For an API key or the operator key.
    pub async fn authenticate(&self, key: &str) -> Result<Caller> {
        self.authenticate_hash(&hash(key)).await
    }

    pub(crate) async fn authenticate_hash(&self, key_hash: &[u8]) -> Result<Caller> {
        if self.credentials.operator.ct_eq(key_hash).into() {
            return Ok(Caller::Operator);
        }
        require_active(self.store.account_of_key(key_hash).await?).map(Caller::Account)
    }

    /// Needs no store, so that the operator can read metrics while it is down.
    pub fn is_operator(&self, key: &str) -> bool {
        self.credentials.operator.ct_eq(&hash(key)).into()
    }

    pub fn may_publish(&self, key: &str) -> bool {
        let key_hash = hash(key);
        self.credentials
            .publish
            .iter()
            .chain([&self.credentials.operator])
            .any(|known| known.ct_eq(&key_hash).into())
    }
}
