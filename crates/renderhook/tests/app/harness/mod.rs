//! What the tests stand on.

mod app;
mod certificates;
mod checks;
mod client;
mod customers;
mod database;
mod deliveries;
mod logs;
mod process;
mod receiver;
mod resolver;
mod site;
mod wire;

use std::time::Duration;

pub use app::*;
pub use certificates::*;
pub use checks::*;
pub use client::*;
pub use database::*;
pub use deliveries::*;
pub use process::*;
pub use receiver::*;
pub use resolver::*;
pub use serde_json::{Value, json};
pub use site::*;
pub use wire::*;

/// Far longer than anything should take, so that a busy machine fails no test.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// For a state with no signal to wait on: polls until `probe` returns something.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = tokio::time::Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(
            tokio::time::Instant::now() < deadline,
            "gave up waiting until {what}"
        );
        tokio::time::sleep(Duration::from_millis(15)).await;
    }
}

/// `text(&body["id"])`
pub fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a string"))
        .to_owned()
}
