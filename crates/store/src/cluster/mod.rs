//! What lets several nodes share one store.

mod heartbeat;
pub(crate) mod lease;
pub(crate) mod membership;
pub(crate) mod notifications;
mod shards;
