//! Templates, brand kits and the gallery, and how they become a document's HTML.

mod brand_kits;
mod branding;
mod documents;
mod editor;
mod gallery;
mod templates;

pub use brand_kits::*;
pub(crate) use branding::embed_brand_assets;
pub use documents::*;
pub use editor::*;
pub use gallery::*;
pub use templates::*;
