//! One running Chromium.

mod discover;
pub(crate) mod event;
mod flags;
mod pipe;
mod process;
mod profile;
mod watchdog;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

pub use self::discover::{INSTALL_ADVICE, SANDBOX_ADVICE, find_browser};
pub(crate) use self::{
    event::Event,
    pipe::Pipe,
    watchdog::{Tenancy, Watchdog},
};
use crate::{Config, failure::RenderError};

/// Dropping it ends the browser.
pub(crate) struct Browser {
    pub pipe: Pipe,
    pub version: String,
    pub watchdog: Arc<Watchdog>,
    _stop: DropGuard,
}

#[derive(Deserialize)]
struct Version {
    product: String,
}

impl Browser {
    pub async fn start(
        config: &Config,
        tenancy: Tenancy,
        stop: CancellationToken,
        tasks: &TaskTracker,
    ) -> Result<Self, RenderError> {
        let not_started =
            |why: &str| RenderError::BrowserLost(format!("The browser did not start: {why}"));
        let refused = |why: &str| match config.sandbox {
            true => not_started(&format!("{}. {SANDBOX_ADVICE}", why.trim_end_matches('.'))),
            false => not_started(why),
        };
        let guard = stop.clone().drop_guard();
        let (pipe, ended) = process::spawn(config, stop.clone(), tasks)
            .map_err(|error| refused(&error.to_string()))?;
        let version = pipe.call(None, "Browser.getVersion", json!({}));
        match timeout(config.response_timeout, version).await {
            Ok(Ok(Version { product })) => Ok(Self {
                watchdog: Watchdog::start(pipe.clone(), config, tenancy, stop),
                pipe,
                version: product,
                _stop: guard,
            }),
            Ok(Err(_)) => {
                drop(guard);
                Err(refused(cause(&ended.await.unwrap_or_default())))
            }
            Err(_) => Err(not_started("it did not respond in time.")),
        }
    }
}

/// Chromium's output is mostly noise: the cause is its fatal line, or else its last.
fn cause(errors: &str) -> &str {
    let fatal = errors
        .lines()
        .find(|line| line.contains("FATAL") || line.contains("sandbox"));
    fatal
        .or(errors.trim().lines().last())
        .unwrap_or("it exited with no message")
}
