//! What Chromium cannot put in a PDF: metadata and a password.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use lopdf::{
    Dictionary, Document, EncryptionState, EncryptionVersion, Object, Permissions, StringFormat,
    encryption::crypt_filters::{Aes256CryptFilter, CryptFilter},
    text_string,
};

use crate::PdfOptions;

const CRYPT_FILTER: &[u8] = b"StdCF";

/// Chromium writes each page's dictionary uncompressed and starts it this way, so the file need not be parsed.
pub(crate) fn count_pages(pdf: &[u8]) -> usize {
    memchr::memmem::find_iter(pdf, b" obj\n<</Type /Page\n").count()
}

pub(crate) struct Finish {
    metadata: Vec<(&'static str, Object)>,
    password: Option<String>,
}

impl Finish {
    /// None if Chromium's file will do as it is.
    pub fn of(options: &PdfOptions) -> Option<Self> {
        let fields = [
            ("Title", &options.title),
            ("Author", &options.author),
            ("Subject", &options.subject),
        ];
        let metadata: Vec<_> = fields
            .into_iter()
            .filter_map(|(key, text)| Some((key, text_string(text.as_ref()?))))
            .collect();
        let password = options.password.clone();
        (!metadata.is_empty() || password.is_some()).then_some(Self { metadata, password })
    }

    pub fn apply(self, pdf: &[u8]) -> lopdf::Result<Bytes> {
        let mut document = Document::load_mem(pdf)?;
        let info = document.trailer.get(b"Info")?.as_reference()?;
        let info: &mut Dictionary = document.get_dictionary_mut(info)?;
        for (key, text) in self.metadata {
            info.set(key, text);
        }
        if let Some(password) = &self.password {
            encrypt(&mut document, password)?;
        }
        let mut finished = Vec::with_capacity(pdf.len());
        document.save_to(&mut finished)?;
        Ok(finished.into())
    }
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
