//! How an event is read.

use bytes::Bytes;
use renderhook_model::{Delivery, EventHead, EventId, EventSeq, Time};
use serde::{Deserialize, Deserializer};
use serde_bytes::ByteBuf;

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

impl StoredEvent {
    pub(crate) fn into_delivery(self, retry_count: i64) -> Delivery {
        Delivery {
            event: self.head.id,
            kind: self.head.kind.into(),
            created_at: self.head.created_at,
            body: self.body,
            retry_count,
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
