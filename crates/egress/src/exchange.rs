//! One request and its response, within a timeout and a size limit. Redirects are returned, never followed.

use std::{net::IpAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header::HOST};
use http_body_util::Full;
use tokio_rustls::TlsConnector;

use crate::{
    Policy, Refusal, Resolve, Target,
    connection::{Broken, Connection, ReadLimits, Received},
    dial::dial,
    policy::{check_addresses, without_untrusted_ipv6_loopback},
    pool::Pool,
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a body that decides nothing is waited for. Reading it to its end keeps the connection usable.
const OPTIONAL_BODY_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Request {
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// For everything: lookup, connect, handshake and the last byte of the response.
    pub timeout: Duration,
    /// For the whole response as it is sent, headers included.
    pub max_bytes: usize,
}

#[derive(Debug)]
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Debug, Clone, Copy)]
pub struct Failure {
    /// Set if the response had begun.
    pub status: Option<StatusCode>,
    pub reason: Reason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("The connection could not be made, or broke.")]
    Connect,
    #[error("The TLS handshake failed, or the certificate is not trusted for this host.")]
    Tls,
    #[error("The response was not complete in time.")]
    Timeout,
    #[error("The response is too large.")]
    TooLarge,
}

impl Reason {
    /// Those that an attempt can have. Its URL was well-formed when it was stored.
    pub const OF_DELIVERIES: [Self; 8] = [
        Self::Refused(Refusal::SchemeNotHttps),
        Self::Refused(Refusal::PortNot443),
        Self::Refused(Refusal::HostUnresolved),
        Self::Refused(Refusal::AddressNotPublic),
        Self::Connect,
        Self::Tls,
        Self::Timeout,
        Self::TooLarge,
    ];

    pub fn code(self) -> &'static str {
        match self {
            Self::Refused(refusal) => refusal.code(),
            Self::Connect => "connect",
            Self::Tls => "tls",
            Self::Timeout => "timeout",
            Self::TooLarge => "response_too_large",
        }
    }
}

/// An HTTP client that can reach only what the policy allows. Clones share their connections.
#[derive(Clone)]
pub struct Egress(Arc<Inner>);

struct Inner {
    policy: Policy,
    resolver: Arc<dyn Resolve>,
    tls: TlsConnector,
    pool: Pool,
}

impl Egress {
    /// Needs a Tokio runtime.
    pub fn new(
        policy: impl Into<Policy>,
        resolver: Arc<dyn Resolve>,
        tls: rustls::ClientConfig,
        max_idle: usize,
    ) -> Self {
        Self(Arc::new(Inner {
            policy: policy.into(),
            resolver,
            tls: Arc::new(tls).into(),
            pool: Pool::new(max_idle),
        }))
    }

    /// Whether the target could be dialled now. Opens no socket to it.
    pub async fn check(&self, target: &Target) -> Result<(), Refusal> {
        let lookup = tokio::time::timeout(CHECK_TIMEOUT, self.permitted_addresses(target));
        let verdict = lookup.await.unwrap_or(Err(Refusal::HostUnresolved));
        // A wrong scheme or port is the more useful error.
        verdict.map(drop).or_else(|refusal| {
            target
                .require_https_on(&self.0.policy.ports)
                .and(Err(refusal))
        })
    }

    /// Fails unless the whole response arrives within the limits.
    pub async fn exchange(
        &self,
        target: &Target,
        request: Request,
        limits: Limits,
    ) -> Result<Response, Failure> {
        let (received, outcome) = self.receive(target, request, limits, limits.timeout).await;
        let status = received.status;
        outcome
            .and_then(|()| into_response(received).ok_or(Reason::Connect))
            .map_err(|reason| Failure { status, reason })
    }

    /// Succeeds once the status and headers have arrived. A body that is too large, slow or broken is cut short.
    pub async fn exchange_for_status(
        &self,
        target: &Target,
        request: Request,
        limits: Limits,
    ) -> Result<Response, Reason> {
        let receiving = self.receive(target, request, limits, OPTIONAL_BODY_TIMEOUT);
        let (received, outcome) = receiving.await;
        into_response(received).ok_or_else(|| outcome.err().unwrap_or(Reason::Connect))
    }

    async fn receive(
        &self,
        target: &Target,
        request: Request,
        limits: Limits,
        body_timeout: Duration,
    ) -> (Received, Result<(), Reason>) {
        let mut received = Received::default();
        let read_limits = ReadLimits {
            max_bytes: limits.max_bytes,
            body_timeout,
        };
        let sending = self.send(target, &request, read_limits, &mut received);
        let outcome = tokio::time::timeout(limits.timeout, sending).await;
        (received, outcome.unwrap_or(Err(Reason::Timeout)))
    }

    async fn send(
        &self,
        target: &Target,
        request: &Request,
        limits: ReadLimits,
        received: &mut Received,
    ) -> Result<(), Reason> {
        let mut idle = self.idle_connection(target).await;
        loop {
            let reused = idle.is_some();
            let mut connection = match idle.take() {
                Some(connection) => connection,
                // Boxed: a TLS handshake's state is large, and most exchanges never need it.
                None => Box::pin(self.connect(target)).await?,
            };
            match connection
                .send(to_http(target, request), limits, received)
                .await
            {
                Ok(()) => {
                    if connection.is_open().await {
                        self.0.pool.put(&target.origin, connection);
                    }
                    return Ok(());
                }
                // The peer closed a kept-alive connection just as it was reused.
                Err(Broken::NoResponse) if reused => {}
                Err(Broken::NoResponse) => return Err(Reason::Connect),
                Err(Broken::Midway(reason)) => return Err(reason),
            }
        }
    }

    async fn idle_connection(&self, target: &Target) -> Option<Connection> {
        loop {
            let mut connection = self.0.pool.take(&target.origin)?;
            if connection.is_open().await {
                return Some(connection);
            }
        }
    }

    async fn connect(&self, target: &Target) -> Result<Connection, Reason> {
        dial(
            target,
            &self.permitted_addresses(target).await?,
            &self.0.tls,
            self.0.policy.proxy.as_ref(),
        )
        .await
    }

    async fn permitted_addresses(&self, target: &Target) -> Result<Vec<IpAddr>, Refusal> {
        if self.0.policy.trusted.is_empty() {
            target.require_https_on(&self.0.policy.ports)?;
        }
        let addresses = match target.literal_address() {
            Some(address) => vec![address],
            None => without_untrusted_ipv6_loopback(
                self.0.resolver.resolve(target.host()).await,
                &self.0.policy.trusted,
            ),
        };
        check_addresses(target, &addresses, &self.0.policy)?;
        Ok(addresses)
    }
}

fn into_response(received: Received) -> Option<Response> {
    Some(Response {
        status: received.status?,
        headers: received.headers,
        body: received.body.into(),
    })
}

fn to_http(target: &Target, request: &Request) -> http::Request<Full<Bytes>> {
    let mut wire = http::Request::new(Full::new(request.body.clone()));
    *wire.method_mut() = request.method.clone();
    *wire.uri_mut() = target.path.clone();
    *wire.headers_mut() = request.headers.clone();
    wire.headers_mut().insert(HOST, target.host_header.clone());
    *wire.extensions_mut() = target.header_spellings.clone();
    wire
}
