//! Accepts many events in one request. Each succeeds or fails alone.

use renderhook_model::{EventHead, json::up_to_one_too_many};
use renderhook_store::NewEvent;
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{
    Error, EventToPublish, Result, Service,
    input::{Created, IdempotencyKey, parse_json},
};

pub const MAX_EVENT_BATCH_EVENTS: usize = 1000;
pub const MAX_EVENT_BATCH_BYTES: usize = 8 << 20;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"events": [
    {"account_id": "cus_123", "type": "invoice.paid", "data": {"invoice": 17}, "idempotency_key": "invoice-17"}
]}))]
pub struct EventBatch {
    /// Up to 8 MiB in all. An account's events enter its log in this order.
    #[serde(deserialize_with = "up_to_one_too_many::<MAX_EVENT_BATCH_EVENTS, _, _>")]
    #[schema(value_type = Vec<BatchedEvent>, max_items = 1000)]
    pub events: Vec<Box<RawValue>>,
}

/// As the body of `POST /v1/events`, with its idempotency key as a field.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BatchedEvent {
    /// The account's id or external id.
    account_id: String,
    #[serde(rename = "type")]
    kind: String,
    #[schema(value_type = Object)]
    data: Box<RawValue>,
    /// The same key and event give the same event again, here and on the single route.
    #[schema(min_length = 1, max_length = 255)]
    idempotency_key: Option<String>,
    #[schema(min_length = 1, max_length = 200)]
    reference: Option<String>,
}

impl Service {
    /// Returns an outcome for each event, in order, once all that are accepted are on disk.
    pub async fn publish_batch(
        &self,
        batch: EventBatch,
    ) -> Result<Vec<Result<Created<EventHead>>>> {
        if batch.events.len() > MAX_EVENT_BATCH_EVENTS {
            return Err(Error::invalid_value(
                "events",
                "Send at most 1,000 events in one batch.",
            ));
        }
        let mut checked = Vec::with_capacity(batch.events.len());
        for json in batch.events {
            checked.push(self.checked_batched_event(&json).await);
        }
        let valid = checked.iter().flatten().cloned().collect();
        let mut published = self.store.publish_batch(valid).await?.into_iter();
        let mut outcomes = Vec::with_capacity(checked.len());
        for event in checked {
            let outcome = async {
                let event = event?;
                let published = published
                    .next()
                    .expect("the store has an outcome for each")?;
                self.outcome_of(&event, published).await
            };
            outcomes.push(outcome.await);
        }
        Ok(outcomes)
    }

    async fn checked_batched_event(&self, json: &RawValue) -> Result<NewEvent> {
        let BatchedEvent {
            account_id,
            kind,
            data,
            idempotency_key,
            reference,
        } = parse_json(json.get().as_bytes())?;
        let key = idempotency_key
            .map(|key| IdempotencyKey::parse_field("idempotency_key", key.as_bytes()));
        let event = EventToPublish {
            account_id,
            kind,
            data,
            reference,
        };
        self.checked_event(event, key.transpose()?).await
    }
}
