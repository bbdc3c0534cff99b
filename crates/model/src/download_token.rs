//! The last part of a download link: a job's or a batch's id and a deadline, after their MAC.

use std::{fmt::Display, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use subtle::ConstantTimeEq;

use crate::Time;

/// So that no two links are alike.
const NONCE_BYTES: usize = 4;

pub fn write(id: impl Display, expires_at: Time, sign: impl Fn(&[u8]) -> [u8; 32]) -> String {
    let nonce: [u8; NONCE_BYTES] = rand::random();
    let claims = [
        &expires_at.0.to_be_bytes()[..],
        &nonce,
        id.to_string().as_bytes(),
    ]
    .concat();
    BASE64_URL_SAFE_NO_PAD.encode([&sign(&claims)[..], &claims].concat())
}

/// `None` unless it was written with the same `sign`.
pub fn read<Id: FromStr>(token: &str, sign: impl Fn(&[u8]) -> [u8; 32]) -> Option<(Id, Time)> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
    let (tag, claims) = bytes.split_first_chunk::<32>()?;
    bool::from(sign(claims).ct_eq(tag)).then_some(())?;
    let (expires_at, rest) = claims.split_first_chunk()?;
    Some((
        str::from_utf8(rest.get(NONCE_BYTES..)?)
            .ok()?
            .parse()
            .ok()?,
        Time(i64::from_be_bytes(*expires_at)),
    ))
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;
    use crate::JobId;

    #[test]
    fn a_token_is_void_if_cut_changed_anywhere_or_signed_with_another_key() {
        let [key, other] = ["a", "b"].map(|key| {
            move |claims: &[u8]| {
                Sha256::new_with_prefix(key)
                    .chain_update(claims)
                    .finalize()
                    .into()
            }
        });
        let id: JobId = format!("image_{}", "f0".repeat(16)).parse().unwrap();
        let token = write(id, Time(7), key);
        let read = |token: &str, key| read::<JobId>(token, key);
        assert_eq!(read(&token, key), Some((id, Time(7))));
        assert_eq!(read(&token, other), None);
        for place in 0..token.len() {
            assert_eq!(read(&token[..place], key), None);
            for replacement in ["A", "B", "_", "=", "é", ""] {
                let changed = [&token[..place], replacement, &token[place + 1..]].concat();
                assert!(
                    changed == token || read(&changed, key).is_none(),
                    "{changed}"
                );
            }
        }
    }
}
