//! Turns a failed attempt's response body into the text that is stored with it.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use renderhook_model::{MAX_KEPT_RESPONSE_BYTES, WebhookHeaders};

/// A shorter value is no credential, and hiding it would garble the text.
const MIN_SECRET_LENGTH: usize = 4;

const HTML_NAMES: [(&str, char); 6] = [
    ("amp", '&'),
    ("apos", '\''),
    ("gt", '>'),
    ("lt", '<'),
    ("quot", '"'),
    ("sol", '/'),
];
const MAX_HTML_REFERENCE_BYTES: usize = 10;

/// Reads an escape at the start of a text: the character that it stands for, and its length.
type Unescape = fn(&str) -> Option<(char, usize)>;

/// Encoders differ in which characters they escape, and how. So the body is decoded, rather than the values encoded.
const ENCODINGS: [Unescape; 3] = [json_escape, html_escape, percent_escape];
/// A gateway may quote an error in JSON, whose message has the request as JSON or in a URL.
const MAX_LAYERS: usize = 3;

/// Hides a webhook's header values, which receivers quote in errors such as "invalid token abc".
pub(crate) struct ResponseKeeper {
    secrets: Vec<String>,
}

impl ResponseKeeper {
    pub(crate) fn new(headers: &WebhookHeaders) -> Self {
        let mut secrets = Vec::new();
        for value in headers.0.values() {
            secrets.push(value.clone());
            // The part after a scheme such as `Bearer`.
            if let Some((_, credentials)) = value.split_once(' ') {
                secrets.push(credentials.trim().into());
                secrets.extend(basic_password(credentials.trim()));
            }
        }
        // As a form writes them.
        let with_plus: Vec<_> = secrets.iter().map(|it| it.replace(' ', "+")).collect();
        secrets.extend(with_plus);
        secrets.retain(|secret| secret.len() >= MIN_SECRET_LENGTH);
        secrets.sort();
        secrets.dedup();
        Self { secrets }
    }

    pub(crate) fn text_of(&self, body: &[u8]) -> String {
        // PostgreSQL's text cannot hold U+0000.
        let body = String::from_utf8_lossy(body).replace('\0', "\u{fffd}");
        let mut found = Vec::new();
        if !self.secrets.is_empty() {
            let whole = Decoded {
                text: body.clone(),
                origins: (0..=body.len()).collect(),
            };
            self.find(&whole, MAX_LAYERS, &mut found);
        }
        found.sort_by_key(|range| range.start);
        let mut text = String::new();
        let mut done = 0;
        for range in found {
            if range.start >= done {
                text += &body[done..range.start];
                text += "[hidden]";
            }
            done = done.max(range.end);
        }
        text += &body[done..];
        text.truncate(text.floor_char_boundary(MAX_KEPT_RESPONSE_BYTES));
        text.shrink_to_fit();
        text
    }

    /// Adds the parts of the body that decode to a secret, as `text` is or after up to `layers` more decodings.
    fn find(&self, text: &Decoded, layers: usize, found: &mut Vec<Range<usize>>) {
        for secret in &self.secrets {
            let starts = text.text.match_indices(secret.as_str());
            found.extend(
                starts.map(|(start, _)| text.origins[start]..text.origins[start + secret.len()]),
            );
        }
        if layers == 0 {
            return;
        }
        for unescape in ENCODINGS {
            let decoded = text.unescaped(unescape);
            if decoded.text != text.text {
                self.find(&decoded, layers - 1, found);
            }
        }
    }
}

struct Decoded {
    text: String,
    /// Where in the body each byte of `text` came from, and then the body's end.
    origins: Vec<usize>,
}

impl Decoded {
    fn unescaped(&self, unescape: Unescape) -> Self {
        let mut text = String::new();
        let mut origins = Vec::new();
        let mut offset = 0;
        while let Some(plain) = self.text[offset..].chars().next() {
            let (character, length) =
                unescape(&self.text[offset..]).unwrap_or((plain, plain.len_utf8()));
            text.push(character);
            origins.resize(text.len(), self.origins[offset]);
            offset += length;
        }
        origins.push(self.origins[offset]);
        Self { text, origins }
    }
}

