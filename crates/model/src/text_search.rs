//! Finds text as a person means it: in any letter case and, in an event's data, however JSON escapes it.

use memchr::memmem;

pub struct TextSearch {
    lowercase: memmem::Finder<'static>,
}

impl TextSearch {
    pub fn new(text: &str) -> Self {
        Self {
            lowercase: memmem::Finder::new(&lowercase(text)).into_owned(),
        }
    }

    /// `body` is an event's whole body. Its id, type and time are not searched.
    pub fn is_in_data_of(&self, body: &[u8]) -> bool {
        let body = str::from_utf8(body).unwrap_or_default();
        let data = body.split_once(r#","data":"#).map_or("", |(_, data)| data);
        let data = data.strip_suffix('}').unwrap_or(data);
        self.is_in(data) || (data.contains('\\') && self.is_in(&unescape(data)))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.lowercase.find(lowercase(text).as_bytes()).is_some()
    }
}

/// A sigma has two lower-case forms, and which one a word gets depends on where it is cut.
fn lowercase(text: &str) -> String {
    match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => text.to_lowercase().replace('ς', "σ"),
    }
}

/// Replaces the escapes in JSON text with the characters that they stand for. Half a surrogate pair becomes U+FFFD.
fn unescape(json: &str) -> String {
    let mut units = Vec::with_capacity(json.len());
    let mut rest = json;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let hex = escaped.strip_prefix('u').and_then(|after| after.get(..4));
        let (unit, length) = match (hex, escaped.bytes().next()) {
            (Some(hex), _) => (u16::from_str_radix(hex, 16).unwrap_or(0xfffd), 5),
            (_, Some(b'n')) => (0x0a, 1),
            (_, Some(b't')) => (0x09, 1),
            (_, Some(b'r')) => (0x0d, 1),
            (_, Some(b'b')) => (0x08, 1),
            (_, Some(b'f')) => (0x0c, 1),
            (_, Some(byte @ (b'"' | b'\\' | b'/'))) => (byte.into(), 1),
            _ => (b'\\'.into(), 0),
        };
        units.push(unit);
        rest = &escaped[length..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    use super::TextSearch;

    #[test]
    fn text_is_found_in_any_case_and_behind_any_escape_but_only_in_the_data() {
        let body = br#"{"id":"evt_1","type":"invoice.paid","data":{"to":"M\u00fcller \ud83d\ude00","no":"A\/17\\u","x":"\ud83d"}}"#;
        let is_found = |text: &str| TextSearch::new(text).is_in_data_of(body);
        for text in ["MÜLLER", "müller 😀", "a/17\\u", r#""no":"A"#, r"M\u00fc"] {
            assert!(is_found(text), "{text}");
        }
        for text in ["invoice", "evt_1", "muller", "}}"] {
            assert!(!is_found(text), "{text}");
        }
    }
}
