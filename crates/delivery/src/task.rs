//! The task that runs one lane: it feeds the state machine its inputs, and carries out its actions.

use std::{pin::pin, sync::Arc, time::Duration};

use renderhook_model::{Time, WebhookSeq};
use renderhook_store::{AttemptResult, LaneSignal, Result, Store};
use tokio::{
    sync::mpsc::UnboundedReceiver,
    task::{JoinError, JoinSet},
    time::Instant,
};

use crate::{
    attempt::PreparedWebhook,
    lane::{Action, Attempt, AttemptReport, Input, Lane, StoredState, Verdict},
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
            registry,
            signals,
            webhook: None,
            attempts: JoinSet::new(),
        }
    }

    pub(crate) async fn run(mut self) {
        // One timer, only ever brought forward: setting one for each delivery would cost more than the rest of the loop.
        let mut timer = pin!(tokio::time::sleep(IDLE_TIMEOUT));
        let mut timeouts_in_a_row = 0_u64;
        loop {
            match self.work().await {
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
                Some(signal) = self.signals.recv() => self.input(Input::Signal(signal)),
                Some(ended) = self.attempts.join_next() => self.attempt_ended(ended),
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
            let is_leased = self.registry.is_leased(self.key);
            match self.lane.next_action(is_leased, self.now()) {
                Action::LoadWebhook => {
                    let loaded = self.load_webhook().await;
                    self.read_ended(loaded.map(Input::WebhookLoaded));
                }
                Action::ListQueue { limit } => {
                    let listed = self.store().waiting(self.key, limit).await;
                    self.read_ended(listed.map(Input::QueueListed));
                }
                Action::LoadBodies(rows) => {
                    let loaded = self.store().with_bodies(&rows).await;
                    self.read_ended(loaded.map(Input::BodiesLoaded));
                }
                Action::Send(attempt, class) => self.send(attempt, class),
                Action::Record(verdict) => self.record(verdict),
                Action::Wait(until) => return Rest::Until(until),
                Action::Idle => return Rest::Idle,
                Action::Stop => return Rest::Stop,
            }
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
            self.input(Input::Signal(signal));
        }
        while let Some(ended) = self.attempts.try_join_next() {
            self.attempt_ended(ended);
        }
    }

    fn read_ended(&mut self, read: Result<Input>) {
        let input = read.unwrap_or_else(|error| {
            tracing::warn!(%error, "a lane cannot read the store, and will try again");
            Input::ReadFailed
        });
        self.input(input);
    }

    fn attempt_ended(&mut self, ended: std::result::Result<Ended, JoinError>) {
        match ended.map_err(JoinError::try_into_panic) {
            Ok((attempt, report)) => self.input(Input::AttemptEnded(attempt, report)),
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // Cancelled: the runtime is shutting down.
            Err(Err(_)) => {}
        }
    }

    async fn load_webhook(&mut self) -> Result<Option<StoredState>> {
        let Some(row) = self.store().webhook_row(self.key).await? else {
            return Ok(None);
        };
        let Some(webhook) = PreparedWebhook::new(&self.registry.deliverer, &row) else {
            tracing::error!(webhook = %row.id, "its stored URL or secret is damaged, so its deliveries wait");
            return Ok(None);
        };
        if row.is_held && self.lane.is_probing() {
            tracing::warn!(webhook = %row.id, failures = row.failure_count, "its deliveries are now held");
        }
        self.webhook = Some(Arc::new(webhook));
        Ok(Some(StoredState {
            is_held: row.is_held,
            failure_count: row.failure_count,
            pause: row.pause(),
            test: row.test(self.now()),
        }))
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
        self.store().record(AttemptResult::new(
            self.registry.lease.clone(),
            self.key,
            verdict.delivery,
            verdict.outcome,
            verdict.next,
            verdict.pause,
        ));
    }
}

/// Why a lane has nothing to do. See the [`Action`]s of the same meaning.
enum Rest {
    Until(Option<Time>),
    Idle,
    Stop,
}
