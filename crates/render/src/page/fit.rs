//! Brings into view what a reader could reach only by scrolling, as a file cannot be scrolled.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::{Page, function};
use crate::{Category, Failure, Output, failure::RenderError};

/// Smaller text cannot be read.
const SMALLEST_ZOOM: f64 = 0.4;
const TOO_WIDE_FOR_PAPER: &str = "The content is too wide for the paper, or for a box that scrolls: to fit, it would \
    have to shrink to under 40% of its size. Let it wrap, use pdf.landscape or larger paper, or set pdf.overflow to \
    \"clip\" to cut it off.";
const TOO_WIDE_FOR_IMAGE: &str = "The content is too wide for the image, or for a box that scrolls: to fit, it would \
    have to shrink to under 40% of its size. Let it wrap, raise image.width, or cut it off with overflow: hidden.";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fit {
    Unchanged,
    Changed,
    TooWide,
}

impl Page<'_> {
    /// `widths` has the width for each kind of page, by its name. Returns whether the page was changed.
    pub(super) async fn fit(
        &mut self,
        html: &str,
        widths: BTreeMap<&str, f64>,
    ) -> Result<bool, RenderError> {
        self.activity = "Fitting the page to its width";
        let is_printed = matches!(self.options.output, Output::Pdf { .. });
        let uses_window_width =
            has_vw_length(html) || (self.assets.style_sheets()).any(|(_, css)| has_vw_length(&css));
        let request = json!({
            "pageWidths": widths, "smallest": SMALLEST_ZOOM, "usesWindowWidth": uses_window_width, "isPrinted": is_printed,
        });
        let expression = format!(
            "{}({request}, {})",
            function(include_str!("scripts/fit-width.js")),
            function(include_str!("scripts/open-scroll-boxes.js")),
        );
        match self.evaluate(&expression, None).await? {
            Fit::Unchanged => Ok(false),
            Fit::Changed => Ok(true),
            Fit::TooWide => {
                let message = match is_printed {
                    true => TOO_WIDE_FOR_PAPER,
                    false => TOO_WIDE_FOR_IMAGE,
                };
                Err(Failure::new(Category::InvalidInput, "content_too_wide", message).into())
            }
        }
    }
}

fn has_vw_length(source: &str) -> bool {
    let follows_a_digit = |before: &str| {
        before
            .trim_end_matches(['d', 'l', 's'])
            .ends_with(|c: char| c.is_ascii_digit())
    };
    source
        .match_indices("vw")
        .any(|(index, _)| follows_a_digit(&source[..index]))
}
