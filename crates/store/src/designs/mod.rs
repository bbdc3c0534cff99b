//! Templates, brand kits and uploaded images.

mod archiving;
pub(crate) mod brand_kits;
pub(crate) mod image_assets;
pub(crate) mod templates;
