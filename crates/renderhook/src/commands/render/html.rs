//! Finds the places where a document names an asset. Every other byte stays as written, template tags included.

use std::ops::Range;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Url,
    SourceSet,
    StyleAttribute,
    StyleElement,
    /// `<base href>`, which changes what the other URLs mean.
    Base,
}

pub struct Place {
    pub kind: Kind,
    /// In the source. For an attribute it runs from after the name to the end of the value, quotes included.
    pub range: Range<usize>,
    /// With character references decoded.
    pub value: String,
}

#[derive(Default)]
struct Scanner {
    tag: Vec<u8>,
    attribute: Vec<u8>,
    attribute_end: usize,
    is_stylesheet: bool,
    /// A link's `href`, held until its `rel` is known.
    link: Option<Place>,
}

/// In the order of the source.
pub fn places(html: &str) -> Vec<Place> {
    let mut scanner = Scanner::default();
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, span: Span<usize>| {
        scanner.see(html, event, span)
    });
    emitter.naively_switch_states(true);
    let mut places: Vec<Place> = Tokenizer::new_with_emitter(html, emitter)
        .flatten()
        .collect();
    places.sort_by_key(|place| place.range.start);
    places
}

impl Scanner {
    fn see(&mut self, html: &str, event: CallbackEvent<'_>, span: Span<usize>) -> Option<Place> {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                *self = Scanner {
                    tag: name.to_vec(),
                    ..Scanner::default()
                }
            }
            CallbackEvent::EndTag { .. } => self.tag.clear(),
            CallbackEvent::AttributeName { name } => {
                (self.attribute, self.attribute_end) = (name.to_vec(), span.end)
            }
            CallbackEvent::AttributeValue { value } => {
                return self.attribute(html, &String::from_utf8_lossy(value));
            }
            CallbackEvent::CloseStartTag { .. } if self.is_stylesheet => return self.link.take(),
            CallbackEvent::String { .. } if self.tag == b"style" => {
                let range = span.start..span.end;
                return Some(Place {
                    kind: Kind::StyleElement,
                    value: html.get(range.clone())?.to_owned(),
                    range,
                });
            }
            _ => {}
        }
        None
    }

    fn attribute(&mut self, html: &str, value: &str) -> Option<Place> {
        let place = |kind| {
            Some(Place {
                kind,
                range: assignment(html, self.attribute_end)?,
                value: value.to_owned(),
            })
        };
        match (&self.tag[..], &self.attribute[..]) {
            (_, b"style") => return place(Kind::StyleAttribute),
            (b"img" | b"source", b"srcset") => return place(Kind::SourceSet),
            (b"img" | b"input" | b"script" | b"embed", b"src")
            | (b"image" | b"feimage", b"href" | b"xlink:href")
            | (b"video", b"poster")
            | (b"object", b"data")
            | (b"body" | b"table" | b"td" | b"th", b"background") => return place(Kind::Url),
            (b"base", b"href") => return place(Kind::Base),
            (b"link", b"href") => self.link = place(Kind::Url),
            (b"link", b"rel") => {
                self.is_stylesheet = value
                    .split_ascii_whitespace()
                    .any(|word| word.eq_ignore_ascii_case("stylesheet"));
            }
            _ => {}
        }
        None
    }
}

/// The extent of ` = "value"` at `start`, however it is quoted.
fn assignment(html: &str, start: usize) -> Option<Range<usize>> {
    let value = html
        .get(start..)?
        .trim_ascii_start()
        .strip_prefix('=')?
        .trim_ascii_start();
    let length = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].find(quote)? + 2,
        _ => value.find(|c: char| c.is_ascii_whitespace() || c == '>')?,
    };
    Some(start..html.len() - value.len() + length)
}

/// The URLs in `logo.png 1x, logo@2x.png 2x`.
pub fn source_set(list: &str) -> Vec<(Range<usize>, String)> {
    let mut urls = Vec::new();
    let mut rest = list;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == ',');
        let Some(word) = rest.split_ascii_whitespace().next() else {
            return urls;
        };
        let (start, url) = (list.len() - rest.len(), word.trim_end_matches(','));
        urls.push((start..start + url.len(), url.to_owned()));
        rest = rest[url.len()..]
            .split_once(',')
            .map_or("", |(_, next)| next);
    }
}
