//! The event types that the operator has declared.

use renderhook_model::EventType;

use crate::{
    Result, Store,
    db::{Row, params},
};

impl Store {
    /// Declaring a name again replaces its description. False if it would be one more than `max_types`.
    pub async fn declare_event_type(&self, declared: &EventType, max_types: usize) -> Result<bool> {
        let mut tx = self.begin().await?;
        let known = &tx.routing.declared_types;
        if known.len() >= max_types && !known.contains(&declared.name) {
            return Ok(false);
        }
        let sql = "INSERT INTO event_types (name, description) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET description = excluded.description";
        tx.execute(sql, &params![&declared.name, declared.description.as_deref()]).await?;
        tx.routing_changed();
        tx.commit().await?;
        Ok(true)
    }

    pub async fn declared_event_types(&self) -> Result<Vec<EventType>> {
        let read = |row: &mut Row| Ok(EventType { name: row.take()?, description: row.take()? });
        self.read().await?.query("SELECT name, description FROM event_types", &[], read).await
    }
}
