//! Templates, brand kits, uploaded images and the gallery, and how they become a document's HTML.

mod archiving;
mod asset_references;
mod brand_kits;
mod branding;
mod documents;
mod editor;
mod font_files;
mod gallery;
mod given;
mod image_assets;
mod image_files;
mod library;
mod options;
mod template_deletion;
mod template_schemas;
mod templates;

pub use archiving::ArchiveStatus;
pub(crate) use asset_references::{KnownAssets, embed_assets};
pub use brand_kits::*;
pub use documents::*;
pub use editor::*;
pub use gallery::*;
pub use given::Given;
pub use library::Library;
pub use options::SavedOptions;
pub(crate) use options::{
    RequestedOptions, XML_FIELD, check_invoice, has_template_tags, validate as validate_options,
};
pub use renderhook_store::AssetFile;
pub use template_schemas::*;
pub use templates::*;
