//! From HTML to the browser's PDF or screenshot.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::Page;
use crate::{ImageFormat, ImageOptions, Output, PdfOptions, Viewport, failure::Stop};

const DEFAULT_QUALITY: u32 = 80;

/// Animations jump to their end, so that a file does not depend on the moment of its capture.
macro_rules! still {
    () => {
        "*, ::before, ::after { animation-duration: 0s !important; animation-delay: 0s !important; \
         transition: none !important; caret-color: transparent !important }"
    };
}
const SCREENSHOT_STYLE: &str = still!();
/// Laying a page out for a screen that nobody sees would take a third of the time. Emulating print media lifts this.
macro_rules! unseen {
    () => {
        concat!(
            still!(),
            "@media screen { :root { display: none !important } }"
        )
    };
}
/// Chromium takes the orientation from an `@page` size even when it is told to ignore that size.
macro_rules! our_orientation {
    () => {
        "@page { size: auto !important }"
    };
}

/// These ask for things only once they are laid out. A miss costs a second printing, not a wrong file.
const SIGNS_OF_LATE_ASSETS: [&str; 4] = ["url(", "<iframe", "<object", "<embed"];

#[derive(Deserialize)]
struct File {
    data: String,
}

impl Page<'_> {
    pub async fn capture(&mut self, html: &str, output: &Output) -> Result<Vec<u8>, Stop> {
        self.set_viewport(output.viewport()).await?;
        self.set_transparent(matches!(output, Output::Image(image) if image.transparent))
            .await?;
        let file = match output {
            Output::Pdf { pdf, .. } => self.print(html, pdf).await?,
            Output::Image(image) => self.screenshot(html, image).await?,
        };
        BASE64_STANDARD
            .decode(file.data)
            .map_err(|error| Stop::Refused(error.to_string()))
    }

    async fn print(&mut self, html: &str, options: &PdfOptions) -> Result<File, Stop> {
        let paper = options
            .paper()
            .map_err(|error| Stop::Refused(error.to_string()))?;
        let [top, right, bottom, left] = paper.margins;
        let margins @ [header, footer] = &self.margin_templates(options).await?;
        let params = json!({
            "paperWidth": paper.width, "paperHeight": paper.height, "landscape": options.landscape == Some(true),
            "marginTop": top, "marginRight": right, "marginBottom": bottom, "marginLeft": left,
            "preferCSSPageSize": options.leaves_size_to_css(),
            "printBackground": options.print_background,
            "scale": options.scale,
            "displayHeaderFooter": options.shows_margins(), "headerTemplate": header, "footerTemplate": footer,
            // One page over the limit shows that the limit is passed, without drawing the rest.
            "pageRanges": format!("1-{}", self.limits.pages.saturating_add(1)),
            "generateTaggedPDF": false,
        });

        let lowercase = html.to_ascii_lowercase();
        let has_late_assets = SIGNS_OF_LATE_ASSETS
            .iter()
            .any(|sign| lowercase.contains(sign));
        drop(lowercase);
        self.set_print_media(has_late_assets || self.tab.runs_scripts)
            .await?;
        self.load(html, self.print_style(options)).await?;
        self.await_ready_signal().await?;
        self.hold_margin_fonts(margins).await?;
        loop {
            if self.tab.state.print_media || self.assets.loads() > 0 {
                self.set_print_media(true).await?;
                self.settle().await?;
            }
            if let Some(file) = self
                .try_capture("Printing the page", "Page.printToPDF", &params)
                .await?
            {
                return Ok(file);
            }
        }
    }

    async fn screenshot(&mut self, html: &str, options: &ImageOptions) -> Result<File, Stop> {
        let params = match options.format {
            ImageFormat::Png => json!({"format": "png", "optimizeForSpeed": true}),
            format => {
                json!({"format": format, "quality": options.quality.unwrap_or(DEFAULT_QUALITY)})
            }
        };
        self.set_print_media(false).await?;
        self.load(
            html,
            if self.tab.runs_scripts {
                ""
            } else {
                SCREENSHOT_STYLE
            },
        )
        .await?;
        self.await_ready_signal().await?;
        loop {
            self.settle().await?;
            if let Some(file) = self
                .try_capture("Drawing the page", "Page.captureScreenshot", &params)
                .await?
            {
                return Ok(file);
            }
        }
    }

    /// None if the page asked for another asset meanwhile, as one does for a font that only a page margin uses.
    async fn try_capture(
        &mut self,
        activity: &'static str,
        method: &str,
        params: &Value,
    ) -> Result<Option<File>, Stop> {
        self.require_assets()?;
        self.activity = activity;
        let loads = self.assets.loads();
        let file = self.call(method, params).await?;
        self.inspect().await?;
        self.require_assets()?;
        Ok((self.assets.loads() == loads).then_some(file))
    }

    /// A page with scripts gets no style that it could notice: it may measure itself, or wait for a transition.
    pub(super) fn print_style(&self, options: &PdfOptions) -> &'static str {
        match (self.tab.runs_scripts, options.landscape.is_some()) {
            (true, false) => "",
            (true, true) => our_orientation!(),
            (false, false) => unseen!(),
            (false, true) => concat!(unseen!(), our_orientation!()),
        }
    }

    async fn set_viewport(&mut self, viewport: Viewport) -> Result<(), Stop> {
        let Viewport {
            width,
            height,
            device_scale_factor: scale,
        } = viewport;
        let changed = self.tab.state.viewport.replace(viewport) != Some(viewport);
        let params =
            json!({"width": width, "height": height, "deviceScaleFactor": scale, "mobile": false});
        self.emulate(changed, "Emulation.setDeviceMetricsOverride", params)
            .await
    }

    async fn set_transparent(&mut self, transparent: bool) -> Result<(), Stop> {
        let changed =
            std::mem::replace(&mut self.tab.state.transparent, transparent) != transparent;
        let params = if transparent {
            json!({"color": {"r": 0, "g": 0, "b": 0, "a": 0}})
        } else {
            json!({})
        };
        self.emulate(
            changed,
            "Emulation.setDefaultBackgroundColorOverride",
            params,
        )
        .await
    }

    pub(super) async fn set_print_media(&mut self, print: bool) -> Result<(), Stop> {
        let changed = std::mem::replace(&mut self.tab.state.print_media, print) != print;
        self.emulate(
            changed,
            "Emulation.setEmulatedMedia",
            json!({"media": if print { "print" } else { "" }}),
        )
        .await
    }

    async fn emulate(&mut self, changed: bool, method: &str, params: Value) -> Result<(), Stop> {
        if changed {
            self.call::<IgnoredAny, _>(method, params).await?;
        }
        Ok(())
    }
}
