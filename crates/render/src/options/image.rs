use renderhook_model::string_enum;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DEFAULT_HEIGHT, DEFAULT_WIDTH, InvalidOption, require, within};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageOptions {
    /// Required, unless the template has one in its options.
    #[serde(default)]
    pub format: ImageFormat,
    /// Unless given, that of the document's canvas, or else 1280.
    #[schema(minimum = 320, maximum = 7680)]
    pub width: Option<u32>,
    /// Unless given, that of the document's canvas, or else 720.
    #[schema(minimum = 200, maximum = 4320)]
    pub height: Option<u32>,
    /// Pixels in the file for each pixel of the layout: 2 gives the same picture, twice as wide and as sharp. 1 unless given.
    #[schema(minimum = 1, maximum = 4)]
    pub device_scale_factor: Option<u32>,
    /// For JPEG and WebP; 80 unless given.
    #[schema(minimum = 1, maximum = 100)]
    pub quality: Option<u32>,
    /// Leaves clear what the page does not paint. Not for JPEG.
    #[serde(default)]
    pub transparent: bool,
    /// Captures the whole height of the page, up to 16,384 px. `height` is then the window's, and the image's least.
    /// Content that is wider than `width` is scaled to fit.
    #[serde(default)]
    pub full_page: bool,
}

string_enum! {
    #[derive(Default)]
    pub enum ImageFormat {
        #[default]
        Png = "png",
        Jpeg = "jpeg",
        Webp = "webp",
    }
}

impl ImageFormat {
    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Webp => "image/webp",
        }
    }
}

impl ImageOptions {
    /// Width and height.
    pub(crate) fn size(&self) -> (u32, u32) {
        (
            self.width.unwrap_or(DEFAULT_WIDTH),
            self.height.unwrap_or(DEFAULT_HEIGHT),
        )
    }

    pub(crate) fn scale(&self) -> u32 {
        self.device_scale_factor.unwrap_or(1)
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidOption> {
        let (width, height) = self.size();
        within(width, 320..=7680, "image.width")?;
        within(height, 200..=4320, "image.height")?;
        within(self.scale(), 1..=4, "image.device_scale_factor")?;
        require(
            width * self.scale() <= 7680 && height * self.scale() <= 4320,
            "image.device_scale_factor",
            "makes the file larger than 7680 by 4320 pixels",
        )?;
        if let Some(quality) = self.quality {
            require(
                self.format != ImageFormat::Png,
                "image.quality",
                "is for jpeg and webp only",
            )?;
            within(quality, 1..=100, "image.quality")?;
        }
        require(
            !self.transparent || self.format != ImageFormat::Jpeg,
            "image.transparent",
            "is for png and webp only",
        )
    }
}
