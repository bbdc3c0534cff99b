//! One signed request, and what its response means.

use std::time::{Duration, Instant};

use http::{
    HeaderMap, HeaderName, HeaderValue, Method, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER, USER_AGENT},
};
use renderhook_egress::{Limits, Request, Response, Target};
use renderhook_model::{
    ATTEMPT_TIMEOUT, AccountId, AccountSeq, Delivery, MAX_RESPONSE_BYTES, Outcome, Payload, Time,
    WebhookHeaders, WebhookId, data_of, parse_retry_after,
};
use renderhook_signature::{Key, standard_signature, thirds_signature};
use renderhook_store::WebhookRow;
use renderhook_telemetry::{Span, SpanKind, TRACEPARENT};

use crate::{Deliverer, kept_response::ResponseKeeper, lane::AttemptReport};

const LIMITS: Limits = Limits {
    timeout: ATTEMPT_TIMEOUT,
    max_bytes: MAX_RESPONSE_BYTES,
};

/// Svix's names for the Standard Webhooks headers.
const SVIX_HEADERS: [(&str, &str); 3] = [
    ("svix-id", "webhook-id"),
    ("svix-timestamp", "webhook-timestamp"),
    ("svix-signature", "webhook-signature"),
];

/// A webhook with its URL parsed and its secrets decrypted.
pub(crate) struct PreparedWebhook {
    pub(crate) id: WebhookId,
    pub(crate) account: AccountSeq,
    pub(crate) account_id: AccountId,
    target: Target,
    url_version: i64,
    payload: Payload,
    svix_headers: bool,
    extra_headers: Vec<(HeaderName, HeaderValue)>,
    /// `None` unless the webhook keeps responses.
    response_keeper: Option<ResponseKeeper>,
    /// The current secret's, then the previous one's.
    keys: Vec<Key>,
    previous_key_expires_at: Time,
}

impl PreparedWebhook {
    /// `None` only if the stored row is damaged.
    pub(crate) fn new(deliverer: &Deliverer, row: &WebhookRow) -> Option<Self> {
        let key = |sealed: &[u8]| {
            let secret = (deliverer.open_secret)(&row.id.to_string(), sealed)?;
            Some(Key::new(std::str::from_utf8(&secret).ok()?))
        };
        let mut keys = vec![key(&row.secret)?];
        if let Some(previous) = &row.previous_secret {
            keys.push(key(previous)?);
        }
        let headers = match &row.headers {
            Some(sealed) => {
                let context = WebhookHeaders::encryption_context(row.id);
                serde_json::from_slice(&(deliverer.open_secret)(&context, sealed)?).ok()?
            }
            None => WebhookHeaders::default(),
        };
        let parse_header = |(name, value): (&String, &String)| {
            let mut value = HeaderValue::try_from(value).ok()?;
            value.set_sensitive(true);
            Some((name.parse().ok()?, value))
        };
        let mut spellings: Vec<_> = headers.0.keys().map(String::as_str).collect();
        if row.settings.svix_headers {
            // Svix writes these in lower case.
            spellings.extend(["content-type", "user-agent"]);
            spellings.extend(SVIX_HEADERS.into_iter().flat_map(<[_; 2]>::from));
        }
        let keeps_responses = row.settings.keep_responses;
        Some(Self {
            url_version: row.url_version,
            payload: row.settings.payload,
            svix_headers: row.settings.svix_headers,
            extra_headers: headers.0.iter().map(parse_header).collect::<Option<_>>()?,
            response_keeper: keeps_responses.then(|| ResponseKeeper::new(&headers)),
            id: row.id,
            account: row.account,
            account_id: row.account_id,
            target: Target::parse(&row.url)
                .ok()?
                .with_header_spellings(&spellings),
            keys,
            previous_key_expires_at: row.previous_secret_expires_at.unwrap_or_default(),
        })
    }

