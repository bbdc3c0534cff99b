//! A page's requests. The browser has no network: each one is served from here, or not at all.
//!
//! `tracking` follows what the browser reports of them, and `received` reads back what they brought.

mod received;
mod tracking;

use std::collections::{HashMap, VecDeque};

use renderhook_egress::Egress;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::task::JoinSet;

use self::tracking::DocumentRequests;
use super::{
    download::{Fetched, Miss, fetch, local_file, script_headers, status_reason},
    evaluate_params, function,
    problems::{Problems, Severity},
    response,
};
use crate::{
    Limits, Source,
    browser::{
        Event,
        event::{Kind, Realm, Request},
    },
    origin,
    tab::Tab,
};

const CONCURRENT_DOWNLOADS: usize = 8;
const TOTAL_BYTES_FACTOR: usize = 5;
const NO_SUCH_FILE: &str =
    "The request has no such file. Add it to files, or give its address in full.";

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
            if status.is_client_error() || status.is_server_error() {
                let url = &request.request.url;
                self.problems
                    .note(Severity::RequestFailed, url, &status_reason(*status));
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
                &format!(
                    "{}()",
                    function(include_str!("../scripts/require-fonts.js"))
                ),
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
