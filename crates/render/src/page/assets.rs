//! A page's requests. The browser has no network: each one is answered from here, or not at all.

use std::collections::{HashMap, VecDeque};

use base64::{Engine, prelude::BASE64_STANDARD};
use renderhook_egress::{Egress, Target};
use serde_json::json;
use tokio::task::JoinSet;

use super::{
    download::{Fetched, Missed, fetch},
    problems::{Problems, Severity},
};
use crate::{
    Limits,
    browser::{
        Event,
        event::{Kind, Request},
    },
    tab::{DOCUMENT_URL, Tab},
};

const AT_ONCE: usize = 8;
const TOTAL_BYTES_FACTOR: usize = 5;
const LOCAL: &str = "Local files and the browser's own pages may not be loaded.";

/// What Chromium blocks or discards by itself shows only in its log: the words before the address, and their meaning.
const LOGGED_PROBLEMS: [(&str, Severity, &str); 3] = [
    (
        "Not allowed to load local resource: ",
        Severity::Refused,
        LOCAL,
    ),
    ("Fetch API cannot load ", Severity::Refused, LOCAL),
    (
        "Failed to decode downloaded font: ",
        Severity::Unavailable,
        "It is not a font that the browser can read.",
    ),
];

pub(super) struct Download {
    request: Request,
    outcome: Result<Fetched, Missed>,
}

pub(super) struct Assets {
    pub problems: Problems,
    egress: Egress,
    limits: Limits,
    /// Made by the current document.
    requests: usize,
    /// A font in a `data:` URL needs no request, but it too loads only after the layout that first uses it.
    inline_fonts: usize,
    /// Images, fonts and style sheets that the page has asked for and not yet received, by request id.
    awaited: HashMap<String, String>,
    waiting: VecDeque<Request>,
    downloads: JoinSet<Download>,
    admitted: usize,
    bytes: usize,
    copies: Option<HashMap<String, Fetched>>,
}

impl Kind {
    /// Whether a file is wrong without it.
    pub(super) fn is_required(self) -> bool {
        matches!(
            self,
            Self::Image | Self::Font | Self::Stylesheet | Self::Script
        )
    }
}

impl Assets {
    pub fn new(egress: Egress, limits: Limits) -> Self {
        Self {
            problems: Problems::default(),
            egress,
            limits,
            requests: 0,
            inline_fonts: 0,
            awaited: HashMap::new(),
            waiting: VecDeque::new(),
            downloads: JoinSet::new(),
            admitted: 0,
            bytes: 0,
            copies: None,
        }
    }

    pub fn begin_document(&mut self) {
        self.requests = 0;
    }

    pub fn requests(&self) -> usize {
        self.requests
    }

    /// Rises whenever the page starts to load something that could change how it looks.
    pub fn loads(&self) -> usize {
        self.requests + self.inline_fonts
    }

    pub fn is_busy(&self) -> bool {
        !self.awaited.is_empty() || !self.downloads.is_empty()
    }

    pub fn handle(&mut self, tab: &Tab, event: Event) {
        match event {
            Event::RequestStarted(request) if !is_navigation(tab, &request) => {
                self.started(request)
            }
            Event::RequestPaused(request) => self.admit(tab, request),
            Event::RequestEnded(end) => {
                if let Some(url) = self
                    .awaited
                    .remove(&end.request_id)
                    .filter(|_| end.error_text.is_some() && !end.canceled)
                {
                    self.problems.unavailable(&url, "The browser blocked it.");
                }
            }
            Event::SocketOpened(socket) => {
                self.problems
                    .note(Severity::Refused, &socket.url, "Sockets are not allowed.")
            }
            Event::Logged(log) => {
                for (words, severity, reason) in LOGGED_PROBLEMS {
                    if let Some(url) = log
                        .entry
                        .text
                        .strip_prefix(words)
                        .and_then(|rest| rest.split(' ').next())
                    {
                        self.problems
                            .note(severity, url.trim_end_matches('.'), reason);
                    }
                }
            }
            _ => {}
        }
    }

