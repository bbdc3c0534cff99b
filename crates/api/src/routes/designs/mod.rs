//! Templates, the gallery, brand kits and uploaded images.

mod brand_kits;
mod image_assets;
mod templates;

use super::{List, Routes};

pub(super) fn routes() -> Routes {
    brand_kits::routes()
        .merge(image_assets::routes())
        .merge(templates::routes())
}
