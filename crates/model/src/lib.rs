//! Ids, events, webhooks, the pure delivery rules and the small parsers. Nothing here reads a clock but [`Clock`].

mod account;
mod brand;
pub mod cursor;
mod delivery;
pub mod download_token;
mod event;
mod id;
mod job;
pub mod json;
mod length;
mod pace;
mod retry;
mod seq;
mod shares;
mod sockets;
mod string_enum;
mod template;
mod time;
mod webhook;

pub use account::*;
pub use brand::*;
pub use delivery::*;
pub use event::*;
pub use id::*;
pub use job::*;
pub use length::Length;
pub use pace::*;
pub use retry::*;
pub use seq::*;
pub use shares::{Share, Shares};
pub use sockets::SocketBudget;
pub use string_enum::UnknownVariant;
pub use template::*;
pub use time::*;
pub use webhook::*;
