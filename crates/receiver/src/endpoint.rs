//! The HTTP side: verify, store, and only then answer.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use renderhook_signature::{Key, verify};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::event::Event;
use crate::{Inbox, unix_seconds};

/// Twice the largest `data` that an event may carry.
const MAX_BODY_BYTES: usize = 512 * 1024;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const MAX_CONNECTIONS: usize = 1024;
/// The sender gives up after this long, so a slower request is of no use.
const REQUEST_LIMIT: Duration = Duration::from_secs(10);
/// Covers idle connections too.
const HEAD_LIMIT: Duration = Duration::from_secs(30);

pub struct Endpoint {
    pub keys: Vec<Key>,
    pub inbox: Inbox,
}

type Refusal = (StatusCode, String);

impl Endpoint {
    /// Serves until `stop`, then finishes the requests that are under way.
    pub async fn serve(self, listener: TcpListener, stop: CancellationToken) {
        let endpoint = Arc::new(self);
        let (graceful, places) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEAD_LIMIT).max_buf_size(MAX_HEAD_BYTES);

        let accept = || async { (places.clone().acquire_owned().await, listener.accept().await) };
        while let Some((place, accepted)) = stop.run_until_cancelled(accept()).await {
            match accepted {
                Ok((socket, _)) => {
                    let endpoint = endpoint.clone();
                    let service = service_fn(move |request| endpoint.clone().answer(request));
                    let connection = graceful.watch(http.serve_connection(TokioIo::new(socket), service));
                    tokio::spawn(async move { drop((connection.await, place)) });
                }
                Err(error) => {
                    // Out of descriptors, most likely. Some come back as connections close.
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(listener);
        let _ = timeout(REQUEST_LIMIT, graceful.shutdown()).await;
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let result = match (request.method(), request.uri().path()) {
            (&Method::POST, _) => self.receive(request).await.inspect_err(|(status, why)| {
                tracing::warn!(status = status.as_u16(), why, "refused a request");
            }),
            (&Method::GET | &Method::HEAD, "/healthz") if self.inbox.is_writable().await => Ok(()),
            (&Method::GET | &Method::HEAD, "/healthz") => {
                Err((StatusCode::SERVICE_UNAVAILABLE, "the inbox cannot be written".to_owned()))
            }
            _ => Err((StatusCode::METHOD_NOT_ALLOWED, "send events with POST".to_owned())),
        };
        let (status, text) = result.err().unwrap_or((StatusCode::OK, "ok".to_owned()));
        let mut response = Response::new(Full::from(text + "\n"));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        if status == StatusCode::METHOD_NOT_ALLOWED {
            response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
        }
        Ok(response)
    }

    async fn receive(&self, request: Request<Incoming>) -> Result<(), Refusal> {
        let (head, body) = request.into_parts();
        let body = read(body).await?;
        let unauthorized = |why| (StatusCode::UNAUTHORIZED, why);
        let header = head.headers.get("thirds-signature");
        let header = header.ok_or_else(|| unauthorized("there is no Thirds-Signature header".to_owned()))?;
        verify(&body, header, &self.keys, unix_seconds()).map_err(|why| unauthorized(why.to_string()))?;

        let event = Event::parse(body);
        let event = event.ok_or_else(|| (StatusCode::BAD_REQUEST, "the body is not JSON with an id".to_owned()))?;
        tracing::debug!(event = event.id, kind = event.kind, "verified an event");
        self.inbox.accept(event).await.map_err(|error| {
            tracing::error!(%error, "cannot store an event");
            (StatusCode::SERVICE_UNAVAILABLE, "the event could not be stored; send it again".to_owned())
        })
    }
}

async fn read(mut body: Incoming) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() <= MAX_BODY_BYTES as u64 {
        match timeout(REQUEST_LIMIT, Limited::new(&mut body, MAX_BODY_BYTES).collect()).await {
            Ok(Ok(whole)) => return Ok(whole.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {}
            Ok(Err(_)) => return Err((StatusCode::BAD_REQUEST, "the body was cut short".to_owned())),
            Err(_) => return Err((StatusCode::REQUEST_TIMEOUT, "the body took too long".to_owned())),
        }
    }
    // Closing on unread bytes resets the connection, and the sender would see that in place of the answer.
    tokio::spawn(timeout(Duration::from_secs(2), async move { while let Some(Ok(_)) = body.frame().await {} }));
    Err((StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {} KiB", MAX_BODY_BYTES / 1024)))
}
