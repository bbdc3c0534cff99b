//! Images and PDFs that an account uploads for its documents.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{AssetId, AssetSeq, Time, string_enum};

pub const MAX_IMAGE_ASSET_BYTES: usize = 10 << 20;

#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(examples(json!({
    "id": "asset_5f0c2a9e7b3d4c1f8a6e0b9d2c4f7a13", "reference": "asset://asset_5f0c2a9e7b3d4c1f8a6e0b9d2c4f7a13",
    "media_type": "image/png", "byte_size": 18204, "width": 600, "height": 200,
})))]
pub struct ImageAsset {
    #[serde(skip)]
    pub seq: AssetSeq,
    pub id: AssetId,
    /// Use it as the image's URL, in HTML or in a template's data.
    pub reference: String,
    pub media_type: ImageAssetType,
    pub byte_size: i64,
    /// In pixels, after any EXIF rotation. Null for SVG and PDF.
    #[schema(required)]
    pub width: Option<i64>,
    #[schema(required)]
    pub height: Option<i64>,
    #[serde(skip)]
    pub created_at: Time,
}

string_enum! {
    pub enum ImageAssetType {
        Png = "image/png",
        Jpeg = "image/jpeg",
        Webp = "image/webp",
        Svg = "image/svg+xml",
        Pdf = "application/pdf",
    }
}
