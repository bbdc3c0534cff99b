//! What several commands share.

pub mod client;
pub mod input;
pub mod logging;
pub mod output;
pub mod shutdown;
pub mod templates;
pub mod transfer;
pub mod variables;
