//! What a template sees of a brand kit.

use renderhook_model::{BrandAssetKind, BrandKit};
use serde_json::{Map, json};

use super::asset_references::BRAND_SCHEME;

/// The template's `brand`, as JSON.
pub(crate) fn brand_variable(kit: &BrandKit) -> String {
    let references = |kind| {
        kit.assets
            .iter()
            .filter(move |asset| asset.kind == kind)
            .map(|asset| format!("{BRAND_SCHEME}{}", asset.id))
    };
    let logos: Vec<_> = references(BrandAssetKind::Logo).collect();
    let fonts = references(BrandAssetKind::Font).zip(1..);
    let fonts: Vec<_> = fonts
        .map(|(src, number)| json!({"family": format!("brand-font-{number}"), "src": src}))
        .collect();
    let roles = ["primary", "secondary", "accent"]
        .into_iter()
        .zip(&kit.colours);
    let colours: Map<_, _> = roles
        .map(|(role, colour)| (role.into(), colour.as_str().into()))
        .collect();
    json!({"name": kit.name, "palette": kit.colours, "colours": colours, "logo": logos.first(), "logos": logos, "fonts": fonts})
        .to_string()
}
