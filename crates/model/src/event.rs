//! Events and their bodies.

use std::io::Write;

use bytes::Bytes;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{EventId, JobId, JobOutput, JobStatus, Time};

pub const RENDER_CANCELLED: &str = "render.cancelled";
pub const RENDER_FAILED: &str = "render.failed";
pub const RENDER_SUCCEEDED: &str = "render.succeeded";
/// The types that exist without being declared, sorted.
pub const RENDER_EVENTS: [&str; 3] = [RENDER_CANCELLED, RENDER_FAILED, RENDER_SUCCEEDED];

pub const MAX_EVENT_DATA_BYTES: usize = 256 * 1024;
pub const MAX_REFERENCE_LENGTH: usize = 200;
pub const MAX_EVENT_TYPE_LENGTH: usize = 100;

/// A name such as `invoice.paid`. It needs no escaping in JSON, a URL or a space-separated list.
pub fn is_event_type_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
    };
    name.len() <= MAX_EVENT_TYPE_LENGTH && name.split('.').all(is_word)
}

#[derive(Debug, Clone, Default, Serialize, ToSchema)]
pub struct EventType {
    pub name: String,
    #[schema(required)]
    pub description: Option<String>,
    /// The data that a test of this type sends.
    #[schema(required, value_type = Option<Object>)]
    pub example: Option<Box<RawValue>>,
    /// A JSON Schema that the data of each published event must satisfy.
    #[schema(required, value_type = Option<Object>)]
    pub schema: Option<Box<RawValue>>,
    /// An archived type is hidden and cannot be newly chosen. It can still be published.
    pub archived: bool,
}

/// An event without its data.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct EventHead {
    pub id: EventId,
    #[serde(rename = "type")]
    pub kind: String,
    pub created_at: Time,
}

impl EventHead {
    /// The bytes that every attempt sends. `data` is JSON, and goes in untouched.
    pub fn body(&self, data: &[u8]) -> Bytes {
        let Self {
            id,
            kind,
            created_at,
        } = self;
        let mut body = Vec::with_capacity(data.len() + kind.len() + 112);
        write!(
            body,
            r#"{{"id":"{id}","type":"{kind}","created_at":"{created_at}","data":"#
        )
        .expect("a Vec takes any write");
        body.extend_from_slice(data);
        body.push(b'}');
        body.into()
    }
}

/// The `data` in what [`EventHead::body`] made.
pub fn data_of(body: &Bytes) -> Bytes {
    const FIELD: &[u8] = br#","data":"#;
    match memchr::memmem::find(body, FIELD) {
        Some(start) => body.slice(start + FIELD.len()..body.len() - 1),
        None => body.clone(),
    }
}

/// The `data` of a render event. `state` is the job's final status.
pub fn job_event_data(
    public_url: &str,
    id: JobId,
    state: JobStatus,
    reference: Option<&str>,
) -> Bytes {
    #[derive(Serialize)]
    struct Data<'a> {
        job: Job<'a>,
    }
    #[derive(Serialize)]
    struct Job<'a> {
        id: JobId,
        state: JobStatus,
        output: JobOutput,
        url: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        reference: Option<&'a str>,
    }
    let job = Job {
        id,
        state,
        output: id.output,
        url: format!("{public_url}{}", id.path()),
        reference,
    };
    serde_json::to_vec(&Data { job })
        .expect("strings serialise")
        .into()
}
