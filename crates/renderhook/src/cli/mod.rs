//! What several commands share.
#![allow(dead_code)]

pub mod input;
pub mod logging;
pub mod output;
pub mod shutdown;
pub mod variables;
