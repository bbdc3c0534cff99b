//! One lane a destination: attempts, pacing and results.

mod attempt;
mod lane;
mod lanes;
mod metrics;
mod sockets;
mod window;

use std::{sync::Arc, time::Duration};

pub use lanes::Lanes;
use prometheus_client::registry::Registry;
use renderhook_egress::Egress;
use renderhook_model::{RetrySchedule, SocketBudget, WebhookId};
use renderhook_store::Store;
use secrecy::SecretString;

/// Decrypts a destination's stored signing secret.
pub type OpenSecret = Box<dyn Fn(WebhookId, &[u8]) -> Option<SecretString> + Send + Sync>;

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub retry_schedule: RetrySchedule,
    /// The longest pause between attempts to a destination that keeps failing.
    pub probe_pause: Duration,
}

/// What all lanes share for the life of the process.
pub struct Deliverer {
    store: Store,
    egress: Egress,
    settings: Settings,
    open_secret: OpenSecret,
    sockets: sockets::Sockets,
    metrics: metrics::Metrics,
}

impl Deliverer {
    pub fn new(
        store: Store,
        egress: Egress,
        settings: Settings,
        sockets: SocketBudget,
        open_secret: OpenSecret,
        registry: &mut Registry,
    ) -> Arc<Self> {
        let (sockets, metrics) = (
            sockets::Sockets::new(sockets),
            metrics::Metrics::new(registry),
        );
        Arc::new(Self {
            store,
            egress,
            settings,
            open_secret,
            sockets,
            metrics,
        })
    }
}
