//! The embedded database.

mod checkpoints;
pub(super) mod pool;
