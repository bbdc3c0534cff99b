//! What a portal session may not see or choose: the events of what the operator renders for the customer.

use renderhook_model::{
    ALL_EVENTS, Account, BATCH_COMPLETED, EventId, RENDER_EVENTS, is_built_in_event, subscribes,
};
use renderhook_store::StoredEvent;

use crate::{Error, Found, Result, Service};

impl Service {
    /// An operator who has declared no type has only the built-in ones to offer.
    pub(super) async fn hides_built_in_events(&self, account: &Account) -> Result<bool> {
        if !account.is_in_portal {
            return Ok(false);
        }
        let types = self.store.declared_event_types().await?;
        Ok(types.iter().any(|kind| !is_built_in_event(&kind.name)))
    }

    /// A type that one of the account's destinations takes is not hidden, since the customer receives it already.
    pub(super) async fn hidden_types(&self, account: &Account) -> Result<Vec<&'static str>> {
        if !self.hides_built_in_events(account).await? {
            return Ok(Vec::new());
        }
        let webhooks = self.webhooks(account).await?;
        let mut types = Vec::from(RENDER_EVENTS);
        types.push(BATCH_COMPLETED);
        types.retain(|kind| !webhooks.iter().any(|webhook| webhook.takes(kind)));
        Ok(types)
    }

    /// A hidden event is not found.
    pub(super) async fn visible_event(
        &self,
        account: &Account,
        id: EventId,
    ) -> Result<StoredEvent> {
        let hidden = self.hidden_types(account).await?;
        let event = self.store.event(account.seq, id).await?;
        event
            .filter(|event| !hidden.contains(&&*event.head.kind))
            .or_not_found()
    }

    /// `*` passes, because choosing it in the portal sets `own_events_only`.
    pub(super) async fn refuse_hidden_types(
        &self,
        account: &Account,
        events: &[String],
    ) -> Result<()> {
        let hidden = self.hidden_types(account).await?;
        let named = Vec::from_iter(events.iter().filter(|entry| *entry != ALL_EVENTS).cloned());
        match hidden.iter().any(|kind| subscribes(&named, kind)) {
            true => Err(outside_catalogue()),
            false => Ok(()),
        }
    }
}

pub(super) fn outside_catalogue() -> Error {
    Error::forbidden("This session can choose only the event types in the catalogue.")
}