fn numbered(digits: &str, radix: u32) -> Option<char> {
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}

fn json_escape(text: &str) -> Option<(char, usize)> {
    match text.strip_prefix('\\')?.chars().next()? {
        'u' => Some((numbered(text.get(2..6)?, 16)?, 6)),
        character => character.is_ascii_punctuation().then_some((character, 2)),
    }
}

fn html_escape(text: &str) -> Option<(char, usize)> {
    let rest = text.strip_prefix('&')?;
    let mut start = rest.bytes().take(MAX_HTML_REFERENCE_BYTES);
    let name = &rest[..start.position(|byte| byte == b';')?];
    let character = match name.strip_prefix('#') {
        Some(number) => match number.strip_prefix(['x', 'X']) {
            Some(digits) => numbered(digits, 16)?,
            None => numbered(number, 10)?,
        },
        None => HTML_NAMES.iter().find(|(known, _)| *known == name)?.1,
    };
    Some((character, name.len() + 2))
}

fn percent_escape(text: &str) -> Option<(char, usize)> {
    text.strip_prefix('%')?;
    // A character is one to four bytes.
    [3, 6, 9, 12].into_iter().find_map(|length| {
        let decoded = percent_decode_str(text.get(..length)?).decode_utf8().ok()?;
        Some((decoded.parse().ok()?, length))
    })
}

fn basic_password(credentials: &str) -> Option<String> {
    let pair = String::from_utf8(BASE64_STANDARD.decode(credentials).ok()?).ok()?;
    Some(pair.split_once(':')?.1.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn header_values_are_hidden_before_the_text_is_cut() {
        let headers = [
            ("Authorization", "Basic YWRhOnMzY3JldA=="),
            ("X-Key", "key/123"),
        ];
        let headers = headers.map(|(name, value)| (name.into(), value.into()));
        let keeper = ResponseKeeper::new(&WebhookHeaders(headers.into()));
        assert_eq!(
            keeper.text_of(b"Basic YWRhOnMzY3JldA== YWRhOnMzY3JldA== s3cret key\\/123 \0\xff"),
            "[hidden] [hidden] [hidden] [hidden] \u{fffd}\u{fffd}"
        );
        let at_the_cut = "x".repeat(2044) + "key/123";
        assert!(keeper.text_of(at_the_cut.as_bytes()).ends_with("x[hid"));
        let wide = format!("x{}", "é".repeat(2000));
        assert_eq!(keeper.text_of(wide.as_bytes()).len(), 2047);
    }

    #[test]
    fn an_escaped_value_is_hidden() {
        let header = ("X-Key".into(), r#"abc/def+"sek ret"&123"#.into());
        let keeper = ResponseKeeper::new(&WebhookHeaders([header].into()));
        for echo in [
            r#"abc/def+\"sek ret\"&123"#,
            r#"abc\/def+\"sek ret\"&123"#,
            r"abc/def\u002B\u0022sek ret\u0022\u0026123",
            "abc/def+&quot;sek ret&quot;&amp;123",
            "abc&#x2F;def&#43;&#34;sek ret&#034;&amp;123",
            "abc%2Fdef%2B%22sek%20ret%22%26123",
            "abc/def%2b%22sek+ret%22%26123",
            r#"abc\\\/def+\\\"sek ret\\\"&123"#,
            r"abc\/def+\u0026quot;sek ret\u0026quot;\u0026amp;123",
            "abc%252Fdef%252B%2522sek%2520ret%2522%2526123",
            "abc/def%2B%5C%26quot%3Bsek%20ret%5C%26quot%3B%26amp%3B123",
        ] {
            let body = format!("é&lt;%41\\n {echo} %é&;\\");
            assert_eq!(
                keeper.text_of(body.as_bytes()),
                "é&lt;%41\\n [hidden] %é&;\\",
                "{echo}"
            );
        }
    }
}
