//! What a caller may ask of a render. These types are also the API's shapes.

mod content;
mod document;
mod image;
mod pdf;
mod source;

use std::ops::RangeInclusive;

pub use renderhook_model::Length;
use renderhook_model::string_enum;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::{
    content::FileContent,
    document::{AppendedPdf, Attachment, FacturX, Standard},
    image::{ImageFormat, ImageOptions},
    pdf::{Margins, Overflow, PaperFormat, PdfOptions, Viewport},
    source::Source,
};

pub(crate) use self::pdf::Paper;

const MARGIN_FIELDS: [&str; 2] = ["pdf.header_template", "pdf.footer_template"];
const DEFAULT_WIDTH: u32 = 1280;
const DEFAULT_HEIGHT: u32 = 720;
/// For each kind of file that a request can carry.
pub const MAX_CONTENT_BYTES: usize = 10 << 20;

/// Everything about a render but its HTML.
#[derive(Clone, Serialize, Deserialize)]
pub struct Options {
    pub output: Output,
    pub javascript: JavaScriptOptions,
    pub assets: AssetOptions,
    #[serde(default)]
    pub source: Source,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Pdf {
        pdf: Box<PdfOptions>,
        viewport: Viewport,
    },
    Image(ImageOptions),
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JavaScriptOptions {
    /// Required if the HTML has a script that would run. With `enabled`, the page is captured once it has settled or,
    /// if its `<html>` has `data-thirds-render-ready`, once that is `"true"`.
    pub mode: Option<JavaScriptMode>,
    /// What an uncaught exception does to the job, unless the page declares itself ready.
    pub on_error: OnError,
}

string_enum! {
    pub enum JavaScriptMode {
        Disabled = "disabled",
        Enabled = "enabled",
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AssetOptions {
    /// What an asset that cannot be loaded, or a character that no font has, does to the job.
    pub on_error: OnError,
}

string_enum! {
    #[derive(Default)]
    pub enum OnError {
        #[default]
        Fail = "fail",
        Ignore = "ignore",
    }
}

/// An option with a value that cannot be used. The message never repeats the value.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} {problem}.")]
pub struct InvalidOption {
    /// A dotted path from the root of the request.
    pub field: &'static str,
    problem: String,
}

impl Options {
    pub fn validate(&self) -> Result<(), InvalidOption> {
        self.source.validate()?;
        match &self.output {
            Output::Pdf { pdf, viewport } => pdf.validate().and_then(|()| viewport.validate()),
            Output::Image(image) => image.validate(),
        }
    }

    /// Whether `html` has a script that would run, while these options do not say whether it should.
    pub fn needs_javascript_mode(&self, html: &str) -> bool {
        self.javascript.mode.is_none() && crate::html::has_script(html)
    }

    /// The Factur-X XML, or its template, if there is one.
    pub fn invoice_xml(&self) -> Option<&str> {
        match &self.output {
            Output::Pdf { pdf, .. } => Some(&pdf.factur_x.as_ref()?.xml),
            Output::Image(_) => None,
        }
    }

    pub fn invoice_xml_mut(&mut self) -> Option<&mut String> {
        match &mut self.output {
            Output::Pdf { pdf, .. } => Some(&mut pdf.factur_x.as_mut()?.xml),
            Output::Image(_) => None,
        }
    }

    /// The header and the footer, where given, each with its field's name.
    pub fn margin_html(&self) -> Vec<(&'static str, &str)> {
        match &self.output {
            Output::Pdf { pdf, .. } => pdf.margin_html().collect(),
            Output::Image(_) => Vec::new(),
        }
    }

    pub fn margin_html_mut(&mut self) -> Vec<(&'static str, &mut String)> {
        let Output::Pdf { pdf, .. } = &mut self.output else {
            return Vec::new();
        };
        let given = [&mut pdf.header_template, &mut pdf.footer_template];
        (MARGIN_FIELDS.into_iter().zip(given))
            .filter_map(|(field, html)| Some((field, html.as_mut()?)))
            .collect()
    }

    pub(crate) fn runs_scripts(&self) -> bool {
        self.javascript.mode == Some(JavaScriptMode::Enabled)
    }
}

impl From<Output> for Options {
    fn from(output: Output) -> Self {
        Self {
            output,
            javascript: JavaScriptOptions::default(),
            assets: AssetOptions::default(),
            source: Source::default(),
        }
    }
}

impl Output {
    pub fn media_type(&self) -> &'static str {
        match self {
            Self::Pdf { .. } => "application/pdf",
            Self::Image(image) => image.format.media_type(),
        }
    }
}

fn require(holds: bool, field: &'static str, problem: &str) -> Result<(), InvalidOption> {
    if holds {
        Ok(())
    } else {
        Err(InvalidOption {
            field,
            problem: problem.to_owned(),
        })
    }
}

fn require_total_size<'a>(
    files: impl Iterator<Item = &'a FileContent>,
    field: &'static str,
) -> Result<(), InvalidOption> {
    let size: usize = files.map(|file| file.0.len()).sum();
    require(
        size <= MAX_CONTENT_BYTES,
        field,
        "may come to 10 MiB at most",
    )
}

fn within<T: PartialOrd + std::fmt::Display>(
    value: T,
    range: RangeInclusive<T>,
    field: &'static str,
) -> Result<(), InvalidOption> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(InvalidOption {
        field,
        problem: format!("must be from {} to {}", range.start(), range.end()),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refused_field(output: Value) -> Option<&'static str> {
        Options::from(serde_json::from_value::<Output>(output).unwrap())
            .validate()
            .err()
            .map(|error| error.field)
    }

    #[test]
    fn pdf_options_name_the_field_at_fault() {
        let file = |name, kind| json!({"name": name, "media_type": kind, "content": "aG\nk_-w"});
        let cases = [
            (json!({}), None),
            (
                json!({"width": "80mm", "height": "20cm", "margins": {"top": "0", "left": 12}}),
                None,
            ),
            (json!({"width": "80mm"}), Some("pdf.height")),
            (json!({"height": "80mm"}), Some("pdf.width")),
            (
                json!({"format": "A4", "width": "8in", "height": "8in"}),
                Some("pdf.format"),
            ),
            (
                json!({"width": "201in", "height": "8in"}),
                Some("pdf.width"),
            ),
            (
                json!({"width": "8in", "height": "wide"}),
                Some("pdf.height"),
            ),
            (json!({"margins": {"top": "-1mm"}}), Some("pdf.margins.top")),
            (
                json!({"margins": {"left": "11cm", "right": "10cm"}}),
                Some("pdf.margins"),
            ),
            (
                json!({"landscape": true, "margins": {"left": "11cm", "right": "10cm"}}),
                None,
            ),
            (json!({"scale": 2.01}), Some("pdf.scale")),
            (json!({"password": ""}), Some("pdf.password")),
            (json!({"password": "a\u{7}b"}), Some("pdf.password")),
            (json!({"password": "Nº12345"}), Some("pdf.password")),
            (json!({"password": "a\u{a0}b"}), Some("pdf.password")),
            (json!({"password": "e\u{301}"}), Some("pdf.password")),
            (json!({"password": "é".repeat(64)}), Some("pdf.password")),
            (json!({"title": "x".repeat(1001)}), Some("pdf.title")),
            (json!({"standards": ["pdf/a-2b", "pdf/ua-1"]}), None),
            (
                json!({"standards": ["pdf/a-2b", "pdf/a-3b"]}),
                Some("pdf.standards"),
            ),
            (
                json!({"standards": ["pdf/a-2b"], "factur_x": {"xml": ""}}),
                Some("pdf.standards"),
            ),
            (
                json!({"standards": ["pdf/a-3b"], "password": "p"}),
                Some("pdf.password"),
            ),
            (
                json!({"factur_x": {"xml": ""}, "password": "p"}),
                Some("pdf.password"),
            ),
            (
                json!({"attachments": [file("a.csv", "text/csv; charset=utf-8")]}),
                None,
            ),
            (
                json!({"attachments": [file("a", "csv")]}),
                Some("pdf.attachments"),
            ),
            (
                json!({"attachments": [file("../a", "a/b")]}),
                Some("pdf.attachments"),
            ),
            (
                json!({"attachments": [file("a", "a/b"), file("A", "a/b")]}),
                Some("pdf.attachments"),
            ),
            (
                json!({"attachments": [file("a", "a/b")], "standards": ["pdf/a-2b"]}),
                Some("pdf.attachments"),
            ),
            (
                json!({"attachments": [file("factur-x.xml", "a/b")], "factur_x": {"xml": ""}}),
                Some("pdf.attachments"),
            ),
            (json!({"append": [{"content": "JVBERi0x"}]}), None),
            (json!({"append": [{"content": "aGk="}]}), Some("pdf.append")),
            (json!({"append": [{}]}), Some("pdf.append")),
            (
                json!({"append": [{"content": "JVBERi0x"}], "standards": ["pdf/ua-1"]}),
                Some("pdf.append"),
            ),
        ];
        for (pdf, field) in cases {
            assert_eq!(
                refused_field(json!({"pdf": {"pdf": pdf, "viewport": {}}})),
                field,
                "{pdf}"
            );
        }
        assert_eq!(
            refused_field(json!({"pdf": {"pdf": {}, "viewport": {"width": 319}}})),
            Some("viewport.width")
        );
    }

    #[test]
    fn a_source_names_the_field_at_fault() {
        let url = "https://example.com/";
        let cases = [
            (json!({"files": {"./a b.png": "", "css/é.css": ""}}), None),
            (json!({"files": {"../a": ""}}), Some("files")),
            (json!({"files": {"a": "", "/a": ""}}), Some("files")),
            (json!({"files": {"a": ""}, "url": url}), Some("files")),
            (json!({"url": "file:///page.html"}), Some("url")),
            (json!({"url": url, "url_headers": {"Cookie": "a=b"}}), None),
            (
                json!({"url": url, "url_headers": {"Host": "a"}}),
                Some("url_headers"),
            ),
            (
                json!({"url": url, "url_headers": {"a": "b\r\nc: d"}}),
                Some("url_headers"),
            ),
            (json!({"url_headers": {"a": "b"}}), Some("url_headers")),
        ];
        for (source, field) in cases {
            let parsed: Source = serde_json::from_value(source.clone()).unwrap();
            assert_eq!(
                parsed.validate().err().map(|error| error.field),
                field,
                "{source}"
            );
        }
    }

    #[test]
    fn image_options_name_the_field_at_fault() {
        let cases = [
            (
                json!({"format": "webp", "quality": 1, "transparent": true}),
                None,
            ),
            (
                json!({"format": "png", "quality": 80}),
                Some("image.quality"),
            ),
            (
                json!({"format": "jpeg", "quality": 101}),
                Some("image.quality"),
            ),
            (
                json!({"format": "jpeg", "transparent": true}),
                Some("image.transparent"),
            ),
            (
                json!({"format": "png", "height": 4321}),
                Some("image.height"),
            ),
        ];
        for (image, field) in cases {
            assert_eq!(refused_field(json!({"image": image})), field, "{image}");
        }
    }
}
