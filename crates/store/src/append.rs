//! Adds events to the log and queues their deliveries.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use bytes::Bytes;
use renderhook_model::{AccountId, Delivery, EventHead, EventId, RENDER_EVENTS, Seq};

use crate::{
    LaneSignal, Result, StoredEvent, Topic,
    db::{Row, params},
    event_log::read_event,
    tx::Tx,
};

pub struct NewEvent {
    pub account: AccountId,
    pub kind: Arc<str>,
    /// A JSON object.
    pub data: Bytes,
    pub idempotency_key: Option<String>,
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
    account: Seq,
    key: Option<&'a str>,
    delivery: Delivery,
    webhooks: Vec<Seq>,
}

impl Tx<'_> {
    /// Destinations are chosen here, inside the transaction, so one registered a moment ago is among them.
    pub(crate) async fn append_events(&mut self, events: &[NewEvent]) -> Result<Vec<Published>> {
        let accounts: Vec<_> = events.iter().map(|event| event.account).collect();
        self.routing
            .load(&mut self.conn, accounts.into_iter())
            .await?;
        let mut keys_in_use = self.events_with_keys_of(events).await?;
        let mut accepted = Vec::with_capacity(events.len());
        let mut publish = |event| {
            let &NewEvent {
                account,
                ref kind,
                ref data,
                ref idempotency_key,
            } = event;
            let Some(route) = self.routing.accounts.get(&account) else {
                return Published::UnknownAccount;
            };
            if !RENDER_EVENTS.contains(&&**kind) && !self.routing.declared_types.contains(&**kind) {
                return Published::UnknownType;
            }
            let (account, key) = (
                route.account,
                idempotency_key.clone().map(|key| (route.account, key)),
            );
            if let Some(first) = key.as_ref().and_then(|key| keys_in_use.get(key)) {
                return Published::KeyInUse(first.clone());
            }
            let takers = route
                .webhooks
                .iter()
                .filter(|(_, types)| types.iter().any(|taken| **taken == **kind));
            let webhooks = takers.map(|(webhook, _)| *webhook).collect();
            let head = EventHead::new(
                EventId::new(self.next_seq(), rand::random()),
                kind.to_string(),
            );
            let delivery = Delivery {
                event: head.id,
                kind: kind.clone(),
                body: head.body(data),
                retry_count: 0,
            };
            keys_in_use.extend(key.map(|key| {
                (
                    key,
                    StoredEvent {
                        head: head.clone(),
                        body: delivery.body.clone(),
                    },
                )
            }));
            accepted.push(Accepted {
                account,
                key: idempotency_key.as_deref(),
                delivery,
                webhooks,
            });
            Published::New(head)
        };
        let published = events.iter().map(&mut publish).collect();
        self.insert(accepted).await?;
        Ok(published)
    }

    async fn events_with_keys_of(
        &mut self,
        events: &[NewEvent],
    ) -> Result<HashMap<(Seq, String), StoredEvent>> {
        let keys: HashSet<_> = events
            .iter()
            .filter_map(|event| {
                let key = event.idempotency_key.as_deref()?;
                Some((self.routing.accounts.get(&event.account)?.account, key))
            })
            .collect();
        let keys: Vec<_> = keys
            .into_iter()
            .map(|(account, key)| params![account, key])
            .collect();
        let sql = "SELECT account, idempotency_key, seq, salt, type, body FROM events
                   WHERE (account, idempotency_key) IN {rows} AND idempotency_key IS NOT NULL";
        let read = |row: &mut Row| Ok(((row.take()?, row.take()?), read_event(row)?));
        Ok(self
            .query_rows(sql, &keys, read)
            .await?
            .into_iter()
            .collect())
    }

    async fn insert(&mut self, accepted: Vec<Accepted<'_>>) -> Result<()> {
        let (mut events, mut deliveries) = (
            Vec::with_capacity(accepted.len()),
            Vec::with_capacity(accepted.len()),
        );
        for Accepted {
            account,
            key,
            delivery: Delivery {
                event, kind, body, ..
            },
            webhooks,
        } in &accepted
        {
            events.push(params![
                event.seq(),
                event.salt(),
                *account,
                &**kind,
                *key,
                &body[..]
            ]);
            deliveries.extend(
                webhooks
                    .iter()
                    .map(|webhook| params![event.seq(), *webhook, 0, self.now]),
            );
        }
        self.execute_rows(
            "INSERT INTO events (seq, salt, account, type, idempotency_key, body) {rows}",
            &events,
        )
        .await?;
        self.execute_rows(
            "INSERT INTO deliveries (event, webhook, retry_count, due_at) {rows}",
            &deliveries,
        )
        .await?;
        self.outbox.new_events += accepted.len() as u64;
        for Accepted {
            account,
            delivery,
            webhooks,
            ..
        } in &accepted
        {
            self.announce(Topic::Events(*account));
            webhooks
                .iter()
                .for_each(|webhook| self.signal(*webhook, LaneSignal::Queued(delivery.clone())));
        }
        Ok(())
    }
}
