//! What a node does in the background, and how it reports its health.

mod health;
mod http_metrics;
mod maintenance;
mod node;
mod settings;
mod workers;

pub(crate) use health::Health;
pub use http_metrics::HttpMetrics;
pub(crate) use maintenance::{Maintenance, throttled};
pub(crate) use node::{Node, valid_lease};
pub(crate) use settings::SharedSettings;
pub(crate) use workers::Workers;
