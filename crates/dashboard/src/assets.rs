//! Scripts and styles, built into the binary.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use axum::{
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    response::IntoResponse,
};
use renderhook_api::{ApiResult, extract::Path};
use renderhook_service::Error;

macro_rules! embed {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = embed![
    "actions.js",
    "app.js",
    "base.css",
    "batches.js",
    "brand-kits.js",
    "controls.css",
    "designs.css",
    "editor-export.js",
    "editor-theme.js",
    "editor.js",
    "deliveries.css",
    "icon.svg",
    "json.js",
    "live.js",
    "manual.css",
    "parts.css",
    "portal.js",
    "reference.css",
    "renders.css",
    "request.js",
    "schema-form.js",
    "sheets.js",
    "sign-in.js",
    "uploads.js",
    "widgets.js",
];

/// Part of every asset's URL, so that browsers may keep them for good and still never mix two releases.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
});

pub fn url(name: &str) -> String {
    format!("/assets/{}/{name}", *VERSION)
}

pub async fn serve(Path((version, name)): Path<(String, String)>) -> ApiResult<impl IntoResponse> {
    let (_, text) = ASSETS
        .iter()
        .find(|(known, _)| *known == name)
        .ok_or_else(Error::not_found)?;
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    // During an upgrade, a page from one node may ask another for its assets.
    let caching = if version == *VERSION {
        "public, max-age=31536000, immutable"
    } else {
        "no-store"
    };
    Ok((
        [(CONTENT_TYPE, media_type), (CACHE_CONTROL, caching)],
        *text,
    ))
}
