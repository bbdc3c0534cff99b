//! One job's use of a tab.
//!
//! This file loads a document and handles the page's events. `settle` waits until it has stopped changing, `assets`
//! serves its requests, `fit` keeps its content in view, `print` and `capture` make the file, and `inspect` checks that
//! nothing was left out of it.

mod address;
mod assets;
mod capture;
mod download;
mod fit;
mod inspect;
mod margins;
mod page_rules;
mod print;
mod problems;
mod response;
mod settle;
mod setup;
mod tagging;

use std::{collections::HashSet, pin::pin};

use renderhook_egress::Egress;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use self::assets::Assets;
pub(crate) use self::{
    capture::Capture, margins::MarginTemplates, settle::script_hooks, setup::Setup,
};
use crate::{
    AssetProblem, Category, Failure, Limits, OnError, Options,
    browser::{Event, event::Realm},
    failure::RenderError,
    tab::{Document, Tab},
};

const MAX_EXCEPTIONS: usize = 100;

pub(crate) struct Page<'a> {
    tab: &'a mut Tab,
    options: &'a Options,
    limits: Limits,
    assets: Assets<'a>,
    loading: Loading,
    /// What it was doing last, as the subject of a sentence.
    activity: &'static str,
    /// The frames inside the page.
    frames: Vec<Realm>,
    loading_frames: HashSet<String>,
    had_frames: bool,
    /// Those that no script has caught, each with its id.
    exceptions: Vec<(Option<u64>, String)>,
    declared_ready: bool,
    is_right_to_left: bool,
    /// Whether it may have a box whose content scrolls.
    may_scroll: bool,
}

#[derive(PartialEq)]
enum Loading {
    /// Events still belong to the document before.
    Requested,
    Started,
    Done,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Content<'a> {
    frame_id: &'a str,
    html: &'a str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evaluation {
    result: Evaluated,
    exception_details: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Evaluated {
    #[serde(default)]
    value: Value,
}

/// One of the functions in `scripts/`, as an expression.
fn function(source: &str) -> String {
    format!("({})", source.trim_end().trim_end_matches(';'))
}

fn evaluate_params(expression: &str, frame: Option<&Realm>) -> Value {
    let mut params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
    if let Some(frame) = frame {
        params["contextId"] = frame.id.into();
    }
    params
}

impl<'a> Page<'a> {
    pub fn new(tab: &'a mut Tab, egress: &Egress, limits: Limits, options: &'a Options) -> Self {
        Self {
            tab,
            options,
            limits,
            assets: Assets::new(egress.clone(), limits, &options.source),
            loading: Loading::Done,
            activity: "Loading the page",
            frames: Vec::new(),
            loading_frames: HashSet::new(),
            had_frames: false,
            exceptions: Vec::new(),
            declared_ready: false,
            is_right_to_left: false,
            may_scroll: false,
        }
    }

    pub fn script_error(&self) -> Option<&str> {
        self.exceptions.first().map(|(_, summary)| &**summary)
    }

    pub fn into_problems(self) -> Vec<AssetProblem> {
        self.assets.problems.into_list()
    }

    /// Why the job failed, once its time is up.
    pub fn timed_out(&self) -> Failure {
        self.require_no_script_error().err().unwrap_or_else(|| {
            let mut message = format!(
                "{} did not finish within the limit of {:?}.",
                self.activity, self.limits.time
            );
            message.extend(
                self.script_error()
                    .map(|error| format!(" A script had thrown {error}")),
            );
            Failure::new(Category::Timeout, "render_timeout", message)
        })
    }

    /// A missing library is the cause of the exception that follows it, so assets come first.
    fn require_no_problems(&self) -> Result<(), Failure> {
        match self.assets.problems.failure(self.declared_ready) {
            Some(failure) if self.options.assets.on_error == OnError::Fail => Err(failure),
            _ => self.require_no_script_error(),
        }
    }

    fn require_no_script_error(&self) -> Result<(), Failure> {
        let is_fatal = !self.declared_ready && self.options.javascript.on_error == OnError::Fail;
        let Some(error) = self.script_error().filter(|_| is_fatal) else {
            return Ok(());
        };
        let message = format!(
            "A script threw {error}. The page may be unfinished: fix the script, or set javascript.on_error to \
             \"ignore\" to render it as it is."
        );
        Err(Failure::new(
            Category::InvalidInput,
            "script_error",
            message,
        ))
    }

    /// Replaces the tab's content and waits for its load event.
    async fn load(&mut self, html: &str, setup: &Setup) -> Result<(), RenderError> {
        self.load_at(None, html, setup).await
    }

    /// `address` is where the page was fetched from, if it was.
    async fn load_at(
        &mut self,
        address: Option<&str>,
        html: &str,
        setup: &Setup,
    ) -> Result<(), RenderError> {
        match self.tab.state.document {
            _ if let Some(address) = address => self.tab.renew_document_at(address.into()).await?,
            Document::Spent | Document::Tainted => self.tab.renew_document().await?,
            // Under another size or medium, the old content would ask for things that it had not needed.
            Document::Replaceable if self.tab.state.setup != *setup => self.set_content("").await?,
            _ => {}
        }
        self.frames.clear();
        self.loading_frames.clear();
        self.apply(setup).await?;
        // A real origin's cookies and storage would be there for the next page at that origin.
        self.tab.state.document = address.map_or(Document::Spent, |_| Document::Tainted);
        self.assets.begin_document();
        // A byte-order mark means nothing once the text is decoded, and would put the page in quirks mode.
        self.set_content(html.strip_prefix('\u{feff}').unwrap_or(html))
            .await
    }

