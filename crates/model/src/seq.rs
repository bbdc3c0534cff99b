//! Primary keys. Each table has a type of its own, so that one's key cannot be passed as another's.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A row's key: the microsecond at which it was written, moved forward where needed so that keys rise in commit order.
/// It is thus the row's identity and its position in a list.
pub trait Seq: Copy + Ord + From<i64> + Into<i64> {
    /// Before every row.
    const MIN: Self;
    /// After every row.
    const MAX: Self;
}

macro_rules! integer_newtypes {
    ($($(#[$meta:meta])* $name:ident,)*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl From<i64> for $name {
            fn from(number: i64) -> Self {
                Self(number)
            }
        }

        impl From<$name> for i64 {
            fn from(key: $name) -> Self {
                key.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

macro_rules! seqs {
    ($($name:ident,)*) => {$(
        integer_newtypes!($name,);

        impl Seq for $name {
            const MIN: Self = Self(0);
            const MAX: Self = Self(i64::MAX);
        }
    )*};
}

seqs! {
    AccountSeq,
    ApiKeySeq,
    AssetSeq,
    AttemptSeq,
    AuditSeq,
    BatchSeq,
    BrandKitSeq,
    EventSeq,
    JobSeq,
    ServiceKeySeq,
    TemplateSeq,
    TemplateVersionSeq,
    WebhookSeq,
}

/// For a list that is ordered by a plain number, as a template's versions are.
impl Seq for i64 {
    const MIN: Self = 0;
    const MAX: Self = i64::MAX;
}

integer_newtypes! {
    /// Random, and new each time that a node joins, so it is also the node's fencing token.
    NodeId,
}
