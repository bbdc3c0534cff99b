//! Templates, brand kits and uploaded images.

mod archiving;
pub(crate) mod brand_kits;
mod deleted_files;
pub(crate) mod editor;
pub(crate) mod files;
pub(crate) mod image_assets;
mod storage;
pub(crate) mod templates;
