//! Tells browsers where the packages are that scripts import by name.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use renderhook_codemirror::MODULES;
use serde_json::{Map, json};
use sha2::{Digest, Sha256};

use crate::assets;

/// An import map can only be inline. As an extension of a response, this lets the page's policy allow it.
pub struct ImportMap {
    pub json: String,
    pub hash: String,
}

pub static IMPORT_MAP: LazyLock<ImportMap> = LazyLock::new(|| {
    let imports: Map<_, _> = MODULES
        .iter()
        .map(|module| (module.package.into(), assets::url(module.file_name).into()))
        .collect();
    let json = json!({ "imports": imports }).to_string();
    let hash = format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(&json)));
    ImportMap { json, hash }
});
