//! Brand kits and the files in them.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{ArchivePeriod, AssetId, BrandKitId, BrandKitSeq, Time, string_enum};

pub const MAX_BRAND_ASSET_BYTES: usize = 10 << 20;
pub const MAX_ASSETS_IN_A_KIT: usize = 20;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct BrandKit {
    #[serde(skip)]
    pub seq: BrandKitSeq,
    pub id: BrandKitId,
    pub name: String,
    /// Primary, secondary, accent, then any others, each as `#rrggbb`.
    pub colours: Vec<String>,
    /// How the brand writes, for whoever drafts its documents.
    #[schema(required)]
    pub tone_guidance: Option<String>,
    pub created_at: Time,
    pub updated_at: Time,
    /// An archived kit can be read and restored, but not changed or used in a render.
    #[schema(required)]
    pub archived_at: Option<Time>,
    /// In the order that they were added. A replacement takes the place of the file that it replaced.
    pub assets: Vec<BrandAsset>,
    #[serde(skip)]
    pub archive_history: Vec<ArchivePeriod>,
}

/// A kit with the history that lists leave out.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct BrandKitDetail {
    #[serde(flatten)]
    pub kit: BrandKit,
    /// Oldest first.
    pub archive_history: Vec<ArchivePeriod>,
}

impl From<BrandKit> for BrandKitDetail {
    fn from(kit: BrandKit) -> Self {
        Self {
            archive_history: kit.archive_history.clone(),
            kit,
        }
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct BrandAsset {
    pub id: AssetId,
    pub kind: BrandAssetKind,
    pub media_type: BrandAssetType,
    pub byte_size: i64,
    pub created_at: Time,
}

string_enum! {
    pub enum BrandAssetKind {
        Logo = "logo",
        Font = "font",
    }
}

string_enum! {
    pub enum BrandAssetType {
        Png = "image/png",
        Jpeg = "image/jpeg",
        Webp = "image/webp",
        Svg = "image/svg+xml",
        Woff2 = "font/woff2",
        Ttf = "font/ttf",
        Otf = "font/otf",
    }
}

impl BrandAssetType {
    /// Goes by the bytes, since files are often misnamed.
    pub fn of(file: &[u8]) -> Option<Self> {
        match file {
            [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some(Self::Png),
            [0xff, 0xd8, 0xff, ..] => Some(Self::Jpeg),
            _ if file.starts_with(b"RIFF") && file.get(8..12) == Some(b"WEBP") => Some(Self::Webp),
            [b'w', b'O', b'F', b'2', ..] => Some(Self::Woff2),
            [0, 1, 0, 0, ..] | [b't', b'r', b'u', b'e', 0, ..] => Some(Self::Ttf),
            [b'O', b'T', b'T', b'O', ..] => Some(Self::Otf),
            _ => is_svg(file).then_some(Self::Svg),
        }
    }

    pub fn kind(self) -> BrandAssetKind {
        match self {
            Self::Png | Self::Jpeg | Self::Webp | Self::Svg => BrandAssetKind::Logo,
            Self::Woff2 | Self::Ttf | Self::Otf => BrandAssetKind::Font,
        }
    }
}

/// Whether the first tag that is not a declaration, a comment or a processing instruction is `svg`.
fn is_svg(file: &[u8]) -> bool {
    let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let mut tags = text.split(|byte| *byte == b'<').skip(1);
    let root = tags.find(|tag| !matches!(tag, [b'?' | b'!', ..]));
    text.trim_ascii_start().starts_with(b"<") && root.is_some_and(|tag| tag.starts_with(b"svg"))
}
