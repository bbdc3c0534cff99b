//! The assets that a document could not have, and what that means for its job.

use url::Url;

use crate::{AssetProblem, Category, Failure};

const MAX_LISTED: usize = 20;
const MAX_URL_CHARACTERS: usize = 300;

/// The worst one gives the job its category.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    Unavailable,
    OverLimit,
    Refused,
}

#[derive(Default)]
pub(super) struct Problems {
    listed: Vec<(Severity, AssetProblem)>,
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
        let place = self.listed.partition_point(|(other, _)| *other >= severity);
        self.listed.insert(
            place,
            (
                severity,
                AssetProblem {
                    url,
                    reason: reason.to_owned(),
                },
            ),
        );
        self.listed.truncate(MAX_LISTED);
    }

    pub fn any(&self) -> bool {
        !self.listed.is_empty()
    }

    pub fn failure(&self) -> Option<Failure> {
        let (category, code, what) = match self.listed.first()?.0 {
            Severity::Refused => (
                Category::UnsafeAsset,
                "asset_refused",
                "an address that may not be fetched",
            ),
            Severity::OverLimit => (
                Category::ResourceLimit,
                "asset_limit",
                "too many assets, or too large ones",
            ),
            Severity::Unavailable => (
                Category::InvalidInput,
                "asset_unavailable",
                "an asset that could not be loaded",
            ),
        };
        let message = format!(
            "The document refers to {what}. Fix the assets listed, or set assets.on_error to \"ignore\" to render \
             without them."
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
    let url = url.strip_prefix(crate::tab::DOCUMENT_URL).unwrap_or(url);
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
    shown.chars().take(MAX_URL_CHARACTERS).collect()
}
