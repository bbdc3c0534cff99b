//! Adds events to the log and queues their deliveries.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use bytes::Bytes;
use renderhook_model::{
    AccountId, AccountSeq, Delivery, EventHead, EventId, OperationalEvent, RENDER_EVENTS,
    SYSTEM_ACCOUNT, WebhookSeq,
};
use serde::Deserialize;

use super::event_row::{HEAD_COLUMNS, StoredEvent};
use crate::{
    cluster::notifications::{LaneSignal, Topic},
    db::params,
    error::Result,
    tx::Tx,
};

pub struct NewEvent {
    pub account: AccountId,
    pub kind: Arc<str>,
    /// A JSON object.
    pub data: Bytes,
    pub idempotency_key: Option<String>,
    pub reference: Option<String>,
}

#[derive(Debug)]
pub enum Published {
    New(EventHead),
    /// The event that already has this idempotency key. Nothing was stored.
    KeyInUse(StoredEvent),
    UnknownAccount,
    UnknownType,
}

struct Accepted<'a> {
    account: AccountSeq,
    event: &'a NewEvent,
    delivery: Delivery,
    webhooks: Vec<WebhookSeq>,
}

#[derive(Deserialize)]
struct KeyedEvent {
    account: AccountSeq,
    idempotency_key: String,
    event: StoredEvent,
}

type EventsByKey = HashMap<(AccountSeq, String), StoredEvent>;

impl Tx<'_> {
    /// Webhooks are chosen here, inside the transaction, so one registered a moment ago is among them.
    pub(crate) async fn append_events(&mut self, events: &[NewEvent]) -> Result<Vec<Published>> {
        let accounts = events.iter().map(|event| event.account).collect();
        self.routing.load(&mut self.conn, accounts).await?;
        let mut keys_in_use = self.events_with_keys_of(events).await?;
        let mut published = Vec::with_capacity(events.len());
        let mut accepted = Vec::with_capacity(events.len());
        for event in events {
            let Some(route) = self.routing.accounts.get(&event.account) else {
                published.push(Published::UnknownAccount);
                continue;
            };
            let kind = &*event.kind;
            let is_operational =
                || route.account == SYSTEM_ACCOUNT && kind.parse::<OperationalEvent>().is_ok();
            if !RENDER_EVENTS.contains(&kind)
                && !is_operational()
                && !self.routing.declared_types.contains(kind)
            {
                published.push(Published::UnknownType);
                continue;
            }
            let account = route.account;
            let key = event.idempotency_key.clone().map(|key| (account, key));
            if let Some(first) = key.as_ref().and_then(|key| keys_in_use.get(key)) {
                published.push(Published::KeyInUse(first.clone()));
                continue;
            }
            let webhooks = route.subscribers(kind);
            let id = EventId::new(self.new_seq().await?, rand::random());
            let head = EventHead {
                id,
                kind: kind.into(),
                created_at: renderhook_model::Time(id.seq().0),
            };
            let body = head.body(&event.data);
            if let Some(key) = key {
                let head = head.clone();
                let body = body.clone();
                keys_in_use.insert(key, StoredEvent { head, body });
            }
            let delivery = Delivery {
                event: id,
                kind: event.kind.clone(),
                created_at: head.created_at,
                body,
                retry_count: 0,
            };
            accepted.push(Accepted {
                account,
                event,
                delivery,
                webhooks,
            });
            published.push(Published::New(head));
        }
        self.insert_events(&accepted)?;
        Ok(published)
    }

    async fn events_with_keys_of(&mut self, events: &[NewEvent]) -> Result<EventsByKey> {
        let mut keys = HashSet::new();
        for event in events {
            let account = self
                .routing
                .accounts
                .get(&event.account)
                .map(|route| route.account);
            keys.extend(account.zip(event.idempotency_key.as_deref()));
        }
        let keys: Vec<_> = keys
            .into_iter()
            .map(|(account, key)| params![account, key])
            .collect();
        let sql = format!(
            "SELECT account, idempotency_key, {HEAD_COLUMNS}, body FROM events e
             WHERE (account, idempotency_key) IN {{rows}} AND idempotency_key IS NOT NULL"
        );
        let rows: Vec<KeyedEvent> = self.query_rows(&sql, &keys).await?;
        let entry = |row: KeyedEvent| ((row.account, row.idempotency_key), row.event);
        Ok(rows.into_iter().map(entry).collect())
    }

    fn insert_events(&mut self, accepted: &[Accepted<'_>]) -> Result<()> {
        let mut events = Vec::with_capacity(accepted.len());
        let mut deliveries = Vec::with_capacity(accepted.len());
        for Accepted {
            account,
            event,
            delivery,
            webhooks,
        } in accepted
        {
            let id = delivery.event;
            let key = event.idempotency_key.as_deref();
            events.push(params![
                id.seq(),
                id.salt(),
                *account,
                &*event.kind,
                key,
                event.reference.as_deref(),
                &delivery.body[..]
            ]);
            self.notify(Topic::Events(*account));
            for webhook in webhooks {
                deliveries.push(params![id.seq(), *webhook, 0, self.now]);
                self.signal(*webhook, LaneSignal::Queued(delivery.clone()));
            }
        }
        self.outbox.new_events += accepted.len() as u64;
        let sql = "INSERT INTO events (seq, salt, account, type, idempotency_key, reference, body) {rows}";
        self.defer_rows(sql, &events)?;
        let sql = "INSERT INTO deliveries (event, webhook, retry_count, due_at) {rows}";
        self.defer_rows(sql, &deliveries)
    }
}
