//! Readies a page for a tagged PDF, and checks in it what PDF/UA asks of an author.

use super::{Page, function};
use crate::{Failure, failure::RenderError, pdf::Fault};

/// Chromium tags only what it paints, and a table without its empty cells has its columns out of line. This colour
/// cannot be seen.
pub(super) const PAINT_EMPTY_CELLS: &str =
    ":where([data-renderhook-empty]) { background-color: #ffffff01; print-color-adjust: exact }";

impl Page<'_> {
    pub(super) async fn prepare_tags(&mut self, is_accessible: bool) -> Result<(), RenderError> {
        if is_accessible {
            // A style sheet may hide what would otherwise be a fault.
            self.load_assets().await?;
        }
        let prepare = format!(
            "{}({is_accessible})",
            function(include_str!("scripts/prepare-tags.js"))
        );
        let faults: Vec<Vec<String>> = self.evaluate_everywhere(|_, _| prepare.clone()).await?;
        let faults = faults.concat();
        if faults.is_empty() {
            return Ok(());
        }
        let message = format!("The document cannot meet pdf/ua-1. {}", faults.join(" "));
        Err(Failure::from(Fault::StandardNotMet(message)).into())
    }
}
