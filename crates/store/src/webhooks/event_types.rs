//! The event types that the operator has declared.

use renderhook_model::EventType;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    db::{json_text, params},
    error::Result,
    store::Store,
};

#[derive(Deserialize)]
struct EventTypeRow {
    name: String,
    description: Option<String>,
    #[serde(deserialize_with = "json_text")]
    example: Option<Box<RawValue>>,
}

impl From<EventTypeRow> for EventType {
    fn from(row: EventTypeRow) -> Self {
        Self {
            name: row.name,
            description: row.description,
            example: row.example,
        }
    }
}

impl Store {
    /// Returns it as stored: without a description or an example, it keeps the one that it had.
    /// `None` if it would be one more than `max_types`.
    pub async fn declare_event_type(
        &self,
        declared: EventType,
        max_types: usize,
    ) -> Result<Option<EventType>> {
        let mut tx = self.begin_global().await?;
        let others = "SELECT count(*) FROM event_types WHERE name <> $1";
        if tx.one::<usize>(others, &params![&declared.name]).await? >= max_types {
            return Ok(None);
        }
        let sql = "INSERT INTO event_types (name, description, example) VALUES ($1, $2, $3)
                   ON CONFLICT (name) DO UPDATE SET description = coalesce($2, event_types.description),
                   example = coalesce($3, event_types.example) RETURNING *";
        let example = declared.example.as_deref().map(RawValue::get);
        let stored: EventTypeRow = tx
            .one(sql, &params![declared.name, declared.description, example])
            .await?;
        tx.routing_changed();
        tx.commit().await?;
        Ok(Some(stored.into()))
    }

    pub async fn declared_event_types(&self) -> Result<Vec<EventType>> {
        let sql = "SELECT * FROM event_types";
        let rows: Vec<EventTypeRow> = self.read().await?.query(sql, &[]).await?;
        Ok(rows.into_iter().map(EventType::from).collect())
    }
}
