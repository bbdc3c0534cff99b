//! JSON helpers that serde lacks.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use serde::de::{
    Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
    value::MapAccessDeserializer,
};
use serde_bytes::ByteBuf;
use serde_json::{Value, value::RawValue};
use sha2::{Digest, Sha256};

/// Parsers at the receiving end give up at about twice this.
pub const MAX_DEPTH: usize = 64;
/// A raw value may nest to any depth, so a function that recurses into one checks this first.
const MAX_RECURSION: usize = 2 * MAX_DEPTH;

/// Whether well-formed JSON nests deeper than [`MAX_DEPTH`].
pub fn is_too_deep(json: &[u8]) -> bool {
    nests_deeper_than(MAX_DEPTH, json)
}

fn nests_deeper_than(limit: usize, json: &[u8]) -> bool {
    // Counting is many times faster than walking, and settles nearly every case.
    if memchr::memchr2_iter(b'{', b'[', json).nth(limit).is_none() {
        return false;
    }
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'{' | b'[', false) if depth == limit => return true,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// A hash that ignores key order, spacing and how a string is escaped.
/// Numbers count as they are written, since two that differ may round to the same float.
pub fn fingerprint(json: &RawValue) -> [u8; 32] {
    match nests_deeper_than(MAX_RECURSION, json.get().as_bytes()) {
        true => Sha256::digest(json.get()).into(),
        false => hash_by_meaning(json),
    }
}

fn hash_by_meaning(json: &RawValue) -> [u8; 32] {
    let text = json.get();
    let first = text.as_bytes()[0];
    let mut hash = Sha256::new_with_prefix([first]);
    if first == b'{'
        && let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text)
    {
        for (key, value) in members {
            hash.update(Sha256::digest(key));
            hash.update(hash_by_meaning(value));
        }
    } else if first == b'['
        && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text)
    {
        for item in items {
            hash.update(hash_by_meaning(item));
        }
    } else if first == b'"'
        && let Ok(string) = serde_json::from_str::<String>(text)
    {
        hash.update(string);
    } else {
        hash.update(text);
    }
    hash.finalize().into()
}

/// For showing JSON that holds users' data. That is stored as it was sent, so it may hold what a [`Value`] cannot:
/// half a surrogate pair, which becomes U+FFFD, or a number such as 1e999, which becomes text.
pub fn parse_for_display(json: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(json).or_else(|error| match nests_deeper_than(MAX_RECURSION, json) {
        true => Err(error),
        false => lossy_value(serde_json::from_slice(json)?),
    })
}

fn lossy_value(json: &RawValue) -> serde_json::Result<Value> {
    let text = json.get();
    match (serde_json::from_str(text), text.as_bytes()[0]) {
        (Ok(value), _) => Ok(value),
        (_, b'{') => {
            let members: BTreeMap<ByteBuf, &RawValue> = serde_json::from_str(text)?;
            let member = |(name, value): (ByteBuf, _)| Ok((lossy_text(&name), lossy_value(value)?));
            members.into_iter().map(member).collect()
        }
        (_, b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            items.into_iter().map(lossy_value).collect()
        }
        (_, b'"') => Ok(lossy_text(&serde_json::from_str::<ByteBuf>(text)?).into()),
        _ => Ok(text.into()),
    }
}

/// As bytes, serde_json gives half a surrogate pair as three that are not UTF-8.
fn lossy_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace("\u{fffd}\u{fffd}\u{fffd}", "\u{fffd}")
}

/// For `#[serde(deserialize_with = "object")]` on a field that is a struct, which serde would also fill from an array.
pub fn object<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    struct Object<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Object<T> {
        type Value = T;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
            T::deserialize(MapAccessDeserializer::new(members))
        }
    }

    deserializer.deserialize_map(Object(PhantomData))
}

/// Reads an array, and drops the items after the first one past `LIMIT`, which is enough for the caller to refuse it.
/// A few megabytes can hold millions of tiny items, each of which would take far more memory than it has bytes.
pub fn up_to_one_too_many<'de, const LIMIT: usize, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    struct Items<T> {
        limit: usize,
        items: Vec<T>,
    }

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<Vec<T>, A::Error> {
            while let Some(item) = array.next_element()? {
                self.items.push(item);
                if self.items.len() > self.limit {
                    while array.next_element::<IgnoredAny>()?.is_some() {}
                    break;
                }
            }
            Ok(self.items)
        }
    }

    deserializer.deserialize_seq(Items {
        limit: LIMIT,
        items: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn print(text: &str) -> [u8; 32] {
        fingerprint(serde_json::from_str(text).unwrap())
    }

    #[test]
    fn depth_counts_brackets_outside_strings() {
        let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
        assert!(!is_too_deep(nested(MAX_DEPTH).as_bytes()));
        assert!(is_too_deep(nested(MAX_DEPTH + 1).as_bytes()));
        assert!(!is_too_deep(
            format!(r#"["\"{}"]"#, "[".repeat(500)).as_bytes()
        ));
        assert!(!is_too_deep(format!("[{}1]", "[],".repeat(500)).as_bytes()));
    }

    #[test]
    fn what_a_value_cannot_hold_is_still_displayed() {
        let json = br#"{"a":[1e999,2],"\udc00":"x\ud83dy\ud83d\ude00"}"#;
        let expected = serde_json::json!({"a": ["1e999", 2], "\u{fffd}": "x\u{fffd}y😀"});
        assert_eq!(parse_for_display(json).unwrap(), expected);
        assert!(parse_for_display(b"<html>").is_err());
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        assert!(parse_for_display(deep.as_bytes()).is_err());
    }

    #[test]
    fn fingerprints_differ_only_where_meaning_does() {
        assert_eq!(
            print(r#"{"a":[1,"é"],"b":{"c":1,"d":2}}"#),
            print(r#"{ "b":{"d":2,"c":1}, "a":[1,"\u00e9"] }"#)
        );
        assert_ne!(print("[1,2]"), print("[2,1]"));
        assert_ne!(print(r#"["1"]"#), print("[1]"));
        assert_ne!(
            print("[100000000000000000001]"),
            print("[100000000000000000002]")
        );
    }
}
