//! A page's requests. The browser has no network: each one is served from here, or not at all.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap, VecDeque},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::StatusCode;
use renderhook_egress::{Egress, Target};
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::task::JoinSet;

use super::{
    download::{Fetched, MAX_REDIRECTS, Miss, fetch, local_file, script_headers, status_reason},
    evaluate_params, function,
    problems::{Problems, Severity},
    response,
};
use crate::{
    Limits, Source,
    browser::{
        Event,
        event::{Kind, Realm, Request, RequestEnd},
    },
    origin,
    tab::Tab,
};

const CONCURRENT_DOWNLOADS: usize = 8;
const TOTAL_BYTES_FACTOR: usize = 5;
const LOCAL: &str = "Local files and the browser's own pages may not be loaded.";
const NO_SUCH_FILE: &str =
    "The request has no such file. Add it to files, or give its address in full.";
const LEAVES: &str = "The page sends its visitors on to another address. Give that one as the url.";
const OTHER_ORIGIN: &str = "Browsers load an SVG symbol, filter or clip path only from the page itself. Put it in the HTML.";

struct Queued {
    request: Request,
    /// For a font: a script that must run in its frame before it arrives.
    font_setup: Option<Value>,
}

pub(super) struct Download {
    request: Request,
    outcome: Result<Fetched, Miss>,
}

pub(super) struct Assets<'a> {
    source: &'a Source,
    pub problems: Problems,
    egress: Egress,
    limits: Limits,
    document: DocumentRequests,
    queued: VecDeque<Queued>,
    downloads: JoinSet<Download>,
    admitted: usize,
    bytes: usize,
    /// A page asks again for what it has let go of, and gets the same. Scripts' own requests are not kept.
    responses: HashMap<(Kind, String), Fetched>,
}

/// What the current document has asked for.
#[derive(Default)]
struct DocumentRequests {
    count: usize,
    /// A font in a `data:` URL needs no request, but it too loads only after the layout that first uses it.
    inline_fonts: usize,
    /// By request id, as they were before any redirect.
    in_progress: HashMap<String, Request>,
    /// The frame and the address of each image that has arrived.
    images: BTreeSet<(String, String)>,
}

impl<'a> Assets<'a> {
    pub fn new(egress: Egress, limits: Limits, source: &'a Source) -> Self {
        Self {
            source,
            problems: Problems::default(),
            egress,
            limits,
            document: DocumentRequests::default(),
            queued: VecDeque::new(),
            downloads: JoinSet::new(),
            admitted: 0,
            bytes: 0,
            responses: HashMap::new(),
        }
    }

    /// Fetches a page that is to be rendered, with no help from the browser.
    pub async fn fetch_page(&self, url: &str) -> Result<Fetched, Miss> {
        let headers = self.source.headers_for(url);
        fetch(&self.egress, url, Kind::Document, headers, self.limits).await
    }

    pub fn begin_document(&mut self) {
        self.document = DocumentRequests::default();
        self.responses.clear();
    }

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

    pub fn handle(&mut self, tab: &Tab, frames: &[Realm], event: Event) {
        match event {
            Event::RequestStarted(request) if !is_navigation(tab, &request) => {
                self.started(request)
            }
            Event::RequestPaused(request) => self.admit(tab, frames, request),
            Event::RequestEnded(end) => self.ended(end),
            Event::SocketOpened(socket) => {
                self.problems
                    .note(Severity::Refused, &socket.url, "Sockets are not allowed.")
            }
            Event::Logged(log) => self.logged(&log.entry.text),
            _ => {}
        }
    }

