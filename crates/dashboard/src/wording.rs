//! States and reasons in plain words.

use renderhook_model::{Attempt, DisabledReason, Job, JobStatus};
use renderhook_service::{Capped, WebhookHealth};

use crate::filters::grouped;

pub struct Badge {
    pub label: &'static str,
    /// `good`, `warn`, `bad`, `busy` or nothing.
    pub tone: &'static str,
}

pub fn health(health: &WebhookHealth) -> Badge {
    let (label, tone) = match (health.webhook.disabled_reason, &health.last_attempt) {
        (Some(DisabledReason::DeliveryFailure), _) => ("Disabled by failures", "bad"),
        (Some(DisabledReason::OwnerRequest), _) => ("Disabled", ""),
        _ if health.webhook.failure_count > 0 => ("Failing", "warn"),
        _ if has_missed(health) => ("Missed events", "warn"),
        (
            _,
            Some(Attempt {
                is_test: true,
                reason: Some(_),
                ..
            }),
        ) => ("Test failed", "warn"),
        (
            _,
            Some(Attempt {
                reason: Some(_), ..
            }),
        )
        | (_, None) => ("Enabled", "busy"),
        _ => ("Healthy", "good"),
    };
    Badge { label, tone }
}

/// Whether there are events that will never arrive unless it is repaired.
pub fn has_missed(health: &WebhookHealth) -> bool {
    health.skipped.count + health.queue.failed.count > 0 || health.skipped.has_more
}

/// "3 waiting, 1 failed, 60 skipped while it was disabled"
pub fn undelivered(health: &WebhookHealth) -> String {
    let parts = [
        (health.queue.waiting, "waiting"),
        (health.queue.failed, "failed"),
        (health.skipped, "skipped while it was disabled"),
    ];
    let describe = |(size, state): (Capped, &str)| match (size.count, size.has_more) {
        (0, false) => None,
        (0, true) => Some(format!("perhaps some {state}")),
        (count, false) => Some(format!("{} {state}", grouped(count))),
        (count, true) => Some(format!("{}+ {state}", grouped(count))),
    };
    Vec::from_iter(parts.into_iter().filter_map(describe)).join(", ")
}

pub fn job_status(job: &Job) -> Badge {
    let (label, tone) = match job.status {
        JobStatus::Queued => ("Queued", "busy"),
        JobStatus::Running => ("Running", "busy"),
        JobStatus::Succeeded => ("Succeeded", "good"),
        JobStatus::Failed => ("Failed", "bad"),
        JobStatus::Cancelled => ("Cancelled", ""),
    };
    Badge { label, tone }
}

/// How an attempt went, in a few words.
pub fn outcome(attempt: &Attempt) -> &str {
    match attempt.reason.as_deref() {
        None => "Delivered",
        Some("http_status") => match attempt.status_code {
            Some(401 | 403) => "Access refused",
            Some(404 | 410) => "Not found",
            Some(429) => "Rate limited",
            Some(500..) => "Server error",
            _ => "Rejected",
        },
        Some("redirect") => "Redirected",
        Some("timeout") => "Timed out",
        Some("response_too_large") => "Response too large",
        Some("connect") => "Connection failed",
        Some("tls") => "TLS failed",
        Some("host_unresolved") => "Host not found",
        Some("address_not_public") => "Address not public",
        Some("scheme_not_https" | "port_not_443") => "URL not allowed",
        Some(other) => other,
    }
}

/// What to do about it.
pub fn advice(attempt: &Attempt) -> &'static str {
    match (attempt.reason.as_deref(), attempt.status_code) {
        (None, _) => "The receiver took the signed event.",
        (Some("http_status"), Some(400 | 401 | 403)) => {
            "Check that the receiver has the current secret, verifies the raw body, and has the right time."
        }
        (Some("http_status"), Some(404 | 405 | 410)) => {
            "Check the URL's path, and that the route takes POST."
        }
        (Some("http_status"), Some(429)) => {
            "Deliveries slow down to a rate that the receiver accepts. A rate limit in the settings avoids these."
        }
        (Some("http_status"), _) if attempt.response.is_some() => {
            "Only a 2xx response counts as delivered."
        }
        (Some("http_status"), _) => {
            "Only a 2xx response counts as delivered. Look in the receiver's log, or keep responses in the settings."
        }
        (Some("redirect"), _) => "Redirects are never followed. Change the URL to the final one.",
        (Some("timeout"), _) => {
            "The receiver has ten seconds. Respond first, and do slow work afterwards."
        }
        (Some("response_too_large"), _) => "A response's headers may hold 16 KiB. Send fewer.",
        (Some("connect"), _) => {
            "Check that the receiver is running, and that no firewall is in the way."
        }
        (Some("tls"), _) => {
            "Check that the certificate is valid for this host, and is sent with its whole chain."
        }
        (Some("host_unresolved"), _) => "Check the URL's spelling and the host's DNS records.",
        _ => {
            "The URL must be HTTPS on port 443 at a public address, unless the operator trusts its network."
        }
    }
}

/// "1 event", "2,000 events"
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!(
        "{} {}",
        grouped(count as i64),
        if count == 1 { one } else { many }
    )
}
