//! The task that runs one lane: it feeds the state machine its inputs, and carries out its actions.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, OptionFuture};
use renderhook_model::{Time, WebhookSeq};
use renderhook_store::{AttemptResult, LaneSignal, Result, Store, Waiting};
use tokio::{
    sync::mpsc::UnboundedReceiver,
    task::{JoinError, JoinSet},
    time::Instant,
};

use crate::{
    attempt::PreparedWebhook,
    lane::{Action, Attempt, AttemptReport, Input, Lane, StoredState, Verdict},
    memory::{Grant, Reservation},
    registry::LaneRegistry,
    sockets::SocketClass,
};

/// An idle lane ends when its timer has fired twice, so after one to two of these.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

type Ended = (Attempt, AttemptReport);

pub(crate) struct LaneTask {
    key: WebhookSeq,
    registry: Arc<LaneRegistry>,
    signals: UnboundedReceiver<LaneSignal>,
    lane: Lane,
    webhook: Option<Arc<PreparedWebhook>>,
    attempts: JoinSet<Ended>,
    memory: Reservation,
    memory_request: Option<BoxFuture<'static, Grant>>,
    /// Held for the read that it was requested for.
    memory_grant: Option<Grant>,
}

/// Why a lane has nothing to do. See the [`Action`]s of the same meaning.
enum Rest {
    Until(Option<Time>),
    Idle,
    Stop,
}

impl LaneTask {
    pub(crate) fn new(
        key: WebhookSeq,
        registry: Arc<LaneRegistry>,
        signals: UnboundedReceiver<LaneSignal>,
    ) -> Self {
        Self {
            key,
            lane: Lane::new(registry.deliverer.settings),
            memory: registry.deliverer.memory.reservation(),
            registry,
            signals,
            webhook: None,
            attempts: JoinSet::new(),
            memory_request: None,
            memory_grant: None,
        }
    }

    pub(crate) async fn run(mut self) {
        // One timer, only ever brought forward: setting one for each delivery would cost more than the rest of the loop.
        let mut timer = pin!(tokio::time::sleep(IDLE_TIMEOUT));
        let mut timeouts_in_a_row = 0_u64;
        loop {
            let rest = self.work().await;
            self.memory_grant = None;
            self.memory.shrink_to(self.lane.bytes_held());
            match rest {
                Rest::Until(Some(time)) => {
                    let deadline = Instant::now() + self.now().until(time).min(IDLE_TIMEOUT);
                    if deadline < timer.deadline() {
                        timer.as_mut().reset(deadline);
                    }
                }
                Rest::Until(None) => {}
                Rest::Idle if timeouts_in_a_row < 2 => {}
                Rest::Idle | Rest::Stop => {
                    if self.registry.remove(self.key, &self.signals) {
                        return;
                    }
                }
            }
            let earlier_timeouts = std::mem::take(&mut timeouts_in_a_row);
            tokio::select! {
                Some(signal) = self.signals.recv() => self.signal_received(signal),
                Some(ended) = self.attempts.join_next() => self.attempt_ended(ended),
                Some(grant) = OptionFuture::from(self.memory_request.as_mut()) => {
                    self.memory_request = None;
                    self.memory_grant = Some(grant);
                    self.input(Input::MemoryGranted);
                }
                () = &mut timer => {
                    timeouts_in_a_row = earlier_timeouts + 1;
                    timer.as_mut().reset(Instant::now() + IDLE_TIMEOUT);
                }
            }
        }
    }

    /// Carries out the lane's actions until it has none.
    async fn work(&mut self) -> Rest {
        loop {
            // Before each decision, so that a change applies to the very next attempt.
            if !self.lane.has_decided() {
                self.take_pending_inputs();
            }
            let key = self.key;
            let is_leased = self.registry.is_leased(key);
            let now = self.now();
            let store = &self.registry.deliverer.store;
            let read = match self.lane.next_action(is_leased, now) {
                Action::LoadWebhook => self.load_webhook().await.map(Input::WebhookLoaded),
                Action::ListOldest { limit } => {
                    store.waiting(key, limit).await.map(Input::OldestListed)
                }
                Action::ListNewest { since, limit } => {
                    let listed = store.newest_untried(key, since, limit).await;
                    listed.map(Input::NewestListed)
                }
                Action::FindDelivery(event) => {
                    let found = store.waiting_delivery(key, event).await;
                    found.map(|row| Input::DeliveryFound(event, row))
                }
                Action::LoadBodies(rows) => self.load_bodies(&rows).await,
                Action::Send(attempt, class) => {
                    self.send(attempt, class);
                    continue;
                }
                Action::Record(verdict) => {
                    self.record(verdict);
                    continue;
                }
                Action::Wait(until) => return Rest::Until(until),
                Action::Idle => return Rest::Idle,
                Action::Stop => return Rest::Stop,
            };
            self.input(read.unwrap_or_else(|error| {
                let known = self.webhook.as_deref();
                let account = known.map(|webhook| tracing::field::display(webhook.account_id));
                let webhook = known.map(|webhook| tracing::field::display(webhook.id));
                tracing::warn!(account, webhook, %error, "a lane cannot read the store, and will try again");
                Input::ReadFailed
            }));
        }
    }

