//! Readiness and metrics.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use prometheus_client::{
    encoding::text::{encode_eof, encode_registry},
    metrics::{
        counter::ConstCounter,
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use renderhook_model::Time;
use renderhook_store::{Backlog, Lease};
use tokio::{
    sync::{Mutex, watch},
    time::timeout,
};

use crate::{Error, ErrorKind, Result, Service};

const CHECK_LIFETIME: Duration = Duration::from_secs(1);
const CHECK_TIMEOUT: Duration = Duration::from_secs(3);
/// A backlog this large takes a while to count, so a scrape gets the previous count, unless that is old.
const LARGE_BACKLOG: i64 = 100_000;
const MAX_COUNT_AGE: Duration = Duration::from_secs(120);

pub(crate) struct Health {
    registry: Registry,
    /// The latest check of the store, and when it ended. Anyone may ask for one, and each costs a write.
    checked: Mutex<Option<(renderhook_store::Result<()>, Instant)>>,
    counting: Arc<Mutex<()>>,
    /// The latest count of the backlog, and when it ended.
    counted: watch::Sender<Option<(Backlog, Time)>>,
}

impl Health {
    pub(crate) fn new(registry: Registry) -> Self {
        Self {
            registry,
            checked: Mutex::default(),
            counting: Arc::default(),
            counted: Default::default(),
        }
    }
}

impl Service {
    /// Succeeds if the store takes writes and this node's workers are running.
    pub async fn check_ready(&self) -> Result<()> {
        let not_ready = |why: &'static str| Error::new(ErrorKind::Overloaded, why).retry_after(1);
        if self.workers.stopping.is_cancelled() {
            return Err(not_ready("This node is shutting down."));
        }
        let check = async {
            let mut checked = self.health.checked.lock().await;
            if let Some((outcome, at)) = &*checked
                && at.elapsed() < CHECK_LIFETIME
            {
                return outcome.clone();
            }
            let outcome = self.store.check().await;
            *checked = Some((outcome.clone(), Instant::now()));
            outcome
        };
        match timeout(CHECK_TIMEOUT, check).await {
            Err(_) => Err(not_ready("The store is not responding.")),
            Ok(Err(error)) => Err(not_ready("The store is not taking writes.").caused_by(error)),
            Ok(Ok(())) if self.lease.borrow().as_ref().is_some_and(Lease::is_valid) => Ok(()),
            Ok(Ok(())) => Err(not_ready(
                "This node's workers are waiting to join the store again.",
            )),
        }
    }

    /// Starts a count unless one is in progress. It continues if the scrape does not wait, and serves the next one.
    async fn backlog(&self) -> Option<Backlog> {
        let mut counted = self.health.counted.subscribe();
        let previous = *counted.borrow();
        if let Ok(lock) = self.health.counting.clone().try_lock_owned() {
            let service = self.clone();
            tokio::spawn(async move {
                let backlog = service.store.backlog().await.ok();
                drop(lock);
                service
                    .health
                    .counted
                    .send_replace(backlog.map(|backlog| (backlog, service.now())));
            });
        }
        let is_reusable = |(backlog, at): &(Backlog, Time)| {
            backlog.pending + backlog.held + backlog.failed > LARGE_BACKLOG
                && *at + MAX_COUNT_AGE > self.now()
        };
        if let Some((backlog, _)) = previous.filter(is_reusable) {
            return Some(backlog);
        }
        timeout(CHECK_TIMEOUT, counted.changed()).await.ok()?.ok()?;
        counted.borrow().map(|(backlog, _)| backlog)
    }

    /// Prometheus text. While the store is down, it leaves out only what is read from there.
    pub async fn metrics(&self) -> Result<String> {
        let mut current = Registry::with_prefix("renderhook");
        let accepted = ConstCounter::new(self.store.events_accepted());
        current.register(
            "events_accepted",
            "Events that this node has stored",
            accepted,
        );
        let jobs = timeout(CHECK_TIMEOUT, self.store.job_counts())
            .await
            .ok()
            .and_then(|jobs| jobs.ok());
        current.register(
            "store_up",
            "Whether the store responded",
            ConstGauge::new(i64::from(jobs.is_some())),
        );
        if jobs.is_some()
            && let Some(backlog) = self.backlog().await
        {
            let states = [
                ("pending", backlog.pending),
                ("held", backlog.held),
                ("failed", backlog.failed),
            ];
            current.register(
                "backlog",
                "Deliveries that have not arrived, by state",
                gauges("state", &states),
            );
            let age = backlog
                .oldest_pending
                .map_or(0.0, |oldest| oldest.until(self.now()).as_secs_f64());
            current.register(
                "backlog_age_seconds",
                "Age of the oldest pending delivery's event",
                ConstGauge::new(age),
            );
            let reasons = [
                ("delivery_failure", backlog.disabled_by_failures),
                ("owner_request", backlog.disabled_by_owner),
            ];
            current.register(
                "destinations_disabled",
                "Disabled destinations, by reason",
                gauges("reason", &reasons),
            );
        }
        if let Some(jobs) = jobs {
            let states = [("queued", jobs.queued), ("running", jobs.running)];
            current.register(
                "jobs",
                "Render jobs that have not ended, by state",
                gauges("state", &states),
            );
        }
        let mut text = String::new();
        for registry in [&self.health.registry, &current] {
            encode_registry(&mut text, registry).map_err(Error::internal)?;
        }
        encode_eof(&mut text).map_err(Error::internal)?;
        Ok(text)
    }
}

fn gauges(
    label: &'static str,
    values: &[(&'static str, i64)],
) -> Family<[(&'static str, &'static str); 1], Gauge> {
    let family = Family::<_, Gauge>::default();
    for (name, value) in values {
        family.get_or_create(&[(label, *name)]).set(*value);
    }
    family
}
