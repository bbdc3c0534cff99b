//! A tab in a browser context of its own, so with its own process, cookies, storage and caches.

use std::time::Instant;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::sync::mpsc;

use crate::{
    Viewport,
    browser::{
        Event, Pipe,
        event::{Kind, Request},
    },
    failure::Stop,
};

/// The address that every document believes it has. The name can never exist.
pub(crate) const DOCUMENT_URL: &str = "http://document.invalid/";

/// Without scripts, this also stops `<meta refresh>`, forms and plug-ins.
const NO_SCRIPTS_POLICY: &str = "sandbox allow-same-origin";

/// Dropping it closes the tab, whatever it is doing.
pub(crate) struct Tab {
    pub frame_id: String,
    pub runs_scripts: bool,
    events: mpsc::UnboundedReceiver<Event>,
    pub state: State,
    session: String,
    context: Context,
}

/// What earlier jobs have left in a tab.
pub(crate) struct State {
    pub jobs: u32,
    pub idle_since: Instant,
    pub document: Document,
    pub viewport: Option<Viewport>,
    pub print_media: bool,
    pub transparent: bool,
    /// Our own style sheet, which lasts as long as the `Document` object.
    pub style: &'static str,
    /// The last header and footer that turned out to need no asset.
    pub plain_margins: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Document {
    Blank,
    /// Replacing its content leaves no trace of it.
    Replaceable,
    /// It has changed something that outlasts its content, so the next job needs a new `Document` object.
    Spent,
}

struct Context {
    id: String,
    pipe: Pipe,
}

#[derive(Deserialize)]
struct Created {
    #[serde(rename = "browserContextId", alias = "targetId", alias = "sessionId")]
    id: String,
}

impl Tab {
    /// Must run to its end: a context whose id is never read is never closed.
    pub async fn open(pipe: Pipe, runs_scripts: bool) -> Result<Self, Stop> {
        let Created { id } = pipe
            .call(None, "Target.createBrowserContext", json!({}))
            .await?;
        let context = Context {
            id,
            pipe: pipe.clone(),
        };
        pipe.tell(
            None,
            "Browser.setDownloadBehavior",
            json!({"behavior": "deny", "browserContextId": context.id}),
        );
        let target = json!({"url": "about:blank", "browserContextId": context.id});
        let Created { id: frame_id } = pipe.call(None, "Target.createTarget", target).await?;
        let attach = json!({"targetId": frame_id, "flatten": true});
        let Created { id: session } = pipe.call(None, "Target.attachToTarget", attach).await?;

        let state = State {
            jobs: 0,
            idle_since: Instant::now(),
            document: Document::Spent,
            viewport: None,
            print_media: false,
            transparent: false,
            style: "",
            plain_margins: String::new(),
        };
        let mut tab = Self {
            frame_id,
            runs_scripts,
            events: pipe.subscribe(&session),
            state,
            session,
            context,
        };
        let settings = [
            ("Fetch.enable", json!({})),
            ("Inspector.enable", json!({})),
            ("Page.enable", json!({})),
            ("Log.enable", json!({})),
            (
                "Network.enable",
                json!({"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1}),
            ),
            ("Network.setCacheDisabled", json!({"cacheDisabled": true})),
            (
                "Emulation.setScriptExecutionDisabled",
                json!({"value": !runs_scripts}),
            ),
        ];
        for answer in
            settings.map(|(method, params)| tab.call::<serde::de::IgnoredAny, _>(method, params))
        {
            answer.await?;
        }
        if runs_scripts {
            tab.tell("Runtime.enable", json!({}));
            // Many invoices call it as they load, and the full browser would then wait on its print dialog.
            tab.tell(
                "Page.addScriptToEvaluateOnNewDocument",
                json!({"source": "window.print = () => {}"}),
            );
        }
        tab.renew_document().await?;
        Ok(tab)
    }

    /// Navigates to an empty page, which costs several times as much as replacing the content.
    pub async fn renew_document(&mut self) -> Result<(), Stop> {
        self.tell("Page.navigate", json!({"url": DOCUMENT_URL}));
        let mut served = false;
        loop {
            match self.next_event().await? {
                Event::RequestPaused(paused) if paused.request.url == DOCUMENT_URL && !served => {
                    let mut headers =
                        vec![json!({"name": "content-type", "value": "text/html; charset=utf-8"})];
                    if !self.runs_scripts {
                        headers.push(
                            json!({"name": "content-security-policy", "value": NO_SCRIPTS_POLICY}),
                        );
                    }
                    let answer = json!({"requestId": paused.request_id, "responseCode": 200, "responseHeaders": headers, "body": ""});
                    self.tell("Fetch.fulfillRequest", answer);
                    served = true;
                }
                Event::RequestPaused(paused) => self.refuse(&paused),
                Event::DialogOpened => self.dismiss_dialog(),
                Event::StoppedLoading(frame) if served && frame.frame_id == self.frame_id => break,
                _ => {}
            }
        }
        self.state.document = Document::Blank;
        self.state.style = "";
        Ok(())
    }

    /// Discards what happened while it was idle. False if it crashed meanwhile.
    pub fn wake(&mut self) -> bool {
        !std::iter::from_fn(|| self.events.try_recv().ok())
            .any(|event| matches!(event, Event::Crashed))
    }

    pub fn has_event(&self) -> bool {
        !self.events.is_empty()
    }

    pub async fn next_event(&mut self) -> Result<Event, Stop> {
        tokio::select! {
            biased;
            event = self.events.recv() => match event {
                Some(Event::Crashed) | None => Err(Stop::PageCrashed),
                Some(event) => Ok(event),
            },
            lost = self.context.pipe.closed() => Err(lost),
        }
    }

    pub fn call<T: DeserializeOwned, P: Serialize>(
        &self,
        method: &str,
        params: P,
    ) -> impl Future<Output = Result<T, Stop>> + use<T, P> {
        self.context.pipe.call(Some(&self.session), method, params)
    }

    pub fn tell(&self, method: &str, params: impl Serialize) {
        self.context.pipe.tell(Some(&self.session), method, params);
    }

    pub fn refuse(&self, request: &Request) {
        // A frame whose navigation fails shows an error page; one that is aborted stays as it was.
        let reason = if request.kind == Kind::Document {
            "Aborted"
        } else {
            "Failed"
        };
        self.tell(
            "Fetch.failRequest",
            json!({"requestId": request.request_id, "errorReason": reason}),
        );
    }

    pub fn dismiss_dialog(&self) {
        self.tell("Page.handleJavaScriptDialog", json!({"accept": true}));
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        self.context.pipe.unsubscribe(&self.session);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.pipe.tell(
            None,
            "Target.disposeBrowserContext",
            json!({"browserContextId": self.id}),
        );
    }
}
