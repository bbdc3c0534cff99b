//! The receiving side and the command line, each run as its own process against the real server.

mod client_commands;
mod collecting;
mod endpoint;
mod listen;
mod relay;
mod render_command;
pub mod shell;
mod sign_and_verify;
mod verifiers;
