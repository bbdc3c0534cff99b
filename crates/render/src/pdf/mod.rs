//! Reads Chromium's PDF, and does to it what Chromium cannot.
//!
//! `tags` completes the structure tree, `append` adds other PDFs' pages (in `worker`, a child process), `archival` and
//! `xmp` make a file meet and declare a standard, `attachments` embeds files, and `encrypt` sets a password.

mod append;
mod archival;
mod attachments;
mod encrypt;
mod objects;
mod srgb;
mod tags;
pub mod worker;
mod xmp;

use std::collections::BTreeSet;

use bytes::Bytes;
use lopdf::{
    Dictionary, Document, Object, ObjectId, StringFormat, decode_text_string, text_string,
};
use serde::{Deserialize, Serialize};

use self::objects::{deflated, dictionary_of, info, items, name};
use crate::{Category, Failure, PdfOptions, factur_x::Profile, origin};

const POINTS_PER_PIXEL: f64 = 0.75;
/// The most that Chromium shrinks a page that overflows.
const SMALLEST_SHRINK: f64 = 1.0 / 1.5;

pub(crate) struct Pdf {
    bytes: Bytes,
    document: Document,
}

/// All that [`Pdf::finish`] needs to know.
#[derive(Serialize, Deserialize)]
pub(crate) struct Finishing {
    pub options: PdfOptions,
    pub max_pages: u32,
}

/// Why a PDF could not be finished.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Fault {
    /// With what to change.
    StandardNotMet(String),
    AppendInvalid(String),
    TooManyPages(u32),
    Internal(String),
}

impl From<lopdf::Error> for Fault {
    fn from(error: lopdf::Error) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::StandardNotMet(message) => {
                Self::new(Category::InvalidInput, "standard_not_met", message)
            }
            Fault::AppendInvalid(message) => {
                Self::new(Category::InvalidInput, "append_invalid", message)
            }
            Fault::TooManyPages(limit) => {
                let message = format!(
                    "The PDF has more than {limit} pages. Split the document, or raise the server's --max-pages."
                );
                Self::new(Category::ResourceLimit, "page_limit", message)
            }
            Fault::Internal(cause) => Self::finishing_failed(cause),
        }
    }
}

impl Pdf {
    pub fn parse(bytes: Bytes) -> lopdf::Result<Self> {
        let document = Document::load_mem(&bytes)?;
        document
            .page_iter()
            .next()
            .ok_or(lopdf::Error::PageNumberNotFound(1))?;
        Ok(Self { bytes, document })
    }

    pub fn into_bytes(self) -> Bytes {
        self.bytes
    }

    pub fn page_count(&self) -> usize {
        self.document.page_iter().count()
    }

    /// Rules overflow out at a tenth of the cost of measuring the page. Chromium shrinks all pages if something overflows
    /// to the right, and starts text outside the page if it overflows to the left.
    pub fn may_overflow(&self, scale: f64) -> bool {
        self.document.page_iter().enumerate().any(|(index, page)| {
            let content = self.document.get_page_content(page);
            operands(&content, " Tm", 4).any(|x| x < -1.0)
                || (index == 0 && !is_full_size(&content, scale))
        })
    }

