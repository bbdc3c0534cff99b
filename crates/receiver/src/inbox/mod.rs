//! The durable inbox: a SQLite table of events.

mod report;

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use renderhook_model::JobId;
use rusqlite::{Connection, OpenFlags, params};
use tokio::sync::Notify;

use crate::event::{Event, Subject};
use crate::since_epoch;
use crate::writer::Writer;

pub use report::{Entry, InboxReport, Status};

const DATABASE: &str = "inbox.sqlite";
const LOCK: &str = "inbox.lock";
const EXPIRY_BATCH: usize = 500;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS events (
        seq         INTEGER PRIMARY KEY,
        id          TEXT NOT NULL UNIQUE,
        type        TEXT NOT NULL,
        job_id      TEXT,
        state       TEXT NOT NULL,              -- waiting, collected, failed or noted
        detail      TEXT,                       -- the file's path, or what stood in the way
        tries       INTEGER NOT NULL DEFAULT 0,
        faults      INTEGER NOT NULL DEFAULT 0, -- the tries that count towards giving up
        received_at INTEGER NOT NULL,           -- Unix milliseconds
        turn_at     INTEGER NOT NULL,           -- the next try while it waits, and afterwards when it was settled
        body        BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS events_by_turn ON events (state, turn_at);
    CREATE TABLE IF NOT EXISTS write_check (id INTEGER PRIMARY KEY, filler BLOB);";

#[derive(Clone, Debug, thiserror::Error)]
pub enum InboxError {
    #[error("another receiver is using this folder")]
    InUse,
    #[error("no receiver has used this folder")]
    Missing,
    #[error("the inbox's writer has stopped")]
    Stopped,
    #[error("{0}")]
    Storage(Arc<str>),
}

impl From<io::Error> for InboxError {
    fn from(error: io::Error) -> InboxError {
        InboxError::Storage(error.to_string().into())
    }
}

/// An event whose job is due to be read.
pub(crate) struct Task {
    pub seq: i64,
    pub event_id: String,
    pub job: JobId,
    pub tries: u32,
    pub faults: u32,
    pub due_in: Duration,
}

pub(crate) enum Outcome {
    Collected {
        file: String,
    },
    Failed {
        why: String,
    },
    Later {
        why: String,
        wait: Duration,
        is_fault: bool,
    },
}

/// The running receiver's handle.
#[derive(Clone)]
pub struct Inbox {
    writer: Writer,
    /// Wakes the collector for a new job.
    pub(crate) arrival: Arc<Notify>,
    _lock: Arc<File>,
}

impl Inbox {
    /// Creates the folder if need be, and locks it, so that no second collector runs each program again.
    pub fn open(folder: &Path) -> Result<Inbox, InboxError> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        let private = |name| {
            File::options()
                .create(true)
                .append(true)
                .mode(0o600)
                .open(folder.join(name))
        };
        let lock = private(LOCK)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => InboxError::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        private(DATABASE)?;

        let connection = connect(folder)?;
        connection.execute_batch(SCHEMA)?;
        // A restart often follows a repair, such as a new key, so every waiting event becomes due now.
        connection.execute(
            "UPDATE events SET turn_at = ?1 WHERE state = 'waiting' AND turn_at > ?1",
            [now()],
        )?;
        Ok(Inbox {
            writer: Writer::start(connection)?,
            arrival: Arc::default(),
            _lock: Arc::new(lock),
        })
    }

    /// Returns once the event is on disk, whether from this call or an earlier one.
    pub(crate) async fn accept(&self, event: Event) -> Result<(), InboxError> {
        let arrival = self.arrival.clone();
        let insert = move |connection: &Connection| {
            let (state, job, detail) = match &event.subject {
                Subject::Job(job) => ("waiting", Some(job.to_string()), None),
                Subject::Test => ("noted", None, Some("a test event")),
                Subject::OtherType => ("noted", None, None),
                Subject::MalformedJob => {
                    ("failed", None, Some("the event names no well-formed job"))
                }
            };
            let sql =
                "INSERT INTO events (id, type, job_id, state, detail, received_at, turn_at, body)
                       VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7) ON CONFLICT (id) DO NOTHING";
            let row = params![
                event.id,
                event.kind,
                job,
                state,
                detail,
                now(),
                &event.body[..]
            ];
            if connection.prepare_cached(sql)?.execute(row)? == 1 && job.is_some() {
                // The collector's query queues behind this insert, so it need not wait for the commit.
                arrival.notify_one();
            }
            Ok(())
        };
        self.writer.run(insert).await
    }

    /// Commits that many bytes to disk, in place of those of the previous call.
    pub(crate) async fn try_writing(&self, bytes: usize) -> Result<(), InboxError> {
        let sql = "REPLACE INTO write_check (id, filler) VALUES (1, randomblob(?1))";
        self.writer
            .run(move |connection| connection.execute(sql, [bytes as i64]).map(drop))
            .await
    }

    /// The waiting events that are due first.
    pub(crate) async fn next_tasks(&self, limit: usize) -> Result<Vec<Task>, InboxError> {
        let select = move |connection: &Connection| {
            let sql = "SELECT seq, id, job_id, tries, faults, max(turn_at - ?1, 0) FROM events
                       WHERE state = 'waiting' ORDER BY turn_at LIMIT ?2";
            let mut statement = connection.prepare_cached(sql)?;
            let tasks = statement.query_map([now(), limit as i64], |row| {
                Ok(Task {
                    seq: row.get(0)?,
                    event_id: row.get(1)?,
                    job: row
                        .get::<_, String>(2)?
                        .parse()
                        .map_err(|_| rusqlite::Error::InvalidQuery)?,
                    tries: row.get(3)?,
                    faults: row.get(4)?,
                    due_in: Duration::from_millis(row.get::<_, i64>(5)?.unsigned_abs()),
                })
            })?;
            tasks.collect()
        };
        self.writer.run(select).await
    }

    pub(crate) async fn record(&self, seq: i64, outcome: Outcome) -> Result<(), InboxError> {
        let (state, detail, wait, is_fault) = match outcome {
            Outcome::Collected { file } => ("collected", file, Duration::ZERO, false),
            Outcome::Failed { why } => ("failed", why, Duration::ZERO, false),
            Outcome::Later {
                why,
                wait,
                is_fault,
            } => ("waiting", why, wait, is_fault),
        };
        let sql = "UPDATE events SET state = ?2, detail = ?3, turn_at = ?4, tries = tries + 1, faults = faults + ?5
                   WHERE seq = ?1";
        let row = (seq, state, detail, now() + millis(wait), is_fault);
        self.writer
            .run(move |connection| connection.prepare_cached(sql)?.execute(row).map(drop))
            .await
    }

    /// Deletes collected and noted events, in small batches. Waiting and failed ones are retained.
    pub(crate) async fn expire(&self, retention: Duration) -> Result<(), InboxError> {
        let sql = "DELETE FROM events WHERE seq IN
                   (SELECT seq FROM events WHERE state IN ('collected', 'noted') AND turn_at < ?1 LIMIT ?2)";
        let row = [now() - millis(retention), EXPIRY_BATCH as i64];
        while self
            .writer
            .run(move |connection| connection.execute(sql, row))
            .await?
            == EXPIRY_BATCH
        {}
        Ok(())
    }
}

