//! Finds out what an uploaded file is. It goes by the bytes, since files are often misnamed.

use std::io::Cursor;

use renderhook_model::{BrandAssetType, ImageAssetType};
use renderhook_store::NewImageAsset;

use crate::{Error, ErrorKind, Result};

const MAX_SIDE: usize = 16_384;
/// A browser needs four bytes for each.
const MAX_PIXELS: usize = 64_000_000;
const SVG_NAMESPACE: &str = "http://www.w3.org/2000/svg";

pub(super) fn damaged() -> Error {
    Error::invalid_value("body", "The file is cut short or damaged. Save it again.")
}

pub(super) fn identify(content: &[u8]) -> Result<NewImageAsset<'_>> {
    let raster = |media_type, format: BrandAssetType| {
        let size = format.is_complete(content).then(|| displayed_size(content));
        Ok::<_, Error>((media_type, Some(size.ok_or_else(damaged)??)))
    };
    let (media_type, size) = match BrandAssetType::of(content) {
        Some(format @ BrandAssetType::Png) => raster(ImageAssetType::Png, format)?,
        Some(format @ BrandAssetType::Jpeg) => raster(ImageAssetType::Jpeg, format)?,
        Some(format @ BrandAssetType::Webp) => raster(ImageAssetType::Webp, format)?,
        _ if content.starts_with(b"%PDF-") => {
            let is_complete = content.windows(5).rev().any(|end| end == b"%%EOF");
            is_complete
                .then_some((ImageAssetType::Pdf, None))
                .ok_or_else(damaged)?
        }
        _ => {
            check_svg(&String::from_utf8_lossy(content))?;
            (ImageAssetType::Svg, None)
        }
    };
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

fn check_svg(text: &str) -> Result<()> {
    let text = text.trim_start_matches('\u{feff}').trim();
    // The first tag that is not a declaration, a comment or a processing instruction.
    let root = text
        .split('<')
        .skip(1)
        .find(|tag| !tag.starts_with(['?', '!']));
    if !text.starts_with('<') || !root.is_some_and(|tag| tag.starts_with("svg")) {
        let message = "Send a PNG, JPEG, WebP, SVG or PDF file as the whole body.";
        return Err(Error::new(ErrorKind::UnsupportedMediaType, message));
    }
    let is_empty_element = root.is_some_and(|tag| tag.ends_with("/>"));
    if !text.contains("</svg") && !is_empty_element {
        return Err(damaged());
    }
    if !text.contains(SVG_NAMESPACE) {
        let message = format!(
            "Add xmlns=\"{SVG_NAMESPACE}\" to the svg element. Without it, a browser draws nothing."
        );
        return Err(Error::invalid_value("body", message));
    }
    Ok(())
}
