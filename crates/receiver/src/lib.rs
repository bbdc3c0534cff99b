//! The receiving side: API client, durable inbox and file collector.
//!
//! ```text
//! signed POST ─► endpoint ─► inbox ─► collector ─► api ─► download ─► program
//!                         (then 2xx)
//! ```

mod api;
mod collector;
mod download;
mod endpoint;
mod event;
mod inbox;
mod job;
mod program;
mod writer;

use std::time::{Duration, SystemTime};

pub use api::{Api, ApiError, Refusal, http_client};
pub use collector::Collector;
pub use download::{Download, DownloadError};
pub use endpoint::endpoint;
pub use inbox::{Entry, Inbox, InboxError, InboxReport, Status};
pub use job::Job;
pub use program::Program;

/// The clock that signatures are made and judged by.
pub fn unix_seconds() -> u64 {
    since_epoch().as_secs()
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The wait after `failures` tries in a row have failed: a quarter second, doubling up to `longest`.
pub fn backoff(failures: u32, longest: Duration) -> Duration {
    (Duration::from_millis(250) * (1 << failures.saturating_sub(1).min(16))).min(longest)
}

#[test]
fn backoff_doubles_up_to_its_limit() {
    let waits = [1, 2, 3, 9, u32::MAX]
        .map(|failures| backoff(failures, Duration::from_secs(60)).as_millis());
    assert_eq!(waits, [250, 500, 1000, 60_000, 60_000]);
}
