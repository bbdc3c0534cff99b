//! Adds events to the log and queues their deliveries.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use bytes::Bytes;
use renderhook_model::{
    AccountId, AccountSeq, Delivery, EventHead, EventId, OperationalEvent, SYSTEM_ACCOUNT,
    TraceParent, WebhookSeq, is_built_in_event,
};
use serde::Deserialize;

use super::event_row::{HEAD_COLUMNS, read_head};
use crate::{
    cluster::notifications::{LaneSignal, Topic},
    db::{Pending, params},
    error::Result,
    tx::{Tx, locks::AccountRef},
};

#[derive(Clone)]
pub struct NewEvent {
    pub account: AccountId,
    pub kind: Arc<str>,
    /// A JSON object.
    pub data: Bytes,
    pub idempotency_key: Option<String>,
    pub reference: Option<String>,
    pub trace: Option<TraceParent>,
}

#[derive(Debug)]
pub enum Published {
    New(EventHead),
    /// The event that already has this idempotency key. Nothing was stored.
    KeyInUse(EventHead),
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
    #[serde(deserialize_with = "read_head")]
    head: EventHead,
}

type EventsByKey = HashMap<(AccountSeq, String), EventHead>;

pub(crate) struct AppendReads {
    checks_types: bool,
    declared_types: Pending<String>,
    keyed: Pending<KeyedEvent>,
}

impl Tx<'_> {
    /// Locks their accounts, if this transaction has not already, and appends them. These events were accepted
    /// earlier, so none is refused because its type has been deleted since.
    pub(crate) async fn append_events(&mut self, events: &[&NewEvent]) -> Result<Vec<Published>> {
        let accounts = events.iter().map(|event| event.account);
        let unlocked = accounts.filter(|account| !self.routes.is_requested(*account));
        let unlocked: Vec<_> = unlocked.map(AccountRef::Id).collect();
        if !unlocked.is_empty() {
            self.lock_accounts(&unlocked, events.len())?;
        }
        let reads = AppendReads {
            checks_types: false,
            ..self.read_for_append(events)?
        };
        self.wait_for_locks().await?;
        self.append(events, reads).await
    }

    /// The transaction must have their accounts' locks.
    pub(crate) fn read_for_append(&mut self, events: &[&NewEvent]) -> Result<AppendReads> {
        self.routes
            .request(&mut self.conn, events.iter().map(|event| event.account))?;
        let mut types = HashSet::new();
        let mut keys = HashSet::new();
        for event in events {
            types.extend(Some(&*event.kind).filter(|kind| !is_built_in_event(kind)));
            keys.extend(
                event
                    .idempotency_key
                    .as_deref()
                    .map(|key| (event.account, key)),
            );
        }
        let types: Vec<_> = types.into_iter().map(|kind| params![kind]).collect();
        let keys: Vec<_> = keys
            .into_iter()
            .map(|(account, key)| params![account, key])
            .collect();
        let keyed = format!(
            "SELECT account, idempotency_key, {HEAD_COLUMNS} FROM ({{rows}}) AS r CROSS JOIN events e
             WHERE account = (SELECT seq FROM accounts WHERE id = r.column1)
             AND idempotency_key = r.column2 AND idempotency_key IS NOT NULL"
        );
        Ok(AppendReads {
            checks_types: true,
            declared_types: self
                .defer_query_rows("SELECT name FROM event_types WHERE name IN {rows}", &types)?,
            keyed: self.defer_query_rows(&keyed, &keys)?,
        })
    }

    /// Webhooks are chosen here, inside the transaction, so one registered a moment ago is among them.
    pub(crate) async fn append(
        &mut self,
        events: &[&NewEvent],
        reads: AppendReads,
    ) -> Result<Vec<Published>> {
        self.routes.receive(&mut self.conn).await?;
        let declared_types = self.receive(reads.declared_types).await?;
        let keyed = self.receive(reads.keyed).await?.into_iter();
        let mut keys_in_use: EventsByKey = keyed
            .map(|row| ((row.account, row.idempotency_key), row.head))
            .collect();
        let mut published = Vec::with_capacity(events.len());
        let mut accepted = Vec::with_capacity(events.len());
        for event in events {
            let Some(route) = self.routes.get(event.account) else {
                published.push(Published::UnknownAccount);
                continue;
            };
            let kind = &*event.kind;
            let is_operational =
                || route.account == SYSTEM_ACCOUNT && kind.parse::<OperationalEvent>().is_ok();
            if reads.checks_types
                && !is_built_in_event(kind)
                && !is_operational()
                && !declared_types.iter().any(|name| name == kind)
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
                created_at: self.now,
            };
            let body = head.body(&event.data);
            if let Some(key) = key {
                keys_in_use.insert(key, head.clone());
            }
            let delivery = Delivery {
                event: id,
                kind: event.kind.clone(),
                created_at: head.created_at,
                body,
                retry_count: 0,
                trace: event.trace.clone(),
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

    fn insert_events(&mut self, accepted: &[Accepted<'_>]) -> Result<()> {
        let mut events = Vec::with_capacity(accepted.len());
        let mut deliveries = Vec::with_capacity(accepted.len());
        let mut traces = Vec::new();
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
                id.seq().0 - delivery.created_at.0,
                *account,
                &*event.kind,
                key,
                event.reference.as_deref(),
                &delivery.body[..]
            ]);
            traces.extend(event.trace.as_deref().map(|trace| params![id.seq(), trace]));
            self.notify(Topic::Events(*account));
            for webhook in webhooks {
                deliveries.push(params![id.seq(), *webhook, 0, self.now]);
                self.signal(*webhook, LaneSignal::Queued(delivery.clone()));
            }
        }
        self.outbox.new_events += accepted.len() as u64;
        let sql = "INSERT INTO events (seq, salt, key_lead, account, type, idempotency_key, reference, body) {rows}";
        self.defer_rows(sql, &events)?;
        self.defer_rows(
            "INSERT INTO event_traces (event, traceparent) {rows}",
            &traces,
        )?;
        let sql = "INSERT INTO deliveries (event, webhook, retry_count, due_at) {rows}";
        self.defer_rows(sql, &deliveries)
    }
}
