use renderhook_model::string_enum;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DEFAULT_HEIGHT, DEFAULT_WIDTH, InvalidOption, require, within};

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageOptions {
    pub format: ImageFormat,
    #[serde(default = "default_width")]
    #[schema(minimum = 320, maximum = 7680, default = 1280)]
    pub width: u32,
    #[serde(default = "default_height")]
    #[schema(minimum = 200, maximum = 4320, default = 720)]
    pub height: u32,
    /// For JPEG and WebP; 80 unless given.
    #[schema(minimum = 1, maximum = 100)]
    pub quality: Option<u32>,
    /// Leaves clear what the page does not paint. Not for JPEG.
    #[serde(default)]
    pub transparent: bool,
}

string_enum! {
    pub enum ImageFormat {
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
    pub(super) fn validate(&self) -> Result<(), InvalidOption> {
        within(self.width, 320..=7680, "image.width")?;
        within(self.height, 200..=4320, "image.height")?;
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

fn default_width() -> u32 {
    DEFAULT_WIDTH
}

fn default_height() -> u32 {
    DEFAULT_HEIGHT
}
