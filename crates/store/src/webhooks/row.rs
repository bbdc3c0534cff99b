//! A webhook's row. A new column is a field here, and a line in `columns`.

use renderhook_model::{
    AccountId, AccountSeq, Delivery, DisabledReason, EventId, NOT_BUILT_IN, Pause,
    RENDER_SUCCEEDED, Time, Webhook, WebhookId, WebhookSeq, WebhookSettings, WebhookStatus,
};
use serde::Deserialize;

use crate::{
    db::{Conn, Param, Value, json_text, placeholders, space_separated},
    error::Result,
};

/// True of a webhook `w` whose deliveries are held.
pub(crate) const IS_HELD: &str = "(w.disabled_reason IS NOT NULL OR (SELECT status FROM accounts WHERE seq = w.account) <> 'active')";

pub struct SealedSecret {
    pub ciphertext: Vec<u8>,
    pub display_prefix: String,
}

#[derive(Clone, Default, Deserialize)]
pub struct WebhookRow {
    pub seq: WebhookSeq,
    pub id: WebhookId,
    pub account: AccountSeq,
    pub url: String,
    /// The store raises it when the URL changes.
    pub url_version: i64,
    #[serde(deserialize_with = "json_text")]
    pub settings: WebhookSettings,
    /// Encrypted [`WebhookHeaders`](renderhook_model::WebhookHeaders). `None` if there are none.
    #[serde(with = "serde_bytes")]
    pub headers: Option<Vec<u8>>,
    /// Sorted and distinct.
    #[serde(deserialize_with = "read_events")]
    pub events: Vec<String>,
    /// `None` while it is enabled.
    pub disabled_reason: Option<DisabledReason>,
    pub failure_count: i64,
    pub paused_until: Time,
    pub failed_probes: i64,
    pub display_prefix: String,
    /// Encrypted, as the previous one is.
    #[serde(with = "serde_bytes")]
    pub secret: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub previous_secret: Option<Vec<u8>>,
    pub previous_secret_expires_at: Option<Time>,
    /// The test event that is waiting, if any. Tests are not in the event log.
    pub test_event: Option<EventId>,
    pub test_type: Option<String>,
    #[serde(with = "serde_bytes")]
    pub test_body: Option<Vec<u8>>,
    pub test_finished_at: Option<Time>,
    pub created_at: Time,

    /// Computed: it is disabled, or its account is suspended.
    pub is_held: bool,
    /// Computed, for the log.
    pub account_id: AccountId,
    /// Computed from its attempts.
    pub last_delivery_at: Option<Time>,
}

fn read_events<'de, D: serde::Deserializer<'de>>(
    column: D,
) -> std::result::Result<Vec<String>, D::Error> {
    let mut events: Vec<String> = space_separated(column)?;
    events.retain(|entry| entry != NOT_BUILT_IN);
    Ok(events)
}

impl WebhookRow {
    /// The store gives it its key and its time.
    pub fn new(
        account: AccountSeq,
        id: WebhookId,
        url: String,
        events: Vec<String>,
        secret: SealedSecret,
    ) -> Self {
        Self {
            id,
            account,
            url,
            events,
            display_prefix: secret.display_prefix,
            secret: secret.ciphertext,
            ..Self::default()
        }
    }

    fn columns(&self) -> Vec<(&'static str, Value<'_>)> {
        let disabled_reason = self.disabled_reason.map(DisabledReason::as_str);
        let previous_expiry = self.previous_secret_expires_at;
        let settings = serde_json::to_string(&self.settings).expect("plain fields serialise");
        let mut events = self.events.clone();
        events.extend(self.settings.own_events_only.then(|| NOT_BUILT_IN.into()));
        vec![
            ("seq", self.seq.into_value()),
            ("id", self.id.into_value()),
            ("created_at", self.created_at.into_value()),
            ("account", self.account.into_value()),
            ("url", self.url.as_str().into_value()),
            ("url_version", self.url_version.into_value()),
            ("settings", settings.into_value()),
            ("headers", self.headers.as_deref().into_value()),
            ("events", events.join(" ").into_value()),
            ("disabled_reason", disabled_reason.into_value()),
            ("failure_count", self.failure_count.into_value()),
            ("paused_until", self.paused_until.into_value()),
            ("failed_probes", self.failed_probes.into_value()),
            ("display_prefix", self.display_prefix.as_str().into_value()),
            ("secret", self.secret.as_slice().into_value()),
            (
                "previous_secret",
                self.previous_secret.as_deref().into_value(),
            ),
            ("previous_secret_expires_at", previous_expiry.into_value()),
            ("test_event", self.test_event.into_value()),
            ("test_type", self.test_type.as_deref().into_value()),
            ("test_body", self.test_body.as_deref().into_value()),
            ("test_finished_at", self.test_finished_at.into_value()),
        ]
    }

    /// As the API shows it.
    pub fn into_webhook(self, now: Time) -> Webhook {
        Webhook {
            seq: self.seq,
            account: self.account,
            id: self.id,
            url: self.url,
            settings: self.settings,
            events: self.events,
            status: match self.disabled_reason {
                Some(_) => WebhookStatus::Disabled,
                None => WebhookStatus::Enabled,
            },
            disabled_reason: self.disabled_reason,
            paused_until: Some(self.paused_until).filter(|until| *until > now),
            display_prefix: self.display_prefix,
            last_delivery_at: self.last_delivery_at,
            failure_count: self.failure_count,
            created_at: self.created_at,
            previous_secret_expires_at: self.previous_secret_expires_at.filter(|at| *at > now),
        }
    }

    pub fn pause(&self) -> Pause {
        Pause {
            until: self.paused_until,
            failed_probes: self.failed_probes,
        }
    }

    pub(crate) fn end_pause(&mut self) {
        self.paused_until = Time::default();
        self.failed_probes = 0;
    }

    /// The test that is waiting to be sent.
    pub fn test(&self, now: Time) -> Option<Delivery> {
        Some(Delivery {
            event: self.test_event?,
            kind: self.test_type.as_deref().unwrap_or(RENDER_SUCCEEDED).into(),
            created_at: now,
            body: self.test_body.clone()?.into(),
            retry_count: 0,
            trace: None,
        })
    }

    /// Reads the rows that `filter` selects. The table is called `w`.
    pub(crate) async fn select(
        conn: &mut Conn,
        filter: &str,
        params: &[Value<'_>],
    ) -> Result<Vec<Self>> {
        let sql = format!(
            "SELECT w.*, {IS_HELD} AS is_held, (SELECT seq - key_lead FROM attempts WHERE seq = (SELECT max(seq) FROM attempts WHERE webhook = w.seq))
                 AS last_delivery_at,
                 (SELECT id FROM accounts WHERE seq = w.account) AS account_id
             FROM webhooks w {filter}"
        );
        conn.query(&sql, params).await
    }

    /// Inserts it, or overwrites every column.
    pub(crate) fn save(&self, conn: &mut Conn) -> Result<()> {
        let (names, values): (Vec<_>, Vec<_>) = self.columns().into_iter().unzip();
        let changes: Vec<_> = names[1..]
            .iter()
            .map(|name| format!("{name} = excluded.{name}"))
            .collect();
        let sql = format!(
            "INSERT INTO webhooks ({}) VALUES ({}) ON CONFLICT (seq) DO UPDATE SET {}",
            names.join(", "),
            placeholders("$", names.len()),
            changes.join(", ")
        );
        conn.defer(&sql, &values)
    }
}
