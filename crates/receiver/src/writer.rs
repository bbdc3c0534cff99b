//! Group commit. One thread owns the connection, and runs all the work that is waiting in one transaction, so that
//! a single sync to disk covers every request that arrived during the one before.

use std::sync::{Arc, mpsc};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use crate::InboxError;

const MAX_BATCH_SIZE: usize = 1024;

/// Runs inside the transaction, and returns a callback for the result of the commit.
type Work = Box<dyn FnOnce(Result<&Connection, InboxError>) -> OnCommit + Send>;
type OnCommit = Box<dyn FnOnce(Result<(), InboxError>)>;

#[derive(Clone)]
pub(crate) struct Writer(mpsc::Sender<Work>);

impl Writer {
    pub fn start(mut connection: Connection) -> std::io::Result<Writer> {
        let (sender, queue) = mpsc::channel::<Work>();
        std::thread::Builder::new()
            .name("inbox".into())
            .spawn(move || {
                while let Ok(first) = queue.recv() {
                    commit(
                        &mut connection,
                        std::iter::once(first)
                            .chain(queue.try_iter())
                            .take(MAX_BATCH_SIZE),
                    );
                }
            })?;
        Ok(Writer(sender))
    }

    /// Returns once the work is on disk.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, InboxError> {
        let (reply, result) = oneshot::channel();
        let work: Work = Box::new(move |connection| {
            let result = connection.and_then(|connection| Ok(work(connection)?));
            // The caller may have been cancelled.
            Box::new(move |committed| {
                drop(reply.send(result.and_then(|value| committed.map(|()| value))))
            })
        });
        self.0.send(work).map_err(|_| InboxError::Stopped)?;
        result.await.map_err(|_| InboxError::Stopped)?
    }
}

fn commit(connection: &mut Connection, batch: impl Iterator<Item = Work>) {
    let transaction = connection
        .transaction_with_behavior(TransactionBehavior::Immediate)
        .map_err(InboxError::from);
    let callbacks: Vec<_> = batch
        .map(|work| work(transaction.as_deref().map_err(Clone::clone)))
        .collect();
    // If a full disk made SQLite roll back midway, this fails too, and no caller sees its work as committed.
    let committed = transaction.and_then(|transaction| Ok(transaction.commit()?));
    for callback in callbacks {
        callback(committed.clone());
    }
}

impl From<rusqlite::Error> for InboxError {
    fn from(error: rusqlite::Error) -> InboxError {
        InboxError::Storage(Arc::from(error.to_string()))
    }
}
