//! The protocol's events that matter to a render.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Debug)]
pub(crate) enum Event {
    /// The page has asked for something. Comes from the page's own process, in order with its responses to commands.
    RequestStarted(Request),
    /// The browser holds a request until we respond to it.
    RequestPaused(Request),
    RequestEnded(RequestEnd),
    SocketOpened(Socket),
    Logged(Log),
    /// A script threw, and nothing caught it.
    Thrown(Thrown),
    /// A rejected promise that was reported as `Thrown` has been given a handler after all.
    Caught(Caught),
    RealmCreated(NewRealm),
    RealmDestroyed(OldRealm),
    DocumentOpened,
    StartedLoading(Frame),
    /// The load event has fired.
    Loaded,
    StoppedLoading(Frame),
    DialogOpened,
    Crashed,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Request {
    pub request_id: String,
    pub request: RequestLine,
    #[serde(rename = "type", alias = "resourceType", default)]
    pub kind: Kind,
    #[serde(default)]
    pub frame_id: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct RequestLine {
    pub url: String,
    pub method: String,
    #[serde(rename = "urlFragment")]
    pub fragment: Option<String>,
    #[serde(default)]
    pub headers: HashMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum Kind {
    Document,
    Stylesheet,
    Image,
    Font,
    Script,
    /// An SVG file that a `<use>` element draws a part of. Chromium has no name for it.
    Sprite,
    #[serde(alias = "XHR", alias = "EventSource", alias = "Preflight")]
    Fetch,
    /// Media, icons, beacons and the like: nothing that shows in a file.
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RequestEnd {
    pub request_id: String,
    /// Present if it failed.
    pub error_text: Option<String>,
    #[serde(default)]
    pub canceled: bool,
    /// Present if one of the browser's own rules stopped it.
    pub blocked_reason: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Socket {
    pub url: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Log {
    pub entry: LogEntry,
}

#[derive(Debug, Deserialize)]
pub(crate) struct LogEntry {
    pub text: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Frame {
    pub frame_id: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Thrown {
    exception_details: serde_json::Value,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Caught {
    pub exception_id: u64,
}

#[derive(Debug, Deserialize)]
pub(crate) struct NewRealm {
    pub context: Realm,
}

/// The global scope of one frame's document.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Realm {
    pub id: i64,
    #[serde(rename = "auxData")]
    pub frame: Frame,
    /// Empty for the page's own scope.
    pub name: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OldRealm {
    pub execution_context_id: i64,
}

impl Kind {
    /// The page's own process reports the start and the end of these, in order with its other events.
    pub fn is_from_layout(self) -> bool {
        matches!(
            self,
            Self::Image | Self::Font | Self::Stylesheet | Self::Sprite
        )
    }
}

impl Thrown {
    pub fn id(&self) -> Option<u64> {
        self.exception_details["exceptionId"].as_u64()
    }

    /// Such as `ReferenceError: draw is not defined`, without the stack that follows it.
    pub fn summary(&self) -> String {
        let details = &self.exception_details;
        let candidates = [
            &details["exception"]["description"],
            &details["exception"]["value"],
            &details["text"],
        ];
        let text = candidates
            .into_iter()
            .find_map(|text| text.as_str())
            .unwrap_or_default();
        text.chars()
            .take_while(|character| *character != '\n')
            .take(200)
            .collect()
    }
}

impl Event {
    pub(super) fn parse(method: &str, params: &RawValue) -> Option<Self> {
        let params = params.get();
        match method {
            "Network.requestWillBeSent" => {
                serde_json::from_str(params).map(Self::RequestStarted).ok()
            }
            "Fetch.requestPaused" => serde_json::from_str(params).map(Self::RequestPaused).ok(),
            "Network.loadingFinished" | "Network.loadingFailed" => {
                serde_json::from_str(params).map(Self::RequestEnded).ok()
            }
            "Network.webSocketCreated" | "Network.webTransportCreated" => {
                serde_json::from_str(params).map(Self::SocketOpened).ok()
            }
            "Log.entryAdded" => serde_json::from_str(params).map(Self::Logged).ok(),
            "Runtime.exceptionThrown" => serde_json::from_str(params).map(Self::Thrown).ok(),
            "Runtime.exceptionRevoked" => serde_json::from_str(params).map(Self::Caught).ok(),
            "Runtime.executionContextCreated" => {
                serde_json::from_str(params).map(Self::RealmCreated).ok()
            }
            "Runtime.executionContextDestroyed" => {
                serde_json::from_str(params).map(Self::RealmDestroyed).ok()
            }
            "Page.frameStartedLoading" => {
                serde_json::from_str(params).map(Self::StartedLoading).ok()
            }
            "Page.documentOpened" => Some(Self::DocumentOpened),
            "Page.loadEventFired" => Some(Self::Loaded),
            "Page.frameStoppedLoading" | "Page.frameDetached" => {
                serde_json::from_str(params).map(Self::StoppedLoading).ok()
            }
            "Page.javascriptDialogOpening" => Some(Self::DialogOpened),
            "Inspector.targetCrashed" | "Inspector.detached" => Some(Self::Crashed),
            _ => None,
        }
    }
}
