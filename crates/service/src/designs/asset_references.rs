//! Puts an account's stored files into a document.
//!
//! A document names a file with a short reference, which becomes a `data:` URL just before the browser gets the page.
//! So the files pass through neither a template worker nor the job queue.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use renderhook_model::{AssetId, ImageAssetType};
use renderhook_store::{AssetFile, AssetInfo, Store};
use renderhook_template::Code;

use super::Library;
use crate::{Error, ErrorKind, Result};

/// Of the references that a brand kit gives to a template. Unlike `asset://`, it has nothing that escaping changes.
pub(super) const BRAND_SCHEME: &str = "renderhook-asset:";
const SCHEME: &str = "asset:";
/// As written, and as a template or another HTML escaper writes them.
const SLASHES: [&str; 3] = ["//", "&#x2f;&#x2f;", "&#x2F;&#x2F;"];
const ID_LENGTH: usize = "asset_".len() + 32;
const MAX_DISTINCT_FILES: usize = 500;
/// Of the files in one document, each counted as often as it is used.
const MAX_EMBEDDED_BYTES: usize = 32 << 20;

struct Reference {
    span: Range<usize>,
    id: AssetId,
    /// A kit's references always resolve, so one that does not is only text that looks like one.
    is_from_kit: bool,
}

fn references(html: &str) -> impl Iterator<Item = Reference> {
    // `contains` is vectorised, and most documents have no reference.
    let searched = if html.contains(SCHEME) { html } else { "" };
    searched.match_indices(SCHEME).filter_map(|(start, _)| {
        let after_scheme = start + SCHEME.len();
        let is_from_kit = html[..after_scheme].ends_with(BRAND_SCHEME);
        let (start, id_start) = if is_from_kit {
            (after_scheme - BRAND_SCHEME.len(), after_scheme)
        } else {
            let rest = &html[after_scheme..];
            let slashes = SLASHES.iter().find(|slashes| rest.starts_with(**slashes))?;
            starts_url(&html[..start]).then_some((start, after_scheme + slashes.len()))?
        };
        let end = id_start + ID_LENGTH;
        Some(Reference {
            id: html.get(id_start..end)?.parse().ok()?,
            span: start..end,
            is_from_kit,
        })
    })
}

/// Whether a URL can come next: in an attribute, `url()`, a `srcset` or a script's string, rather than in running text.
fn starts_url(before: &str) -> bool {
    let before = before.trim_ascii_end();
    let escaped_quotes = ["&quot;", "&#34;", "&#39;", "&#x27;"];
    before.ends_with(['=', '"', '\'', '`'])
        || escaped_quotes.iter().any(|quote| before.ends_with(quote))
        || before.ends_with("url(")
        || before.ends_with("URL(")
        || before.strip_suffix(',').is_some_and(ends_with_descriptor)
}

/// Such as the `2x` or `640w` that ends one image of a `srcset`.
fn ends_with_descriptor(text: &str) -> bool {
    let number = text.trim_ascii_end().strip_suffix(['x', 'w']);
    number.is_some_and(|number| number.ends_with(|last: char| last.is_ascii_digit()))
}

fn check_size(embedded_bytes: usize, distinct_files: usize) -> Result<()> {
    let message = if embedded_bytes > MAX_EMBEDDED_BYTES {
        "The document's images and fonts come to over 32 MiB. Use smaller files, or use each once."
    } else if distinct_files > MAX_DISTINCT_FILES {
        "The document names over 500 stored images and fonts. Use fewer."
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Template(Code::OutputLimit), message))
}

/// The stored files that have been looked up, so that many documents can be checked with few queries.
#[derive(Default)]
pub(crate) struct KnownAssets(HashMap<AssetId, AssetInfo>);

impl KnownAssets {
    /// Refuses a document that names a file that the account does not have, or more than [`embed_assets`] would take.
    pub(crate) async fn check(
        &mut self,
        store: &Store,
        library: Library,
        html: &str,
    ) -> Result<()> {
        let mut ids: BTreeSet<_> = references(html).map(|reference| reference.id).collect();
        check_size(0, ids.len())?;
        ids.retain(|id| !self.0.contains_key(id));
        if !ids.is_empty() {
            let found = usable(store, library, &Vec::from_iter(ids)).await?;
            self.0
                .extend(found.into_iter().map(|asset| (asset.id, asset)));
        }
        check_references(&self.0, html)
    }
}

