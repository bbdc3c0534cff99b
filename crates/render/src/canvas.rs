//! An image design can state its own size: `<div data-thirds="canvas" style="width:1200px;height:630px">`.

use html5gum::Token;

use crate::{
    InvalidOption, Options, Output,
    html::{attribute, tokens},
};

/// Without it, the browser's own margin would push the canvas 8 px out of the picture. A design's own rule wins over it.
const NO_MARGIN: &str = "<style>:where(body) { margin: 0 }</style>";

impl Options {
    /// Gives an image the size of the document's canvas, where these options leave it open. Returns the markup to add
    /// to the end of the document.
    pub fn fit_to_canvas(&mut self, html: &str) -> Result<&'static str, InvalidOption> {
        let Output::Image(image) = &mut self.output else {
            return Ok("");
        };
        let Some((width, height)) = canvas_size(html) else {
            return Ok("");
        };
        image.width.get_or_insert(width);
        image.height.get_or_insert(height);
        image.validate()?;
        Ok(if image.size() == (width, height) {
            NO_MARGIN
        } else {
            ""
        })
    }
}

/// Of the first canvas, if its `style` gives both in pixels.
fn canvas_size(html: &str) -> Option<(u32, u32)> {
    memchr::memmem::find(html.as_bytes(), b"data-thirds")?;
    let style = tokens(html.as_bytes()).find_map(|token| match token {
        Token::StartTag(tag) if attribute(&tag, "data-thirds") == Some(b"canvas") => Some(
            String::from_utf8_lossy(attribute(&tag, "style").unwrap_or_default())
                .to_ascii_lowercase(),
        ),
        _ => None,
    })?;
    let pixels = |property: &str| {
        let mut declarations = style
            .rsplit(';')
            .filter_map(|declaration| declaration.split_once(':'));
        let (_, value) = declarations.find(|(name, _)| name.trim() == property)?;
        let number = value
            .trim()
            .trim_end_matches("!important")
            .trim_end()
            .strip_suffix("px")?;
        number
            .parse::<f64>()
            .ok()
            .map(|pixels| pixels.ceil() as u32)
    };
    pixels("width").zip(pixels("height"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_is_read_however_the_tag_is_written() {
        for html in [
            r#"<div data-thirds="canvas" style="width:1200px;height:630px">"#,
            "<main STYLE='max-width: 9px; HEIGHT : 629.5PX ; width: 1px; width: 1200px !important;' data-thirds=canvas>",
            "<!-- <p data-thirds=canvas style='width:1px;height:1px'> --><p data-thirds=text>\
             <p data-thirds=canvas style='width:1200px;height:630px'>",
        ] {
            assert_eq!(canvas_size(html), Some((1200, 630)), "{html}");
        }
        assert_eq!(
            canvas_size("<p data-thirds=canvas style='width:100%;height:630px'>"),
            None
        );
    }
}
