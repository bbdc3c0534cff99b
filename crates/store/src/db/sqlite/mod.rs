//! The embedded database.

mod checkpoints;
pub(super) mod pool;
mod space;
