//! Whether the inbox can take events, found out by writing to it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::Inbox;

const CHECK_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Health {
    has_failed: AtomicBool,
    /// When the latest check ended. Anyone may ask for one, and each costs a write.
    checked_at: Mutex<Option<Instant>>,
}

impl Health {
    pub fn note_failed_write(&self) {
        self.has_failed.store(true, Relaxed);
    }

    /// A nearly full disk still takes a few bytes, so after a failure only a write of `largest_event` bytes will do.
    pub async fn check(&self, inbox: &Inbox, largest_event: usize) -> bool {
        let mut checked_at = self.checked_at.lock().await;
        if checked_at.is_none_or(|at| at.elapsed() >= CHECK_LIFETIME) {
            let bytes = if self.has_failed.load(Relaxed) {
                largest_event
            } else {
                1
            };
            self.has_failed
                .store(inbox.try_writing(bytes).await.is_err(), Relaxed);
            *checked_at = Some(Instant::now());
        }
        !self.has_failed.load(Relaxed)
    }
}
