//! Group commit. One thread owns the connection, and runs all the work that is waiting in one transaction, so that
//! a single sync to disk answers every request that arrived during the one before.

use std::sync::{Arc, mpsc};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use crate::InboxError;

const LARGEST_BATCH: usize = 1024;

/// Runs inside the transaction, and returns what to do once its fate is known.
type Work = Box<dyn FnOnce(Result<&Connection, InboxError>) -> Answer + Send>;
type Answer = Box<dyn FnOnce(Result<(), InboxError>)>;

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
                            .take(LARGEST_BATCH),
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
        let (reply, answer) = oneshot::channel();
        let work: Work = Box::new(move |connection| {
            let result = connection.and_then(|connection| Ok(work(connection)?));
            // The caller may have hung up.
            Box::new(move |committed| {
                drop(reply.send(result.and_then(|value| committed.map(|()| value))))
            })
        });
        self.0.send(work).map_err(|_| InboxError::Stopped)?;
        answer.await.map_err(|_| InboxError::Stopped)?
    }
}

fn commit(connection: &mut Connection, batch: impl Iterator<Item = Work>) {
    let transaction = connection
        .transaction_with_behavior(TransactionBehavior::Immediate)
        .map_err(InboxError::from);
    let answers: Vec<_> = batch
        .map(|work| work(transaction.as_deref().map_err(Clone::clone)))
        .collect();
    // If a full disk made SQLite roll back midway, this fails too, and nobody is told that their work is safe.
    let committed = transaction.and_then(|transaction| Ok(transaction.commit()?));
    for answer in answers {
        answer(committed.clone());
    }
}

impl From<rusqlite::Error> for InboxError {
    fn from(error: rusqlite::Error) -> InboxError {
        InboxError::Storage(Arc::from(error.to_string()))
    }
}
