//! Completes Chromium's tagged PDF, so that it follows the rules of PDF/UA-1.
//!
//! `tree` gives each element a role and a place that the standard allows, `tables` makes rows equally long, `links`
//! ties annotations into the tree, and `content` marks all that has no tag as decoration.

mod content;
mod links;
mod tables;
mod tree;

use lopdf::{Document, decode_text_string, dictionary, text_string};

use self::tree::Tree;
use super::{Fault, info};

/// What only the author can put right is an error if the file `is_accessible`, and is otherwise left as it is.
pub(super) fn complete(document: &mut Document, is_accessible: bool) -> Result<(), Fault> {
    let in_content = content::mark_artifacts(document)?;
    content::replace_invalid_unicode(document)?;
    let mut faults = match Tree::of(document) {
        Some(mut tree) => {
            links::tag_links(&mut tree)?;
            tree.repair()?
        }
        None => vec!["Give the document some content.".into()],
    };
    if !is_accessible {
        return Ok(());
    }

    faults.extend(in_content);
    if info(document, "Title").is_none() {
        faults.push("Give the document a <title>, or set pdf.title.".into());
    }
    if !normalise_languages(document) {
        faults.push("Write each lang attribute as a language tag, such as en or de-CH.".into());
    }
    (document.catalog_mut()?).set("ViewerPreferences", dictionary! {"DisplayDocTitle" => true});
    if faults.is_empty() {
        return Ok(());
    }
    faults.sort();
    faults.dedup();
    Err(Fault::StandardNotMet(format!(
        "The document cannot meet pdf/ua-1. {}",
        faults.join(" ")
    )))
}

/// Turns `en_US` into `en-US`. False if one is then still no language tag.
fn normalise_languages(document: &mut Document) -> bool {
    let is_tag = |tag: &str| {
        tag.split('-').enumerate().all(|(index, part)| {
            let is_allowed =
                |byte: u8| byte.is_ascii_alphabetic() || (index > 0 && byte.is_ascii_digit());
            (1..=8).contains(&part.len()) && part.bytes().all(is_allowed)
        })
    };
    let dictionaries =
        (document.objects.values_mut()).filter_map(|object| object.as_dict_mut().ok());
    dictionaries
        .filter_map(|dictionary| dictionary.get_mut(b"Lang").ok())
        .all(|language| {
            let tag = decode_text_string(language)
                .unwrap_or_default()
                .trim()
                .replace('_', "-");
            *language = text_string(&tag);
            is_tag(&tag)
        })
}
