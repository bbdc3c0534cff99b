//! A tab in a browser context of its own, so with its own process, cookies, storage and caches.

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use url::Url;

use crate::{
    browser::{
        Event, Pipe,
        event::{Kind, Request},
    },
    failure::RenderError,
    origin,
    page::{MarginTemplates, Setup, script_hooks},
};

/// Without scripts, this also stops `<meta refresh>`, forms and plug-ins.
const NO_SCRIPTS_POLICY: &str = "sandbox allow-same-origin";

/// Dropping it closes the tab, whatever it is doing.
pub(crate) struct Tab {
    pub frame_id: String,
    pub runs_scripts: bool,
    pub state: State,
    url: String,
    events: mpsc::UnboundedReceiver<Event>,
    session: String,
    context: Context,
}

/// What earlier jobs have left in a tab.
#[derive(Default)]
pub(crate) struct State {
    pub jobs: u32,
    pub document: Document,
    pub setup: Setup,
    /// The last header and footer that needed no asset.
    pub margins: Option<MarginTemplates>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Document {
    Blank,
    /// Replacing its content leaves no trace of it.
    Replaceable,
    /// It has changed something that outlasts its content, so the next job needs a new `Document` object.
    #[default]
    Spent,
    /// It has started something that could outlast even that, such as a worker, so the tab must be closed.
    Tainted,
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
    pub async fn open(pipe: Pipe, runs_scripts: bool) -> Result<Self, RenderError> {
        let mut tab = Self::attach(pipe, runs_scripts).await?;
        let mut settings = vec![
            ("Fetch.enable", json!({})),
            ("Page.enable", json!({})),
            ("Log.enable", json!({})),
            ("Runtime.enable", json!({})),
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
        if runs_scripts {
            settings.push((
                "Page.addScriptToEvaluateOnNewDocument",
                json!({"source": script_hooks()}),
            ));
        }
        tab.call_all(settings).await?;
        tab.navigate_to_blank(tab.made_up_address()).await?;
        Ok(tab)
    }

    /// A tiny empty tab, for finding out whether the browser can still draw.
    pub async fn open_probe(pipe: Pipe) -> Result<Self, RenderError> {
        let tab = Self::attach(pipe, false).await?;
        let size = json!({"width": 8, "height": 8, "deviceScaleFactor": 1, "mobile": false});
        tab.call_all(vec![("Emulation.setDeviceMetricsOverride", size)])
            .await?;
        Ok(tab)
    }

    async fn attach(pipe: Pipe, runs_scripts: bool) -> Result<Self, RenderError> {
        let Created { id } = pipe
            .call(None, "Target.createBrowserContext", json!({}))
            .await?;
        let context = Context {
            id,
            pipe: pipe.clone(),
        };
        pipe.send(
            None,
            "Browser.setDownloadBehavior",
            json!({"behavior": "deny", "browserContextId": context.id}),
        );
        let target = json!({"url": "about:blank", "browserContextId": context.id});
        let Created { id: frame_id } = pipe.call(None, "Target.createTarget", target).await?;
        let attach = json!({"targetId": frame_id, "flatten": true});
        let Created { id: session } = pipe.call(None, "Target.attachToTarget", attach).await?;
        let tab = Self {
            frame_id,
            runs_scripts,
            state: State::default(),
            url: String::new(),
            events: pipe.subscribe(&session),
            session,
            context,
        };
        tab.send("Inspector.enable", json!({}));
        Ok(tab)
    }

    /// Leaves the document for an empty one, which costs several times as much as replacing its content.
    pub async fn renew_document(&mut self) -> Result<(), RenderError> {
        self.renew_document_at(self.made_up_address()).await
    }

    /// As [`Self::renew_document`], but the empty document believes that it is at `url`.
    pub async fn renew_document_at(&mut self, url: String) -> Result<(), RenderError> {
        if !self.runs_scripts {
            return self.navigate_to_blank(url).await;
        }
        // With scripts off, the old page gets no last word in a `pagehide` handler.
        let scripts_off = |value| {
            vec![(
                "Emulation.setScriptExecutionDisabled",
                json!({"value": value}),
            )]
        };
        self.call_all(scripts_off(true)).await?;
        let old_origin = self.url.trim_end_matches('/').to_owned();
        self.navigate_to_blank(url).await?;
        // No later page can reach the old origin's data, but it would stay in memory.
        self.send(
            "Storage.clearDataForOrigin",
            json!({"origin": old_origin, "storageTypes": "all"}),
        );
        self.call_all(scripts_off(false)).await
    }

    fn made_up_address(&self) -> String {
        if self.runs_scripts {
            origin::unique()
        } else {
            origin::shared()
        }
    }

    async fn navigate_to_blank(&mut self, url: String) -> Result<(), RenderError> {
        self.url = url;
        // The browser may spell an address its own way, or insist on HTTPS, so only hosts are compared.
        let host = |url: &str| Url::parse(url).ok()?.host_str().map(String::from);
        let wanted = host(&self.url);
        // An address that counts as typed would get a new process.
        self.send(
            "Page.navigate",
            json!({"url": self.url, "transitionType": "link"}),
        );
        let mut served = false;
        loop {
            match self.next_event().await? {
                Event::RequestPaused(paused)
                    if !served
                        && paused.kind == Kind::Document
                        && host(&paused.request.url) == wanted =>
                {
                    let mut headers =
                        vec![json!({"name": "content-type", "value": "text/html; charset=utf-8"})];
                    if !self.runs_scripts {
                        headers.push(
                            json!({"name": "content-security-policy", "value": NO_SCRIPTS_POLICY}),
                        );
                    }
                    let response = json!({"requestId": paused.request_id, "responseCode": 200, "responseHeaders": headers, "body": ""});
                    self.send("Fetch.fulfillRequest", response);
                    served = true;
                }
                Event::RequestPaused(paused) => self.refuse(&paused),
                Event::DialogOpened => self.dismiss_dialog(),
                Event::StoppedLoading(frame) if served && frame.frame_id == self.frame_id => break,
                _ => {}
            }
        }
        if self.runs_scripts {
            self.call_all(vec![("Page.resetNavigationHistory", json!({}))])
                .await?;
        }
        self.state.document = Document::Blank;
        self.state.setup.style.clear();
        Ok(())
    }

    /// Discards what happened while it was idle. False if it crashed meanwhile.
    pub fn wake(&mut self) -> bool {
        while let Ok(event) = self.events.try_recv() {
            match event {
                Event::Crashed => return false,
                Event::RequestStarted(_) | Event::RequestPaused(_) => {
                    self.state.document = Document::Spent
                }
                _ => {}
            }
        }
        true
    }

    pub fn has_event(&self) -> bool {
        !self.events.is_empty()
    }

    pub async fn next_event(&mut self) -> Result<Event, RenderError> {
        tokio::select! {
            biased;
            event = self.events.recv() => match event {
                Some(Event::Crashed) | None => Err(RenderError::PageCrashed),
                Some(event) => Ok(event),
            },
            lost = self.context.pipe.closed() => Err(lost),
        }
    }

    /// Discards events until the page or the browser has gone.
    pub async fn crashed(&mut self) -> RenderError {
        loop {
            if let Err(error) = self.next_event().await {
                return error;
            }
        }
    }

    pub fn call<T: DeserializeOwned, P: Serialize>(
        &self,
        method: &str,
        params: P,
    ) -> impl Future<Output = Result<T, RenderError>> + use<T, P> {
        self.context.pipe.call(Some(&self.session), method, params)
    }

    async fn call_all(&self, commands: Vec<(&str, Value)>) -> Result<(), RenderError> {
        let responses: Vec<_> = commands
            .into_iter()
            .map(|(method, params)| self.call::<IgnoredAny, _>(method, params))
            .collect();
        for response in responses {
            response.await?;
        }
        Ok(())
    }

    pub fn send(&self, method: &str, params: impl Serialize) {
        self.context.pipe.send(Some(&self.session), method, params);
    }

    pub fn refuse(&self, request: &Request) {
        // A frame whose navigation fails shows an error page; one that is aborted stays as it was.
        let reason = if request.kind == Kind::Document {
            "Aborted"
        } else {
            "Failed"
        };
        self.send(
            "Fetch.failRequest",
            json!({"requestId": request.request_id, "errorReason": reason}),
        );
    }

    pub fn dismiss_dialog(&self) {
        self.send("Page.handleJavaScriptDialog", json!({"accept": true}));
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        self.context.pipe.unsubscribe(&self.session);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.pipe.send(
            None,
            "Target.disposeBrowserContext",
            json!({"browserContextId": self.id}),
        );
    }
}
