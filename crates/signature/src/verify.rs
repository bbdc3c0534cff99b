use subtle::ConstantTimeEq;

use crate::Key;

/// How far a timestamp may lie from the verifier's clock, in either direction.
pub const TOLERANCE_SECONDS: u64 = 300;
/// The longest header that is read at all.
pub const MAX_HEADER_BYTES: usize = 4096;
const MAX_TIMESTAMP_DIGITS: usize = 12;

/// Why a request failed verification. No variant holds a secret or a signature, so it is safe to log.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There was no key, or only empty ones.
    #[error("there is no secret to verify with")]
    NoSecret,
    /// The header is over [`MAX_HEADER_BYTES`].
    #[error("the header is longer than {MAX_HEADER_BYTES} bytes")]
    HeaderTooLong,
    /// No part starts with `t=`.
    #[error("the header has no t= part")]
    NoTimestamp,
    /// Several parts start with `t=`, as when a proxy repeats the header.
    #[error("the header has more than one t= part")]
    SeveralTimestamps,
    /// The `t=` part is not 1 to 12 ASCII digits.
    #[error("the header's t= part is not 1 to {MAX_TIMESTAMP_DIGITS} digits of Unix seconds")]
    MalformedTimestamp,
    /// No part starts with `v1=`.
    #[error("the header has no v1= part")]
    NoSignature,
    /// The timestamp is more than [`TOLERANCE_SECONDS`] from now.
    #[error(
        "the timestamp is {} s {} this clock, and {TOLERANCE_SECONDS} s is the limit",
        timestamp.abs_diff(*now),
        if timestamp < now { "behind" } else { "ahead of" }
    )]
    Clock {
        /// The header's time, in Unix seconds.
        timestamp: u64,
        /// The time that the caller gave.
        now: u64,
    },
    /// The header is well formed and fresh, but no `v1` is this body's signature under any key.
    #[error("no v1 signature matches the body and the secret")]
    NoMatch,
}

/// Checks a `Thirds-Signature` header against the raw request body. `now` is in Unix seconds.
pub fn verify(body: &[u8], header: impl AsRef<[u8]>, keys: &[Key], now: u64) -> Result<(), Error> {
    let header = header.as_ref();
    let mut keys = keys.iter().filter(|key| !key.is_empty).peekable();
    keys.peek().ok_or(Error::NoSecret)?;
    if header.len() > MAX_HEADER_BYTES {
        return Err(Error::HeaderTooLong);
    }

    let mut timestamps = values(header, b"t=");
    let written = timestamps.next().ok_or(Error::NoTimestamp)?;
    if timestamps.next().is_some() {
        return Err(Error::SeveralTimestamps);
    }
    let timestamp = seconds(written).ok_or(Error::MalformedTimestamp)?;
    values(header, b"v1=").next().ok_or(Error::NoSignature)?;
    if timestamp.abs_diff(now) > TOLERANCE_SECONDS {
        return Err(Error::Clock { timestamp, now });
    }

    let is_listed =
        |expected: [u8; 64]| values(header, b"v1=").any(|given| given.ct_eq(&expected).into());
    if keys.map(|key| key.v1(written, body)).any(is_listed) {
        Ok(())
    } else {
        Err(Error::NoMatch)
    }
}

fn values<'a>(header: &'a [u8], prefix: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    header
        .split(|&byte| byte == b',')
        .filter_map(move |part| part.trim_ascii().strip_prefix(prefix))
}

fn seconds(digits: &[u8]) -> Option<u64> {
    let is_plain =
        (1..=MAX_TIMESTAMP_DIGITS).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    is_plain.then(|| {
        digits
            .iter()
            .fold(0, |total, digit| total * 10 + u64::from(digit - b'0'))
    })
}
