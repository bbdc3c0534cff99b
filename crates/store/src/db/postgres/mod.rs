//! The shared database.

pub(super) mod conn;
pub(crate) mod connect;
pub(crate) mod pool;
