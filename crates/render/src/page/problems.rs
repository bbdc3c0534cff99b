//! What a document asked for and did not get, and what that means for its job.

use url::Url;

use crate::{AssetProblem, Category, Failure, origin};

const MAX_LISTED: usize = 20;
const MAX_URL_CHARACTERS: usize = 300;

/// The worst one decides how the job ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    /// A script's request got no response, or an error status. Only the page's ready signal shows that it coped.
    RequestFailed,
    MissingGlyph,
    Unavailable,
    OverLimit,
    Refused,
}

#[derive(Default)]
pub(super) struct Problems {
    /// The worst first.
    listed: Vec<(Severity, AssetProblem)>,
    /// Addresses and reasons. A font may have other sources, so these count only if one has failed with them all.
    font_sources: Vec<(String, String)>,
}

impl Problems {
    pub fn unavailable(&mut self, url: &str, reason: &str) {
        self.note(Severity::Unavailable, url, reason);
    }

    /// One failure is reported several ways; the first of its worst kind says it best.
    pub fn note(&mut self, severity: Severity, url: &str, reason: &str) {
        let url = without_secrets(url);
        if self
            .listed
            .iter()
            .any(|(other, problem)| problem.url == url && *other >= severity)
        {
            return;
        }
        self.listed.retain(|(_, problem)| problem.url != url);
        let index = self.listed.partition_point(|(other, _)| *other >= severity);
        let reason = reason.to_owned();
        self.listed
            .insert(index, (severity, AssetProblem { url, reason }));
        self.listed.truncate(MAX_LISTED);
    }

    pub fn font_source_failed(&mut self, url: &str, reason: &str) {
        if self.font_sources.len() < MAX_LISTED {
            self.font_sources
                .push((without_secrets(url), reason.to_owned()));
        }
    }

    pub fn confirm_fonts(&mut self) {
        for (url, reason) in std::mem::take(&mut self.font_sources) {
            self.unavailable(&url, &reason);
        }
    }

    pub fn any(&self) -> bool {
        !self.listed.is_empty() || !self.font_sources.is_empty()
    }

    pub fn failure(&self, declared_ready: bool) -> Option<Failure> {
        let (category, code, what) = match self.listed.first()?.0 {
            Severity::Refused => (
                Category::UnsafeAsset,
                "asset_refused",
                "refers to an address that may not be fetched",
            ),
            Severity::OverLimit => (
                Category::ResourceLimit,
                "asset_limit",
                "refers to too many assets, or too large ones",
            ),
            Severity::RequestFailed if declared_ready => return None,
            Severity::Unavailable | Severity::RequestFailed => (
                Category::InvalidInput,
                "asset_unavailable",
                "refers to an asset that could not be loaded",
            ),
            Severity::MissingGlyph => (
                Category::InvalidInput,
                "font_missing",
                "has a character that no font can draw",
            ),
        };
        let message = format!(
            "The document {what}. Fix what is listed, or set assets.on_error to \"ignore\" to render without it."
        );
        let assets = self
            .listed
            .iter()
            .map(|(_, problem)| problem.clone())
            .collect();
        Some(Failure {
            category,
            code,
            message,
            assets,
        })
    }

    pub fn into_list(self) -> Vec<AssetProblem> {
        self.listed
            .into_iter()
            .map(|(_, problem)| problem)
            .collect()
    }
}

fn without_secrets(url: &str) -> String {
    let url = origin::relative_part(url).unwrap_or(url);
    let ends = if url.starts_with("data:") {
        &[',', ';']
    } else {
        &['?', '#']
    };
    let bare = url.split(ends).next().unwrap_or_default();
    let shown = Url::parse(bare).map_or(bare.to_owned(), |mut url| {
        // These fail only for the kinds of URL that have no credentials.
        let _ = (url.set_password(None), url.set_username(""));
        url.into()
    });
    // A blob's address names the origin that made it.
    let shown = if origin::is_in(&shown) {
        "blob:"
    } else {
        &shown
    };
    shown.chars().take(MAX_URL_CHARACTERS).collect()
}
