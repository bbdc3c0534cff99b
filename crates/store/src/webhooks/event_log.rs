//! Reads an account's events in order.

use std::time::Duration;

use renderhook_model::{AccountSeq, EventId, EventSeq, Time};

use serde::Deserialize;

use super::{
    event_row::{HEAD_COLUMNS, StoredEvent},
    search::FoundEvents,
};
use crate::{db::params, error::Result, store::Store};

const FIRST_SCAN_EVENTS: i64 = 1000;
const MAX_SCAN_EVENTS: i64 = 100_000;

pub struct EventFilter<'a> {
    pub after: EventSeq,
    pub kind: Option<&'a str>,
    pub limit: i64,
}

#[derive(Deserialize)]
struct Listed {
    seq: EventSeq,
    body_bytes: usize,
}

impl Store {
    /// Oldest first, with the point up to which the log was searched. An account's keys rise in commit order,
    /// so no event can appear later at or before that point. It reads no bodies, since it may wait between ranges.
    pub async fn events(
        &self,
        account: AccountSeq,
        filter: EventFilter<'_>,
    ) -> Result<FoundEvents> {
        let EventFilter { after, kind, limit } = filter;
        let newest = self.newest_event(account).await?;
        let mut events = Vec::<Listed>::new();
        let mut searched = after;
        let mut scan_size = FIRST_SCAN_EVENTS;
        // An index by type would slow every publish, so a search by type goes through the account's events.
        // It takes a range at a time, since one statement over a long log would time out and keep others waiting.
        while searched < newest {
            let _permit = match searched == after {
                true => None,
                false => Some(self.scan_permit(account).await),
            };
            let mut conn = self.read().await?;
            let sql = "SELECT seq FROM events WHERE account = $1 AND seq > $2 ORDER BY seq LIMIT 1 OFFSET $3";
            let end = match kind {
                Some(_) => {
                    conn.find(sql, &params![account, searched, scan_size])
                        .await?
                }
                None => None,
            };
            let end = newest.min(end.unwrap_or(newest));
            let wanted = limit - events.len() as i64;
            let sql = "SELECT seq, length(body) AS body_bytes FROM events
                 WHERE account = $1 AND seq > $2 AND seq <= $3 AND ($4 IS NULL OR type = $4) ORDER BY seq LIMIT $5";
            let params = params![account, searched, end, kind, wanted];
            events.append(&mut conn.query(sql, &params).await?);
            if let Some(last_of_full_page) = events.get(limit as usize - 1) {
                searched = last_of_full_page.seq;
                break;
            }
            searched = end;
            scan_size = MAX_SCAN_EVENTS.min(4 * scan_size);
        }
        Ok(FoundEvents {
            events: events.iter().map(|event| event.seq).collect(),
            bytes: events.iter().map(|event| event.body_bytes).sum(),
            reached: Some(searched),
            has_more: searched < newest,
        })
    }

    pub async fn event(&self, account: AccountSeq, id: EventId) -> Result<Option<StoredEvent>> {
        let sql = format!(
            "SELECT {HEAD_COLUMNS}, body FROM events e WHERE seq = $1 AND salt = $2 AND account = $3"
        );
        self.read()
            .await?
            .find(&sql, &params![id.seq(), id.salt(), account])
            .await
    }

    /// The point in the account's log after which its events were created at `time` or later.
    pub async fn log_position_at(&self, account: AccountSeq, time: Time) -> Result<EventSeq> {
        let at_least = EventSeq(self.key_before(time).await?.saturating_sub(1));
        // Keys can be ahead of the clock. An event that is dated in the future was written by a wrong one.
        let sql = "SELECT coalesce(
            (SELECT seq - 1 FROM events WHERE account = $1 AND seq > $2 AND seq - key_lead BETWEEN $3 AND $4 ORDER BY seq LIMIT 1),
            (SELECT max(seq) FROM events WHERE account = $1 AND seq > $2), $2)";
        let soon = self.clock().now() + Duration::from_secs(60);
        self.read()
            .await?
            .one(sql, &params![account, at_least, time, soon])
            .await
    }

    pub(super) async fn newest_event(&self, account: AccountSeq) -> Result<EventSeq> {
        let sql = "SELECT coalesce(max(seq), 0) FROM events WHERE account = $1";
        self.read().await?.one(sql, &params![account]).await
    }
}
