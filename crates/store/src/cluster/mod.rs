//! What lets several nodes share one store.

mod heartbeat;
pub(crate) mod lease;
pub(crate) mod master_key;
pub(crate) mod membership;
pub(crate) mod notifications;
pub(crate) mod sealed;
mod shards;
