//! The DevTools protocol over a pair of pipes: JSON messages, each ended by a zero byte.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::{mpsc, oneshot},
};
use tokio_util::sync::CancellationToken;

use super::Event;
use crate::failure::{Failure, RenderError};

type Reply = Result<Box<RawValue>, RenderError>;

#[derive(Clone)]
pub(crate) struct Pipe {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    routes: Arc<Mutex<Routes>>,
    closed: CancellationToken,
}

#[derive(Default)]
struct Routes {
    last_id: u32,
    replies: HashMap<u32, oneshot::Sender<Reply>>,
    sessions: HashMap<String, mpsc::UnboundedSender<Event>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Command<'a, P> {
    id: u32,
    method: &'a str,
    params: P,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    id: Option<u32>,
    session_id: Option<&'a str>,
    method: Option<&'a str>,
    #[serde(borrow, alias = "params")]
    result: Option<&'a RawValue>,
    error: Option<ErrorBody>,
}

#[derive(Deserialize)]
struct ErrorBody {
    message: String,
}

impl Pipe {
    /// Cancels `closed` when either direction breaks, and stops when someone else does.
    /// A message over `max_bytes` is never held whole.
    pub(super) fn open(
        input: ChildStdin,
        output: ChildStdout,
        max_bytes: u64,
        closed: CancellationToken,
    ) -> Self {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let pipe = Self {
            outgoing,
            routes: Arc::default(),
            closed: closed.clone(),
        };
        let routes = pipe.routes.clone();
        tokio::spawn(async move {
            let _close = closed.drop_guard_ref();
            tokio::select! {
                _ = write_all(input, queue) => {}
                _ = read_all(output, max_bytes, &routes) => {}
                () = closed.cancelled() => {}
            }
        });
        pipe
    }

    /// Sends at once, so that several commands can be in progress before the first is awaited.
    pub fn call<T: DeserializeOwned, P: Serialize>(
        &self,
        session: Option<&str>,
        method: &str,
        params: P,
    ) -> impl Future<Output = Result<T, RenderError>> + use<T, P> {
        let (sender, reply) = oneshot::channel();
        self.write(session, method, params, Some(sender));
        let closed = self.closed.clone();
        async move {
            match closed.run_until_cancelled(reply).await {
                Some(Ok(Ok(result))) => serde_json::from_str(result.get())
                    .map_err(|e| RenderError::Protocol(e.to_string())),
                Some(Ok(Err(error))) => Err(error),
                _ => Err(Self::lost()),
            }
        }
    }

    /// A command whose response does not matter.
    pub fn send(&self, session: Option<&str>, method: &str, params: impl Serialize) {
        self.write(session, method, params, None);
    }

    pub fn subscribe(&self, session: &str) -> mpsc::UnboundedReceiver<Event> {
        let (sender, events) = mpsc::unbounded_channel();
        self.routes
            .lock()
            .sessions
            .insert(session.to_owned(), sender);
        events
    }

    pub fn unsubscribe(&self, session: &str) {
        let mut routes = self.routes.lock();
        routes.sessions.remove(session);
        // A closed tab never responds to the commands that it still had.
        routes.replies.retain(|_, reply| !reply.is_closed());
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub async fn closed(&self) -> RenderError {
        self.closed.cancelled().await;
        Self::lost()
    }

    fn lost() -> RenderError {
        RenderError::BrowserLost("The browser stopped while it was rendering.".into())
    }

    fn write(
        &self,
        session_id: Option<&str>,
        method: &str,
        params: impl Serialize,
        reply: Option<oneshot::Sender<Reply>>,
    ) {
        let id = {
            let mut routes = self.routes.lock();
            // The protocol's ids are signed 32-bit numbers.
            let id = routes.last_id % i32::MAX as u32 + 1;
            routes.last_id = id;
            routes.replies.extend(reply.map(|reply| (id, reply)));
            id
        };
        let mut message = serde_json::to_vec(&Command {
            id,
            method,
            params,
            session_id,
        })
        .expect("commands are JSON");
        message.push(0);
        // If the pipe has closed, the caller learns of it through `closed`.
        let _ = self.outgoing.send(message);
    }
}

async fn write_all(
    mut input: ChildStdin,
    mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
) -> std::io::Result<()> {
    while let Some(message) = queue.recv().await {
        input.write_all(&message).await?;
    }
    Ok(())
}

async fn read_all(
    output: ChildStdout,
    max_bytes: u64,
    routes: &Mutex<Routes>,
) -> std::io::Result<()> {
    let mut output = BufReader::with_capacity(1 << 16, output);
    let mut is_skipping = false;
    loop {
        let mut bytes = Vec::new();
        if (&mut output)
            .take(max_bytes)
            .read_until(0, &mut bytes)
            .await?
            == 0
        {
            return Ok(());
        }
        let has_ended = bytes.pop() == Some(0);
        match (is_skipping, has_ended) {
            (false, true) => serde_json::from_slice(&bytes)
                .ok()
                .and_then(|message| route(message, routes)),
            (false, false) if bytes.len() as u64 + 1 == max_bytes => {
                refuse_oversized(&bytes, routes)
            }
            _ => None,
        };
        is_skipping = !has_ended;
    }
}

/// Only a file is ever that large, and a response starts with its id.
fn refuse_oversized(start: &[u8], routes: &Mutex<Routes>) -> Option<()> {
    let digits = start
        .strip_prefix(br#"{"id":"#)?
        .split(|byte| *byte == b',')
        .next()?;
    let waiting = routes
        .lock()
        .replies
        .remove(&str::from_utf8(digits).ok()?.parse().ok()?)?;
    waiting.send(Err(Failure::file_too_large().into())).ok()
}

/// Whoever was waiting may have been cancelled since, which is why sending may fail.
fn route(message: Message, routes: &Mutex<Routes>) -> Option<()> {
    if let Some(id) = message.id {
        let waiting = routes.lock().replies.remove(&id)?;
        let refusal =
            || RenderError::Protocol(message.error.map(|error| error.message).unwrap_or_default());
        return waiting
            .send(message.result.map(RawValue::to_owned).ok_or_else(refusal))
            .ok();
    }
    let event = Event::parse(message.method?, message.result.unwrap_or(RawValue::NULL))?;
    routes
        .lock()
        .sessions
        .get(message.session_id?)?
        .send(event)
        .ok()
}
