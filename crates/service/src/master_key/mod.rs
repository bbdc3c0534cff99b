//! The key that encrypts stored secrets and signs links, and its replacement.

mod key;
mod rotation;

use std::{
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

pub use key::Key;
use renderhook_model::{Time, download_token};
use renderhook_store::MasterKeyIds;
pub use rotation::KeyRotation;
use tokio_util::task::TaskTracker;

use crate::Service;

/// The master key, and the previous one if it was given. Either one reads. Clones share everything.
#[derive(Clone)]
pub struct MasterKey(Arc<Keys>);

struct Keys {
    current: Key,
    previous: Option<Key>,
    /// Set until every node has the current key.
    writes_with_previous: AtomicBool,
    /// Requests that began while that was set.
    previous_writers: TaskTracker,
}

impl MasterKey {
    pub fn new(current: Key, previous: Option<Key>) -> Self {
        Self(Arc::new(Keys {
            previous: previous.filter(|previous| previous.id() != current.id()),
            current,
            writes_with_previous: AtomicBool::new(false),
            previous_writers: TaskTracker::new(),
        }))
    }

    pub(crate) fn ids(&self) -> MasterKeyIds<'_> {
        let keys = &self.0;
        MasterKeyIds {
            current: keys.current.id(),
            previous: keys.previous.as_ref().map(Key::id),
            uses_previous: keys.writes_with_previous.load(SeqCst)
                || !keys.previous_writers.is_empty(),
        }
    }

    /// Whether either key has this id.
    pub fn has(&self, id: &[u8]) -> bool {
        self.reading_keys().any(|key| key.id() == id)
    }

    /// A tag that is valid for this purpose alone.
    pub(crate) fn sign(&self, purpose: &str, message: &[u8]) -> [u8; 32] {
        self.writing_key().sign(purpose, message)
    }

    /// The tags to accept. Compare them in constant time.
    pub(crate) fn valid_tags(&self, purpose: &str, message: &[u8]) -> Vec<[u8; 32]> {
        let tags = self.reading_keys().map(|key| key.sign(purpose, message));
        tags.collect()
    }

    /// The id and the deadline in a link that was signed for this purpose.
    pub(crate) fn read_link<Id: FromStr>(&self, purpose: &str, token: &str) -> Option<(Id, Time)> {
        self.reading_keys()
            .find_map(|key| download_token::read(token, |claims| key.sign(purpose, claims)))
    }

    /// The result opens only for the same `row`. Whatever column holds it belongs in `SEALED_COLUMNS`.
    pub(crate) fn seal(&self, row: &str, plaintext: &[u8]) -> Vec<u8> {
        self.writing_key().seal(row, plaintext)
    }

    pub(crate) fn open(&self, row: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        self.reading_keys().find_map(|key| key.open(row, sealed))
    }

    fn reading_keys(&self) -> impl Iterator<Item = &Key> {
        [&self.0.current].into_iter().chain(&self.0.previous)
    }

    fn writing_key(&self) -> &Key {
        match &self.0.previous {
            Some(previous) if self.0.writes_with_previous.load(SeqCst) => previous,
            _ => &self.0.current,
        }
    }

    /// Returns once nothing that was encrypted with the previous key can still be on its way to the store.
    async fn switch_to_current(&self) {
        self.0.writes_with_previous.store(false, SeqCst);
        self.0.previous_writers.close();
        self.0.previous_writers.wait().await;
    }
}

impl Service {
    /// To be held for the whole of a request that may write, so that a key rotation waits for what it encrypts.
    pub fn hold_master_key(&self) -> Option<impl Send + use<>> {
        let keys = &self.master_key.0;
        keys.previous.as_ref()?;
        // Taken first, so that a switch either sees the token, or is seen.
        let token = keys.previous_writers.token();
        keys.writes_with_previous.load(SeqCst).then_some(token)
    }
}
