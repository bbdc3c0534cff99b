//! How an event is read.

use bytes::Bytes;
use renderhook_model::{Delivery, EventHead, EventId, EventSeq, Time};
use serde::{Deserialize, Deserializer};
use serde_bytes::ByteBuf;

use crate::store::StoreOptions;

/// The columns of a [`HeadRow`]. The table is called `e`.
pub(crate) const HEAD_COLUMNS: &str = "e.seq, e.salt, e.type, e.seq - e.key_lead AS created_at";

/// Read from [`HEAD_COLUMNS`] and `body`.
#[derive(Debug, Clone, Deserialize)]
pub struct StoredEvent {
    #[serde(deserialize_with = "read_head")]
    pub head: EventHead,
    #[serde(deserialize_with = "read_body")]
    pub body: Bytes,
}

/// Read from [`deliverable_columns`].
#[derive(Deserialize)]
pub(crate) struct DeliverableEvent {
    pub(crate) stored: StoredEvent,
    traceparent: Option<String>,
}

pub(crate) fn deliverable_columns(options: StoreOptions) -> String {
    let trace = match options.reads_traces {
        true => "(SELECT traceparent FROM event_traces WHERE event = e.seq)",
        false => "CAST(NULL AS TEXT)",
    };
    format!("{HEAD_COLUMNS}, e.body, {trace} AS traceparent")
}

impl DeliverableEvent {
    pub(crate) fn into_delivery(self, retry_count: i64) -> Delivery {
        let StoredEvent { head, body } = self.stored;
        Delivery {
            event: head.id,
            kind: head.kind.into(),
            created_at: head.created_at,
            body,
            retry_count,
            trace: self.traceparent.map(Into::into),
        }
    }
}

#[derive(Deserialize)]
struct HeadRow {
    seq: EventSeq,
    salt: i64,
    r#type: String,
    created_at: Time,
}

pub(crate) fn read_head<'de, D: Deserializer<'de>>(row: D) -> Result<EventHead, D::Error> {
    let row = HeadRow::deserialize(row)?;
    Ok(EventHead {
        id: EventId::new(row.seq, row.salt),
        kind: row.r#type,
        created_at: row.created_at,
    })
}

fn read_body<'de, D: Deserializer<'de>>(column: D) -> Result<Bytes, D::Error> {
    Ok(ByteBuf::deserialize(column)?.into_vec().into())
}
