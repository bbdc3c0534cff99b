//! Short ways to read and make PDF objects.

use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};
use lopdf::{Dictionary, Document, Object, Stream, decode_text_string};

/// An entry of the document's information dictionary, unless it is blank.
pub(super) fn info(document: &Document, key: &str) -> Option<String> {
    let info = document.trailer.get_deref(b"Info", document).ok()?;
    let text = decode_text_string(
        info.as_dict()
            .ok()?
            .get_deref(key.as_bytes(), document)
            .ok()?,
    );
    text.ok().filter(|text| !text.trim().is_empty())
}

/// The name under `key`, or nothing.
pub(super) fn name<'a>(dictionary: &'a Dictionary, key: &[u8]) -> &'a [u8] {
    dictionary
        .get(key)
        .and_then(Object::as_name)
        .unwrap_or_default()
}

/// The dictionary of a dictionary object or of a stream.
pub(super) fn dictionary_of(object: &Object) -> Option<&Dictionary> {
    match object {
        Object::Dictionary(dictionary)
        | Object::Stream(Stream {
            dict: dictionary, ..
        }) => Some(dictionary),
        _ => None,
    }
}

/// The items under `key`, where a single one may stand for a list of one.
pub(super) fn items<'a>(
    document: &'a Document,
    dictionary: &'a Dictionary,
    key: &[u8],
) -> &'a [Object] {
    let Ok(value) = dictionary.get(key) else {
        return &[];
    };
    match document.dereference(value) {
        Ok((_, Object::Array(items))) => items,
        _ => std::slice::from_ref(value),
    }
}

/// lopdf compresses only at the slowest level.
pub(super) fn deflated(mut dictionary: Dictionary, content: &[u8]) -> std::io::Result<Stream> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(content)?;
    dictionary.set("Filter", "FlateDecode");
    Ok(Stream::new(dictionary, encoder.finish()?))
}
