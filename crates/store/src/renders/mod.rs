//! Render jobs: created in `admission`, read in `jobs`, claimed in `queue`, ended in `ending`.

pub(crate) mod admission;
pub(crate) mod claim;
mod credits;
pub(crate) mod ending;
mod expiry;
mod files;
pub(crate) mod jobs;
pub(crate) mod queue;
pub(crate) mod row;
