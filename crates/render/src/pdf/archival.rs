//! PDF/A: adds what Chromium's files lack, and finds what the standard forbids.

use std::sync::LazyLock;

use lopdf::{
    Dictionary, Document, Object, ObjectId, Stream, content::Content, dictionary, text_string,
};

use super::{Fault, deflated, dictionary_of, info, items, name, srgb};

const MAX_STRING_BYTES: usize = 32_767;
const MAX_NAME_BYTES: usize = 127;
const PAGE_SIDE_POINTS: std::ops::RangeInclusive<f32> = 3.0..=14_400.0;
/// Of an annotation's flags: invisible, hidden, print, no view, toggle no view. Only "print" may be set.
const VISIBILITY_FLAGS: i64 = 1 | 2 | PRINT_FLAG | 32 | 256;
const PRINT_FLAG: i64 = 4;
const CMYK: &str =
    "uses CMYK colours, which cannot share a PDF/A file with the RGB of rendered pages";

static SRGB: LazyLock<Stream> = LazyLock::new(|| {
    deflated(dictionary! {"N" => 3}, &srgb::profile()).expect("writing to memory succeeds")
});

/// For Chromium's own pages.
pub(super) fn make_archival(document: &mut Document) -> Result<(), Fault> {
    if let Some(fault) = fault_from(document, (0, 0)) {
        return Err(Fault::StandardNotMet(format!(
            "The document cannot meet PDF/A: it {fault}."
        )));
    }
    let profile = document.add_object(SRGB.clone());
    let intent = dictionary! {
        "Type" => "OutputIntent",
        "S" => "GTS_PDFA1",
        "OutputConditionIdentifier" => text_string(srgb::NAME),
        "DestOutputProfile" => profile,
    };
    document
        .catalog_mut()?
        .set("OutputIntents", vec![intent.into()]);
    Ok(())
}

/// Both PDF/A and PDF/UA forbid the box that stands in for a missing character, which is glyph 0 of each font.
pub(super) fn require_every_glyph(document: &Document) -> Result<(), Fault> {
    let shows_the_box = |line: &[u8]| {
        let glyphs = line
            .strip_suffix(b"> Tj")
            .and_then(|start| start.rsplit(|byte| *byte == b'<').next());
        glyphs.is_some_and(|glyphs| {
            glyphs
                .chunks(4)
                .any(|glyph| glyph == b"0000" || glyph == b"00" && glyphs.len() == 2)
        })
    };
    if drawings(document).any(|content| content.split(|byte| *byte == b'\n').any(shows_the_box)) {
        let message = "The document has a character that no font can draw, such as a control character, and \
                       pdf.standards allows no box in its place. Remove it, or add a font that has it.";
        return Err(Fault::StandardNotMet(message.into()));
    }
    Ok(())
}

/// What PDF/A forbids among the objects from `first` on, as the end of a sentence that starts with "it".
pub(super) fn fault_from(document: &Document, first: ObjectId) -> Option<&'static str> {
    let mut objects = document.objects.range(first..);
    objects.find_map(|(_, object)| forbidden(document, object))
}

/// What else keeps the pages of another file out of a PDF/A file.
///
/// Only a validator could check the programs inside its fonts. So the file must say that it is PDF/A, or come from
/// Chromium, whose fonts conform.
pub(super) fn fault_in_other(document: &Document) -> Option<&'static str> {
    let catalog = document.catalog().ok()?;
    if catalog.has(b"OCProperties") {
        return Some("has layers");
    }
    let paints_in_cmyk = |content: Vec<u8>| {
        Content::decode_iter(&content).flatten().any(|operation| {
            let names_cmyk = |operand: &Object| forbidden(document, operand) == Some(CMYK);
            ["k", "K"].contains(&&*operation.operator) || operation.operands.iter().any(names_cmyk)
        })
    };
    if drawings(document).any(paints_in_cmyk) {
        return Some(CMYK);
    }
    let metadata = catalog
        .get_deref(b"Metadata", document)
        .and_then(Object::as_stream);
    let metadata = metadata
        .and_then(Stream::get_plain_content)
        .unwrap_or_default();
    if memchr::memmem::find(&metadata, b"pdfaid:conformance").is_some() {
        None
    } else if info(document, "Producer").is_some_and(|producer| producer.starts_with("Skia/PDF")) {
        require_every_glyph(document)
            .err()
            .map(|_| "has a character that its font lacks")
    } else {
        Some("is not a PDF/A file")
    }
}

