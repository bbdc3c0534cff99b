//! Accounts, their credentials, and their erasure.

pub(crate) mod audit;
pub(crate) mod directory;
pub(crate) mod erasure;
pub(crate) mod grants;
pub(crate) mod keys;
pub(crate) mod manage;
pub(crate) mod row;
mod scrub;
pub(crate) mod service_keys;
pub(crate) mod sessions;
pub(crate) mod submissions;
pub(crate) mod support;
