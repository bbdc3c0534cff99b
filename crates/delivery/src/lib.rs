//! One lane per webhook: attempts, pacing and results.

mod attempt;
mod kept_response;
mod lane;
mod memory;
mod metrics;
mod registry;
mod sockets;
mod task;

use std::{sync::Arc, time::Duration};

use prometheus_client::registry::Registry;
pub use registry::Lanes;
use renderhook_egress::Egress;
use renderhook_model::{RetrySchedule, SocketBudget};
use renderhook_store::Store;

/// Decrypts a stored secret, given the context that it was encrypted for.
pub type OpenSecret = Box<dyn Fn(&str, &[u8]) -> Option<Vec<u8>> + Send + Sync>;

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub retry_schedule: RetrySchedule,
    /// The longest pause between attempts to a webhook that keeps failing.
    pub probe_pause: Duration,
}

/// What all lanes share for the life of the process.
pub struct Deliverer {
    store: Store,
    egress: Egress,
    settings: Settings,
    open_secret: OpenSecret,
    sockets: sockets::Sockets,
    memory: memory::MemoryBudget,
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
        Arc::new(Self {
            store,
            egress,
            settings,
            open_secret,
            sockets: sockets::Sockets::new(sockets),
            memory: memory::MemoryBudget::new(),
            metrics: metrics::Metrics::new(registry),
        })
    }
}
