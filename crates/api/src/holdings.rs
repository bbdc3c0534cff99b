//! What each request holds of the server, so that no account can take all of its connections or its memory.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::{Extensions, header::CONTENT_LENGTH},
    response::Response,
};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use renderhook_model::{Seq, Share, Shares};
use renderhook_service::Error;

/// For large bodies and answers: one account's, and everybody's.
const BYTES_EACH: usize = 64 << 20;
const BYTES_IN_ALL: usize = 256 << 20;
/// An answer up to this size is part of what any connection may cost.
const SMALL_ANSWER: usize = 32 << 10;
/// What the buffers of a file on its way out can come to.
const STREAM_BYTES: usize = 384 << 10;
/// An answer that repeats its request can be this many times as large, since an MCP tool's says it twice, escaped.
const ECHO_GROWTH: usize = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Besides accounts, only publishers send large bodies. No account has this key.
const PUBLISHER: Seq = 0;

pub(crate) struct Capacity {
    requests: Shares,
    memory: Shares,
}

impl Capacity {
    pub(crate) fn new(connections: usize) -> Arc<Self> {
        let requests = Shares::new(connections / 2, connections);
        Arc::new(Self {
            requests,
            memory: Shares::new(BYTES_EACH, BYTES_IN_ALL),
        })
    }
}

/// In every request's extensions. Clones share everything, and the last one to go gives it all back.
#[derive(Clone)]
pub(crate) struct Holdings {
    capacity: Arc<Capacity>,
    held: Arc<Mutex<Held>>,
}

#[derive(Default)]
struct Held {
    /// `None` for the operator, the publisher and strangers, whose large answers are static or few.
    account: Option<Seq>,
    request: Option<Share>,
    /// With its size in bytes.
    body: Option<(Share, usize)>,
}

impl Holdings {
    pub(crate) fn new(capacity: Arc<Capacity>) -> Self {
        Self {
            capacity,
            held: Arc::default(),
        }
    }

    pub(crate) fn of(request: &Extensions) -> &Self {
        request
            .get()
            .expect("the envelope gives them to every request")
    }

    pub(crate) fn charge_to(&self, account: Seq) -> Result<(), Error> {
        let request = self
            .capacity
            .requests
            .try_take(account, 1)
            .ok_or_else(|| busy("requests"))?;
        *self.held.lock() = Held {
            account: Some(account),
            request: Some(request),
            body: None,
        };
        Ok(())
    }

    /// Waits with the body unread, so that a burst of uploads queues in its senders' sockets.
    pub(crate) async fn make_room_for_body(&self, bytes: usize) -> Result<(), Error> {
        let room = self.wait_for_room(bytes).await?;
        self.held.lock().body = Some((room, bytes));
        Ok(())
    }

    /// For a request that goes on waiting after its body has been stored.
    pub(crate) fn release_body(&self) {
        self.held.lock().body = None;
    }

    /// Ties a large answer to room for it, until its last byte has gone to the socket.
    pub(crate) async fn cover(self, mut response: Response) -> Result<Response, Error> {
        let built = response
            .body()
            .size_hint()
            .exact()
            .map(|bytes| bytes as usize);
        let stated = || {
            response
                .headers()
                .get(CONTENT_LENGTH)?
                .to_str()
                .ok()?
                .parse()
                .ok()
        };
        let Some(bytes) = built.or_else(stated).filter(|bytes| *bytes > SMALL_ANSWER) else {
            return Ok(response);
        };
        let Some(account) = self.held.lock().account else {
            return Ok(response);
        };
        let room = match built {
            // It is in memory already, so it cannot wait.
            Some(_) => self.capacity.memory.try_take(account, bytes),
            None => Some(self.wait_for_room(bytes.min(STREAM_BYTES)).await?),
        };
        // A write that is answered with what it sent, such as a new template, is done and must say so.
        let echo_room = || {
            self.held
                .lock()
                .body
                .take()
                .filter(|(_, size)| bytes <= ECHO_GROWTH * size)
        };
        let room = room
            .or_else(|| Some(echo_room()?.0))
            .ok_or_else(|| busy("large answers"))?;

        let kept = Arc::new((room, self.held.lock().request.take()));
        let cover = move |data| {
            Bytes::from_owner(Covered {
                data,
                _kept: kept.clone(),
            })
        };
        response.headers_mut().insert(CONTENT_LENGTH, bytes.into());
        Ok(response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&cover)))))
    }

    async fn wait_for_room(&self, bytes: usize) -> Result<Share, Error> {
        let owner = self.held.lock().account.unwrap_or(PUBLISHER);
        let room =
            tokio::time::timeout(LONGEST_WAIT, self.capacity.memory.take(owner, bytes)).await;
        room.map_err(|_| busy("large uploads and downloads"))
    }
}

/// The HTTP library drops a body once it has queued its last bytes, so the room goes with the bytes themselves.
struct Covered {
    data: Bytes,
    _kept: Arc<(Share, Option<Share>)>,
}

impl AsRef<[u8]> for Covered {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

fn busy(with: &str) -> Error {
    Error::new(
        503,
        "overloaded",
        format!("Too many {with} are under way. Have fewer at once, and try again."),
    )
}
