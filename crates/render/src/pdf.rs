//! Reads Chromium's PDF, and changes what Chromium cannot: metadata, made-up addresses and a password.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bytes::Bytes;
use lopdf::{
    Dictionary, Document, EncryptionState, EncryptionVersion, Object, ObjectId, Permissions,
    StringFormat, decode_text_string,
    encryption::crypt_filters::{Aes256CryptFilter, CryptFilter},
    text_string,
};

use crate::{PdfOptions, origin};

const CRYPT_FILTER: &[u8] = b"StdCF";
const POINTS_PER_PIXEL: f64 = 0.75;
/// The most that Chromium shrinks a page that overflows.
const SMALLEST_SHRINK: f64 = 1.0 / 1.5;

pub(crate) struct Pdf {
    bytes: Bytes,
    document: Document,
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

    /// Chromium's bytes, unless something has to change.
    pub fn finish(mut self, options: &PdfOptions) -> lopdf::Result<Bytes> {
        let removed_links = self.remove_relative_links()?;
        let changed_metadata = self.write_metadata(options)?;
        if let Some(password) = &options.password {
            encrypt(&mut self.document, password)?;
        } else if !removed_links && !changed_metadata {
            return Ok(self.bytes);
        }
        let mut finished = Vec::with_capacity(self.bytes.len());
        self.document.save_to(&mut finished)?;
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

fn encrypt(document: &mut Document, password: &str) -> lopdf::Result<()> {
    // AES-256 came with PDF 2.0, and an encrypted file must have an identifier.
    document.version = "2.0".into();
    let id = Object::String(rand::random::<[u8; 16]>().into(), StringFormat::Hexadecimal);
    document.trailer.set("ID", vec![id.clone(), id]);
    let filter: Arc<dyn CryptFilter> = Arc::new(Aes256CryptFilter);
    let state = EncryptionState::try_from(EncryptionVersion::V5 {
        encrypt_metadata: true,
        crypt_filters: BTreeMap::from([(CRYPT_FILTER.to_vec(), filter)]),
        file_encryption_key: &rand::random::<[u8; 32]>(),
        stream_filter: CRYPT_FILTER.to_vec(),
        string_filter: CRYPT_FILTER.to_vec(),
        owner_password: password,
        user_password: password,
        permissions: Permissions::all(),
    })?;
    document.encrypt(&state)
}
