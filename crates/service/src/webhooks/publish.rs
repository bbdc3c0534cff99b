//! Accepts a team's own events.

use renderhook_model::{
    EventHead, MAX_EVENT_DATA_BYTES, MAX_REFERENCE_LENGTH, RequestContext, json::fingerprint,
};
use renderhook_store::{NewEvent, Published};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{
    Error, Result, Service,
    input::{Created, IdempotencyKey, check_line, require_object},
    webhooks::event_types::undeclared_type,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EventToPublish {
    /// The account's id or external id.
    #[schema(example = "cus_123")]
    pub account_id: String,
    /// A render type, or one that has been declared.
    #[serde(rename = "type")]
    pub kind: String,
    /// Up to 256 KiB. It becomes the body's `data`, byte for byte.
    #[schema(value_type = Object)]
    pub data: Box<RawValue>,
    /// Your own name for what it is about, to find it by later. It is not delivered.
    #[schema(min_length = 1, max_length = 200, example = "INV-17")]
    pub reference: Option<String>,
}

impl Service {
    /// Returns once the event is on disk.
    pub async fn publish(
        &self,
        event: EventToPublish,
        key: Option<IdempotencyKey>,
    ) -> Result<Created<EventHead>> {
        let event = self.checked_event(event, key).await?;
        RequestContext::set_account(event.account);
        let published = self.store.publish(event.clone()).await?;
        self.outcome_of(&event, published).await
    }

    pub(super) async fn checked_event(
        &self,
        event: EventToPublish,
        key: Option<IdempotencyKey>,
    ) -> Result<NewEvent> {
        let EventToPublish {
            account_id,
            kind,
            data,
            reference,
        } = event;
        require_object("data", &data)?;
        if let Some(reference) = &reference {
            check_line("reference", reference, MAX_REFERENCE_LENGTH)?;
        }
        if data.get().len() > MAX_EVENT_DATA_BYTES {
            return Err(Error::too_large("The event's data", MAX_EVENT_DATA_BYTES));
        }
        let account = self.resolve_account_id(&account_id).await?;
        self.check_event_data(&kind, &data).await?;
        Ok(NewEvent {
            account,
            kind: kind.into(),
            data: String::from(Box::<str>::from(data)).into(),
            reference,
            idempotency_key: key.map(|key| key.0),
            trace: RequestContext::trace(),
        })
    }

    pub(super) async fn outcome_of(
        &self,
        event: &NewEvent,
        published: Published,
    ) -> Result<Created<EventHead>> {
        match published {
            Published::New(head) => Ok(Created {
                value: head,
                is_replay: false,
            }),
            Published::KeyInUse(first) => {
                let has_data = |body: &[u8]| is_same_json(body, &first.body(&event.data));
                let reference = event.reference.as_deref();
                let is_repeat = first.kind == *event.kind
                    && self
                        .store
                        .event_matches(first.id.seq(), reference, has_data)
                        .await?;
                if !is_repeat {
                    return Err(Error::idempotency_conflict());
                }
                Ok(Created {
                    value: first,
                    is_replay: true,
                })
            }
            Published::UnknownAccount => Err(Error::not_found()),
            Published::UnknownType => Err(undeclared_type("type")),
        }
    }
}

/// The stored event is the request, so a first publish needs no hash of it; only a repeat pays for comparing.
fn is_same_json(stored: &[u8], repeat: &[u8]) -> bool {
    let hash = |body: &[u8]| serde_json::from_slice(body).map(fingerprint).ok();
    repeat == stored || hash(repeat) == hash(stored)
}
