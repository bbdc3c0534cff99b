//! Templates and brand kits.

pub(crate) mod brand_kits;
pub(crate) mod templates;
