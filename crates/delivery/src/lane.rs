//! The task that delivers to one destination.

use std::{pin::pin, sync::Arc, time::Duration};

use renderhook_model::{Delivery, Pace, Pause, Seq, Time};
use renderhook_store::{AttemptResult, LaneSignal, Next, Result};
use tokio::{
    sync::mpsc::UnboundedReceiver,
    task::{JoinError, JoinSet},
    time::Instant,
};

use crate::{
    attempt::{Attempted, Endpoint},
    lanes::Roster,
    sockets::Socket,
    window::{Capacity, Window},
};

/// A lane with nothing to do ends after this long, or twice it.
const IDLE_TIME: Duration = Duration::from_secs(60);
/// Before asking again for a socket, or asking a store that failed.
const SHORT_WAIT: Duration = Duration::from_millis(250);
/// Bounds what would be sent twice if the store went away and the node then died.
const MAX_UNRECORDED: usize = 512;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Ordinary,
    Probe,
    Test,
}

type Finished = (Delivery, Purpose, Attempted);

pub(crate) struct Lane {
    webhook: Seq,
    roster: Arc<Roster>,
    signals: UnboundedReceiver<LaneSignal>,
    /// `None` once the destination is deleted.
    endpoint: Option<Arc<Endpoint>>,
    is_held: bool,
    /// The destination has to be read again before anything is sent.
    is_stale: bool,
    /// That read also replaces the pace.
    takes_stored_pace: bool,
    pace: Pace,
    window: Window,
    attempts: JoinSet<Finished>,
    /// The test event that has been started and whose result is not stored yet.
    test: Option<Seq>,
}

impl Lane {
    pub(crate) fn new(
        webhook: Seq,
        roster: Arc<Roster>,
        signals: UnboundedReceiver<LaneSignal>,
    ) -> Self {
        Self {
            webhook,
            roster,
            signals,
            endpoint: None,
            is_held: false,
            is_stale: true,
            takes_stored_pace: true,
            pace: Pace::new(0, Pause::default()),
            window: Window::new(),
            attempts: JoinSet::new(),
            test: None,
        }
    }

    pub(crate) async fn run(mut self) {
        // One timer, only ever brought forward: setting one for each delivery would cost more than the rest of the loop.
        let mut alarm = pin!(tokio::time::sleep(IDLE_TIME));
        let mut alarms_in_a_row = 0_u64;
        loop {
            let wait = self.advance().await.unwrap_or_else(|error| {
                tracing::warn!(%error, "a lane cannot read the store, and will try again");
                Some(SHORT_WAIT)
            });
            let is_unneeded = !self.may_send() || alarms_in_a_row >= 2;
            let is_quiet = wait.is_none() && self.window.unrecorded() == 0 && self.test.is_none();
            if is_unneeded && is_quiet && self.roster.retire(self.webhook, &self.signals) {
                return;
            }
            if let Some(at) = wait
                .map(|wait| Instant::now() + wait)
                .filter(|at| *at < alarm.deadline())
            {
                alarm.as_mut().reset(at);
            }
            let alarms_so_far = std::mem::take(&mut alarms_in_a_row);
            tokio::select! {
                Some(signal) = self.signals.recv() => self.hear(signal),
                Some(finished) = self.attempts.join_next() => self.finish(finished),
                () = &mut alarm => {
                    alarms_in_a_row = alarms_so_far + 1;
                    alarm.as_mut().reset(Instant::now() + IDLE_TIME);
                }
            }
        }
    }

    /// Starts all that may be started, and says when to look again if nothing else happens first.
    async fn advance(&mut self) -> Result<Option<Duration>> {
        loop {
            // After every wait, so that a change binds the very next attempt.
            while let Ok(signal) = self.signals.try_recv() {
                self.hear(signal);
            }
            while let Some(finished) = self.attempts.try_join_next() {
                self.finish(finished);
            }
            if self.is_stale && self.roster.serves(self.webhook) {
                self.reload().await?;
                continue;
            }
            if !self.may_send() {
                self.window.give_back();
                return Ok(None);
            }
            let now = self.roster.deliverer.store.clock().now();
            self.window.note_time(now);
            while self.has_room(now) && self.window.has_ready() {
                let Some(socket) = self
                    .roster
                    .deliverer
                    .sockets
                    .take(&self.pace, self.attempts.len())
                else {
                    return Ok(Some(SHORT_WAIT));
                };
                let purpose = if self.pace.is_probing() {
                    Purpose::Probe
                } else {
                    Purpose::Ordinary
                };
                let Some(delivery) = self.window.pop() else {
                    break;
                };
                self.start(delivery, purpose, Some(socket));
            }
            let next_due = if self.window.has_ready() {
                Some(now)
            } else {
                self.window.more_at()
            };
            match next_due.map(|due| due.max(self.pace.pause.until)) {
                Some(at) if at > now => return Ok(Some(now.until(at))),
                Some(_) if self.has_room(now) => {}
                // With no room, an attempt's end or its receipt wakes the lane.
                _ => return Ok(None),
            }
            self.window
                .refill(
                    &self.roster.deliverer.store,
                    self.webhook,
                    Capacity::at(&self.pace),
                )
                .await?;
        }
    }

