//! The files that the current document has been given.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::StatusCode;

use super::Assets;
use crate::{
    browser::event::Kind,
    page::download::{Fetched, MAX_REDIRECTS},
};

impl Assets<'_> {
    /// Without those that had nothing to show, as a tracking pixel may.
    pub fn images_in(&self, frame_id: &str) -> Vec<&str> {
        let has_content = |url: &str| {
            !matches!(
                self.file(Kind::Image, url),
                Some(Fetched::File {
                    status: StatusCode::NO_CONTENT,
                    ..
                })
            )
        };
        let images = self.document.images.iter();
        images
            .filter(|(frame, url)| frame == frame_id && has_content(url))
            .map(|(_, url)| &**url)
            .collect()
    }

    pub fn svgs_with_text(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let svgs = self.responses.values().filter_map(|fetched| match fetched {
            Fetched::File {
                media_type, body, ..
            } if media_type == "image/svg+xml" => Some(String::from_utf8_lossy(body)),
            _ => None,
        });
        svgs.filter(|svg| svg.contains("<text"))
    }

    /// Each one's address and text.
    pub fn style_sheets(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.responses
            .keys()
            .filter(|(kind, _)| *kind == Kind::Stylesheet)
            .filter_map(|(kind, url)| match self.file(*kind, url)? {
                Fetched::File { body, .. } => Some((&**url, String::from_utf8_lossy(body))),
                Fetched::Redirect(_) => None,
            })
    }

    /// Each image and font that the document named, with its content as a `data:` URL. Longest first, as one address may
    /// begin another.
    pub fn as_data_urls(&self) -> Vec<(String, String)> {
        let was_named = |url: &str| {
            !self
                .responses
                .values()
                .any(|from| matches!(from, Fetched::Redirect(to) if to == url))
        };
        let named = self
            .responses
            .keys()
            .filter(|(kind, url)| matches!(kind, Kind::Image | Kind::Font) && was_named(url));
        let inlined = named.filter_map(|(kind, url)| {
            let Fetched::File {
                media_type, body, ..
            } = self.file(*kind, url)?
            else {
                return None;
            };
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "/+-.".contains(c);
            let media_type = media_type
                .split(|c| !is_plain(c))
                .next()
                .unwrap_or_default();
            Some((
                url.clone(),
                format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(body)),
            ))
        });
        let mut inlined: Vec<_> = inlined.collect();
        inlined.sort_by_key(|(url, _)| std::cmp::Reverse(url.len()));
        inlined
    }

    /// The response at the end of any redirects.
    fn file(&self, kind: Kind, url: &str) -> Option<&Fetched> {
        let response = |url: &str| self.responses.get(&(kind, url.to_owned()));
        let next = |fetched: &&Fetched| match fetched {
            Fetched::Redirect(next) => response(next),
            Fetched::File { .. } => None,
        };
        std::iter::successors(response(url), next)
            .take(MAX_REDIRECTS + 1)
            .last()
    }
}
