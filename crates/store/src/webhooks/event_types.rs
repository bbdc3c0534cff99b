//! The event types that the operator has declared.

use renderhook_model::EventType;

use crate::{db::params, error::Result, store::Store};

impl Store {
    /// Returns it as stored: without a description, it keeps the one that it had.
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
        let sql = "INSERT INTO event_types (name, description) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET description = coalesce($2, event_types.description) RETURNING *";
        let stored = tx
            .one(sql, &params![declared.name, declared.description])
            .await?;
        tx.routing_changed();
        tx.commit().await?;
        Ok(Some(stored))
    }

    pub async fn declared_event_types(&self) -> Result<Vec<EventType>> {
        self.read()
            .await?
            .query("SELECT * FROM event_types", &[])
            .await
    }
}
