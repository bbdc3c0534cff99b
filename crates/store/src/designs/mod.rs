//! Templates, brand kits and uploaded images.

mod archiving;
pub(crate) mod brand_kits;
mod deleted_files;
pub(crate) mod editor;
pub(crate) mod files;
pub(crate) mod image_assets;
mod storage;
mod template_deletion;
pub(crate) mod templates;