/// The content of each page and of each form.
fn drawings(document: &Document) -> impl Iterator<Item = Vec<u8>> {
    let forms = (document.objects.values())
        .filter_map(|object| object.as_stream().ok())
        .filter(|stream| name(&stream.dict, b"Subtype") == b"Form")
        .filter_map(|stream| stream.get_plain_content().ok());
    document
        .page_iter()
        .map(|page| document.get_page_content(page))
        .chain(forms)
}

/// Looks at one object and those written inside it.
fn forbidden(document: &Document, object: &Object) -> Option<&'static str> {
    match object {
        Object::String(text, _) if text.len() > MAX_STRING_BYTES => {
            Some("has a link or a label of over 32,767 bytes")
        }
        Object::Name(name) => forbidden_name(name),
        Object::Array(items) => items.iter().find_map(|item| forbidden(document, item)),
        _ => {
            let dictionary = dictionary_of(object)?;
            forbidden_entry(document, dictionary).or_else(|| {
                let mut entries = dictionary.iter();
                entries.find_map(|(key, value)| {
                    forbidden_name(key).or_else(|| forbidden(document, value))
                })
            })
        }
    }
}

fn forbidden_name(name: &[u8]) -> Option<&'static str> {
    match name {
        b"DeviceCMYK" | b"CMYK" => Some(CMYK),
        b"LZWDecode" => Some("uses LZW compression"),
        _ if name.len() > MAX_NAME_BYTES => Some("links to an id of over 127 bytes"),
        _ => None,
    }
}

fn forbidden_entry(document: &Document, dictionary: &Dictionary) -> Option<&'static str> {
    let has_any = |dictionary: &Dictionary, keys: &[&str]| {
        keys.iter().any(|key| dictionary.has(key.as_bytes()))
    };
    let number = |object: &Object| {
        let found = document.dereference(object);
        found
            .and_then(|(_, number)| number.as_float())
            .unwrap_or_default()
    };
    let has_unusable_size = |key: &str| match items(document, dictionary, key.as_bytes()) {
        [left, bottom, right, top] => [(left, right), (bottom, top)]
            .iter()
            .any(|(from, to)| !PAGE_SIDE_POINTS.contains(&(number(to) - number(from)).abs())),
        _ => false,
    };
    let subtype = name(dictionary, b"Subtype");
    let is_annotation = !subtype.is_empty() && dictionary.has(b"Rect");
    let flags = dictionary
        .get(b"F")
        .and_then(Object::as_i64)
        .unwrap_or_default();
    match subtype {
        b"Type1" | b"MMType1" | b"TrueType" | b"CIDFontType0" | b"CIDFontType2" => {
            let descriptor = document.get_dict_in_dict(dictionary, b"FontDescriptor");
            let is_embedded =
                descriptor.is_ok_and(|font| has_any(font, &["FontFile", "FontFile2", "FontFile3"]));
            (!is_embedded).then_some("has a font that is not embedded")
        }
        b"Image"
            if dictionary
                .get(b"Interpolate")
                .is_ok_and(|value| *value == Object::Boolean(true)) =>
        {
            Some("has an interpolated image")
        }
        b"Image" | b"Form" if has_any(dictionary, &["Alternates", "OPI", "Ref", "PS", "F"]) => {
            Some("draws content from outside the file")
        }
        b"Widget" | b"FileAttachment" | b"Sound" | b"Movie" | b"Screen" | b"3D" | b"RichMedia"
        | b"PS" => Some("has form fields, attached files or media"),
        b"Popup" => None,
        _ if is_annotation && flags & VISIBILITY_FLAGS != PRINT_FLAG => {
            Some("has a link or a note that is not printed")
        }
        _ if is_annotation && subtype != b"Link" && !dictionary.has(b"AP") => {
            Some("has a note without an appearance")
        }
        _ if name(dictionary, b"Type") == b"ExtGState" && has_any(dictionary, &["TR", "HTP"]) => {
            Some("has a transfer function")
        }
        _ if ["MediaBox", "CropBox"].into_iter().any(has_unusable_size) => {
            Some("has a page side under 3 points or over 200 inches")
        }
        _ => None,
    }
}