fn connect(folder: &Path) -> Result<Connection, InboxError> {
    // An absolute path is never taken for a `file:` URI.
    let path = std::path::absolute(folder.join(DATABASE))?;
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -16384",
    )?;
    Ok(connection)
}

fn now() -> i64 {
    millis(since_epoch())
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(number: usize, kind: &str) -> Event {
        let job = format!("pdf_{:032x}", number + 1);
        let body = serde_json::json!({"id": format!("evt_{number}"), "type": kind, "data": {"job": {"id": job}}});
        Event::parse(body.to_string().into()).unwrap()
    }

    fn counts(folder: &Path) -> [i64; 4] {
        let status = InboxReport::open(folder).unwrap().status(0).unwrap();
        [
            status.collected,
            status.waiting,
            status.failed,
            status.noted,
        ]
    }

    #[tokio::test]
    async fn expiry_retains_recent_waiting_and_failed_events() {
        let folder = tempfile::tempdir().unwrap();
        let inbox = Inbox::open(folder.path()).unwrap();
        let events = (0..EXPIRY_BATCH + 10).map(|n| {
            event(
                n,
                if n < 3 {
                    "render.succeeded"
                } else {
                    "invoice.paid"
                },
            )
        });
        futures_util::future::try_join_all(events.map(|event| inbox.accept(event)))
            .await
            .unwrap();
        inbox
            .record(
                1,
                Outcome::Collected {
                    file: "file".into(),
                },
            )
            .await
            .unwrap();
        inbox
            .record(2, Outcome::Failed { why: "why".into() })
            .await
            .unwrap();

        inbox.expire(Duration::from_secs(3600)).await.unwrap();
        assert_eq!(counts(folder.path()), [1, 1, 1, 507]);
        connect(folder.path())
            .unwrap()
            .execute("UPDATE events SET turn_at = turn_at - 3600001", [])
            .unwrap();
        inbox.expire(Duration::from_secs(3600)).await.unwrap();
        assert_eq!(counts(folder.path()), [0, 1, 1, 0]);
    }

    #[tokio::test]
    async fn an_event_that_cannot_be_written_is_not_acknowledged_and_does_not_fail_its_batch() {
        let folder = tempfile::tempdir().unwrap();
        let inbox = Inbox::open(folder.path()).unwrap();
        let fault = "CREATE TRIGGER fault BEFORE INSERT ON events WHEN new.id = 'evt_1'
                     BEGIN SELECT raise(ABORT, 'fault'); END";
        connect(folder.path())
            .unwrap()
            .execute_batch(fault)
            .unwrap();

        let results =
            futures_util::future::join_all((0..3).map(|n| inbox.accept(event(n, "invoice.paid"))))
                .await;
        assert_eq!(
            results.iter().map(Result::is_ok).collect::<Vec<_>>(),
            [true, false, true]
        );
        assert_eq!(counts(folder.path()), [0, 0, 0, 2]);
    }
}
