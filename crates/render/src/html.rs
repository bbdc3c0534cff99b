//! What can be told from markup without a browser.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

/// Handlers that run with nobody there to click or type.
const UNPROMPTED_HANDLERS: [&str; 3] = ["onload", "onpageshow", "onbeforeprint"];
const MAX_FRAME_DEPTH: usize = 8;

/// Whether a browser would run a script on loading this. Data blocks, such as JSON-LD, do not run.
pub(crate) fn has_script(html: &str) -> bool {
    has_script_within(html.as_bytes(), MAX_FRAME_DEPTH)
}

fn has_script_within(html: &[u8], depth: usize) -> bool {
    // Most documents can be cleared by a search, which is far quicker than reading them.
    let lowercase = html.to_ascii_lowercase();
    let mentions = |word: &&str| memchr::memmem::find(&lowercase, word.as_bytes()).is_some();
    if !["<script", "srcdoc"]
        .iter()
        .chain(&UNPROMPTED_HANDLERS)
        .any(mentions)
    {
        return false;
    }

    let mut in_script = false;
    let mut inert_templates = 0_usize;
    for token in tokens(html) {
        match token {
            Token::StartTag(tag) if tag.name == b"template" => {
                let is_inert = inert_templates > 0 || attribute(&tag, "shadowrootmode").is_none();
                inert_templates += usize::from(is_inert);
            }
            Token::EndTag(tag) if tag.name == b"template" => {
                inert_templates = inert_templates.saturating_sub(1);
            }
            Token::StartTag(tag) if inert_templates == 0 => {
                let has_value = |name: &&str| {
                    attribute(&tag, name).is_some_and(|value| !value.trim_ascii().is_empty())
                };
                in_script = tag.name == b"script" && is_executable(&tag);
                let may_run_scripts = attribute(&tag, "sandbox").is_none_or(|allowed| {
                    memchr::memmem::find(allowed, b"allow-scripts").is_some()
                });
                let framed = attribute(&tag, "srcdoc").filter(|_| depth > 0 && may_run_scripts);
                if (in_script && ["src", "href", "xlink:href"].iter().any(has_value))
                    || UNPROMPTED_HANDLERS.iter().any(has_value)
                    || framed.is_some_and(|html| has_script_within(html, depth - 1))
                {
                    return true;
                }
            }
            Token::String(code) if in_script && !code.trim_ascii().is_empty() => return true,
            Token::EndTag(_) => in_script = false,
            _ => {}
        }
    }
    false
}

fn is_executable(script: &StartTag<()>) -> bool {
    let kind = attribute(script, "type").unwrap_or_default();
    let kind = String::from_utf8_lossy(kind.trim_ascii()).to_ascii_lowercase();
    let subtype = kind
        .strip_prefix("text/")
        .or(kind.strip_prefix("application/"));
    let is_classic = kind.is_empty()
        || subtype.is_some_and(|subtype| {
            let language = subtype
                .trim_start_matches("x-")
                .trim_end_matches(['1', '.', '0', '2', '3', '4', '5']);
            ["javascript", "ecmascript", "jscript", "livescript"].contains(&language)
        });
    kind == "module" || (is_classic && attribute(script, "nomodule").is_none())
}

/// The brand kit that a template names as its default: `<meta name="thirds-brand-kit" content="kit_…">`.
pub fn default_brand_kit(source: &str) -> Option<String> {
    const NAME: &[u8] = b"thirds-brand-kit";
    memchr::memmem::find(source.as_bytes(), NAME)?;
    let id = tokens(source.as_bytes()).find_map(|token| match token {
        Token::StartTag(tag) if tag.name == b"meta" && attribute(&tag, "name") == Some(NAME) => {
            Some(String::from_utf8_lossy(attribute(&tag, "content")?.trim_ascii()).into_owned())
        }
        _ => None,
    });
    id.filter(|id| !id.is_empty())
}

/// The first other file that an SVG draws. As an image it may load none, and Chromium leaves them out silently.
pub(crate) fn external_reference(svg: &[u8]) -> Option<String> {
    tokens(svg).find_map(|token| {
        let Token::StartTag(tag) = token else {
            return None;
        };
        let url = attribute(&tag, "href")
            .or(attribute(&tag, "xlink:href"))?
            .trim_ascii();
        let draws = tag.name == b"image" || tag.name == b"use";
        let is_inside = url.is_empty() || url.starts_with(b"#") || url.starts_with(b"data:");
        (draws && !is_inside).then(|| String::from_utf8_lossy(url).into_owned())
    })
}

pub(crate) fn tokens(markup: &[u8]) -> impl Iterator<Item = Token<()>> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(markup, emitter).flatten()
}

pub(crate) fn attribute<'a>(tag: &'a StartTag<()>, name: &str) -> Option<&'a [u8]> {
    tag.attributes.get(name.as_bytes()).map(|value| &value[..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_counts_only_if_it_would_run() {
        let running = [
            "<SCRIPT>draw()</SCRIPT>",
            "<script src='https://example.com/tailwind.js'></script>",
            "<script type=' Text/JavaScript '>a</script>",
            "<script type=module>a</script>",
            "<script type=''>a</script>",
            "<svg><script>a</script></svg>",
            "<body onLoad='draw()'>",
            "<iframe srcdoc='&lt;script>a&lt;/script>'></iframe>",
            "<template></template><script>a</script>",
            "<div><template shadowrootmode=open><script>a</script></template></div>",
        ];
        for html in running {
            assert!(has_script(html), "{html}");
        }
        let inert = [
            "<p>A description of onload and &lt;script>a&lt;/script>",
            "<script type=application/ld+json>{}</script>",
            "<script type=text/template><script>a</script>",
            "<script type=importmap>{}</script>",
            "<script nomodule>a</script>",
            "<script> </script>text",
            "<!-- <script>a</script> -->",
            "<textarea><script>a</script></textarea>",
            "<template><template></template><script>a</script></template>",
            "<p title='<script>a</script>'><button onclick='print()'>",
            "<iframe sandbox srcdoc='<script>a</script>'></iframe>",
        ];
        for html in inert {
            assert!(!has_script(html), "{html}");
        }
    }
}
