//! Public identifiers: a prefix and 32 lowercase hex characters.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

use crate::{AttemptSeq, EventSeq, WebhookSeq};

#[derive(Debug, thiserror::Error)]
#[error("not a well-formed id")]
pub struct MalformedId;

pub(crate) fn parse_hex(text: &str, prefix: &str) -> Result<u128, MalformedId> {
    text.strip_prefix(prefix)
        .filter(|hex| {
            hex.len() == 32
                && hex
                    .bytes()
                    .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        })
        .and_then(|hex| u128::from_str_radix(hex, 16).ok())
        .ok_or(MalformedId)
}

macro_rules! public_ids {
    ($($name:ident = $prefix:literal;)*) => {$(
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u128);

        impl $name {
            pub fn random() -> Self {
                Self(rand::random())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(formatter, concat!($prefix, "{:032x}"), self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, formatter)
            }
        }

        impl FromStr for $name {
            type Err = MalformedId;
            fn from_str(text: &str) -> Result<Self, MalformedId> {
                parse_hex(text, $prefix).map(Self)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                ObjectBuilder::new().schema_type(Type::String).pattern(Some(concat!("^", $prefix, "[0-9a-f]{32}$"))).into()
            }
        }

        impl utoipa::ToSchema for $name {}
    )*};
}

public_ids! {
    AccountId = "acct_";
    AssetId = "asset_";
    AttemptId = "wa_";
    AuditId = "audit_";
    BatchId = "batch_";
    BrandKitId = "kit_";
    EventId = "evt_";
    GrantId = "grant_";
    KeyId = "key_";
    ServiceKeyId = "skey_";
    SessionId = "sess_";
    SignInLinkId = "link_";
    TemplateId = "tpl_";
    WebhookId = "wh_";
}

fn join(high: i64, low: i64) -> u128 {
    u128::from(high as u64) << 64 | u128::from(low as u64)
}

/// An event's id holds its row's key, so the busiest table needs no index on random ids.
impl EventId {
    pub fn new(seq: EventSeq, salt: i64) -> Self {
        Self(join(seq.0, salt))
    }

    pub fn seq(self) -> EventSeq {
        EventSeq((self.0 >> 64) as i64)
    }

    pub fn salt(self) -> i64 {
        self.0 as i64
    }
}

/// The start of a token's hash, which says nothing about the token.
fn id_from_hash(hash: &[u8]) -> u128 {
    u128::from_be_bytes(hash.first_chunk().copied().unwrap_or_default())
}

impl SessionId {
    pub fn from_token_hash(hash: &[u8]) -> Self {
        Self(id_from_hash(hash))
    }
}

impl SignInLinkId {
    pub fn from_token_hash(hash: &[u8]) -> Self {
        Self(id_from_hash(hash))
    }
}

impl AttemptId {
    pub fn new(attempt: AttemptSeq, webhook: WebhookSeq) -> Self {
        Self(join(attempt.0, webhook.0))
    }
}
