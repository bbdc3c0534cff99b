//! What the browser reports of a document's requests, including those that it blocks before they can be served.

use std::collections::{BTreeSet, HashMap};

use renderhook_egress::Target;

use super::Assets;
use crate::{
    browser::event::{Kind, Request, RequestEnd},
    page::{download::Miss, problems::Severity},
};

const LOCAL: &str = "Local files and the browser's own pages may not be loaded.";
const LEAVES: &str = "The page sends its visitors on to another address. Give that one as the url.";
const OTHER_ORIGIN: &str = "Browsers load an SVG symbol, filter or clip path only from the page itself. Put it in the HTML.";

/// What the current document has asked for.
#[derive(Default)]
pub(super) struct DocumentRequests {
    count: usize,
    /// A font in a `data:` URL needs no request, but it too loads only after the layout that first uses it.
    inline_fonts: usize,
    /// By request id, as they were before any redirect.
    in_progress: HashMap<String, Request>,
    /// The frame and the address of each image that has arrived.
    pub images: BTreeSet<(String, String)>,
}

impl Assets<'_> {
    pub fn requests(&self) -> usize {
        self.document.count
    }

    /// Rises whenever the page starts to load something that could change how it looks.
    pub fn loads(&self) -> usize {
        self.document.count + self.document.inline_fonts
    }

    pub fn is_busy(&self) -> bool {
        // The end of any other kind is not always reported. Scripts' requests and frames are waited for elsewhere.
        let is_awaited =
            |request: &Request| request.kind.is_from_layout() || request.kind == Kind::Script;
        !self.downloads.is_empty() || self.document.in_progress.values().any(is_awaited)
    }

    pub(super) fn started(&mut self, mut request: Request) {
        if request.kind == Kind::Other && request.request.fragment.is_some() {
            request.kind = Kind::Sprite;
        }
        let url = &request.request.url;
        if ["data:", "blob:", "about:"]
            .iter()
            .any(|scheme| url.starts_with(scheme))
        {
            self.document.inline_fonts += usize::from(request.kind == Kind::Font);
            return;
        }
        if request.kind == Kind::Other {
            return;
        }
        self.document.count += 1;
        // Chromium stops some of these before they can be intercepted.
        if let Err(refusal) = Target::parse_asset(url) {
            let reason = if url.starts_with("file:") {
                LOCAL.into()
            } else {
                refusal.to_string()
            };
            self.problems.note(Severity::Refused, url, &reason);
        }
        self.document
            .in_progress
            .entry(request.request_id.clone())
            .or_insert(request);
    }

    pub(super) fn ended(&mut self, end: RequestEnd) {
        let Some(Request {
            request,
            kind,
            frame_id,
            ..
        }) = self.document.in_progress.remove(&end.request_id)
        else {
            return;
        };
        let has_failed =
            end.error_text.is_some() && (!end.canceled || end.blocked_reason.is_some());
        if has_failed {
            self.note(
                kind,
                &request.url,
                Miss::unavailable("The browser blocked it."),
            );
        } else if kind == Kind::Image && end.error_text.is_none() {
            self.document.images.insert((frame_id, request.url));
        }
    }

    /// What Chromium blocks or discards by itself shows only in its log.
    pub(super) fn logged(&mut self, text: &str) {
        let url_after = |words: &str| {
            let (_, rest) = text.split_once(words)?;
            Some(rest.split([' ', '\'']).next()?.trim_end_matches('.'))
        };
        if let Some(url) = url_after("Not allowed to load local resource: ")
            .or(url_after("Fetch API cannot load "))
        {
            self.problems.note(Severity::Refused, url, LOCAL);
        } else if let Some(url) = url_after("Failed to decode downloaded font: ") {
            self.problems
                .font_source_failed(url, "It is not a font that the browser can read.");
        } else if let Some(url) = url_after("Unsafe attempt to load URL ") {
            self.problems.unavailable(url, OTHER_ORIGIN);
        } else if let Some(url) = url_after("in the 'integrity' attribute for resource '") {
            self.problems
                .unavailable(url, "It does not match its integrity attribute.");
        } else if text.starts_with("Refused to execute the redirect") {
            self.tried_to_leave();
        }
    }

    /// A fetched page that moves on, as to a sign-in page, is not the one that was wanted.
    pub(super) fn tried_to_leave(&mut self) {
        if let Some(url) = &self.source.url {
            self.problems.unavailable(url, LEAVES);
        }
    }
}
