//! One signed request, and what its answer means.

use std::time::{Duration, Instant};

use http::{
    HeaderMap, HeaderName, HeaderValue, Method, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER, USER_AGENT},
};
use renderhook_egress::{Answer, Limits, Request, Target};
use renderhook_model::{
    ATTEMPT_TIMEOUT, Delivery, MAX_ANSWER_BYTES, Outcome, Time, WebhookId, parse_retry_after,
};
use renderhook_signature::{Key, standard_signature, thirds_signature};
use renderhook_store::Destination;
use secrecy::ExposeSecret;

use crate::Deliverer;

const LIMITS: Limits = Limits {
    timeout: ATTEMPT_TIMEOUT,
    max_bytes: MAX_ANSWER_BYTES,
};

/// Where to send, and what to sign with.
pub(crate) struct Endpoint {
    pub(crate) id: WebhookId,
    target: Target,
    /// The current secret's, then the previous one's.
    keys: Vec<Key>,
    previous_key_expires_at: Time,
}

pub(crate) struct Attempted {
    pub(crate) outcome: Outcome,
    pub(crate) retry_after: Option<Duration>,
}

impl Endpoint {
    /// `None` only if the stored row is damaged.
    pub(crate) fn new(deliverer: &Deliverer, destination: &Destination) -> Option<Self> {
        let key = |sealed: &[u8]| {
            Some(Key::new(
                (deliverer.open_secret)(destination.id, sealed)?.expose_secret(),
            ))
        };
        let (mut keys, mut previous_key_expires_at) =
            (vec![key(&destination.sealed_secret)?], Time::default());
        if let Some((sealed, expires_at)) = &destination.sealed_previous_secret {
            keys.push(key(sealed)?);
            previous_key_expires_at = *expires_at;
        }
        Some(Self {
            id: destination.id,
            target: Target::parse(&destination.url).ok()?,
            keys,
            previous_key_expires_at,
        })
    }

    pub(crate) async fn attempt(&self, deliverer: &Deliverer, delivery: &Delivery) -> Attempted {
        let (started, clock) = (Instant::now(), deliverer.store.clock());
        let (status, reason, retry_after) = match deliverer
            .egress
            .exchange(&self.target, self.request(delivery, clock.now()), LIMITS)
            .await
        {
            Ok(answer) => (
                Some(answer.status),
                refusal(answer.status),
                retry_after(&answer, clock.now()),
            ),
            Err(failure) => (failure.status, Some(failure.reason.code()), None),
        };
        let status_code = status
            .map(|status| i64::from(status.as_u16()))
            .filter(|code| (200..600).contains(code));
        let outcome = Outcome {
            status_code,
            reason,
            duration: started.elapsed(),
        };
        deliverer.metrics.count(delivery, &outcome, clock.now());
        let (webhook, event, retry_count) = (self.id, delivery.event, delivery.retry_count);
        match reason {
            None => tracing::debug!(%webhook, %event, retry_count, status_code, "delivered"),
            Some(reason) => {
                tracing::info!(%webhook, %event, retry_count, status_code, reason, "an attempt failed")
            }
        }
        Attempted {
            outcome,
            retry_after,
        }
    }

    fn request(&self, delivery: &Delivery, now: Time) -> Request {
        let keys = if now < self.previous_key_expires_at {
            &self.keys
        } else {
            &self.keys[..1]
        };
        let (id, timestamp, body) = (
            delivery.event.to_string(),
            now.unix_seconds(),
            delivery.body.clone(),
        );
        let text = |value: String| {
            HeaderValue::try_from(value).expect("ids and signatures are printable ASCII")
        };
        let headers = HeaderMap::from_iter([
            (
                CONTENT_TYPE,
                const { HeaderValue::from_static("application/json") },
            ),
            (
                USER_AGENT,
                const { HeaderValue::from_static(concat!("Renderhook/", env!("CARGO_PKG_VERSION"))) },
            ),
            (
                const { HeaderName::from_static("thirds-signature") },
                text(thirds_signature(keys, timestamp, &body)),
            ),
            (
                const { HeaderName::from_static("webhook-signature") },
                text(standard_signature(keys, &id, timestamp, &body)),
            ),
            (
                const { HeaderName::from_static("webhook-timestamp") },
                timestamp.into(),
            ),
            (const { HeaderName::from_static("webhook-id") }, text(id)),
        ]);
        Request {
            method: Method::POST,
            headers,
            body,
        }
    }
}

fn refusal(status: StatusCode) -> Option<&'static str> {
    match status.as_u16() {
        200..300 => None,
        300..400 => Some("redirect"),
        _ => Some("http_status"),
    }
}

fn retry_after(answer: &Answer, now: Time) -> Option<Duration> {
    if !matches!(
        answer.status,
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
    ) {
        return None;
    }
    parse_retry_after(answer.headers.get(RETRY_AFTER)?.to_str().ok()?, now)
}
