#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod sign;
mod verify;

pub use sign::{
    Key, decode_standard_secret, standard_secret, standard_signature, thirds_signature,
};
pub use verify::{Error, MAX_HEADER_BYTES, TOLERANCE_SECONDS, verify};
