//! An event of the team's own that a job publishes when it succeeds, with a link to its file.

use renderhook_model::{Artifact, MAX_EVENT_DATA_BYTES, Time, is_built_in_event};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{Error, Result, Service, input::require_object};

/// The part of an event's size limit that is kept for `file`.
const FILE_BYTES: usize = 2 << 10;

/// Published to the job's account in the transaction that records its success, and never otherwise.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RenderEvent {
    /// A type that has been declared.
    #[serde(rename = "type")]
    #[schema(example = "invoice.created")]
    pub kind: String,
    /// Up to 254 KiB. It gains `file`: `url`, `filename`, `media_type`, `byte_size`, `sha256` and `expires_at`. The
    /// link needs no key, and lasts as long as the file.
    #[schema(value_type = Option<Object>, example = json!({"number": "2027-0042"}))]
    pub data: Option<Box<RawValue>>,
}

/// A [`RenderEvent`] that has been checked, as it waits with its job.
#[derive(Serialize, Deserialize)]
pub(crate) struct PendingEvent {
    pub kind: String,
    /// A JSON object.
    data: String,
    filename: Option<String>,
}

#[derive(Serialize)]
struct File<'a> {
    url: &'a str,
    filename: &'a str,
    media_type: &'a str,
    byte_size: i64,
    sha256: &'a str,
    expires_at: Time,
}

impl PendingEvent {
    /// The caller's data as it was written, with `file` at its end.
    pub fn data_with(&self, artifact: &Artifact, url: &str, default_filename: &str) -> String {
        let file = File {
            url,
            filename: self.filename.as_deref().unwrap_or(default_filename),
            media_type: &artifact.media_type,
            byte_size: artifact.byte_size,
            sha256: &artifact.sha256,
            expires_at: artifact.expires_at,
        };
        let file = serde_json::to_string(&file).expect("text serialises");
        let members = self
            .data
            .trim_end()
            .strip_suffix('}')
            .expect("it is an object")
            .trim_end();
        let comma = if members == "{" { "" } else { "," };
        format!("{members}{comma}\"file\":{file}}}")
    }
}

impl Service {
    /// Makes every check that publishing would, since nobody can be told of a fault when the job ends.
    pub(super) async fn check_render_event(
        &self,
        event: &RenderEvent,
        filename: Option<String>,
        media_type: &str,
    ) -> Result<PendingEvent> {
        let data = event.data.as_deref().map_or("{}", RawValue::get);
        if let Some(data) = &event.data {
            require_object("event.data", data)?;
        }
        if data.len() > MAX_EVENT_DATA_BYTES - FILE_BYTES {
            return Err(Error::too_large(
                "The event's data",
                MAX_EVENT_DATA_BYTES - FILE_BYTES,
            ));
        }
        let members = serde_json::from_str::<std::collections::HashMap<String, IgnoredAny>>(data);
        if !members.is_ok_and(|members| !members.contains_key("file")) {
            return Err(Error::invalid_value(
                "event.data.file",
                "Leave out data.file, which the job adds.",
            ));
        }
        if is_built_in_event(&event.kind) {
            let message = "Give a type of your own. The job sends its render event by itself.";
            return Err(Error::invalid_value("event.type", message));
        }

        let pending = PendingEvent {
            kind: event.kind.clone(),
            data: data.into(),
            filename,
        };
        let likely = Artifact {
            media_type: media_type.into(),
            byte_size: 1,
            sha256: "0".repeat(64),
            expires_at: self.now(),
            removed_reason: None,
            file: String::new(),
        };
        let url = format!("{}/v1/downloads/token", self.public_url());
        let filename = format!("file.{}", super::request::extension(media_type));
        let data = RawValue::from_string(pending.data_with(&likely, &url, &filename))
            .map_err(Error::internal)?;
        let checked = self.check_event_data(&pending.kind, &data).await;
        checked.map_err(|error| error.inside("event"))?;
        Ok(pending)
    }
}
