//! The event types that may be published and subscribed to.

use renderhook_model::{
    Account, BATCH_COMPLETED, BatchId, EventType, JobId, JobStatus, MAX_EVENT_TYPE_LENGTH,
    OperationalEvent, RENDER_CANCELLED, RENDER_FAILED, RENDER_SUCCEEDED, RowCounts, SYSTEM_ACCOUNT,
    batch_event_data, is_built_in_event, is_event_type_name, job_event_data,
};
use renderhook_store::TypeDeletion;
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::{event_schemas::check_schema, operational};
use crate::{
    Error, ErrorKind, Found, Result, Service,
    input::{check_line, present, require_object},
};

const MAX_DECLARED_TYPES: usize = 1000;
const BUILT_IN: [(&str, &str); 4] = [
    (BATCH_COMPLETED, "Every row of a batch has ended."),
    (RENDER_CANCELLED, "A render was cancelled."),
    (RENDER_FAILED, "A render failed."),
    (
        RENDER_SUCCEEDED,
        "A render finished, and its file can be downloaded.",
    ),
];

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEventType {
    #[schema(
        pattern = r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$",
        max_length = 100,
        example = "invoice.paid"
    )]
    pub name: String,
    #[schema(min_length = 1, max_length = 500)]
    pub description: Option<String>,
    /// The data that a test of this type sends.
    #[schema(value_type = Option<Object>, example = json!({"invoice": 17}))]
    pub example: Option<Box<RawValue>>,
    /// A JSON Schema that the data of each published event must satisfy.
    #[schema(value_type = Option<Object>, example = json!({"type": "object", "required": ["invoice"]}))]
    pub schema: Option<Box<RawValue>>,
}

/// A field that is left out stays as it is, and null removes it.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EventTypePatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, min_length = 1, max_length = 500)]
    pub description: Option<Option<String>>,
    /// The data that a test of this type sends. It must fit the schema.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Object>, example = json!({"invoice": 17}))]
    pub example: Option<Option<Box<RawValue>>>,
    /// A JSON Schema that the data of each published event must satisfy.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Object>, example = json!({"type": "object", "required": ["invoice"]}))]
    pub schema: Option<Option<Box<RawValue>>>,
    /// An archived type is hidden and cannot be newly chosen. It can still be published.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    pub archived: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventTypeQuery {
    /// Whether to list the archived types too. It has no effect for an account.
    #[serde(default)]
    pub include_archived: bool,
}

impl EventTypePatch {
    fn apply_to(self, old: EventType) -> Result<EventType> {
        let new = EventType {
            name: old.name,
            description: self.description.unwrap_or(old.description),
            example: self.example.unwrap_or(old.example),
            schema: self.schema.unwrap_or(old.schema),
            archived: self.archived.unwrap_or(old.archived),
        };
        if let Some(description) = &new.description {
            check_line("description", description, 500)?;
        }
        if let Some(example) = &new.example {
            require_object("example", example)?;
        }
        if let Some(schema) = &new.schema {
            require_object("schema", schema)?;
            check_schema(schema, new.example.as_deref())?;
        }
        Ok(new)
    }
}

/// Whether this name could be a declared type's.
fn check_declarable(name: &str) -> Result<()> {
    match is_built_in_event(name) {
        true => Err(Error::invalid_value(
            "name",
            "This type is built in. Choose another name.",
        )),
        false => is_event_type_name(name).then_some(()).or_not_found(),
    }
}

pub(crate) fn check_type_name(field: &str, name: &str) -> Result<()> {
    if !is_event_type_name(name) {
        let message = format!(
            "An event type is words of letters, digits, _ and -, joined by dots, up to {MAX_EVENT_TYPE_LENGTH} characters."
        );
        return Err(Error::invalid_value(field, message));
    }
    Ok(())
}

pub(crate) fn undeclared_type(field: &str) -> Error {
    let message = "Name an event type that GET /v1/event-types lists. The operator can declare more, \
                   with POST or `renderhook events declare`.";
    Error::invalid_value(field, message)
}

