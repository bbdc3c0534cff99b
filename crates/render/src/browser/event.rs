//! The protocol's events that matter to a render.

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Debug)]
pub(crate) enum Event {
    /// The page has asked for something. Comes from the page's own process, in order with its answers to commands.
    RequestStarted(Request),
    /// The browser holds a request until we answer it.
    RequestPaused(Request),
    RequestEnded(RequestEnd),
    SocketOpened(Socket),
    Logged(Log),
    /// A script threw, and nothing caught it.
    Thrown(Thrown),
    DocumentOpened,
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
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum Kind {
    Document,
    Stylesheet,
    Image,
    Font,
    Script,
    #[serde(alias = "XHR")]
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

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Frame {
    pub frame_id: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Thrown {
    exception_details: serde_json::Value,
}

impl Thrown {
    /// Such as `ReferenceError: draw is not defined`, without the stack that follows it.
    pub fn summary(&self) -> String {
        let details = &self.exception_details;
        let words = [
            &details["exception"]["description"],
            &details["exception"]["value"],
            &details["text"],
        ];
        let words = words
            .into_iter()
            .find_map(|words| words.as_str())
            .unwrap_or_default();
        words
            .chars()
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
            "Page.documentOpened" => Some(Self::DocumentOpened),
            "Page.loadEventFired" => Some(Self::Loaded),
            "Page.frameStoppedLoading" => {
                serde_json::from_str(params).map(Self::StoppedLoading).ok()
            }
            "Page.javascriptDialogOpening" => Some(Self::DialogOpened),
            "Inspector.targetCrashed" | "Inspector.detached" => Some(Self::Crashed),
            _ => None,
        }
    }
}