    pub async fn next_download(&mut self) -> Option<Download> {
        // A download is never aborted while we wait for it, so an error is a panic to pass on.
        let joined = self.downloads.join_next().await?;
        Some(joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
    }

    pub fn respond(&mut self, tab: &Tab, Download { request, outcome }: Download) {
        if let Ok(Fetched::File { body, status, .. }) = &outcome {
            self.bytes += body.len();
            if !status.is_success() {
                let severity = match status.as_u16() {
                    401 | 403 | 408 | 429 | 500.. => Severity::RequestFailed,
                    _ => Severity::RequestDeclined,
                };
                self.problems
                    .note(severity, &request.request.url, &status_reason(*status));
            }
        }
        match self.within_total_size().and(outcome) {
            Ok(fetched) => {
                response::fulfil(tab, &request, &fetched);
                if request.kind != Kind::Fetch {
                    self.responses
                        .insert((request.kind, request.request.url), fetched);
                }
            }
            Err(miss) => self.refuse(tab, &request, miss),
        }
        self.start_downloads(tab);
    }

    fn started(&mut self, mut request: Request) {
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

    fn ended(&mut self, end: RequestEnd) {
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
    fn logged(&mut self, text: &str) {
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
    fn tried_to_leave(&mut self) {
        if let Some(url) = &self.source.url {
            self.problems.unavailable(url, LEAVES);
        }
    }

    fn admit(&mut self, tab: &Tab, frames: &[Realm], request: Request) {
        if response::is_preflight(&request) {
            return response::allow_preflight(tab, &request);
        }
        if is_navigation(tab, &request) {
            self.tried_to_leave();
        }
        if is_navigation(tab, &request) || request.kind == Kind::Other {
            return tab.refuse(&request);
        }
        if request.request.method != "GET" {
            return self.refuse(
                tab,
                &request,
                Miss::unavailable("A page may make only GET requests."),
            );
        }
        let url = &request.request.url;
        if origin::relative_part(url).is_some() && self.source.file_at(url).is_none() {
            return self.refuse(tab, &request, Miss::unavailable(NO_SUCH_FILE));
        }
        if let Some(fetched) = self
            .responses
            .get(&(request.kind, request.request.url.clone()))
            .filter(|_| request.kind != Kind::Font)
        {
            return response::fulfil(tab, &request, fetched);
        }
        self.admitted += 1;
        if self.admitted > self.limits.assets {
            let reason = format!(
                "The document makes more than {} requests.",
                self.limits.assets
            );
            return self.refuse(tab, &request, Miss::over_limit(reason));
        }
        let font_setup = (request.kind == Kind::Font).then(|| {
            let frame = frames
                .iter()
                .find(|realm| realm.frame.frame_id == request.frame_id);
            evaluate_params(
                &format!("{}()", function(include_str!("scripts/require-fonts.js"))),
                frame,
            )
        });
        self.queued.push_back(Queued {
            request,
            font_setup,
        });
        self.start_downloads(tab);
    }

    fn start_downloads(&mut self, tab: &Tab) {
        while self.downloads.len() < CONCURRENT_DOWNLOADS
            && let Some(Queued {
                request,
                font_setup,
            }) = self.queued.pop_front()
        {
            if let Err(miss) = self.within_total_size() {
                self.refuse(tab, &request, miss);
                continue;
            }
            let egress = self.egress.clone();
            let limits = self.limits;
            let font_setup =
                font_setup.map(|params| tab.call::<IgnoredAny, _>("Runtime.evaluate", params));
            let file = self.source.file_at(&request.request.url);
            let mut headers = script_headers(&request);
            headers.extend(self.source.headers_for(&request.request.url));
            self.downloads.spawn(async move {
                let outcome = match file {
                    Some((media_type, body)) => local_file(request.kind, media_type, body),
                    None => {
                        fetch(&egress, &request.request.url, request.kind, headers, limits).await
                    }
                };
                if let Some(font_setup) = font_setup {
                    // It fails only if the frame has gone.
                    font_setup.await.ok();
                }
                Download { request, outcome }
            });
        }
    }

    fn within_total_size(&self) -> Result<(), Miss> {
        let limit = self.limits.asset_bytes.saturating_mul(TOTAL_BYTES_FACTOR);
        if self.bytes > limit {
            return Err(Miss::over_limit(format!(
                "The document's assets come to more than {limit} bytes."
            )));
        }
        Ok(())
    }

    fn refuse(&mut self, tab: &Tab, request: &Request, miss: Miss) {
        self.note(request.kind, &request.request.url, miss);
        tab.refuse(request);
    }

    fn note(&mut self, kind: Kind, url: &str, Miss { severity, reason }: Miss) {
        match (kind, severity) {
            (Kind::Font, Severity::Unavailable) => self.problems.font_source_failed(url, &reason),
            (Kind::Fetch, Severity::Unavailable) => {
                self.problems.note(Severity::RequestFailed, url, &reason)
            }
            _ => self.problems.note(severity, url, &reason),
        }
    }
}

/// The page stays on the document that it was given.
fn is_navigation(tab: &Tab, request: &Request) -> bool {
    request.kind == Kind::Document && request.frame_id == tab.frame_id
}
