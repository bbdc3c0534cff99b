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
        Woff2 = "font/woff2",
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
            _ => None,
        }
    }

    /// Whether the file reaches the end that its format calls for. A browser draws half a logo without complaint.
    pub fn is_complete(self, file: &[u8]) -> bool {
        let has = |end: &[u8]| file.windows(end.len()).rev().any(|window| window == end);
        let word = |at: usize| file.get(at..)?.first_chunk().copied();
        match self {
            Self::Png => has(b"IEND\xae\x42\x60\x82"),
            Self::Jpeg => has(b"\xff\xd9"),
            Self::Webp => {
                word(4).is_some_and(|size| u32::from_le_bytes(size) as usize + 8 <= file.len())
            }
            Self::Woff2 => {
                word(8).is_some_and(|size| u32::from_be_bytes(size) as usize == file.len())
            }
        }
    }

    pub fn kind(self) -> BrandAssetKind {
        if self == Self::Woff2 {
            BrandAssetKind::Font
        } else {
            BrandAssetKind::Logo
        }
    }
}
