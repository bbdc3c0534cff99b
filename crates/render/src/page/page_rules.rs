//! The size and margins of a document's pages, which its `@page` rules may set in place of the options.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::Page;
use crate::{PdfOptions, failure::RenderError, options::Paper};

pub(super) const PIXELS_PER_INCH: f64 = 96.0;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageRules {
    /// The unnamed kind of page comes first.
    pages: Vec<PageRule>,
    pub has_title: bool,
}

/// In CSS pixels, where the document gives a value.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageRule {
    name: String,
    width: Option<f64>,
    is_landscape: bool,
    /// Top, right, bottom, left.
    pub margins: [Option<f64>; 4],
}

impl Page<'_> {
    pub(super) async fn page_rules(&mut self) -> Result<PageRules, RenderError> {
        let fetched = self
            .assets
            .style_sheets()
            .map(|(_, css)| css)
            .filter(|css| css.contains("@page"));
        let fetched = json!(fetched.collect::<Vec<_>>());
        self.run(include_str!("scripts/page-rules.js"), fetched)
            .await
    }
}

impl PageRules {
    pub fn unnamed(self) -> PageRule {
        self.pages.into_iter().next().unwrap_or_default()
    }

    /// The width that content is laid out in, for each kind of page by its name.
    pub fn content_widths(&self, options: &PdfOptions, paper: &Paper) -> BTreeMap<&str, f64> {
        let content_width = |rule: &PageRule| {
            let margin =
                |side: usize| rule.margins[side].unwrap_or(paper.margins[side] * PIXELS_PER_INCH);
            ((rule.width(options, paper) - margin(1) - margin(3)) / options.scale).max(1.0)
        };
        self.pages
            .iter()
            .map(|rule| (&*rule.name, content_width(rule)))
            .collect()
    }
}

impl PageRule {
    /// Where the options name another paper, Chromium lays the page out at this width and then scales it to that paper.
    pub fn width(&self, options: &PdfOptions, paper: &Paper) -> f64 {
        match self.width {
            _ if options.landscape.is_some() => paper.width * PIXELS_PER_INCH,
            Some(width) => width,
            None if self.is_landscape => paper.width.max(paper.height) * PIXELS_PER_INCH,
            None => paper.width * PIXELS_PER_INCH,
        }
    }
}
