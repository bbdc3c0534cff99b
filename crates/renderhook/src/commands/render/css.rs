//! Finds the URLs in a stylesheet: `url(…)`, `@import "…"` and the strings of `image-set(…)`.

/// With escapes undone.
pub fn urls(css: &str) -> Vec<String> {
    let bytes = css.as_bytes();
    let follows = |at: usize, word: &str| {
        let before = bytes[..at].trim_ascii_end();
        before[before.len().saturating_sub(word.len())..].eq_ignore_ascii_case(word.as_bytes())
    };
    let mut found = Vec::new();
    // For each open bracket, whether a string directly inside it is a URL.
    let mut brackets = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'\\' => at += 1,
            b'/' if bytes.get(at + 1) == Some(&b'*') => {
                at = css[at + 2..]
                    .find("*/")
                    .map_or(css.len(), |length| at + length + 3);
            }
            b'"' | b'\'' => {
                let end = unescaped(bytes, at + 1, &[byte, b'\n']);
                if brackets.last() == Some(&true) || follows(at, "@import") {
                    found.push(at + 1..end);
                }
                at = end;
            }
            b'(' if follows(at, "url")
                && !css[at + 1..].trim_ascii_start().starts_with(['"', '\'']) =>
            {
                let end = unescaped(bytes, at + 1, b")");
                found.push(at + 1..end);
                at = end;
            }
            b'(' => brackets.push(follows(at, "url") || follows(at, "image-set")),
            b')' => drop(brackets.pop()),
            _ => {}
        }
        at += 1;
    }
    found
        .into_iter()
        .map(|range| unescape(&css[range]))
        .collect()
}

/// Where the first of `ends` stands that no backslash protects.
fn unescaped(bytes: &[u8], mut at: usize, ends: &[u8]) -> usize {
    while let Some(byte) = bytes.get(at).filter(|byte| !ends.contains(byte)) {
        at += if *byte == b'\\' { 2 } else { 1 };
    }
    at.min(bytes.len())
}

fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, escape)) = rest.split_once('\\') {
        plain += before;
        let digits = escape
            .bytes()
            .take(6)
            .take_while(u8::is_ascii_hexdigit)
            .count();
        rest = if let Ok(code) = u32::from_str_radix(&escape[..digits], 16) {
            plain.extend(char::from_u32(code));
            escape[digits..]
                .strip_prefix(' ')
                .unwrap_or(&escape[digits..])
        } else {
            let mut characters = escape.chars();
            plain.extend(characters.next());
            characters.as_str()
        };
    }
    plain + rest
}

#[test]
fn finds_urls_and_nothing_else() {
    let css = r#"@import "a.css"; @IMPORT url( 'b.css' ) print; /* url(no) */ p::after { content: "url(no)" }
        p { background: URL(my\ c\e9 .png), image-set("d.png" type("image/png") 1x, url(e.png) 2x) }
        @font-face { src: local("No"), url("f).woff2") format("woff2") } q { background: url(cut"#;
    assert_eq!(
        urls(css),
        [
            "a.css",
            "b.css",
            "my cé.png",
            "d.png",
            "e.png",
            "f).woff2",
            "cut"
        ]
    );
}
