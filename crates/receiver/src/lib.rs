//! The receiving side: API client, durable inbox and file collector.
//!
//! ```text
//! signed POST ─► endpoint ─► inbox ─► collector ─► api ─► download ─► program
//!                         (then 2xx)
//! ```

mod api;
mod api_error;
mod collector;
mod download;
mod endpoint;
mod event;
mod health;
mod inbox;
mod job;
mod program;
mod writer;

use std::time::{Duration, SystemTime};

pub use api::{Api, http_client};
pub use api_error::{ApiError, ErrorResponse};
pub use collector::Collector;
pub use download::{Download, DownloadError, remove_partial_files};
pub use endpoint::endpoint;
pub use inbox::{Entry, Inbox, InboxError, InboxReport, Status};
pub use job::Job;
pub use program::Program;

/// The clock that signatures are made and verified with.
pub fn unix_seconds() -> u64 {
    since_epoch().as_secs()
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The delay after `failures` consecutive failures: a quarter second, doubling up to `max`.
pub fn backoff(failures: u32, max: Duration) -> Duration {
    (Duration::from_millis(250) * (1 << failures.saturating_sub(1).min(16))).min(max)
}

#[test]
fn backoff_doubles_up_to_its_limit() {
    let waits = [1, 2, 3, 9, u32::MAX]
        .map(|failures| backoff(failures, Duration::from_secs(60)).as_millis());
    assert_eq!(waits, [250, 500, 1000, 60_000, 60_000]);
}
