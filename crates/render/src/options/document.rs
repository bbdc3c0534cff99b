//! What a PDF is beyond its pages: the standards that it meets, and the files that go into it.

use std::collections::HashSet;

use renderhook_model::string_enum;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FileContent, InvalidOption, PdfOptions, require, require_total_size};
use crate::factur_x;

/// Of attachments, and of PDFs to append.
const MAX_FILES: usize = 20;
const MAX_NAME_BYTES: usize = 255;
/// A PDF name, which is how a media type is stored, can be no longer.
const MAX_MEDIA_TYPE_BYTES: usize = 127;
/// Readers look this far for the start of a PDF.
const HEADER_RANGE: usize = 1024;

string_enum! {
    pub enum Standard {
        PdfA2b = "pdf/a-2b",
        PdfA3b = "pdf/a-3b",
        PdfUa1 = "pdf/ua-1",
    }
}

/// A file that is stored inside the PDF.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    /// A file name, without a folder.
    #[schema(example = "timesheet.csv")]
    pub name: String,
    #[schema(example = "text/csv")]
    pub media_type: String,
    pub content: FileContent,
}

/// Makes the PDF a Factur-X (ZUGFeRD) invoice.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FacturX {
    /// A Cross Industry Invoice, which is checked against the rules of EN 16931. With `data`, it is a template.
    pub xml: String,
}

/// A PDF whose pages go at the end. Give one of the two fields.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AppendedPdf {
    pub content: Option<FileContent>,
    /// A PDF that was uploaded to `/v1/image-assets`.
    pub asset_id: Option<String>,
}

impl PdfOptions {
    /// Which part of the PDF/A standard the file must meet, if any.
    pub(crate) fn archival_part(&self) -> Option<u8> {
        if self.factur_x.is_some() || self.standards.contains(&Standard::PdfA3b) {
            Some(3)
        } else {
            self.standards.contains(&Standard::PdfA2b).then_some(2)
        }
    }

    pub(crate) fn is_accessible(&self) -> bool {
        self.standards.contains(&Standard::PdfUa1)
    }

    /// Chromium makes an outline from the structure tree.
    pub(crate) fn is_tagged(&self) -> bool {
        self.tagged || self.outline || self.is_accessible()
    }

    pub(super) fn validate_document(&self) -> Result<(), InvalidOption> {
        require(
            !self.standards.contains(&Standard::PdfA2b) || self.archival_part() == Some(2),
            "pdf.standards",
            "cannot have pdf/a-2b together with pdf/a-3b, which pdf.factur_x implies",
        )?;
        require(
            self.password.is_none() || (self.archival_part().is_none() && !self.is_accessible()),
            "pdf.password",
            "cannot be used with pdf.standards or pdf.factur_x: such a file may not be encrypted",
        )?;
        self.validate_attachments()?;
        self.validate_appended()
    }

    fn validate_attachments(&self) -> Result<(), InvalidOption> {
        let field = "pdf.attachments";
        require(
            self.attachments.is_empty() || self.archival_part() != Some(2),
            field,
            "cannot be used with pdf/a-2b. Use pdf/a-3b, which allows them",
        )?;
        require(
            self.attachments.len() <= MAX_FILES,
            field,
            "may have 20 files at most",
        )?;
        require_total_size(self.attachments.iter().map(|file| &file.content), field)?;
        let mut names: HashSet<String> = (self.factur_x.iter())
            .flat_map(|_| factur_x::FILE_NAMES.map(String::from))
            .collect();
        for Attachment {
            name, media_type, ..
        } in &self.attachments
        {
            require(
                name.len() <= MAX_NAME_BYTES
                    && !name.trim_matches([' ', '.']).is_empty()
                    && !name.contains(|c: char| c.is_control() || c == '/' || c == '\\'),
                field,
                "must have names of 1 to 255 bytes, without slashes or control characters",
            )?;
            require(
                names.insert(name.to_lowercase()),
                field,
                "must have names that differ from each other, and from that of the Factur-X XML",
            )?;
            require(
                is_media_type(media_type),
                field,
                "must have media types such as text/csv",
            )?;
        }
        Ok(())
    }

    fn validate_appended(&self) -> Result<(), InvalidOption> {
        let field = "pdf.append";
        require(
            self.append.is_empty() || !self.is_accessible(),
            field,
            "cannot be used with pdf/ua-1, as the added pages would have no tags. Use pdf.attachments",
        )?;
        require(
            self.append.len() <= MAX_FILES,
            field,
            "may have 20 files at most",
        )?;
        require(
            (self.append.iter()).all(|pdf| pdf.content.is_some() != pdf.asset_id.is_some()),
            field,
            "must have either content or asset_id in each item",
        )?;
        let contents = || self.append.iter().filter_map(|pdf| pdf.content.as_ref());
        let is_pdf = |FileContent(bytes): &FileContent| {
            memchr::memmem::find(&bytes[..bytes.len().min(HEADER_RANGE)], b"%PDF-").is_some()
        };
        require(
            contents().all(is_pdf),
            field,
            "has a file that is not a PDF",
        )?;
        require_total_size(contents(), field)
    }
}

impl Attachment {
    /// The media type without parameters, such as a character set, for which a PDF has no place.
    pub(crate) fn bare_media_type(&self) -> &str {
        without_parameters(&self.media_type)
    }
}

fn without_parameters(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}

fn is_media_type(text: &str) -> bool {
    let is_token = |part: &str| {
        !part.is_empty()
            && part
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_+.".contains(&byte))
    };
    let bare = without_parameters(text);
    bare.len() <= MAX_MEDIA_TYPE_BYTES
        && bare
            .split_once('/')
            .is_some_and(|(kind, subtype)| is_token(kind) && is_token(subtype))
}
