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
    #[serde(deserialize_with = "json_text")]
    data_schema: Option<Box<RawValue>>,
    archived: bool,
}

impl From<EventTypeRow> for EventType {
    fn from(row: EventTypeRow) -> Self {
        Self {
            name: row.name,
            description: row.description,
            example: row.example,
            schema: row.data_schema,
            archived: row.archived,
        }
    }
}

pub enum TypeDeletion {
    Deleted,
    /// A webhook names it, other than by a wildcard.
    InUse,
    NotFound,
}

impl Store {
    /// `change` gets the type as it is stored, if it is, and how many others there are. It returns what to store.
    /// The second result is whether that changed the schema.
    pub async fn save_event_type<E: From<crate::Error>>(
        &self,
        name: &str,
        change: impl FnOnce(Option<EventType>, usize) -> std::result::Result<EventType, E>,
    ) -> std::result::Result<(EventType, bool), E> {
        let mut tx = self.begin_global().await?;
        let others = tx
            .one(
                "SELECT count(*) FROM event_types WHERE name <> $1",
                &params![name],
            )
            .await?;
        let before: Option<EventTypeRow> = tx
            .find("SELECT * FROM event_types WHERE name = $1", &params![name])
            .await?;
        let old_schema = before.as_ref().and_then(|row| row.data_schema.clone());
        let saved = change(before.map(Into::into), others)?;
        let example = saved.example.as_deref().map(RawValue::get);
        let schema = saved.schema.as_deref().map(RawValue::get);
        let sql = "INSERT INTO event_types (name, description, example, data_schema, archived) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (name) DO UPDATE SET description = $2, example = $3, data_schema = $4, archived = $5";
        tx.defer(
            sql,
            &params![
                name,
                saved.description.as_deref(),
                example,
                schema,
                saved.archived
            ],
        )?;
        let changes_schema = schema != old_schema.as_deref().map(RawValue::get);
        if changes_schema {
            tx.directory_changed()?;
        }
        tx.commit().await?;
        Ok((saved, changes_schema))
    }

    pub async fn delete_event_type(&self, name: &str) -> Result<TypeDeletion> {
        let mut tx = self.begin_global().await?;
        if tx
            .execute("DELETE FROM event_types WHERE name = $1", &params![name])
            .await?
            == 0
        {
            return Ok(TypeDeletion::NotFound);
        }
        // Not LIKE, which on SQLite ignores letter case.
        let sql = "SELECT count(*) FROM webhooks WHERE replace(' ' || events || ' ', $1, '') <> ' ' || events || ' '";
        if tx.one::<i64>(sql, &params![format!(" {name} ")]).await? > 0 {
            return Ok(TypeDeletion::InUse);
        }
        tx.directory_changed()?;
        tx.commit().await?;
        Ok(TypeDeletion::Deleted)
    }

    pub async fn declared_event_type(&self, name: &str) -> Result<Option<EventType>> {
        let sql = "SELECT * FROM event_types WHERE name = $1";
        let row: Option<EventTypeRow> = self.read().await?.find(sql, &params![name]).await?;
        Ok(row.map(Into::into))
    }

    pub async fn declared_event_types(&self) -> Result<Vec<EventType>> {
        let sql = "SELECT * FROM event_types";
        let rows: Vec<EventTypeRow> = self.read().await?.query(sql, &[]).await?;
        Ok(rows.into_iter().map(EventType::from).collect())
    }
}
