//! Logs of the long-running commands. They go to standard error.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Logs")]
pub struct LogArgs {
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// The least severe level that is logged: error, warn, info, debug, trace or off
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogArgs {
    /// Call once, before the work starts.
    pub fn init(&self) {
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(stderr)
            .with_target(false);
        let registry = tracing_subscriber::registry().with(renderhook::log_filter(self.log_level));
        match self.log_format {
            Format::Text => registry
                .with(lines.with_ansi(stderr().is_terminal()))
                .init(),
            Format::Json => registry.with(lines.json().flatten_event(true)).init(),
        }
    }
}