    /// Chromium's bytes, unless something has to change. With PDFs to append, call it only in the [`worker`].
    pub fn finish(mut self, Finishing { options, max_pages }: &Finishing) -> Result<Bytes, Fault> {
        let removed_links = self.remove_relative_links()?;
        let changed_metadata = self.write_metadata(options)?;
        let has_standard = options.archival_part().is_some() || options.is_accessible();
        let is_rewritten = has_standard
            || options.is_tagged()
            || options.password.is_some()
            || !options.attachments.is_empty()
            || !options.append.is_empty();
        if !is_rewritten && !removed_links && !changed_metadata {
            return Ok(self.bytes);
        }

        let document = &mut self.document;
        if has_standard {
            archival::require_every_glyph(document)?;
        }
        if options.is_tagged() {
            tags::complete(document, options.is_accessible())?;
        }
        if options.archival_part().is_some() {
            archival::make_archival(document)?;
        }
        append::append_all(document, options, *max_pages)?;
        let invoice = options.factur_x.as_ref().map(|invoice| {
            let unknown = || Fault::StandardNotMet("The XML names no Factur-X profile.".into());
            Profile::of(&invoice.xml).ok_or_else(unknown)
        });
        let invoice = invoice.transpose()?;
        attachments::embed_all(document, options, invoice.as_ref())?;
        if has_standard {
            document.version = "1.7".into();
            xmp::declare(document, options, invoice.as_ref())?;
        }
        let id = Object::String(rand::random::<[u8; 16]>().into(), StringFormat::Hexadecimal);
        document.trailer.set("ID", vec![id.clone(), id]);
        if let Some(password) = &options.password {
            encrypt::encrypt(document, password)?;
        }
        let mut finished = Vec::with_capacity(self.bytes.len());
        document.save_to(&mut finished)?;
        Ok(finished.into())
    }

    fn write_metadata(&mut self, options: &PdfOptions) -> lopdf::Result<bool> {
        let info = self.document.trailer.get(b"Info")?.as_reference()?;
        let info: &mut Dictionary = self.document.get_dictionary_mut(info)?;
        // The full browser names an untitled page by its address.
        let title = info.get(b"Title").and_then(decode_text_string);
        let mut changed =
            title.is_ok_and(|title| origin::is_in(&title)) && info.remove(b"Title").is_some();
        for (key, text) in [
            ("Title", &options.title),
            ("Author", &options.author),
            ("Subject", &options.subject),
        ] {
            if let Some(text) = text {
                info.set(key, text_string(text));
                changed = true;
            }
        }
        Ok(changed)
    }

    /// A relative link leads nowhere, as the document has no address. Its text stays.
    fn remove_relative_links(&mut self) -> lopdf::Result<bool> {
        let is_relative = |object: &Object| -> lopdf::Result<bool> {
            let action = object.as_dict()?.get_deref(b"A", &self.document)?;
            let url = action.as_dict()?.get(b"URI")?.as_str()?;
            Ok(origin::relative_part(&String::from_utf8_lossy(url)).is_some())
        };
        let links: BTreeSet<ObjectId> = (self.document.objects.iter())
            .filter(|(_, object)| is_relative(object).unwrap_or(false))
            .map(|(id, _)| *id)
            .collect();
        if links.is_empty() {
            return Ok(false);
        }
        for page in self.document.get_pages().into_values() {
            if let Ok(Object::Array(annotations)) =
                self.document.get_dictionary_mut(page)?.get_mut(b"Annots")
            {
                annotations.retain(|annotation| {
                    !annotation
                        .as_reference()
                        .is_ok_and(|id| links.contains(&id))
                });
            }
        }
        self.document.objects.retain(|id, _| !links.contains(id));
        Ok(true)
    }
}

/// The first matrix turns device units into points, and each later one turns CSS pixels into device units.
/// Content that is not written this way counts as shrunk.
fn is_full_size(content: &[u8], scale: f64) -> bool {
    let mut factors = operands(content, " cm", 0);
    let device = factors.next().unwrap_or_default();
    let ratios: Vec<_> = factors
        .map(|factor| factor * device / (POINTS_PER_PIXEL * scale))
        .collect();
    let is_shrunk = |ratio: &f64| (SMALLEST_SHRINK - 0.0005..0.9995).contains(ratio);
    ratios.iter().any(|ratio| (ratio - 1.0).abs() < 0.0005) && !ratios.iter().any(is_shrunk)
}

/// One operand of each use of an operator. Chromium writes one operator a line.
fn operands(content: &[u8], operator: &str, index: usize) -> impl Iterator<Item = f64> {
    content
        .split(|byte| *byte == b'\n')
        .filter_map(move |line| {
            let operands = str::from_utf8(line.strip_suffix(operator.as_bytes())?).ok()?;
            operands.split(' ').nth(index)?.parse().ok()
        })
}
