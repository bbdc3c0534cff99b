//! Finds out what an uploaded file is. It goes by the bytes, since files are often misnamed.

use std::io::Cursor;

use quick_xml::{Reader, escape::resolve_xml_entity, events::Event};
use renderhook_model::{BrandAssetType, ImageAssetType};
use renderhook_store::NewImageAsset;

use super::font_files::{is_whole_sfnt, is_whole_woff2};
use crate::{Error, ErrorKind, Result};

const MAX_SIDE: usize = 16_384;
/// A browser needs four bytes for each.
const MAX_PIXELS: usize = 64_000_000;
const SVG_NAMESPACE: &str = "http://www.w3.org/2000/svg";

fn damaged() -> Error {
    Error::invalid_value("body", "The file is cut short or damaged. Save it again.")
}

/// Refuses a damaged file now, when its owner can replace it, and not in a customer's invoice.
pub(super) fn check_content(media_type: BrandAssetType, file: &[u8]) -> Result<()> {
    let is_whole = match media_type {
        BrandAssetType::Png => is_whole_png(file),
        BrandAssetType::Jpeg => is_whole_jpeg(file),
        BrandAssetType::Webp => is_whole_webp(file),
        BrandAssetType::Svg => is_well_formed(&String::from_utf8_lossy(file)),
        BrandAssetType::Woff2 => is_whole_woff2(file),
        BrandAssetType::Ttf | BrandAssetType::Otf => is_whole_sfnt(file),
    };
    if !is_whole {
        return Err(damaged());
    }
    if media_type == BrandAssetType::Svg && !String::from_utf8_lossy(file).contains(SVG_NAMESPACE) {
        let message = format!(
            "Add xmlns=\"{SVG_NAMESPACE}\" to the svg element. Without it, a browser draws nothing."
        );
        return Err(Error::invalid_value("body", message));
    }
    Ok(())
}

pub(super) fn identify(content: &[u8]) -> Result<NewImageAsset<'_>> {
    let format = BrandAssetType::of(content);
    let media_type = match format {
        Some(BrandAssetType::Png) => ImageAssetType::Png,
        Some(BrandAssetType::Jpeg) => ImageAssetType::Jpeg,
        Some(BrandAssetType::Webp) => ImageAssetType::Webp,
        Some(BrandAssetType::Svg) => ImageAssetType::Svg,
        _ if content.starts_with(b"%PDF-") => ImageAssetType::Pdf,
        _ => {
            let message = "Send a PNG, JPEG, WebP, SVG or PDF file as the whole body.";
            return Err(Error::new(ErrorKind::UnsupportedMediaType, message));
        }
    };
    let size = match media_type {
        ImageAssetType::Svg | ImageAssetType::Pdf => None,
        _ => Some(displayed_size(content)?),
    };
    match format {
        Some(format) => check_content(format, content)?,
        None if has(content, b"%%EOF") => {}
        None => return Err(damaged()),
    }
    Ok(NewImageAsset {
        media_type,
        size,
        content,
    })
}

fn displayed_size(content: &[u8]) -> Result<(i64, i64)> {
    let imagesize::ImageSize { width, height } =
        imagesize::blob_size(content).map_err(|_| damaged())?;
    if width.min(height) == 0 {
        return Err(damaged());
    }
    if width.max(height) > MAX_SIDE || width * height > MAX_PIXELS {
        let message =
            "The image is over 16,384 pixels on a side or 64 million in all. Scale it down.";
        return Err(Error::invalid_value("body", message));
    }
    let exif = exif::Reader::new().read_from_container(&mut Cursor::new(content));
    let orientation = exif.ok().and_then(|exif| {
        let field = exif.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?;
        field.value.get_uint(0)
    });
    Ok(match orientation {
        // These four turn the picture on its side.
        Some(5..=8) => (height as i64, width as i64),
        _ => (width as i64, height as i64),
    })
}

fn has(file: &[u8], end: &[u8]) -> bool {
    file.windows(end.len()).rev().any(|window| window == end)
}

/// Whether its chunks reach the last one, and those that a picture needs have their checksums.
fn is_whole_png(file: &[u8]) -> bool {
    let mut rest = &file[8..];
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((chunk, after)) =
            after.split_at_checked(u32::from_be_bytes(*length) as usize + 4)
        && let Some((checksum, after)) = after.split_first_chunk()
    {
        let mut crc = flate2::Crc::new();
        crc.update(chunk);
        let is_critical = chunk[0].is_ascii_uppercase();
        if is_critical && crc.sum() != u32::from_be_bytes(*checksum) {
            return false;
        }
        if chunk.starts_with(b"IEND") {
            return true;
        }
        rest = after;
    }
    false
}

/// The metadata at its start is passed over, since a thumbnail there has an end marker of its own.
fn is_whole_jpeg(file: &[u8]) -> bool {
    let mut rest = &file[2..];
    while let [0xff, 0xe0..=0xef, high, low, ..] = *rest {
        let length = usize::from(u16::from_be_bytes([high, low]));
        rest = rest.get(2 + length..).unwrap_or_default();
    }
    has(rest, b"\xff\xd9")
}

fn is_whole_webp(file: &[u8]) -> bool {
    let size = file[4..].first_chunk().copied().map(u32::from_le_bytes);
    size.is_some_and(|size| size as usize + 8 <= file.len())
}

/// A browser draws nothing of an SVG that has one unclosed tag or unknown entity.
fn is_well_formed(xml: &str) -> bool {
    let mut reader = Reader::from_str(xml);
    let mut depth = 0_usize;
    let mut has_element = false;
    let mut declares_entities = false;
    while let Ok(event) = reader.read_event() {
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let mut attributes = tag.attributes();
                // Looking for repeated names takes quadratic time.
                if attributes
                    .with_checks(false)
                    .any(|attribute| attribute.is_err())
                {
                    return false;
                }
                has_element = true;
                depth += usize::from(matches!(event, Event::Start(_)));
            }
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::DocType(_) => declares_entities = true,
            Event::GeneralRef(name)
                if !declares_entities
                    && !name.is_char_ref()
                    && resolve_xml_entity(name).is_none() =>
            {
                return false;
            }
            Event::Eof => return has_element && depth == 0,
            _ => {}
        }
    }
    false
}
