//! Templates, the gallery and brand kits.

mod brand_kits;
mod templates;

use super::{List, Routes};

pub(super) fn routes() -> Routes {
    brand_kits::routes().merge(templates::routes())
}