    fn may_send(&self) -> bool {
        self.endpoint.is_some() && !self.is_held && self.roster.serves(self.webhook)
    }

    fn has_room(&self, now: Time) -> bool {
        // A probe waits for the last result to be stored, since that may be the one that disables the destination.
        let most_unrecorded = if self.pace.is_probing() {
            1
        } else {
            MAX_UNRECORDED
        };
        self.attempts.len() < self.pace.allowed(now) && self.window.unrecorded() < most_unrecorded
    }

    fn hear(&mut self, signal: LaneSignal) {
        match signal {
            LaneSignal::Queued(delivery) => self.window.offer(delivery, Capacity::at(&self.pace)),
            LaneSignal::Due => self.window.store_has_more(),
            LaneSignal::Changed => self.is_stale = true,
            LaneSignal::Resumed => {
                self.is_stale = true;
                self.takes_stored_pace |= self.pace.is_failing();
                self.window.store_has_more();
            }
            LaneSignal::Recorded { event, .. } if self.test == Some(event) => self.test = None,
            LaneSignal::Recorded { event, retry_at } => self.window.recorded(event, retry_at),
        }
    }

    async fn reload(&mut self) -> Result<()> {
        let deliverer = &self.roster.deliverer;
        let destination = deliverer.store.destination(self.webhook).await?;
        (self.is_stale, self.endpoint) = (false, None);
        let Some(destination) = destination else {
            return Ok(());
        };
        self.endpoint = Endpoint::new(deliverer, &destination).map(Arc::new);
        if self.endpoint.is_none() {
            tracing::error!(webhook = %destination.id, "its stored URL or secret is damaged, so its deliveries wait");
        } else if destination.is_held && !self.is_held && self.pace.is_probing() {
            tracing::warn!(webhook = %destination.id, failures = destination.failure_count, "its deliveries are now held");
        }
        self.is_held = destination.is_held;
        if std::mem::take(&mut self.takes_stored_pace) {
            self.pace = Pace::new(destination.failure_count, destination.pause);
        }
        // A test goes at once, whatever the pace, and to a disabled destination too.
        if let (Some(test), None, true) = (destination.test, self.test, self.endpoint.is_some()) {
            self.test = Some(test.event.seq());
            self.start(test, Purpose::Test, None);
        }
        Ok(())
    }

    fn start(&mut self, delivery: Delivery, purpose: Purpose, socket: Option<Socket>) {
        let Some(endpoint) = self.endpoint.clone() else {
            return;
        };
        let deliverer = self.roster.deliverer.clone();
        self.attempts.spawn(async move {
            let attempted = endpoint.attempt(&deliverer, &delivery).await;
            drop(socket);
            (delivery, purpose, attempted)
        });
    }

    fn finish(&mut self, finished: std::result::Result<Finished, JoinError>) {
        let (
            delivery,
            purpose,
            Attempted {
                outcome,
                retry_after,
            },
        ) = match finished.map_err(JoinError::try_into_panic) {
            Ok(finished) => finished,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // Cancelled: the runtime is shutting down.
            Err(Err(_)) => return,
        };
        let (store, settings) = (&self.roster.deliverer.store, self.roster.deliverer.settings);
        let next = match (purpose, outcome.reason) {
            (Purpose::Test, Some(_)) => Next::TestOver,
            (Purpose::Test, None) => {
                self.pace.pause = Pause::default();
                Next::TestOver
            }
            (_, None) => {
                self.pace.succeeded();
                Next::Delivered
            }
            (_, Some(_)) => {
                let now = store.clock().now();
                self.pace
                    .failed(purpose == Purpose::Probe, settings.probe_pause, now);
                if self.pace.is_probing() {
                    self.window.give_back();
                }
                let retry_at = settings.retry_schedule.next(
                    delivery.retry_count,
                    retry_after,
                    rand::random(),
                    now,
                );
                retry_at.map_or(Next::GiveUp, Next::RetryAt)
            }
        };
        store.record(AttemptResult::new(
            self.roster.lease.clone(),
            self.webhook,
            delivery,
            outcome,
            next,
            self.pace.pause,
        ));
    }
}