impl Service {
    /// Declaring a type again is no error, so a deployment can declare its types at every start.
    pub async fn declare_event_type(&self, new: NewEventType) -> Result<EventType> {
        check_type_name("name", &new.name)?;
        let patch = EventTypePatch {
            description: new.description.map(Some),
            example: new.example.map(Some),
            schema: new.schema.map(Some),
            archived: None,
        };
        let declare = |old: Option<EventType>, others| {
            if others >= MAX_DECLARED_TYPES {
                let message = format!(
                    "{MAX_DECLARED_TYPES} event types are declared already. Use one of them."
                );
                return Err(Error::invalid_value("name", message));
            }
            patch.apply_to(old.unwrap_or(EventType {
                name: new.name.clone(),
                ..EventType::default()
            }))
        };
        self.save_event_type(&new.name, declare).await
    }

    pub async fn update_event_type(&self, name: &str, patch: EventTypePatch) -> Result<EventType> {
        self.save_event_type(name, |old, _| patch.apply_to(old.or_not_found()?))
            .await
    }

    async fn save_event_type(
        &self,
        name: &str,
        change: impl FnOnce(Option<EventType>, usize) -> Result<EventType>,
    ) -> Result<EventType> {
        check_declarable(name)?;
        let (saved, has_new_schema) = self.store.save_event_type(name, change).await?;
        if has_new_schema {
            self.directory.wait_until_seen().await;
        }
        Ok(saved)
    }

    /// Its events stay in the log.
    pub async fn delete_event_type(&self, name: &str) -> Result<()> {
        check_declarable(name)?;
        match self.store.delete_event_type(name).await? {
            TypeDeletion::Deleted => {
                self.directory.wait_until_seen().await;
                Ok(())
            }
            TypeDeletion::InUse => Err(Error::new(
                ErrorKind::InUse,
                "A destination names this type. Archive it instead.",
            )),
            TypeDeletion::NotFound => Err(Error::not_found()),
        }
    }

    /// What the account can subscribe to, by name.
    pub async fn event_types(&self, account: &Account) -> Result<Vec<EventType>> {
        let mut types = self.all_event_types(false).await?;
        if account.seq == SYSTEM_ACCOUNT {
            types.retain(|kind| kind.name.parse::<OperationalEvent>().is_err());
            types.extend(OperationalEvent::ALL.map(operational::event_type));
            types.sort_by(|a, b| a.name.cmp(&b.name));
        }
        Ok(types)
    }

    /// The same, but a portal's visitor is not shown the built-in types.
    pub async fn catalogue(&self, account: &Account, is_portal: bool) -> Result<Vec<EventType>> {
        let mut types = self.event_types(account).await?;
        types.retain(|kind| !(is_portal && is_built_in_event(&kind.name)));
        Ok(types)
    }

    /// Built-in and declared, by name.
    pub async fn all_event_types(&self, include_archived: bool) -> Result<Vec<EventType>> {
        let mut types = self.store.declared_event_types().await?;
        // A type may have been declared before it was built in.
        types.retain(|kind| (include_archived || !kind.archived) && !is_built_in_event(&kind.name));
        types.extend(BUILT_IN.map(|(name, about)| EventType {
            name: name.into(),
            description: Some(about.into()),
            example: self.sample_data(name),
            ..EventType::default()
        }));
        types.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(types)
    }

    /// Its id is all zeros, so that a receiver can tell a test.
    fn sample_data(&self, kind: &str) -> Option<Box<RawValue>> {
        if kind == BATCH_COMPLETED {
            let counts = RowCounts {
                total: 2,
                succeeded: 2,
                ..RowCounts::default()
            };
            return serde_json::from_slice(&batch_event_data(
                &self.public_url(),
                BatchId::default(),
                counts,
            ))
            .ok();
        }
        let state = [
            JobStatus::Succeeded,
            JobStatus::Failed,
            JobStatus::Cancelled,
        ]
        .into_iter()
        .find(|state| state.event_type() == Some(kind))?;
        let data = job_event_data(&self.public_url(), JobId::SAMPLE, state, None);
        serde_json::from_slice(&data).ok()
    }
}
