//! Finds an account's events by reference, type or text. A reference is looked up in an index. Anything else is a
//! scan, which stops after a bounded amount of work and says where to continue.

use renderhook_model::{AccountSeq, EventSeq, TextSearch};
use serde::Deserialize;

use super::event_row::{HEAD_COLUMNS, StoredEvent};
use crate::{db::params, error::Result, store::Store};

const EVENTS_PER_STEP: i64 = 1000;
const EVENTS_PER_SEARCH: i64 = 20_000;
/// Of bodies, in memory at once and in one search.
const BYTES_PER_READ: usize = 4 << 20;
const BYTES_PER_SEARCH: usize = 64 << 20;

pub struct EventSearch<'a> {
    /// Only events between these two.
    pub after: EventSeq,
    pub before: EventSeq,
    pub newest_first: bool,
    pub kind: Option<&'a str>,
    /// The exact reference or idempotency key.
    pub reference: Option<&'a str>,
    pub text: Option<TextSearch>,
    pub limit: usize,
}

#[derive(Default)]
pub struct FoundEvents {
    /// In the order of the search.
    pub events: Vec<EventSeq>,
    /// The size of their bodies together.
    pub bytes: usize,
    /// The last event that was looked at.
    pub reached: Option<EventSeq>,
    /// Whether there are events beyond that one. They need not match.
    pub has_more: bool,
}

#[derive(Deserialize)]
struct Scanned {
    seq: EventSeq,
    r#type: String,
    body_bytes: usize,
}

#[derive(Deserialize)]
struct EventBody {
    seq: EventSeq,
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

impl Store {
    pub async fn search_events(
        &self,
        account: AccountSeq,
        mut search: EventSearch<'_>,
    ) -> Result<FoundEvents> {
        let is_scan = search.kind.is_some() || search.text.is_some();
        let _permit = match is_scan && search.reference.is_none() {
            true => Some(self.scan_permit(account).await),
            false => None,
        };
        let step = match is_scan {
            true => EVENTS_PER_STEP,
            false => search.limit as i64 + 1,
        };
        let mut found = FoundEvents::default();
        let mut bytes_read = 0;

        for _ in 0..(EVENTS_PER_SEARCH / step).max(1) {
            let rows = self.next_to_scan(account, &search, step).await?;
            let mut rest = &rows[..];
            while !rest.is_empty() {
                let chunk = next_chunk(&mut rest);
                let matches = self.matches_among(chunk, &search, &mut bytes_read).await?;
                for row in chunk {
                    if found.events.len() == search.limit || found.bytes >= BYTES_PER_READ {
                        found.has_more = true;
                        return Ok(found);
                    }
                    if matches.binary_search(&row.seq).is_ok() {
                        found.events.push(row.seq);
                        found.bytes += row.body_bytes;
                    }
                    found.reached = Some(row.seq);
                }
                if bytes_read >= BYTES_PER_SEARCH {
                    found.has_more = true;
                    return Ok(found);
                }
            }
            match rows.get(step as usize - 1) {
                Some(last) if search.newest_first => search.before = last.seq,
                Some(last) => search.after = last.seq,
                None => return Ok(found),
            }
        }
        found.has_more = true;
        Ok(found)
    }

    /// In the order given, less any that have just expired.
    pub async fn events_by_seq(&self, events: &[EventSeq]) -> Result<Vec<StoredEvent>> {
        let keys: Vec<_> = events.iter().map(|event| params![*event]).collect();
        let sql = format!("SELECT {HEAD_COLUMNS}, body FROM events e WHERE seq IN {{rows}}");
        let mut rows: Vec<StoredEvent> = self.read().await?.query_rows(&sql, &keys).await?;
        rows.sort_by_cached_key(|row| events.iter().position(|seq| *seq == row.head.id.seq()));
        Ok(rows)
    }

    /// The next `count` events in the search's order, with its reference if it has one.
    async fn next_to_scan(
        &self,
        account: AccountSeq,
        search: &EventSearch<'_>,
        count: i64,
    ) -> Result<Vec<Scanned>> {
        let direction = if search.newest_first { "DESC" } else { "ASC" };
        // Events of other types are passed in the index alone.
        let columns = "seq, type, CASE WHEN $5 IS NULL OR type = $5
                           THEN (SELECT length(body) FROM events WHERE seq = e.seq) ELSE 0 END AS body_bytes";
        let select = |filter: &str| {
            format!(
                "SELECT {columns} FROM events e WHERE {filter} ORDER BY seq {direction} LIMIT $4"
            )
        };
        let range = params![account, search.after, search.before, count, search.kind];
        let mut conn = self.read().await?;
        let Some(reference) = search.reference else {
            let sql = select("account = $1 AND seq > $2 AND seq < $3");
            return conn.query(&sql, &range).await;
        };
        // Two lookups in their own indexes, so that no planner can choose to walk the account's log.
        let sql = select(&format!(
            "seq IN (
                 SELECT seq FROM (SELECT seq FROM events WHERE reference = $6 AND account = $1 AND seq > $2 AND seq < $3
                                  ORDER BY reference {direction}, account {direction}, seq {direction} LIMIT $4) AS by_reference
                 UNION SELECT seq FROM events WHERE account = $1 AND idempotency_key = $6 AND seq + 0 > $2 AND seq + 0 < $3)"
        ));
        conn.query(&sql, &[&range[..], &params![reference]].concat())
            .await
    }

    /// Sorted.
    async fn matches_among(
        &self,
        rows: &[Scanned],
        search: &EventSearch<'_>,
        bytes_read: &mut usize,
    ) -> Result<Vec<EventSeq>> {
        let has_type = |row: &&Scanned| search.kind.is_none_or(|kind| kind == row.r#type);
        let mut matches: Vec<_> = rows.iter().filter(has_type).map(|row| row.seq).collect();
        if let Some(text) = &search.text {
            let keys: Vec<_> = matches.iter().map(|event| params![*event]).collect();
            let sql = "SELECT seq, body FROM events WHERE seq IN {rows}";
            let events: Vec<EventBody> = self.read().await?.query_rows(sql, &keys).await?;
            *bytes_read += events.iter().map(|event| event.body.len()).sum::<usize>();
            let matching = events
                .iter()
                .filter(|event| text.is_in_data_of(&event.body));
            matches = matching.map(|event| event.seq).collect();
        }
        matches.sort();
        Ok(matches)
    }
}

/// Takes from `rows` as many as can be read at once, and at least one.
fn next_chunk<'a>(rows: &mut &'a [Scanned]) -> &'a [Scanned] {
    let mut bytes = 0;
    let fits = |row: &&Scanned| {
        bytes += row.body_bytes;
        bytes <= BYTES_PER_READ
    };
    let (chunk, rest) = rows.split_at(rows.iter().take_while(fits).count().max(1));
    *rows = rest;
    chunk
}
