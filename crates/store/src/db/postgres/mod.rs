//! The shared database.

pub(super) mod conn;
pub(crate) mod pool;
