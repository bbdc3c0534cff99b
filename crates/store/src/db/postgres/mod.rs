//! The shared database.

pub(super) mod conn;
pub(crate) mod connect;
mod manager;
pub(crate) mod pool;
