//! Scripts and styles, built into the binary.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io::Read,
    sync::LazyLock,
};

use axum::{
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    response::IntoResponse,
};
use renderhook_api::{ApiResult, extract::Path};
use renderhook_codemirror::MODULES;
use renderhook_service::Error;
use utoipa_swagger_ui_vendored::SWAGGER_UI_VENDORED;

macro_rules! embed {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = embed![
    "actions.js",
    "app.js",
    "base.css",
    "batches.js",
    "brand-kits.js",
    "code-box.js",
    "controls.css",
    "designs.css",
    "editor-edits.js",
    "editor-errors.js",
    "editor-export.js",
    "editor-history.js",
    "editor-theme.js",
    "editor.js",
    "deliveries.css",
    "forms.js",
    "icon.svg",
    "json.js",
    "live.js",
    "manual.css",
    "parts.css",
    "portal.js",
    "reference.css",
    "reference.js",
    "renders.css",
    "request.js",
    "schema-fields.js",
    "schema-form.js",
    "sheets.js",
    "sign-in.js",
    "widgets.js",
];

const SWAGGER_UI_NAMES: [&str; 2] = ["swagger-ui-bundle.js", "swagger-ui.css"];
/// Unpacked when the API reference is first opened.
static SWAGGER_UI: LazyLock<[String; 2]> = LazyLock::new(|| {
    SWAGGER_UI_NAMES.map(|name| unpack(&format!("/dist/{name}")).expect("the archive has it"))
});

fn unpack(path_end: &str) -> Option<String> {
    let archive = rawzip::ZipArchive::from_slice(SWAGGER_UI_VENDORED).ok()?;
    let mut entries = archive.entries().flatten();
    let found = entries.find(|entry| entry.file_path().as_ref().ends_with(path_end.as_bytes()))?;
    let packed = archive.get_entry(found.wayfinder()).ok()?.data();
    let mut text = String::new();
    flate2::read::DeflateDecoder::new(packed)
        .read_to_string(&mut text)
        .ok()?;
    Some(text)
}

/// Part of every asset's URL, so that browsers may keep them for good and still never mix two releases.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    (ASSETS, MODULES, SWAGGER_UI_VENDORED).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
});

pub fn url(name: &str) -> String {
    format!("/assets/{}/{name}", *VERSION)
}

pub async fn serve(Path((version, name)): Path<(String, String)>) -> ApiResult<impl IntoResponse> {
    let text = match SWAGGER_UI_NAMES.iter().position(|known| *known == name) {
        Some(index) => SWAGGER_UI[index].as_str(),
        None => {
            let modules = MODULES.iter().map(|module| (module.file_name, module.text));
            modules
                .chain(ASSETS.iter().copied())
                .find(|(known, _)| *known == name)
                .ok_or_else(Error::not_found)?
                .1
        }
    };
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
    Ok(([(CONTENT_TYPE, media_type), (CACHE_CONTROL, caching)], text))
}
