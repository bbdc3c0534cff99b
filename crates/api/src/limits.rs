//! Limits on each account's rate of requests, concurrent requests and their memory, so that no account can use up the server's.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::{Extensions, header::CONTENT_LENGTH},
    response::Response,
};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use renderhook_model::{AccountSeq, RateLimiter, Share, Shares};
use renderhook_service::{Config, Error, ErrorKind};

/// For large bodies and responses: one account's, and everybody's.
const BYTES_PER_ACCOUNT: usize = 64 << 20;
const BYTES_IN_TOTAL: usize = 256 << 20;
/// A response up to this size is part of what any connection may cost.
const SMALL_RESPONSE: usize = 32 << 10;
/// What the buffers of a file on its way out can come to.
const STREAM_BYTES: usize = 384 << 10;
/// A response that repeats its request can be this many times as large, since an MCP tool's says it twice, escaped.
const ECHO_GROWTH: usize = 3;
const MAX_WAIT: Duration = Duration::from_secs(10);
/// Besides accounts, only publishers send large bodies. No account has this key.
const PUBLISHER: AccountSeq = AccountSeq(0);

pub(crate) struct AccountLimits {
    rate: Option<Mutex<RateLimiter>>,
    requests: Shares,
    memory: Shares,
}

impl AccountLimits {
    pub(crate) fn new(config: &Config) -> Arc<Self> {
        let connections = config.sockets.incoming;
        let requests = Shares::new(connections / 2, connections);
        Arc::new(Self {
            rate: config
                .account_rate_limit
                .map(RateLimiter::new)
                .map(Mutex::new),
            requests,
            memory: Shares::new(BYTES_PER_ACCOUNT, BYTES_IN_TOTAL),
        })
    }
}

/// In every request's extensions. Clones share everything, and dropping the last one releases it all.
#[derive(Clone)]
pub(crate) struct Reservation {
    limits: Arc<AccountLimits>,
    held: Arc<Mutex<Held>>,
}

#[derive(Default)]
struct Held {
    /// `None` for the operator, the publisher and strangers, whose large responses are static or few.
    account: Option<AccountSeq>,
    request: Option<Share>,
    /// With its size in bytes.
    body: Option<(Share, usize)>,
    is_body_read: bool,
}

impl Reservation {
    pub(crate) fn new(limits: Arc<AccountLimits>) -> Self {
        Self {
            limits,
            held: Arc::default(),
        }
    }

    pub(crate) fn of(request: &Extensions) -> &Self {
        request
            .get()
            .expect("the envelope gives one to every request")
    }

    /// For a request with the account's own key or session.
    pub(crate) fn check_rate(&self, account: AccountSeq) -> Result<(), Error> {
        let limiter = self.limits.rate.as_ref();
        if limiter.is_none_or(|limiter| limiter.lock().admits(account, Instant::now())) {
            return Ok(());
        }
        let message = "This account has sent too many requests in a second. Slow down, or ask the operator to raise --account-rate-limit.";
        Err(Error::new(ErrorKind::RateLimited, message))
    }

    pub(crate) fn charge_to(&self, account: AccountSeq) -> Result<(), Error> {
        let request = self
            .limits
            .requests
            .try_take(account, 1)
            .ok_or_else(|| busy("requests"))?;
        let mut held = self.held.lock();
        held.account = Some(account);
        held.request = Some(request);
        Ok(())
    }

    /// Waits with the body unread, so that a burst of uploads queues in its senders' sockets.
    pub(crate) async fn reserve_body(&self, bytes: usize) -> Result<(), Error> {
        let permit = self.wait_for_memory(bytes).await?;
        self.held.lock().body = Some((permit, bytes));
        Ok(())
    }

    pub(crate) fn note_body_read(&self) {
        self.held.lock().is_body_read = true;
    }

    pub(crate) fn is_body_read(&self) -> bool {
        self.held.lock().is_body_read
    }

    /// For a request that goes on waiting after its body has been stored.
    pub(crate) fn release_body(&self) {
        self.held.lock().body = None;
    }

    /// Reserves memory for a large response, until its last byte has gone to the socket.
    pub(crate) async fn attach_to(self, mut response: Response) -> Result<Response, Error> {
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
        let Some(bytes) = built
            .or_else(stated)
            .filter(|bytes| *bytes > SMALL_RESPONSE)
        else {
            return Ok(response);
        };
        let Some(account) = self.held.lock().account else {
            return Ok(response);
        };
        let permit = match built {
            // It is in memory already, so it cannot wait.
            Some(_) => self.limits.memory.try_take(account, bytes),
            None => Some(self.wait_for_memory(bytes.min(STREAM_BYTES)).await?),
        };
        // A write whose response repeats what it sent, such as a new template, is done and must say so.
        let body_permit = || {
            self.held
                .lock()
                .body
                .take()
                .filter(|(_, size)| bytes <= ECHO_GROWTH * size)
        };
        let permit = permit
            .or_else(|| Some(body_permit()?.0))
            .ok_or_else(|| busy("large responses"))?;

        let permits = Arc::new((permit, self.held.lock().request.take()));
        let reserve = move |data| {
            Bytes::from_owner(ReservedBytes {
                data,
                _permits: permits.clone(),
            })
        };
        response.headers_mut().insert(CONTENT_LENGTH, bytes.into());
        Ok(response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&reserve)))))
    }

    async fn wait_for_memory(&self, bytes: usize) -> Result<Share, Error> {
        let owner = self.held.lock().account.unwrap_or(PUBLISHER);
        let permit = tokio::time::timeout(MAX_WAIT, self.limits.memory.take(owner, bytes)).await;
        permit.map_err(|_| busy("large uploads and downloads"))
    }
}

/// The HTTP library drops a body once it has queued its last bytes, so the permit travels with the bytes themselves.
struct ReservedBytes {
    data: Bytes,
    _permits: Arc<(Share, Option<Share>)>,
}

impl AsRef<[u8]> for ReservedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

fn busy(with: &str) -> Error {
    Error::new(
        ErrorKind::Overloaded,
        format!("Too many {with} are in progress. Send fewer at once, and try again."),
    )
}
