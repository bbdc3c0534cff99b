//! The hash that decides whether a request with a known idempotency key is the same request.
//!
//! Hashes are stored, so a request must hash the same in every release. What is hashed is therefore a frozen base,
//! the empty request as version 0.1.0 wrote it, with only the fields that differ from today's defaults laid over it.
//! A new option that is left at its default never reaches the hash.

use std::collections::{BTreeMap, BTreeSet};

use renderhook_model::{JobOutput, json::fingerprint};
use serde_json::{
    Result, json,
    value::{RawValue, to_raw_value},
};

use super::{ImageRequest, PdfRequest, RenderRequest};

/// Raw values, so that numbers in a template's data keep all their digits.
type Members<'a> = BTreeMap<String, &'a RawValue>;

/// A request's two hashes. Its job stores the one that suits its template.
pub(super) struct RequestHashes {
    plain: [u8; 32],
    /// Over saved options, sending a field's default is not the same as leaving the field out.
    with_sent_fields: [u8; 32],
}

impl RequestHashes {
    pub fn of(request: &RenderRequest) -> Result<Self> {
        let plain = request_hash(request)?;
        let options = &request.options;
        let sent = [&options.output_fields, &options.javascript_fields]
            .map(|fields| BTreeSet::from_iter(fields.iter().flatten()));
        Ok(Self {
            plain,
            with_sent_fields: fingerprint(&to_raw_value(&(plain, sent))?),
        })
    }

    pub fn matches(&self, stored: &[u8]) -> bool {
        stored == self.plain || stored == self.with_sent_fields
    }

    pub fn to_store(&self, has_saved_options: bool) -> Vec<u8> {
        match has_saved_options {
            true => self.with_sent_fields.into(),
            false => self.plain.into(),
        }
    }
}

fn request_hash(request: &RenderRequest) -> Result<[u8; 32]> {
    let output = request.output();
    let hashed = overlay(
        &to_raw_value(request)?,
        &to_raw_value(&empty_request(output)?)?,
        Some(&frozen_base(output)?),
    )?;
    Ok(fingerprint(&hashed))
}

fn empty_request(output: JobOutput) -> Result<RenderRequest> {
    Ok(match output {
        JobOutput::Pdf => PdfRequest::default().into(),
        JobOutput::Image => {
            serde_json::from_str::<ImageRequest>(r#"{"image": {"format": "png"}}"#)?.into()
        }
    })
}

/// Never change this, not even to add an option.
fn frozen_base(output: JobOutput) -> Result<Box<RawValue>> {
    let output = match output {
        JobOutput::Pdf => json!({"pdf": {
            "pdf": {
                "format": null, "width": null, "height": null, "landscape": null,
                "margins": {"top": null, "right": null, "bottom": null, "left": null},
                "print_background": true, "scale": 1.0,
                "display_header_footer": false, "header_template": null, "footer_template": null,
                "title": null, "author": null, "subject": null, "password": null,
            },
            "viewport": {"width": 1280, "height": 720, "device_scale_factor": 1.0},
        }}),
        JobOutput::Image => json!({"image": {
            "format": "png", "width": 1280, "height": 720, "quality": null, "transparent": false,
        }}),
    };
    to_raw_value(&json!({
        "html": null, "data": null, "template_id": null, "version": null,
        "brand_kit_id": null, "reference": null, "filename": null,
        "options": {"output": output, "javascript": {"mode": "disabled"}, "assets": {"on_error": "fail"}},
    }))
}

/// `base`, with each field in which `given` differs from `default`, at any depth.
fn overlay(given: &RawValue, default: &RawValue, base: Option<&RawValue>) -> Result<Box<RawValue>> {
    let Some(defaults) = members(default) else {
        return Ok(given.to_owned());
    };
    let Some(fields) = members(given) else {
        return Ok(given.to_owned());
    };
    let base = base.and_then(members).unwrap_or_default();
    let mut merged: BTreeMap<_, _> = base
        .iter()
        .map(|(name, value)| (name, (*value).to_owned()))
        .collect();
    for (name, value) in &fields {
        let value = match defaults.get(name) {
            Some(default) if default.get() == value.get() => continue,
            Some(default) => overlay(value, default, base.get(name).copied())?,
            None => (*value).to_owned(),
        };
        merged.insert(name, value);
    }
    to_raw_value(&merged)
}

/// `None` unless it is an object.
fn members(json: &RawValue) -> Option<Members<'_>> {
    serde_json::from_str(json.get()).ok()
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;

    use super::*;

    fn hash<Body: DeserializeOwned + Into<RenderRequest>>(body: &str) -> String {
        let body: Body = serde_json::from_str(body).unwrap();
        hex::encode(request_hash(&body.into()).unwrap())
    }

    /// A change to one of these turns a retry across an upgrade into a 409.
    #[test]
    fn requests_hash_as_they_did_in_the_first_release() {
        let plain = "4258a6763d8886c8ccbb558b20b48af40c60969b184d8f8af5abc9ba98890eb6";
        assert_eq!(hash::<PdfRequest>(r#"{"html": "x"}"#), plain);
        assert_eq!(
            hash::<PdfRequest>(
                r#"{"html": "x", "javascript": {"mode": "disabled"}, "pdf": {"scale": 1}}"#
            ),
            plain
        );
        let pdf = r#"{"html": "x", "data": {"n": 100000000000000000001}, "javascript": {"mode": "enabled"},
            "pdf": {"margins": {"top": "2cm"}, "footer_template": "f", "print_background": false}}"#;
        assert_eq!(
            hash::<PdfRequest>(pdf),
            "96b31e099ca45419c7754cabc4b03cc910231df2c734aba28bc968fc7a1913f6"
        );
        let image = r#"{"html": "x", "image": {"format": "webp", "width": 400}}"#;
        assert_eq!(
            hash::<ImageRequest>(image),
            "0536a7ca39bc18fee5c6db2b8df09ce33c738be90fe8aacaa36ab388f8e8b9e6"
        );
    }

    #[test]
    fn a_new_option_counts_only_when_it_is_set() {
        let raw = |text| serde_json::from_str::<&RawValue>(text).unwrap();
        let base = raw(r#"{"js":{"mode":"disabled"}}"#);
        let default = r#"{"js":{"mode":null,"on_error":"fail"},"files":{}}"#;
        for (given, hashed) in [
            (default, base.get()),
            (
                r#"{"js":{"mode":"disabled","on_error":"fail"},"files":{}}"#,
                base.get(),
            ),
            (
                r#"{"js":{"mode":null,"on_error":"ignore"},"files":{"a":"b"}}"#,
                r#"{"files":{"a":"b"},"js":{"mode":"disabled","on_error":"ignore"}}"#,
            ),
        ] {
            assert_eq!(
                overlay(raw(given), raw(default), Some(base)).unwrap().get(),
                hashed
            );
        }
    }
}