pub(crate) async fn check_assets(store: &Store, library: Library, html: &str) -> Result<()> {
    KnownAssets::default().check(store, library, html).await
}

fn check_references(found: &HashMap<AssetId, AssetInfo>, html: &str) -> Result<()> {
    let mut embedded_bytes = 0;
    for Reference {
        id, is_from_kit, ..
    } in references(html)
    {
        match found.get(&id) {
            Some(AssetInfo { media_type, .. }) if media_type == ImageAssetType::Pdf.as_str() => {
                let message = format!("{id} is a PDF, which cannot be shown as an image.");
                return Err(Error::invalid_value("html", message));
            }
            Some(asset) => embedded_bytes += asset.byte_size,
            None if is_from_kit => {}
            None => {
                let message = format!(
                    "This account has no image {id}. Upload it to /v1/image-assets, and use its reference."
                );
                return Err(Error::new(ErrorKind::ImageAssetNotFound, message));
            }
        }
    }
    check_size(embedded_bytes, 0)
}

async fn usable(store: &Store, library: Library, ids: &[AssetId]) -> Result<Vec<AssetInfo>> {
    let mut found = Vec::new();
    for owner in library.owners() {
        found.extend(store.usable_assets(owner, ids).await?);
    }
    Ok(found)
}

async fn read(store: &Store, library: Library, id: AssetId) -> Result<Option<AssetFile>> {
    for owner in library.owners() {
        if let Some(file) = store.asset_file(owner, id).await? {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

pub(super) fn not_found() -> Error {
    let message = "There is no such upload. Check the id, and that it belongs to this account.";
    Error::new(ErrorKind::ImageAssetNotFound, message)
}

/// A file that a new request may use, by its id or its reference.
pub(super) async fn find_file(store: &Store, library: Library, id: &str) -> Result<AssetFile> {
    let id = id
        .trim_start_matches("asset://")
        .parse()
        .map_err(|_| not_found())?;
    if usable(store, library, &[id]).await?.is_empty() {
        return Err(not_found());
    }
    read(store, library, id).await?.ok_or_else(not_found)
}

/// Replaces each reference to one of the account's files with the file.
pub(crate) async fn embed_assets(store: &Store, library: Library, html: String) -> Result<String> {
    let mut files = HashMap::new();
    let mut embedded_bytes = 0;
    let mut embedded = String::new();
    let mut copied_to = 0;
    for Reference { span, id, .. } in references(&html) {
        if !files.contains_key(&id) && files.len() < MAX_DISTINCT_FILES {
            files.insert(id, read(store, library, id).await?);
        }
        let Some(Some(file)) = files.get(&id) else {
            continue;
        };
        embedded_bytes += file.content.len();
        check_size(embedded_bytes, files.len())?;
        let before = &html[copied_to..span.start];
        embedded.extend([before, "data:", &file.media_type, ";base64,"]);
        BASE64_STANDARD.encode_string(&file.content, &mut embedded);
        copied_to = span.end;
    }
    Ok(if copied_to == 0 {
        html
    } else {
        embedded + &html[copied_to..]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_counts_only_where_a_url_goes() {
        let count = |html: &str| {
            let html = html.replace('@', &format!("asset://{}", AssetId(7)));
            references(&html).count()
        };
        for html in [
            "<img src=@>",
            "<img src = ' @'>",
            "<p style='background: url( @ )'>",
            "<p style=\"background: url(&quot;@&quot;)\">",
            "<img srcset='a.png 1x, @ 2x'>",
            "<script>image.src = `@`</script>",
        ] {
            assert_eq!(count(html), 1, "{html}");
        }
        for html in ["<td>@</td>", "See @, @ (@)", "@", "<a href='my-@'>"] {
            assert_eq!(count(html), 0, "{html}");
        }
    }
}
