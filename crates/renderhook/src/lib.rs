//! Puts the server together from its options. The command line and the tests both start it from here.

pub mod server;
