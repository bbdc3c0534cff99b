//! Prints a page, with room for its header and footer and with nothing cut off at the paper's edge.

use serde_json::{Value, json};

use super::{
    Page, Setup,
    capture::{MAX_CAPTURES, keeps_loading},
    page_rules::PIXELS_PER_INCH,
    setup::NO_ANIMATION,
    tagging::PAINT_EMPTY_CELLS,
};
use crate::{
    Failure, Overflow, PdfOptions, Viewport,
    failure::RenderError,
    options::Paper,
    pdf::{Fault, Pdf},
    renderer::off_thread,
};

/// Laying a page out for a screen that nobody sees would take a third of the time. Emulating print media lifts this.
const NO_SCREEN_LAYOUT: &str = "@media screen { :root { display: none !important } }";
/// Chromium takes the orientation from an `@page` size even when it is told to ignore that size.
const OUR_ORIENTATION: &str = "@page { size: auto !important }";
/// These load or start only once they are laid out.
const NEED_LAYOUT: [&str; 7] = [
    "url(",
    "<iframe",
    "<object",
    "<embed",
    "<animate",
    "<set",
    "shadowrootmode",
];
/// A larger window only costs memory: no style sheet tells such widths apart.
const MAX_WINDOW_PIXELS: f64 = 2560.0;

impl Page<'_> {
    pub(super) async fn print(
        &mut self,
        address: Option<&str>,
        html: &str,
        options: &PdfOptions,
        viewport: Viewport,
    ) -> Result<Pdf, RenderError> {
        let mut paper = options
            .paper()
            .map_err(|error| RenderError::Protocol(error.to_string()))?;
        let templates = self.margin_templates(options, &paper).await?;
        let paper_window = window_like(&paper, options.scale, viewport);

        let runs_scripts = self.tab.runs_scripts;
        let lowercase = html.to_ascii_lowercase();
        let needs_layout = NEED_LAYOUT.iter().any(|sign| lowercase.contains(sign));
        drop(lowercase);
        // A page with scripts gets no style that it could notice, as it may measure itself.
        let rules = [
            (!runs_scripts, NO_ANIMATION),
            (!runs_scripts, NO_SCREEN_LAYOUT),
            (options.landscape.is_some(), OUR_ORIENTATION),
            (options.is_tagged(), PAINT_EMPTY_CELLS),
        ];
        let setup = Setup {
            viewport: Some(if runs_scripts { viewport } else { paper_window }),
            print_media: runs_scripts || needs_layout || options.is_accessible(),
            transparent: false,
            style: rules
                .iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, rule)| *rule)
                .collect(),
        };
        self.load_at(address, html, &setup).await?;
        self.finish_scripts(true).await?;
        if address.is_some() {
            self.run::<()>(include_str!("scripts/hide-address.js"), Value::Null)
                .await?;
        }
        if options.is_tagged() {
            self.prepare_tags(options.is_accessible()).await?;
        }

        let margins = match &templates {
            Some(templates) => Some(self.make_room(templates, options, &mut paper).await?),
            None => None,
        };
        let params = print_params(options, &paper, margins, self.limits.pages);
        let mut pdf = self.print_whole(&params, paper_window).await?;
        // A header is drawn at full size whatever becomes of the page, and a right-to-left page is never shrunk, so
        // with those the file shows no sign of an overflow. Nor does it of what a box has scrolled out of view.
        let hides_overflow = templates.is_some() || self.is_right_to_left || self.may_scroll;
        if options.overflow == Overflow::Fit
            && (hides_overflow || pdf.may_overflow(options.scale))
            && self
                .fit_to_paper(html, options, &paper, paper_window)
                .await?
        {
            pdf = self.print_whole(&params, paper_window).await?;
        }
        if pdf.page_count() > self.limits.pages as usize {
            return Err(Failure::from(Fault::TooManyPages(self.limits.pages)).into());
        }
        Ok(pdf)
    }

    /// Whether the page has no layout until it is printed.
    pub(super) fn is_hidden(&self) -> bool {
        let setup = &self.tab.state.setup;
        !setup.print_media && setup.style.contains(NO_SCREEN_LAYOUT)
    }

    /// Prints until printing makes the page ask for nothing more.
    async fn print_whole(
        &mut self,
        params: &Value,
        paper_window: Viewport,
    ) -> Result<Pdf, RenderError> {
        if !self.is_hidden() || self.assets.loads() > 0 {
            self.change_setup(|setup| setup.print_media = true).await?;
            self.load_assets().await?;
        }
        for _ in 0..MAX_CAPTURES {
            if let Some(bytes) = self
                .try_capture("Printing the page", "Page.printToPDF", params)
                .await?
            {
                return Ok(off_thread(|| Pdf::parse(bytes)).await?);
            }
            self.lay_out_like_paper(paper_window).await?;
        }
        Err(keeps_loading())
    }

    /// The page then makes the same choices, such as among a picture's sources, that it makes when it is printed.
    async fn lay_out_like_paper(&mut self, paper_window: Viewport) -> Result<(), RenderError> {
        self.change_setup(|setup| {
            setup.print_media = true;
            setup.viewport = Some(paper_window);
        })
        .await?;
        self.load_assets().await
    }

    /// Changes the page if printing it as it is would cut content off. Returns whether it did.
    async fn fit_to_paper(
        &mut self,
        html: &str,
        options: &PdfOptions,
        paper: &Paper,
        paper_window: Viewport,
    ) -> Result<bool, RenderError> {
        self.lay_out_like_paper(paper_window).await?;
        let rules = self.page_rules().await?;
        self.fit(html, rules.content_widths(options, paper)).await
    }
}

/// A window of the size that media queries see in print.
fn window_like(paper: &Paper, scale: f64, viewport: Viewport) -> Viewport {
    let pixels = |inches: f64| {
        (inches * PIXELS_PER_INCH / scale)
            .round()
            .clamp(1.0, MAX_WINDOW_PIXELS) as u32
    };
    let [width, height] = paper.content_size().map(pixels);
    Viewport {
        width,
        height,
        ..viewport
    }
}

fn print_params(
    options: &PdfOptions,
    paper: &Paper,
    margins: Option<[String; 2]>,
    max_pages: u32,
) -> Value {
    let [top, right, bottom, left] = paper.margins;
    let shows_margins = margins.is_some();
    let [header, footer] = margins.unwrap_or_default();
    json!({
        "paperWidth": paper.width, "paperHeight": paper.height,
        "marginTop": top, "marginRight": right, "marginBottom": bottom, "marginLeft": left,
        "preferCSSPageSize": options.leaves_size_to_css(),
        "printBackground": options.print_background,
        "scale": options.scale,
        "displayHeaderFooter": shows_margins, "headerTemplate": header, "footerTemplate": footer,
        // One page over the limit shows that the limit is passed, without drawing the rest.
        "pageRanges": format!("1-{}", max_pages.saturating_add(1)),
        "generateTaggedPDF": options.is_tagged(), "generateDocumentOutline": options.outline,
    })
}
