//! The event types that the operator has declared.

use renderhook_model::EventType;

use crate::{
    Result, Store,
    db::{Row, params},
};

impl Store {
    /// Gives it as it then is: without a description, it keeps the one that it had. `None` if it would be one more than `max_types`.
    pub async fn declare_event_type(
        &self,
        mut declared: EventType,
        max_types: usize,
    ) -> Result<Option<EventType>> {
        let mut tx = self.begin().await?;
        let known = &tx.routing.declared_types;
        if known.len() >= max_types && !known.contains(&declared.name) {
            return Ok(None);
        }
        let sql = "INSERT INTO event_types (name, description) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET description = coalesce($2, event_types.description) RETURNING description";
        declared.description = tx
            .one(
                sql,
                &params![&declared.name, declared.description.as_deref()],
            )
            .await?;
        tx.routing_changed();
        tx.commit().await?;
        Ok(Some(declared))
    }

    pub async fn declared_event_types(&self) -> Result<Vec<EventType>> {
        let read = |row: &mut Row| {
            Ok(EventType {
                name: row.take()?,
                description: row.take()?,
            })
        };
        self.read()
            .await?
            .query("SELECT name, description FROM event_types", &[], read)
            .await
    }
}
