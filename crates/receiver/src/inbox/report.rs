//! What `receive status` and `receive retry` do to the inbox.

use std::path::Path;

use rusqlite::{Connection, params};
use serde::Serialize;

use super::{DATABASE, InboxError, connect, now};

/// Access to the inbox from another process, whether the receiver is running or not.
pub struct InboxReport(Connection);

#[derive(Serialize)]
pub struct Status {
    pub collected: i64,
    pub waiting: i64,
    pub failed: i64,
    pub noted: i64,
    /// The latest few in each state.
    pub events: Vec<Entry>,
}

#[derive(Serialize)]
pub struct Entry {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub state: String,
    pub job_id: Option<String>,
    pub detail: Option<String>,
    pub tries: u32,
    pub received_at: String,
}

impl InboxReport {
    pub fn open(folder: &Path) -> Result<InboxReport, InboxError> {
        if !folder.join(DATABASE).try_exists()? {
            return Err(InboxError::Missing);
        }
        Ok(InboxReport(connect(folder)?))
    }

    pub fn status(&mut self, limit_per_state: u32) -> Result<Status, InboxError> {
        let snapshot = self.0.transaction()?;
        let mut latest = snapshot.prepare(
            "SELECT id, type, job_id, detail, tries, strftime('%Y-%m-%dT%H:%M:%SZ', received_at / 1000, 'unixepoch')
             FROM events WHERE state = ?1 ORDER BY turn_at DESC LIMIT ?2",
        )?;
        let mut events = Vec::new();
        let mut list_and_count = |state: &str| {
            for entry in latest.query_map(params![state, limit_per_state], |row| {
                let (id, kind, job_id, detail, tries, received_at) = row.try_into()?;
                Ok(Entry {
                    id,
                    kind,
                    state: state.to_owned(),
                    job_id,
                    detail,
                    tries,
                    received_at,
                })
            })? {
                events.push(entry?);
            }
            snapshot.query_row(
                "SELECT count(*) FROM events WHERE state = ?1",
                [state],
                |row| row.get(0),
            )
        };
        let collected = list_and_count("collected")?;
        let waiting = list_and_count("waiting")?;
        let failed = list_and_count("failed")?;
        let noted = list_and_count("noted")?;
        Ok(Status {
            collected,
            waiting,
            failed,
            noted,
            events,
        })
    }

    /// Puts the failed events that name a job back in the queue. Returns how many.
    pub fn retry_failed(&self) -> Result<usize, InboxError> {
        let sql = "UPDATE events SET state = 'waiting', tries = 0, faults = 0, turn_at = ?1
                   WHERE state = 'failed' AND job_id IS NOT NULL";
        Ok(self.0.execute(sql, [now()])?)
    }
}
