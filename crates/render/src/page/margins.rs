//! Headers and footers. Chromium draws them in a page that can load nothing and reports nothing, so they are first
//! loaded as a document. That measures them, and puts their assets through the same checks as any other. The assets
//! then go back in as `data:` URLs.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::{Page, Setup, page_rules::PIXELS_PER_INCH};
use crate::{
    Category, Failure, PdfOptions, Viewport, failure::RenderError, options::Paper, origin,
};

const PAGE_NUMBERS: &str = r#"<div style="width: 100%; font: 9px sans-serif; text-align: center">
    <span class="pageNumber"></span> / <span class="totalPages"></span></div>"#;
/// Chromium's own font size there is too small to see, and the address is a made-up one.
const DEFAULTS: &str =
    "<style>:where(#header, #footer) { font-size: 10px } .url { display: none !important }</style>";
const BACKGROUNDS: &str = "<style>:root { -webkit-print-color-adjust: exact }</style>";
/// Chromium would show the made-up address in its place.
const NO_TITLE: &str =
    "<style>.title:is(span, div, p):not(:has(*)) { display: none !important }</style>";
/// The document's own `@page` size is not known yet, so heights are measured for these widths too.
const USUAL_WIDTHS: [f64; 8] = [200.0, 300.0, 396.0, 559.0, 793.0, 816.0, 1056.0, 1587.0];
/// Between a header or footer and the page's content.
const GAP_PIXELS: f64 = 8.0;
const MAX_INLINED_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct MarginTemplates {
    source: [String; 2],
    widths: Vec<f64>,
    /// The header and the footer.
    prepared: [Template; 2],
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Template {
    html: String,
    /// From the edge of the paper, for each of the widths.
    heights: Vec<f64>,
    has_frame: bool,
}

impl Page<'_> {
    /// `None` if the PDF is to have neither.
    pub(super) async fn margin_templates(
        &mut self,
        options: &PdfOptions,
        paper: &Paper,
    ) -> Result<Option<MarginTemplates>, RenderError> {
        if !options.shows_margins() {
            return Ok(None);
        }
        let source = match [&options.header_template, &options.footer_template] {
            [None, None] => [String::new(), PAGE_NUMBERS.into()],
            given => given.map(|html| html.clone().unwrap_or_default()),
        };
        let paper_width = paper.width * PIXELS_PER_INCH;
        let widths = [&[paper_width], &USUAL_WIDTHS[..]].concat();
        if let Some(known) = self
            .tab
            .state
            .margins
            .as_ref()
            .filter(|known| known.source == source && known.widths == widths)
        {
            return Ok(Some(known.clone()));
        }

        let setup = Setup {
            viewport: Some(Viewport {
                width: paper_width.min(2560.0) as u32,
                ..Viewport::default()
            }),
            print_media: true,
            ..Setup::default()
        };
        self.load(&[include_str!("margins.html"), DEFAULTS].concat(), &setup)
            .await?;
        self.run::<()>(include_str!("scripts/place-margins.js"), json!(source))
            .await?;
        self.load_assets().await?;
        self.inspect().await?;
        let css: BTreeMap<_, _> = self.assets.style_sheets().collect();
        let request = json!({"widths": widths, "css": css});
        let mut prepared: [Template; 2] = self
            .run(include_str!("scripts/read-margins.js"), request)
            .await?;
        self.inline_assets(&mut prepared)?;
        self.require_no_problems()?;

        let templates = MarginTemplates {
            source,
            widths,
            prepared,
        };
        if self.assets.requests() == 0 && !self.assets.problems.any() {
            self.tab.state.margins = Some(templates.clone());
        }
        Ok(Some(templates))
    }

    fn inline_assets(&mut self, templates: &mut [Template; 2]) -> Result<(), Failure> {
        if templates.iter().any(|template| template.has_frame) {
            self.assets.problems.unavailable(
                "iframe",
                "A header or footer cannot show a frame or an embedded object.",
            );
        }
        for (url, data_url) in self.assets.as_data_urls() {
            let escaped = url.replace('&', "&amp;");
            let without_scheme = |url: &str| url.trim_start_matches("https:").to_owned();
            let spellings = [
                escaped.clone(),
                url.clone(),
                without_scheme(&escaped),
                without_scheme(&url),
            ];
            let mut spellings = spellings
                .map(|spelling| (spelling, data_url.as_str()))
                .to_vec();
            // CSS names one of the request's own files by its path.
            let in_css = format!("url({data_url})");
            if let Some(path) = origin::relative_part(&url) {
                for quote in ["", "'", "\"", "&quot;"] {
                    for folder in ["", "./", "/"] {
                        spellings.push((format!("url({quote}{folder}{path}{quote})"), &in_css));
                    }
                }
            }
            let mut is_named = false;
            for template in templates.iter_mut() {
                for (spelling, inlined) in &spellings {
                    let count = template.html.matches(spelling).count();
                    // One asset named many times would otherwise multiply without bound.
                    if template.html.len() + count * inlined.len() > MAX_INLINED_BYTES {
                        let message = "A header or footer is over 16 MiB with its images and fonts. Use smaller ones.";
                        return Err(Failure::new(
                            Category::ResourceLimit,
                            "asset_limit",
                            message,
                        ));
                    }
                    is_named |= count > 0;
                    template.html = template.html.replace(spelling, inlined);
                }
            }
            if !is_named {
                let reason = "In a header or footer, CSS must give each asset's address in full, and may not use @import.";
                self.assets.problems.unavailable(&url, reason);
            }
        }
        Ok(())
    }

    /// Grows each margin that has something to hold and no size, in the options or in the loaded document.
    /// Returns the header and the footer, ready for Chromium.
    pub(super) async fn make_room(
        &mut self,
        templates: &MarginTemplates,
        options: &PdfOptions,
        paper: &mut Paper,
    ) -> Result<[String; 2], RenderError> {
        let rules = self.page_rules().await?;
        let has_title = rules.has_title;
        let rule = rules.unnamed();
        let width = rule.width(options, paper);
        let sides = [
            (0, "top", &options.margins.top),
            (2, "bottom", &options.margins.bottom),
        ];
        for (template, (index, side, given)) in templates.prepared.iter().zip(sides) {
            let css_margin = rule.margins[index];
            if given.is_some()
                || template.html.trim().is_empty()
                || css_margin.is_some_and(|margin| margin > 0.0)
            {
                continue;
            }
            let height = template.height_at(width, &templates.widths) + GAP_PIXELS;
            paper.margins[index] = height / PIXELS_PER_INCH;
            if css_margin.is_some() {
                let grown = format!("@page {{ margin-{side}: {height}px !important }}");
                self.change_setup(|setup| setup.style += &grown).await?;
            }
        }
        if !paper.has_content_area() {
            let message = "The header and the footer leave no room on the page. Make them smaller, or give pdf.margins.";
            return Err(Failure::new(Category::InvalidInput, "invalid_option", message).into());
        }

        let [header, footer] = &templates.prepared;
        let both = format!("{}{}", header.html, footer.html);
        // Chromium does not wait for a margin's fonts, so it draws only with those that the page's process has in memory.
        if both.to_ascii_lowercase().contains("@font-face") {
            self.run::<()>(include_str!("scripts/hold-fonts.js"), both.into())
                .await?;
        }
        let styles = [
            (true, DEFAULTS),
            (options.print_background, BACKGROUNDS),
            (!has_title, NO_TITLE),
        ];
        let styles: String = styles
            .iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, style)| *style)
            .collect();
        // Neither is left empty, which Chromium would fill with the date and the address.
        Ok([header, footer].map(|template| format!("{styles}{}", template.html)))
    }
}

impl Template {
    /// The greater of the heights at the nearest widths on either side: text wraps on narrow paper, and a banner grows on wide.
    fn height_at(&self, width: f64, widths: &[f64]) -> f64 {
        let measured = || widths.iter().zip(&self.heights);
        let narrower = measured()
            .filter(|(other, _)| **other <= width + 1.0)
            .max_by(|a, b| a.0.total_cmp(b.0));
        let wider = measured()
            .filter(|(other, _)| **other >= width - 1.0)
            .min_by(|a, b| a.0.total_cmp(b.0));
        [narrower, wider]
            .into_iter()
            .flatten()
            .map(|(_, height)| *height)
            .fold(0.0, f64::max)
    }
}