    fn store(&self) -> &Store {
        &self.registry.deliverer.store
    }

    fn now(&self) -> Time {
        self.store().clock().now()
    }

    fn input(&mut self, input: Input) {
        self.lane.handle(input, self.now());
    }

    fn take_pending_inputs(&mut self) {
        while let Ok(signal) = self.signals.try_recv() {
            self.signal_received(signal);
        }
        while let Some(ended) = self.attempts.try_join_next() {
            self.attempt_ended(ended);
        }
    }

    fn signal_received(&mut self, signal: LaneSignal) {
        let fits = |task: &mut Self, bytes| task.memory.try_grow_to(task.lane.bytes_held() + bytes);
        let signal = match signal {
            LaneSignal::Queued(delivery) if !fits(self, delivery.body.len()) => LaneSignal::Due,
            other => other,
        };
        self.input(Input::Signal(signal));
    }

    fn attempt_ended(&mut self, ended: std::result::Result<Ended, JoinError>) {
        match ended.map_err(JoinError::try_into_panic) {
            Ok((attempt, report)) => {
                self.memory.attempt_took(report.outcome.duration);
                self.input(Input::AttemptEnded(attempt, report));
            }
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // Cancelled: the runtime is shutting down.
            Err(Err(_)) => {}
        }
    }

    async fn load_webhook(&mut self) -> Result<Option<StoredState>> {
        let store = &self.registry.deliverer.store;
        let Some(row) = store.webhook_row(self.key).await? else {
            return Ok(None);
        };
        let Some(webhook) = PreparedWebhook::new(&self.registry.deliverer, &row) else {
            tracing::error!(account = %row.account_id, webhook = %row.id, "its stored URL or secret is damaged, so its deliveries wait");
            return Ok(None);
        };
        if row.is_held && self.lane.is_probing() {
            tracing::warn!(account = %row.account_id, webhook = %row.id, failures = row.failure_count, "its deliveries are now held");
        }
        self.webhook = Some(Arc::new(webhook));
        Ok(Some(StoredState {
            is_held: row.is_held,
            failure_count: row.failure_count,
            pause: row.pause(),
            rate_limit: row.settings.rate_limit,
            test: row.test(self.now()),
        }))
    }

    /// Loads as many as there is memory for.
    async fn load_bodies(&mut self, rows: &[Waiting]) -> Result<Input> {
        let mut total = self.lane.bytes_held();
        // What ended attempts held goes back first, so that lanes that are waiting for it get their turn.
        self.memory.shrink_to(total);
        if let Some(grant) = self.memory_grant.take() {
            self.memory.add(grant);
        }
        let fits = |row: &&Waiting| {
            total += row.body_bytes;
            self.memory.try_grow_to(total)
        };
        let count = rows.iter().take_while(fits).count();
        if count == 0 {
            let wanted = if self.memory.is_fast() {
                rows
            } else {
                &rows[..1]
            };
            let bytes = wanted.iter().map(|row| row.body_bytes).sum();
            self.memory_request = Some(self.memory.request(bytes));
            return Ok(Input::NoMemory);
        }
        let store = &self.registry.deliverer.store;
        Ok(Input::BodiesLoaded {
            deliveries: store.with_bodies(&rows[..count]).await?,
            is_complete: count == rows.len(),
        })
    }

    fn send(&mut self, attempt: Attempt, class: SocketClass) {
        let Some(socket) = self.registry.deliverer.sockets.acquire(class) else {
            return self.input(Input::NoSocket(attempt));
        };
        let deliverer = self.registry.deliverer.clone();
        let webhook = self
            .webhook
            .clone()
            .expect("a lane sends only after its webhook is loaded");
        self.attempts.spawn(async move {
            let report = webhook.send(&deliverer, &attempt.delivery).await;
            drop(socket);
            (attempt, report)
        });
    }

    fn record(&self, verdict: Verdict) {
        let webhook = self
            .webhook
            .as_ref()
            .expect("a lane sends only after its webhook is loaded");
        self.store().record(AttemptResult::new(
            self.registry.lease.clone(),
            webhook.account,
            self.key,
            verdict.delivery,
            verdict.outcome,
            verdict.next,
            verdict.pause,
        ));
    }
}
