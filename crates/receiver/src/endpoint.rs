//! The HTTP side: verify, store, and only then respond.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONNECTION;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use renderhook_signature::{Key, verify};
use tokio::sync::Semaphore;

use crate::event::Event;
use crate::health::Health;
use crate::{Inbox, unix_seconds};

/// Twice the largest `data` that an event may carry.
const MAX_BODY_BYTES: usize = 512 * 1024;
/// Bodies over this need a permit, which bounds the memory that unverified callers can hold. Render events are far smaller.
const SMALL_BODY_BYTES: u64 = 16 * 1024;
const MAX_CONCURRENT_LARGE_BODIES: usize = 128;
/// The sender gives up after this long, so a slower request is of no use.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

struct Endpoint {
    keys: Vec<Key>,
    inbox: Inbox,
    health: Health,
    large_bodies: Semaphore,
}

type Rejection = (StatusCode, String);

/// Accepts signed POSTs on any path, and serves `GET /healthz`.
pub fn endpoint(keys: Vec<Key>, inbox: Inbox) -> Router {
    let endpoint = Endpoint {
        keys,
        inbox,
        health: Health::default(),
        large_bodies: Semaphore::new(MAX_CONCURRENT_LARGE_BODIES),
    };
    Router::new()
        .route("/healthz", get(health).post(receive))
        .fallback(post(receive))
        .with_state(Arc::new(endpoint))
}

async fn health(State(endpoint): State<Arc<Endpoint>>) -> StatusCode {
    if endpoint.health.check(&endpoint.inbox, MAX_BODY_BYTES).await {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    }
}

async fn receive(State(endpoint): State<Arc<Endpoint>>, request: Request) -> impl IntoResponse {
    endpoint.accept(request).await.map_err(|(status, why)| {
        tracing::warn!(status = status.as_u16(), why, "refused a request");
        // The body may be unread, which leaves the connection of no further use.
        (status, [(CONNECTION, "close")], why)
    })
}

impl Endpoint {
    async fn accept(&self, request: Request) -> Result<(), Rejection> {
        let (head, body) = request.into_parts();
        let body = tokio::time::timeout(BODY_TIMEOUT, self.read(body)).await;
        let body = body.map_err(|_| {
            (
                StatusCode::REQUEST_TIMEOUT,
                "the body took too long".to_owned(),
            )
        })??;

        let unauthorized = |why| (StatusCode::UNAUTHORIZED, why);
        let header = head.headers.get("thirds-signature");
        let header =
            header.ok_or_else(|| unauthorized("there is no Thirds-Signature header".to_owned()))?;
        verify(&body, header, &self.keys, unix_seconds())
            .map_err(|why| unauthorized(why.to_string()))?;

        let event = Event::parse(body);
        let event = event.ok_or_else(|| {
            (
                StatusCode::BAD_REQUEST,
                "the body is not JSON with an id".to_owned(),
            )
        })?;
        tracing::debug!(event = event.id, kind = event.kind, "verified an event");
        self.inbox.accept(event).await.map_err(|error| {
            tracing::error!(%error, "cannot store an event");
            self.health.note_failed_write();
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "the event could not be stored; send it again".to_owned(),
            )
        })
    }

    async fn read(&self, body: Body) -> Result<Bytes, Rejection> {
        let too_large = || {
            (
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body is over {} KiB", MAX_BODY_BYTES / 1024),
            )
        };
        let _permit = match body.size_hint().exact() {
            Some(..=SMALL_BODY_BYTES) => None,
            Some(length) if length > MAX_BODY_BYTES as u64 => return Err(too_large()),
            _ => self.large_bodies.acquire().await.ok(),
        };
        match Limited::new(body, MAX_BODY_BYTES).collect().await {
            Ok(whole) => Ok(whole.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
            Err(_) => Err((StatusCode::BAD_REQUEST, "the body was cut short".to_owned())),
        }
    }
}
