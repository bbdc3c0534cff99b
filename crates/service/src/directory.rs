//! A cache of what publishing looks up, so that a service key, an external id and a schema cost no read.
//!
//! It hides no change. A node trusts it for at most [`TRUST_PERIOD`] after reading the store's version, and an
//! operation that raises the version waits that long before it responds.

use std::{
    borrow::Borrow,
    collections::HashMap,
    hash::Hash,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use renderhook_model::{AccountId, ServiceKey};
use renderhook_store::Store;

use crate::Result;

const TRUST_PERIOD: Duration = Duration::from_millis(250);
const MAX_ENTRIES: usize = 100_000;

pub(crate) struct Directory {
    store: Store,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: Arc<Entries>,
    trusted_until: Option<Instant>,
    /// From then on, one request reads the version again while the others carry on.
    renew_at: Option<Instant>,
}

/// What has been looked up since the store had this version.
#[derive(Default)]
pub(crate) struct Entries {
    version: i64,
    /// By the hash of the secret.
    pub(crate) service_keys: Cache<[u8; 32], Arc<ServiceKey>>,
    /// By external id.
    pub(crate) accounts: Cache<String, AccountId>,
    /// By the name of a declared event type.
    pub(crate) schemas: Cache<String, Option<Arc<renderhook_template::Schema>>>,
}

impl Directory {
    pub(crate) fn new(store: Store) -> Self {
        Self {
            store,
            state: Mutex::default(),
        }
    }

    pub(crate) async fn entries(&self) -> Result<Arc<Entries>> {
        let now = Instant::now();
        {
            let mut state = self.state.lock();
            let is_trusted = Some(now) < state.trusted_until;
            if is_trusted && state.renew_at.take_if(|at| *at <= now).is_none() {
                return Ok(state.entries.clone());
            }
        }
        let version = Box::pin(self.store.directory_version()).await?;
        let mut state = self.state.lock();
        if version > state.entries.version {
            state.entries = Arc::new(Entries {
                version,
                ..Entries::default()
            });
        }
        state.trusted_until = state.trusted_until.max(Some(now + TRUST_PERIOD));
        state.renew_at = Some(now + TRUST_PERIOD / 2);
        Ok(state.entries.clone())
    }

    /// Called after a commit that raised the version. When it returns, no node uses what it had cached before.
    pub(crate) async fn wait_until_seen(&self) {
        tokio::time::sleep(TRUST_PERIOD).await;
    }
}

pub(crate) struct Cache<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    /// What does not exist is not cached, so creating something needs no new version.
    pub(crate) async fn get_or_load<Q, Load>(
        &self,
        key: &Q,
        load: impl FnOnce() -> Load,
    ) -> Result<Option<V>>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        Load: Future<Output = Result<Option<V>>>,
    {
        if let Some(found) = self.0.lock().get(key) {
            return Ok(Some(found.clone()));
        }
        let loaded = Box::pin(load()).await?;
        if let Some(value) = &loaded {
            let mut entries = self.0.lock();
            if entries.len() >= MAX_ENTRIES {
                entries.clear();
            }
            entries.insert(key.to_owned(), value.clone());
        }
        Ok(loaded)
    }
}
