//! One job's use of a tab: loads a document, serves its requests and waits until it is whole.

mod assets;
mod capture;
mod download;
mod margins;
mod problems;

use std::pin::pin;

use renderhook_egress::Egress;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use self::assets::Assets;
use crate::{
    AssetProblem, Limits, OnAssetError,
    browser::Event,
    failure::Stop,
    tab::{Document, Tab},
};

const READY_ATTRIBUTE: &str = "data-thirds-render-ready";

/// Elements whose effect on the `Document` object outlasts them, such as a content security policy.
/// Unknown `<meta>` elements count too.
const LASTING_ELEMENTS: &str = "base, iframe, frame, object, embed, video, audio, link, style[title], [autofocus], \
    body:is([link], [vlink], [alink]), \
    meta[http-equiv]:not([http-equiv=content-type i], [http-equiv=x-ua-compatible i]), \
    meta[name]:not([name=viewport i], [name=description i], [name=author i], [name=keywords i], [name=generator i])";

pub(crate) struct Page<'a> {
    tab: &'a mut Tab,
    assets: Assets,
    limits: Limits,
    on_asset_error: OnAssetError,
    loading: Loading,
    activity: &'static str,
    /// The first exception that no script caught.
    pub script_error: Option<String>,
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

#[derive(Deserialize)]
struct Inspection {
    broken: Vec<String>,
    lasting: bool,
}

impl<'a> Page<'a> {
    pub fn new(
        tab: &'a mut Tab,
        egress: &Egress,
        limits: Limits,
        on_asset_error: OnAssetError,
    ) -> Self {
        let assets = Assets::new(egress.clone(), limits);
        Self {
            tab,
            assets,
            limits,
            on_asset_error,
            loading: Loading::Done,
            activity: "Loading the page",
            script_error: None,
        }
    }

    /// What it was doing last, as the subject of a sentence.
    pub fn activity(&self) -> &'static str {
        self.activity
    }

    pub fn into_problems(self) -> Vec<AssetProblem> {
        self.assets.problems.into_list()
    }

    /// Calls one of the functions in `scripts/` in the page.
    pub async fn run<T: DeserializeOwned>(
        &mut self,
        function: &str,
        argument: Value,
    ) -> Result<T, Stop> {
        let expression = format!(
            "({})({argument})",
            function.trim_end().trim_end_matches(';')
        );
        let params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let evaluation: Evaluation = self.call("Runtime.evaluate", params).await?;
        let value = serde_json::from_value(evaluation.result.value).ok();
        let broken = || {
            Stop::Refused("the page has replaced functions that are needed to capture it".into())
        };
        value
            .filter(|_| evaluation.exception_details.is_none())
            .ok_or_else(broken)
    }

    /// Replaces the tab's content and waits for its load event. `style` is added to the document's own.
    async fn load(&mut self, html: &str, style: &'static str) -> Result<(), Stop> {
        if self.tab.state.document == Document::Spent {
            self.tab.renew_document().await?;
        }
        if self.tab.state.style != style {
            self.run::<()>(include_str!("scripts/adopt-style.js"), style.into())
                .await?;
            self.tab.state.style = style;
        }
        self.tab.state.document = Document::Spent;
        self.loading = Loading::Requested;
        self.assets.begin_document();
        let frame_id = self.tab.frame_id.clone();
        // A byte-order mark means nothing once the text is decoded, and would put the page in quirks mode.
        let content = Content {
            frame_id: &frame_id,
            html: html.strip_prefix('\u{feff}').unwrap_or(html),
        };
        self.call::<IgnoredAny, _>("Page.setDocumentContent", content)
            .await?;
        while self.loading != Loading::Done {
            self.step().await?;
        }
        Ok(())
    }

    async fn await_ready_signal(&mut self) -> Result<(), Stop> {
        if self.tab.runs_scripts {
            self.activity = "Waiting for data-thirds-render-ready to be \"true\"";
            self.run::<()>(
                include_str!("scripts/await-ready.js"),
                READY_ATTRIBUTE.into(),
            )
            .await?;
        }
        Ok(())
    }

    /// Waits until laying the page out asks for nothing more.
    async fn settle(&mut self) -> Result<(), Stop> {
        self.activity = "Laying out the page and loading its assets";
        loop {
            while self.assets.is_busy() {
                self.step().await?;
            }
            let requests = self.assets.requests();
            self.run::<()>(
                include_str!("scripts/lay-out.js"),
                self.tab.runs_scripts.into(),
            )
            .await?;
            if self.assets.requests() == requests {
                return Ok(());
            }
        }
    }

    /// Once this has returned, every request that the page made before it has been seen.
    async fn inspect(&mut self) -> Result<(), Stop> {
        let found: Inspection = self
            .run(include_str!("scripts/inspect.js"), LASTING_ELEMENTS.into())
            .await?;
        for url in &found.broken {
            self.assets
                .problems
                .unavailable(url, "It is not an image that the browser can read.");
        }
        // A document remembers its assets, even failed ones, and would not ask for them again.
        let lasting = found.lasting
            || self.tab.runs_scripts
            || self.assets.requests() > 0
            || self.assets.problems.any();
        self.tab.state.document = if lasting {
            Document::Spent
        } else {
            Document::Replaceable
        };
        Ok(())
    }

    fn require_assets(&self) -> Result<(), Stop> {
        match self.assets.problems.failure() {
            Some(failure) if self.on_asset_error == OnAssetError::Fail => Err(failure.into()),
            _ => Ok(()),
        }
    }

    /// Sends a command and serves the page until the answer comes. Events sent before the answer are handled first.
    async fn call<T: DeserializeOwned, P: Serialize>(
        &mut self,
        method: &str,
        params: P,
    ) -> Result<T, Stop> {
        let mut answer = pin!(self.tab.call(method, params));
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut answer => break answer,
                stepped = self.step() => stepped?,
            }
        };
        while self.tab.has_event() {
            self.step().await?;
        }
        answer
    }

    /// Handles one event or one finished download. Nothing is lost if it is cancelled.
    async fn step(&mut self) -> Result<(), Stop> {
        let event = tokio::select! {
            event = self.tab.next_event() => event?,
            Some(download) = self.assets.next_download() => {
                self.assets.answer(self.tab, download);
                return Ok(());
            }
        };
        match event {
            Event::DocumentOpened if self.loading == Loading::Requested => {
                self.loading = Loading::Started
            }
            Event::Loaded => self.finish_loading(),
            // A script that tries to navigate stops the load, and then there is no load event.
            Event::StoppedLoading(frame) if frame.frame_id == self.tab.frame_id => {
                self.finish_loading()
            }
            Event::Thrown(thrown) if self.script_error.is_none() => {
                self.script_error = Some(thrown.summary())
            }
            Event::DialogOpened => self.tab.dismiss_dialog(),
            event => self.assets.handle(self.tab, event),
        }
        Ok(())
    }

    fn finish_loading(&mut self) {
        if self.loading == Loading::Started {
            self.loading = Loading::Done;
        }
    }
}
