//! The event types that may be published and subscribed to.

use renderhook_model::{
    EventType, JobId, JobStatus, MAX_EVENT_TYPE_LENGTH, RENDER_CANCELLED, RENDER_EVENTS,
    RENDER_FAILED, RENDER_SUCCEEDED, is_event_type_name, job_event_data,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{
    Error, Result, Service,
    input::{check_line, require_object},
};

const MAX_DECLARED_TYPES: usize = 1000;
const BUILT_IN: [(&str, &str); 3] = [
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
    pub async fn declare_event_type(
        &self,
        NewEventType {
            name,
            description,
            example,
        }: NewEventType,
    ) -> Result<EventType> {
        check_type_name("name", &name)?;
        if let Some(description) = &description {
            check_line("description", description, 500)?;
        }
        if let Some(example) = &example {
            require_object("example", example)?;
        }
        if RENDER_EVENTS.contains(&&*name) {
            return Err(Error::invalid_value(
                "name",
                "The three render types are built in. Choose another name.",
            ));
        }
        let too_many =
            format!("{MAX_DECLARED_TYPES} event types are declared already. Use one of them.");
        let declared = self
            .store
            .declare_event_type(
                EventType {
                    name,
                    description,
                    example,
                },
                MAX_DECLARED_TYPES,
            )
            .await?;
        declared.ok_or_else(|| Error::invalid_value("name", too_many))
    }

    /// Built-in and declared, by name.
    pub async fn event_types(&self) -> Result<Vec<EventType>> {
        let mut types = self.store.declared_event_types().await?;
        types.extend(BUILT_IN.map(|(name, about)| EventType {
            name: name.into(),
            description: Some(about.into()),
            example: self.sample_job_data(name),
        }));
        types.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(types)
    }

    /// Its job id is all zeros, so that a receiver can tell a test.
    fn sample_job_data(&self, kind: &str) -> Option<Box<RawValue>> {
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
