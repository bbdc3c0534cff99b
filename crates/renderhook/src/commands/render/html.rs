//! Finds the URLs of the assets that a document names.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use super::css;

#[derive(Default)]
pub struct References {
    /// `<base href>`, which changes what the others mean.
    pub base: Option<String>,
    pub urls: Vec<String>,
}

pub fn references(html: &str) -> References {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut found = References::default();
    let mut in_style = false;
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => {
                in_style = tag.name == b"style";
                found.add(&tag);
            }
            Token::String(text) if in_style => found
                .urls
                .extend(css::urls(&String::from_utf8_lossy(&text))),
            Token::EndTag(_) => in_style = false,
            _ => {}
        }
    }
    found
}

impl References {
    fn add(&mut self, tag: &StartTag<()>) {
        let is_stylesheet = tag.attributes.get(&b"rel"[..]).is_some_and(|words| {
            words
                .split(u8::is_ascii_whitespace)
                .any(|word| word.eq_ignore_ascii_case(b"stylesheet"))
        });
        for (name, value) in &tag.attributes {
            let value = String::from_utf8_lossy(value).into_owned();
            match (&tag.name[..], &name[..]) {
                (_, b"style") => self.urls.extend(css::urls(&value)),
                (b"img" | b"source", b"srcset") => self.urls.extend(source_set(&value)),
                (b"img" | b"input" | b"script" | b"embed", b"src")
                | (b"image" | b"feimage" | b"use", b"href" | b"xlink:href")
                | (b"video", b"poster")
                | (b"object", b"data")
                | (b"body" | b"table" | b"td" | b"th", b"background") => self.urls.push(value),
                (b"link", b"href") if is_stylesheet => self.urls.push(value),
                (b"base", b"href") if self.base.is_none() => self.base = Some(value),
                _ => {}
            }
        }
    }
}

/// The URLs in `logo.png 1x, logo@2x.png 2x`.
fn source_set(list: &str) -> Vec<String> {
    let mut urls = Vec::new();
    let mut rest = list;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == ',');
        let Some(word) = rest.split_ascii_whitespace().next() else {
            return urls;
        };
        let url = word.trim_end_matches(',');
        urls.push(url.to_owned());
        rest = rest[url.len()..]
            .split_once(',')
            .map_or("", |(_, next)| next);
    }
}
