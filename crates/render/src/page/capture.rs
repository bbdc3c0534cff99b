//! From HTML to the browser's screenshot or PDF.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Page, Setup, setup::NO_ANIMATION};
use crate::{
    Category, Failure, ImageFormat, ImageOptions, Output, Viewport, failure::RenderError, pdf::Pdf,
};

const DEFAULT_QUALITY: u32 = 80;
const MAX_FULL_PAGE_HEIGHT: u32 = 16_384;
/// Each capture but the last has made the page ask for something more.
pub(super) const MAX_CAPTURES: usize = 8;

pub(crate) enum Capture {
    Pdf(Box<Pdf>),
    Image(Bytes),
}

#[derive(Deserialize)]
struct File {
    data: String,
}

impl Page<'_> {
    pub async fn capture(&mut self, html: &str) -> Result<Capture, RenderError> {
        let fetched = self.fetch_page().await?;
        let address = fetched.as_ref().map(|page| &*page.address);
        let html = fetched.as_ref().map_or(html, |page| &page.html);
        match &self.options.output {
            Output::Pdf { pdf, viewport } => Ok(Capture::Pdf(Box::new(
                self.print(address, html, pdf, *viewport).await?,
            ))),
            Output::Image(image) => self
                .screenshot(address, html, image)
                .await
                .map(Capture::Image),
        }
    }

    async fn screenshot(
        &mut self,
        address: Option<&str>,
        html: &str,
        options: &ImageOptions,
    ) -> Result<Bytes, RenderError> {
        let mut params = match options.format {
            ImageFormat::Png => json!({"format": "png", "optimizeForSpeed": true}),
            format => {
                json!({"format": format, "quality": options.quality.unwrap_or(DEFAULT_QUALITY)})
            }
        };
        let setup = Setup {
            viewport: Some(Viewport {
                width: options.size().0,
                height: options.size().1,
                device_scale_factor: options.scale().into(),
            }),
            print_media: false,
            transparent: options.transparent,
            style: if self.tab.runs_scripts {
                ""
            } else {
                NO_ANIMATION
            }
            .into(),
        };
        self.load_at(address, html, &setup).await?;
        self.finish_scripts(options.full_page).await?;
        if options.full_page {
            self.load_assets().await?;
            self.fit(html, [("", options.size().0.into())].into())
                .await?;
        }
        for _ in 0..MAX_CAPTURES {
            self.load_assets().await?;
            if options.full_page {
                let height = self.full_height(options).await?;
                params["captureBeyondViewport"] = true.into();
                params["clip"] = json!({"x": 0, "y": 0, "width": options.size().0, "height": height, "scale": 1});
            }
            if let Some(file) = self
                .try_capture("Drawing the page", "Page.captureScreenshot", &params)
                .await?
            {
                return Ok(file);
            }
        }
        Err(keeps_loading())
    }

    async fn full_height(&mut self, options: &ImageOptions) -> Result<u32, RenderError> {
        let metrics: Value = self.call("Page.getLayoutMetrics", json!({})).await?;
        let height = metrics["cssContentSize"]["height"]
            .as_f64()
            .ok_or_else(|| RenderError::Protocol("the page has no height".into()))?;
        let height = options.size().1.max(height.ceil() as u32);
        // The format itself allows a WebP one pixel less.
        let limit = MAX_FULL_PAGE_HEIGHT - u32::from(options.format == ImageFormat::Webp);
        let limit = limit / options.scale();
        if height > limit {
            let message = format!(
                "The page is {height} px high, and an image may be {limit} px. Shorten the page, or make a PDF of it."
            );
            return Err(Failure::new(Category::ResourceLimit, "page_too_tall", message).into());
        }
        Ok(height)
    }

    /// `None` if the page asked for another asset meanwhile, as one does for a font that only a page margin uses.
    pub(super) async fn try_capture(
        &mut self,
        activity: &'static str,
        method: &str,
        params: &Value,
    ) -> Result<Option<Bytes>, RenderError> {
        self.require_no_problems()?;
        self.activity = activity;
        let loads = self.assets.loads();
        let file: File = self.call(method, params).await?;
        self.inspect().await?;
        if self.assets.loads() != loads {
            return Ok(None);
        }
        self.require_no_problems()?;
        let bytes = BASE64_STANDARD
            .decode(file.data)
            .map_err(|error| RenderError::Protocol(error.to_string()))?;
        Ok(Some(bytes.into()))
    }
}

pub(super) fn keeps_loading() -> RenderError {
    let message =
        "The page asks for more assets each time that it is captured, so it is never whole.";
    Failure::new(Category::ResourceLimit, "asset_limit", message).into()
}
