//! What lets several nodes share one store.

pub(crate) mod lease;
pub(crate) mod membership;
pub(crate) mod notifications;
