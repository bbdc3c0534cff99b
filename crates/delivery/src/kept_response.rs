//! Turns a failed attempt's response body into the text that is stored with it.

use base64::{Engine, prelude::BASE64_STANDARD};
use renderhook_model::{MAX_KEPT_RESPONSE_BYTES, WebhookHeaders};

/// A shorter value is no credential, and hiding it would garble the text.
const MIN_SECRET_LENGTH: usize = 4;

/// Hides a webhook's header values, which receivers quote in errors such as "invalid token abc".
pub(crate) struct ResponseKeeper {
    /// The longest first, so that no part of a value is left showing.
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
        // As PHP's JSON writes them.
        let escaped: Vec<_> = secrets.iter().map(|it| it.replace('/', "\\/")).collect();
        secrets.extend(escaped);
        secrets.retain(|secret| secret.len() >= MIN_SECRET_LENGTH);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { secrets }
    }

    pub(crate) fn text_of(&self, body: &[u8]) -> String {
        // PostgreSQL's text cannot hold U+0000.
        let mut text = String::from_utf8_lossy(body).replace('\0', "\u{fffd}");
        for secret in &self.secrets {
            text = text.replace(secret, "[hidden]");
        }
        text.truncate(text.floor_char_boundary(MAX_KEPT_RESPONSE_BYTES));
        text.shrink_to_fit();
        text
    }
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
}
