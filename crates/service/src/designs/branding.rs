//! Puts a brand kit into a document.
//!
//! A template sees each logo and font as a short reference, which becomes a `data:` URL just before the browser gets
//! the page. So the files pass through neither a template worker nor the job queue.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use renderhook_model::{AccountSeq, AssetId, BrandAssetKind, BrandKit, MAX_ASSETS_IN_A_KIT};
use renderhook_store::Store;
use renderhook_template::Code;
use serde_json::{Map, json};

use crate::{Error, ErrorKind, Result};

const SCHEME: &str = "renderhook-asset:";
const REFERENCE_LENGTH: usize = SCHEME.len() + "asset_".len() + 32;
/// Of the files in one document, each counted as often as it is used.
const MAX_EMBEDDED_BYTES: usize = 32 << 20;

/// The template's `brand`, as JSON.
pub(crate) fn brand_variable(kit: &BrandKit) -> String {
    let references = |kind| {
        kit.assets
            .iter()
            .filter(move |asset| asset.kind == kind)
            .map(|asset| format!("{SCHEME}{}", asset.id))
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

/// Where each reference starts, and what it names.
fn references(html: &str) -> impl Iterator<Item = (usize, AssetId)> {
    // `contains` is vectorised, and most documents have no reference.
    let searched = if html.contains(SCHEME) { html } else { "" };
    let starts = searched.match_indices(SCHEME).map(|(start, _)| start);
    starts.filter_map(|start| {
        Some((
            start,
            html.get(start + SCHEME.len()..start + REFERENCE_LENGTH)?
                .parse()
                .ok()?,
        ))
    })
}

fn check_size(embedded_bytes: usize) -> Result<()> {
    if embedded_bytes > MAX_EMBEDDED_BYTES {
        let message = "The document's logos and fonts come to over 32 MiB. Use smaller files, or use each once.";
        return Err(Error::new(ErrorKind::Template(Code::OutputLimit), message));
    }
    Ok(())
}

/// Refuses now what [`embed_brand_assets`] would refuse later.
pub(crate) fn check_embedded_size(kit: &BrandKit, html: &str) -> Result<()> {
    let used =
        references(html).filter_map(|(_, id)| kit.assets.iter().find(|asset| asset.id == id));
    check_size(used.map(|asset| asset.byte_size as usize).sum())
}

/// Replaces each reference to one of the account's brand assets with the file.
pub(crate) async fn embed_brand_assets(
    store: &Store,
    account: AccountSeq,
    html: String,
) -> Result<String> {
    let mut files = HashMap::new();
    let mut embedded_bytes = 0;
    let mut embedded = String::new();
    let mut copied_to = 0;
    for (start, id) in references(&html) {
        // No kit gives more, so the rest were made up, and must not cost a query each.
        if !files.contains_key(&id) && files.len() < MAX_ASSETS_IN_A_KIT {
            files.insert(id, store.brand_file(account, id).await?);
        }
        let Some(Some(file)) = files.get(&id) else {
            continue;
        };
        embedded_bytes += file.content.len();
        check_size(embedded_bytes)?;
        embedded.extend([
            &html[copied_to..start],
            "data:",
            file.media_type.as_str(),
            ";base64,",
        ]);
        BASE64_STANDARD.encode_string(&file.content, &mut embedded);
        copied_to = start + REFERENCE_LENGTH;
    }
    Ok(if copied_to == 0 {
        html
    } else {
        embedded + &html[copied_to..]
    })
}
