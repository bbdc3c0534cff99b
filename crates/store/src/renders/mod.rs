//! Render jobs: created and read in `jobs`, claimed in `queue`, ended in `ending`.

mod credits;
pub(crate) mod ending;
mod expiry;
mod files;
pub(crate) mod jobs;
pub(crate) mod queue;
mod row;
