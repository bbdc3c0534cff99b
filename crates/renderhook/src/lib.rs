//! Puts the server together from its options. The command line and the tests both start it from here.

pub mod server;

use tracing_subscriber::filter::{LevelFilter, Targets};

/// Libraries log URLs, queries and their parameters at the lower levels, so they only ever get to warn.
pub fn log_filter(level: LevelFilter) -> Targets {
    Targets::new()
        .with_default(level.min(LevelFilter::WARN))
        .with_target("renderhook", level)
}