    async fn set_content(&mut self, html: &str) -> Result<(), RenderError> {
        self.loading = Loading::Requested;
        let frame_id = self.tab.frame_id.clone();
        self.call::<IgnoredAny, _>(
            "Page.setDocumentContent",
            Content {
                frame_id: &frame_id,
                html,
            },
        )
        .await?;
        while self.loading != Loading::Done {
            self.step().await?;
        }
        Ok(())
    }

    /// Calls one of the functions in `scripts/` in the page.
    async fn run<T: DeserializeOwned>(
        &mut self,
        source: &str,
        argument: Value,
    ) -> Result<T, RenderError> {
        self.evaluate(&format!("{}({argument})", function(source)), None)
            .await
    }

    async fn evaluate<T: DeserializeOwned>(
        &mut self,
        expression: &str,
        frame: Option<&Realm>,
    ) -> Result<T, RenderError> {
        let evaluation: Evaluation = self
            .call("Runtime.evaluate", evaluate_params(expression, frame))
            .await?;
        let value = serde_json::from_value(evaluation.result.value).ok();
        value
            .filter(|_| evaluation.exception_details.is_none())
            .ok_or_else(|| {
                RenderError::Protocol(
                    "the page has replaced functions that are needed to capture it".into(),
                )
            })
    }

    /// In the page, then in each of its frames. `expression` is given the frame's id.
    async fn evaluate_everywhere<T: DeserializeOwned>(
        &mut self,
        expression: impl Fn(&Self, &str) -> String,
    ) -> Result<Vec<T>, RenderError> {
        let mut results = vec![
            self.evaluate(&expression(self, &self.tab.frame_id), None)
                .await?,
        ];
        results.extend(self.evaluate_in_frames(expression).await?);
        Ok(results)
    }

    async fn evaluate_in_frames<T: DeserializeOwned>(
        &mut self,
        expression: impl Fn(&Self, &str) -> String,
    ) -> Result<Vec<T>, RenderError> {
        let mut results = Vec::new();
        for realm in self.frames.clone() {
            match self
                .evaluate(&expression(self, &realm.frame.frame_id), Some(&realm))
                .await
            {
                Ok(result) => results.push(result),
                // The frame has been removed or replaced meanwhile.
                Err(RenderError::Protocol(_)) => self.frames.retain(|other| other.id != realm.id),
                Err(error) => return Err(error),
            }
        }
        Ok(results)
    }

    /// Sends a command and serves the page until the response comes. Events sent before the response are handled first.
    async fn call<T: DeserializeOwned, P: Serialize>(
        &mut self,
        method: &str,
        params: P,
    ) -> Result<T, RenderError> {
        let mut response = pin!(self.tab.call(method, params));
        let response = loop {
            tokio::select! {
                biased;
                response = &mut response => break response,
                stepped = self.step() => stepped?,
            }
        };
        while self.tab.has_event() {
            self.step().await?;
        }
        response
    }

    /// Handles one event or one finished download. Nothing is lost if it is cancelled.
    async fn step(&mut self) -> Result<(), RenderError> {
        let event = tokio::select! {
            event = self.tab.next_event() => event?,
            Some(download) = self.assets.next_download() => {
                self.assets.respond(self.tab, download);
                return Ok(());
            }
        };
        match event {
            Event::DocumentOpened if self.loading == Loading::Requested => {
                self.loading = Loading::Started
            }
            Event::RequestStarted(request)
                if self.loading == Loading::Requested && request.kind.is_from_layout() =>
            {
                return Err(RenderError::Protocol(
                    "an earlier document was still loading".into(),
                ));
            }
            Event::Loaded => self.finish_loading(),
            // A script that tries to navigate stops the load, and then there is no load event.
            Event::StoppedLoading(frame) if frame.frame_id == self.tab.frame_id => {
                self.finish_loading()
            }
            Event::StoppedLoading(frame) => drop(self.loading_frames.remove(&frame.frame_id)),
            Event::StartedLoading(frame) if frame.frame_id != self.tab.frame_id => {
                self.loading_frames.insert(frame.frame_id);
            }
            Event::RealmCreated(new)
                if new.context.frame.frame_id != self.tab.frame_id
                    && new.context.name.is_empty() =>
            {
                self.had_frames = true;
                self.frames.push(new.context);
            }
            Event::RealmDestroyed(old) => self
                .frames
                .retain(|realm| realm.id != old.execution_context_id),
            Event::Thrown(thrown) if self.exceptions.len() < MAX_EXCEPTIONS => {
                self.exceptions.push((thrown.id(), thrown.summary()));
            }
            Event::Caught(caught) => self
                .exceptions
                .retain(|(id, _)| *id != Some(caught.exception_id)),
            Event::DialogOpened => self.tab.dismiss_dialog(),
            event => self.assets.handle(self.tab, &self.frames, event),
        }
        Ok(())
    }

    fn finish_loading(&mut self) {
        if self.loading == Loading::Started {
            self.loading = Loading::Done;
        }
    }
}
