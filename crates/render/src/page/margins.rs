//! Headers and footers. Chromium draws them in a page that can load nothing and reports nothing, so they are first
//! loaded as a document: their assets then pass the same checks as any other, and go back in as `data:` URLs.

use super::Page;
use crate::{Category, Failure, PdfOptions, failure::Stop};

/// Chromium would fill an empty template with the date and the document's address.
const NOTHING: &str = "<span></span>";
const PAGE_NUMBERS: &str = r#"<div style="width: 100%; font: 9px sans-serif; text-align: center">
    <span class="pageNumber"></span> / <span class="totalPages"></span></div>"#;
/// An empty element asks for no font, so those that Chromium will fill in get some text.
const FILLED_IN: &str =
    "<style>:is(.pageNumber, .totalPages, .title, .date, .url)::after { content: '1a' }</style>";

impl Page<'_> {
    /// The header and the footer, ready for Chromium.
    pub(super) async fn margin_templates(
        &mut self,
        options: &PdfOptions,
    ) -> Result<[String; 2], Stop> {
        let given = [&options.header_template, &options.footer_template];
        if !options.shows_margins() || given == [&None, &None] {
            return Ok([NOTHING, PAGE_NUMBERS].map(String::from));
        }
        let mut templates = given.map(|html| {
            html.clone()
                .filter(|html| !html.is_empty())
                .unwrap_or(NOTHING.into())
        });
        let both = templates.concat();
        if self.tab.state.plain_margins == both {
            return Ok(templates);
        }

        self.assets.keep_copies();
        self.set_print_media(true).await?;
        self.load(&format!("{both}{FILLED_IN}"), self.print_style(options))
            .await?;
        self.settle().await?;
        self.inspect().await?;
        for (url, data_url) in self.assets.take_copies() {
            let spellings = [url.replace('&', "&amp;"), url.clone()];
            if !spellings.iter().any(|spelling| both.contains(spelling)) {
                let reason =
                    "A header or footer can use only the assets whose exact address stands in it.";
                self.assets.problems.unavailable(&url, reason);
            }
            for template in &mut templates {
                for spelling in &spellings {
                    *template = replace_within_limit(template, spelling, &data_url)?;
                }
            }
        }
        if self.assets.requests() == 0 && !self.assets.problems.any() {
            self.tab.state.plain_margins = both;
        }
        self.require_assets()?;
        Ok(templates)
    }

    /// Chromium does not wait for a margin's fonts, so it draws only with those that the page's process has in memory.
    pub(super) async fn hold_margin_fonts(&mut self, templates: &[String; 2]) -> Result<(), Stop> {
        let both = templates.concat();
        if both.to_ascii_lowercase().contains("@font-face") {
            self.run::<()>(include_str!("scripts/hold-fonts.js"), both.into())
                .await?;
        }
        Ok(())
    }
}

/// One asset named many times would otherwise multiply without bound.
fn replace_within_limit(template: &str, url: &str, data_url: &str) -> Result<String, Failure> {
    const MAX_BYTES: usize = 16 << 20;
    if template.len() + template.matches(url).count() * data_url.len() > MAX_BYTES {
        let message =
            "A header or footer is over 16 MiB with its images and fonts. Use smaller ones.";
        return Err(Failure::new(
            Category::ResourceLimit,
            "asset_limit",
            message,
        ));
    }
    Ok(template.replace(url, data_url))
}