    pub(crate) async fn send(&self, deliverer: &Deliverer, delivery: &Delivery) -> AttemptReport {
        let started = Instant::now();
        let clock = deliverer.store.clock();
        let mut request = self.request(delivery, clock.now());
        let parent = delivery.trace.as_deref();
        let span = parent.and_then(|_| Span::start("deliver", SpanKind::Client, parent));
        if let Some(span) = &span {
            let value = span.as_parent().parse().expect("a traceparent is ASCII");
            request.headers.insert(TRACEPARENT, value);
        }
        let exchanged = deliverer
            .egress
            .exchange_for_status(&self.target, request, LIMITS)
            .await;
        let now = clock.now();
        let (status, reason) = match &exchanged {
            Ok(response) => (Some(response.status), failure_reason(response.status)),
            Err(reason) => (None, Some(reason.code())),
        };
        let response = exchanged.ok();
        let keeper = self.response_keeper.as_ref().filter(|_| reason.is_some());
        let outcome = Outcome {
            status_code: status
                .map(|status| i64::from(status.as_u16()))
                .filter(|code| (200..600).contains(code)),
            reason,
            duration: started.elapsed(),
            url_version: self.url_version,
            response: keeper
                .zip(response.as_ref())
                .map(|(keeper, response)| keeper.text_of(&response.body)),
        };
        deliverer.metrics.count(delivery, &outcome, now);
        self.log(delivery, &outcome);
        if let Some(span) = span {
            self.describe(&span, delivery, &outcome);
        }
        AttemptReport {
            outcome,
            retry_after: response.and_then(|response| retry_after(&response, now)),
            jitter: rand::random(),
        }
    }

    fn describe(&self, span: &Span, delivery: &Delivery, outcome: &Outcome) {
        span.set("renderhook.account.id", self.account_id.to_string());
        span.set("renderhook.webhook.id", self.id.to_string());
        span.set("renderhook.event.id", delivery.event.to_string());
        span.set("renderhook.event.type", delivery.kind.clone());
        span.set("http.request.resend_count", delivery.retry_count);
        if let Some(status) = outcome.status_code {
            span.set("http.response.status_code", status);
        }
        if let Some(reason) = outcome.reason {
            span.fail(reason);
        }
    }

    fn log(&self, delivery: &Delivery, outcome: &Outcome) {
        let account = self.account_id;
        let webhook = self.id;
        let event = delivery.event;
        let retry_count = delivery.retry_count;
        let status_code = outcome.status_code;
        match outcome.reason {
            None => {
                tracing::debug!(%account, %webhook, %event, retry_count, status_code, "delivered")
            }
            Some(reason) => {
                tracing::info!(%account, %webhook, %event, retry_count, status_code, reason, "an attempt failed")
            }
        }
    }

    fn request(&self, delivery: &Delivery, now: Time) -> Request {
        let keys = if now < self.previous_key_expires_at {
            &self.keys
        } else {
            &self.keys[..1]
        };
        let id = delivery.event.to_string();
        let timestamp = now.unix_seconds();
        let body = match self.payload {
            Payload::Envelope => delivery.body.clone(),
            Payload::Data => data_of(&delivery.body),
        };
        let text = |value: String| {
            HeaderValue::try_from(value).expect("ids and signatures are printable ASCII")
        };
        let mut headers = HeaderMap::from_iter([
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
        if self.svix_headers {
            for (svix, standard) in SVIX_HEADERS {
                headers.insert(svix, headers[standard].clone());
            }
        }
        for (name, value) in &self.extra_headers {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        Request {
            method: Method::POST,
            headers,
            body,
        }
    }
}

fn failure_reason(status: StatusCode) -> Option<&'static str> {
    match status.as_u16() {
        200..300 => None,
        300..400 => Some("redirect"),
        _ => Some("http_status"),
    }
}

fn retry_after(response: &Response, now: Time) -> Option<Duration> {
    if !matches!(
        response.status,
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
    ) {
        return None;
    }
    parse_retry_after(response.headers.get(RETRY_AFTER)?.to_str().ok()?, now)
}
