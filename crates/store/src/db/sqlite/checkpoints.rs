//! Copies large bodies from SQLite's log into its main file beside the writer, rather than in its way.
//!
//! The writer still checkpoints when the log is long, since only it can start the log over, but then finds little left.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::{SyncSender, sync_channel},
    },
    thread::JoinHandle,
};

use parking_lot::Mutex;
use rusqlite::Connection;

use crate::{db::value::Value, error::Result};

const BYTES_PER_CHECKPOINT: usize = 4 << 20;

pub(super) struct Checkpoints {
    written: AtomicUsize,
    thread: Mutex<Option<(SyncSender<()>, JoinHandle<()>)>>,
}

impl Checkpoints {
    pub(super) fn start(connection: Connection) -> Result<Arc<Self>> {
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA checkpoint_fullfsync = ON")?;
        // Requests are not queued, so the writer's own checkpoint can run between any two of these.
        let (request, requests) = sync_channel(0);
        let thread = std::thread::Builder::new()
            .name("store-checkpoint".into())
            .spawn(move || {
                for () in requests {
                    // What is not copied stays in the log, and the writer reports a disk that is failing.
                    connection
                        .execute_batch("PRAGMA wal_checkpoint(PASSIVE)")
                        .ok();
                }
            })?;
        Ok(Arc::new(Self {
            written: AtomicUsize::new(0),
            thread: Mutex::new(Some((request, thread))),
        }))
    }

    pub(super) fn count(&self, values: &[Value<'_>]) {
        let size = |value: &Value| {
            if let Value::Blob(Some(bytes)) = value {
                bytes.len()
            } else {
                0
            }
        };
        self.written
            .fetch_add(values.iter().map(size).sum(), Relaxed);
    }

    pub(super) fn start_if_due(&self) {
        let is_due = self.written.load(Relaxed) >= BYTES_PER_CHECKPOINT;
        if is_due
            && self
                .thread
                .lock()
                .as_ref()
                .is_some_and(|(request, _)| request.try_send(()).is_ok())
        {
            self.written.store(0, Relaxed);
        }
    }

    pub(super) fn stop(&self) {
        if let Some((request, thread)) = self.thread.lock().take() {
            drop(request);
            thread.join().ok();
        }
    }
}
