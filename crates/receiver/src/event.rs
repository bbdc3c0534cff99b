//! Reads a verified body, and decides whether there is a job to collect.

use bytes::Bytes;
use renderhook_model::{JobId, RENDER_EVENTS};
use serde::Deserialize;
use serde_json::value::RawValue;

const MAX_NAME_BYTES: usize = 255;

pub(crate) struct Event {
    pub id: String,
    pub kind: String,
    pub subject: Subject,
    pub body: Bytes,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Subject {
    Job(JobId),
    Test,
    /// A render event without a well-formed job id.
    MalformedJob,
    OtherType,
}

#[derive(Deserialize)]
struct Fields<'a> {
    id: String,
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct RenderData {
    job: JobFields,
}

/// The job's `url` is left unread: the id alone names the job, and the API's address is already known.
#[derive(Deserialize)]
struct JobFields {
    id: JobId,
}

impl Event {
    /// None when the body is not JSON with an id to drop repeats by.
    pub fn parse(body: Bytes) -> Option<Event> {
        let Fields { id, kind, data } = serde_json::from_slice(&body).ok()?;
        if !(1..=MAX_NAME_BYTES).contains(&id.len()) || kind.len() > MAX_NAME_BYTES {
            return None;
        }
        let subject = if RENDER_EVENTS.contains(&kind.as_str()) {
            match data.and_then(|data| serde_json::from_str::<RenderData>(data.get()).ok()) {
                Some(data) if data.job.id == JobId::SAMPLE => Subject::Test,
                Some(data) => Subject::Job(data.job.id),
                None => Subject::MalformedJob,
            }
        } else {
            Subject::OtherType
        };
        Some(Event {
            id,
            kind,
            subject,
            body,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject(kind: &str, job: &str) -> Subject {
        let body = serde_json::json!({"id": "evt_1", "type": kind, "data": {"job": {"id": job}}});
        Event::parse(body.to_string().into()).unwrap().subject
    }

    #[test]
    fn only_a_render_event_with_a_plain_job_id_is_collected() {
        let id = format!("image_{}", "0a".repeat(16));
        assert_eq!(
            subject("render.failed", &id),
            Subject::Job(id.parse().unwrap())
        );
        assert_eq!(subject("invoice.paid", &id), Subject::OtherType);
        assert_eq!(
            subject("render.succeeded", &format!("pdf_{}", "0".repeat(32))),
            Subject::Test
        );
        for id in [
            "",
            "../keys",
            "pdf_",
            &format!("pdf_{}/../x", "a".repeat(27)),
            &id.to_uppercase(),
        ] {
            assert_eq!(
                subject("render.succeeded", id),
                Subject::MalformedJob,
                "{id}"
            );
        }
    }

    #[test]
    fn a_body_without_an_id_is_not_an_event() {
        for body in [
            "",
            "{}",
            r#"{"id":""}"#,
            r#"{"id":7}"#,
            &"[".repeat(100_000),
        ] {
            assert!(Event::parse(body.to_owned().into()).is_none());
        }
    }
}
