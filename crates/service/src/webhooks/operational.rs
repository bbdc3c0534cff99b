//! Operational events: what the system account is told about other accounts' webhooks.

use futures_util::future::try_join_all;
use renderhook_model::{AccountId, EventType, OperationalEvent, SYSTEM_ACCOUNT_ID, WebhookId};
use renderhook_store::{HealthChange, NewEvent, Store};
use serde_json::{json, value::RawValue};

const CHANGES_PER_STEP: i64 = 200;

fn data(account_id: AccountId, external_id: Option<&str>, webhook_id: WebhookId) -> String {
    json!({"account_id": account_id, "external_id": external_id, "webhook_id": webhook_id})
        .to_string()
}

pub(super) fn event_type(event: OperationalEvent) -> EventType {
    let description = match event {
        OperationalEvent::Exhausted => {
            "A delivery ran out of attempts. At most one a minute for a destination."
        }
        OperationalEvent::Disabled => "A destination was disabled after fifty failures in a row.",
        OperationalEvent::Failing => "A destination has failed five times in a row.",
        OperationalEvent::Recovered => {
            "A destination that was failing or disabled has taken an event."
        }
    };
    let example = data(AccountId::default(), Some("cus_123"), WebhookId::default());
    EventType {
        name: event.as_str().into(),
        description: Some(description.into()),
        example: RawValue::from_string(example).ok(),
        schema: None,
        archived: false,
    }
}

/// Publishes some of what is in the outbox, and returns whether there was anything. A step that is cut short is
/// repeated, and the idempotency keys then prevent a second event.
pub(crate) async fn publish_health_changes(store: &Store) -> renderhook_store::Result<bool> {
    let changes = store.health_changes(CHANGES_PER_STEP).await?;
    if changes.is_empty() {
        return Ok(false);
    }
    let publish = |change: &HealthChange| {
        store.publish(NewEvent {
            account: SYSTEM_ACCOUNT_ID,
            kind: change.r#type.as_str().into(),
            data: data(
                change.account_id,
                change.external_id.as_deref(),
                change.webhook_id,
            )
            .into(),
            idempotency_key: Some(format!("health-change-{}", change.seq)),
            reference: Some(change.webhook_id.to_string()),
            trace: None,
        })
    };
    try_join_all(changes.iter().map(publish)).await?;
    store.forget_health_changes(&changes).await?;
    Ok(true)
}
