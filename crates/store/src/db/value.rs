//! Values on their way into a statement. Only integers, text and bytes are stored.

use std::borrow::Cow;

use renderhook_model::{
    AccountId, AccountSeq, ApiKeySeq, AssetId, AssetSeq, AttemptSeq, AuditId, AuditSeq, BatchId,
    BatchSeq, BrandKitId, BrandKitSeq, EventId, EventSeq, GrantId, JobSeq, KeyId, NodeId,
    ServiceKeyId, ServiceKeySeq, SessionId, TemplateId, TemplateSeq, TemplateVersionSeq, Time,
    WebhookId, WebhookSeq,
};

/// A null has a type too, since PostgreSQL is told each parameter's type and need not guess.
#[derive(Clone)]
pub(crate) enum Value<'a> {
    Int(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Blob(Option<&'a [u8]>),
}

#[derive(Clone, Copy)]
pub(super) enum Params<'a> {
    One(&'a [Value<'a>]),
    /// Rows laid end to end.
    Rows {
        values: &'a [Value<'a>],
        width: usize,
    },
}

impl<'a> Params<'a> {
    pub(super) fn rows<const N: usize>(rows: &'a [[Value<'a>; N]]) -> Self {
        Self::Rows {
            values: rows.as_flattened(),
            width: N,
        }
    }
}

pub(crate) trait Param<'a> {
    const NULL: Value<'static>;
    fn into_value(self) -> Value<'a>;
}

macro_rules! impl_param {
    ($($($type:ty),+ => $variant:ident($convert:expr);)*) => {$($(
        impl<'a> Param<'a> for $type {
            const NULL: Value<'static> = Value::$variant(None);
            fn into_value(self) -> Value<'a> {
                Value::$variant(Some($convert(self)))
            }
        }
    )+)*};
}

impl_param! {
    i64, bool, NodeId => Int(i64::from);
    AccountSeq, ApiKeySeq, AssetSeq, AttemptSeq, BrandKitSeq, EventSeq, JobSeq => Int(i64::from);
    ServiceKeySeq, TemplateSeq, TemplateVersionSeq, WebhookSeq => Int(i64::from);
    AuditSeq, BatchSeq => Int(i64::from);
    Time => Int(|time: Time| time.0);
    &'a str, &'a String, String => Text(Cow::from);
    AccountId, AssetId, BrandKitId, EventId, KeyId, ServiceKeyId, TemplateId, WebhookId, GrantId => Text(as_text);
    AuditId, BatchId, SessionId => Text(as_text);
    &'a [u8] => Blob(std::convert::identity);
}

fn as_text(id: impl ToString) -> Cow<'static, str> {
    id.to_string().into()
}

impl<'a, T: Param<'a>> Param<'a> for Option<T> {
    const NULL: Value<'static> = T::NULL;
    fn into_value(self) -> Value<'a> {
        self.map_or(T::NULL, T::into_value)
    }
}

/// `$1`, `$2`… of one statement, or one row of many.
macro_rules! params {
    ($($value:expr),* $(,)?) => { [$($crate::db::Param::into_value($value)),*] };
}
pub(crate) use params;

/// `$1, $2, $3`, for a `prefix` of `$` and a `count` of 3.
pub(crate) fn placeholders(prefix: &str, count: usize) -> String {
    let names: Vec<_> = (1..=count)
        .map(|index| format!("{prefix}{index}"))
        .collect();
    names.join(", ")
}

/// A `LIKE … ESCAPE '!'` pattern for text that contains `part`.
pub(crate) fn containing(part: &str) -> String {
    let escaped = part
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    format!("%{escaped}%")
}