    pub async fn next_download(&mut self) -> Option<Download> {
        // A download is never aborted while we wait for it, so an error is a panic to pass on.
        Some(
            self.downloads
                .join_next()
                .await?
                .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())),
        )
    }

    pub fn answer(&mut self, tab: &Tab, Download { request, outcome }: Download) {
        if let Ok(Fetched::File { body, .. }) = &outcome {
            self.bytes += body.len();
        }
        match self.within_total_size().and(outcome) {
            Ok(fetched) => {
                fulfil(tab, &request, &fetched);
                self.copies
                    .as_mut()
                    .map(|copies| copies.insert(request.request.url, fetched));
            }
            Err(missed) => self.miss(tab, &request, missed),
        }
        self.start_downloads(tab);
    }

    /// Keeps what is fetched from now on, for `take_copies`.
    pub fn keep_copies(&mut self) {
        self.copies = Some(HashMap::new());
    }

    /// Each address that the document named, with its content as a `data:` URL. Longest first, as one may begin another.
    pub fn take_copies(&mut self) -> Vec<(String, String)> {
        let copies = self.copies.take().unwrap_or_default();
        let redirected = |fetched: &Fetched| {
            if let Fetched::Redirect(next) = fetched {
                copies.get(next)
            } else {
                None
            }
        };
        let was_named = |url: &String| {
            !copies
                .values()
                .any(|from| matches!(from, Fetched::Redirect(to) if to == url))
        };
        let inlined = copies
            .iter()
            .filter(|(url, _)| was_named(url))
            .filter_map(|(url, first)| {
                let last = std::iter::successors(Some(first), |fetched| redirected(fetched))
                    .take(copies.len())
                    .last();
                let Fetched::File {
                    media_type, body, ..
                } = last?
                else {
                    return None;
                };
                let plain = |c: char| c.is_ascii_alphanumeric() || "/+-.".contains(c);
                let media_type = media_type.split(|c| !plain(c)).next().unwrap_or_default();
                Some((
                    url.clone(),
                    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(body)),
                ))
            });
        let mut inlined: Vec<_> = inlined.collect();
        inlined.sort_by_key(|(url, _)| std::cmp::Reverse(url.len()));
        inlined
    }

    fn started(
        &mut self,
        Request {
            request_id,
            request,
            kind,
            ..
        }: Request,
    ) {
        let needs_no_network = ["data:", "blob:", "about:"]
            .iter()
            .any(|scheme| request.url.starts_with(scheme));
        if needs_no_network || kind == Kind::Other {
            self.inline_fonts += usize::from(kind == Kind::Font);
            return;
        }
        self.requests += 1;
        // Chromium stops some of these before they can be intercepted.
        if let Err(refusal) = Target::parse(&request.url) {
            let reason = if request.url.starts_with("file:") {
                LOCAL.into()
            } else {
                refusal.to_string()
            };
            self.problems.note(Severity::Refused, &request.url, &reason);
        }
        // The end of any other kind is not always reported, and the load event covers scripts and frames.
        if matches!(kind, Kind::Image | Kind::Font | Kind::Stylesheet) {
            self.awaited.insert(request_id, request.url);
        }
    }

    fn admit(&mut self, tab: &Tab, request: Request) {
        if is_navigation(tab, &request)
            || request.kind == Kind::Other
            || request.request.method != "GET"
        {
            return tab.refuse(&request);
        }
        if request.request.url.starts_with(DOCUMENT_URL) {
            let reason = "A document has no address of its own, so give this one in full, or as a data: URL.";
            return self.miss(tab, &request, Missed::unavailable(reason));
        }
        self.admitted += 1;
        if self.admitted > self.limits.assets {
            let reason = format!(
                "The document makes more than {} requests.",
                self.limits.assets
            );
            return self.miss(tab, &request, Missed::over_limit(reason));
        }
        self.waiting.push_back(request);
        self.start_downloads(tab);
    }

    fn start_downloads(&mut self, tab: &Tab) {
        while self.downloads.len() < AT_ONCE
            && let Some(request) = self.waiting.pop_front()
        {
            if let Err(missed) = self.within_total_size() {
                self.miss(tab, &request, missed);
                continue;
            }
            let (egress, limits) = (self.egress.clone(), self.limits);
            self.downloads.spawn(async move {
                Download {
                    outcome: fetch(&egress, &request.request.url, request.kind, limits).await,
                    request,
                }
            });
        }
    }

    fn within_total_size(&self) -> Result<(), Missed> {
        let limit = self.limits.asset_bytes.saturating_mul(TOTAL_BYTES_FACTOR);
        if self.bytes > limit {
            return Err(Missed::over_limit(format!(
                "The document's assets come to more than {limit} bytes."
            )));
        }
        Ok(())
    }

    /// A script sees its own failed request and may cope, so that alone does not fail the job.
    fn miss(&mut self, tab: &Tab, request: &Request, missed: Missed) {
        if request.kind != Kind::Fetch || missed.severity != Severity::Unavailable {
            self.problems
                .note(missed.severity, &request.request.url, &missed.reason);
        }
        tab.refuse(request);
    }
}

/// The page stays on the document that it was given.
fn is_navigation(tab: &Tab, request: &Request) -> bool {
    request.kind == Kind::Document && request.frame_id == tab.frame_id
}

/// No header of the server's is passed on but the type: no cookies, no downloads, nothing cached.
fn fulfil(tab: &Tab, request: &Request, fetched: &Fetched) {
    let (status, header, body) = match fetched {
        Fetched::File {
            status,
            media_type,
            body,
        } => (status.as_u16(), ("content-type", &**media_type), &body[..]),
        Fetched::Redirect(next) => (302, ("location", &**next), &[][..]),
    };
    // The document's origin is made up, so no server could have allowed it by name.
    let headers = [
        header,
        ("access-control-allow-origin", "*"),
        ("cache-control", "no-store"),
    ];
    let answer = json!({
        "requestId": request.request_id,
        "responseCode": status,
        "responsePhrase": "-",
        "responseHeaders": headers.map(|(name, value)| json!({"name": name, "value": value})),
        "body": BASE64_STANDARD.encode(body),
    });
    tab.tell("Fetch.fulfillRequest", answer);
}
