//! Turns flags into the options of a render request. The server judges their values.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use renderhook_render::FileContent;
use serde_json::{Value, json};

use crate::cli::client::without_nulls;
use crate::cli::input;

const PAPERS: [&str; 11] = [
    "A0", "A1", "A2", "A3", "A4", "A5", "A6", "Letter", "Legal", "Ledger", "Tabloid",
];

#[derive(clap::Args)]
pub struct Options {
    /// The brand kit that a template gets as `brand`
    #[arg(long, value_name = "ID", requires = "data")]
    brand_kit: Option<String>,
    /// Your own name for the job, which its event repeats
    #[arg(long, value_name = "TEXT")]
    reference: Option<String>,
    /// Run the page's scripts
    #[arg(long)]
    javascript: bool,
    /// Render a page that has scripts without running them
    #[arg(long, conflicts_with = "javascript")]
    no_javascript: bool,
    /// Render the page as it is after a script has thrown, instead of failing
    #[arg(long)]
    ignore_script_errors: bool,
    /// Render without an asset that cannot be loaded, or a character that no font has, instead of failing
    #[arg(long)]
    ignore_missing_assets: bool,
    /// A JSON file with any other fields of the request, such as {"pdf": {"title": "Invoice"}}. Flags win
    #[arg(long, value_name = "FILE")]
    options: Option<PathBuf>,
    /// The paper size [default: the document's @page size, or A4]
    #[arg(long, value_name = "SIZE", value_parser = PAPERS, ignore_case = true, help_heading = "PDF")]
    paper: Option<String>,
    /// Turn the paper on its side
    #[arg(long, help_heading = "PDF")]
    landscape: bool,
    /// The margin on all four sides, such as 15mm
    #[arg(long, value_name = "LENGTH", help_heading = "PDF")]
    margin: Option<String>,
    /// Cut off content that is wider than the paper, instead of scaling it to fit
    #[arg(long, help_heading = "PDF")]
    clip: bool,
    /// A standard that the file must meet. May be repeated
    #[arg(long, value_name = "NAME", value_parser = ["pdf/a-2b", "pdf/a-3b", "pdf/ua-1"], value_delimiter = ',', help_heading = "PDF")]
    standard: Vec<String>,
    /// Add a structure tree, for screen readers
    #[arg(long, help_heading = "PDF")]
    tagged: bool,
    /// Add bookmarks from the headings
    #[arg(long, help_heading = "PDF")]
    outline: bool,
    /// Store this file inside the PDF. May be repeated
    #[arg(long, value_name = "FILE", help_heading = "PDF")]
    attach: Vec<PathBuf>,
    /// Add this PDF's pages at the end. May be repeated
    #[arg(long, value_name = "FILE", help_heading = "PDF")]
    append: Vec<PathBuf>,
    /// Make a Factur-X (ZUGFeRD) invoice with this XML. With --data, it is a template too
    #[arg(long, value_name = "FILE", help_heading = "PDF")]
    factur_x: Option<PathBuf>,
    /// Capture the whole height of the page
    #[arg(long, help_heading = "Image")]
    full_page: bool,
    /// Pixels in the file for each pixel of the layout, from 1 to 4
    #[arg(long, value_name = "FACTOR", help_heading = "Image")]
    device_scale_factor: Option<u32>,
    /// The width [default: 1280]
    #[arg(long, value_name = "PIXELS", help_heading = "Image")]
    width: Option<u32>,
    /// The height [default: 720]
    #[arg(long, value_name = "PIXELS", help_heading = "Image")]
    height: Option<u32>,
    /// The quality of a JPEG or WebP, from 1 to 100 [default: 80]
    #[arg(long, value_name = "N", help_heading = "Image")]
    quality: Option<u8>,
    /// Leave the background of a PNG or WebP transparent
    #[arg(long, help_heading = "Image")]
    transparent: bool,
}

impl Options {
    /// The route that makes a file of this name, and the request's options.
    pub fn for_file(&self, destination: &Path) -> Result<(&'static str, Value)> {
        let paper = self
            .paper
            .as_ref()
            .and_then(|given| PAPERS.iter().find(|name| name.eq_ignore_ascii_case(given)));
        let margin = &self.margin;
        let content = |file: &Path| anyhow::Ok(FileContent(input::bytes(file)?.into()));
        let appended = self
            .append
            .iter()
            .map(|file| Ok(json!({"content": content(file)?})));
        let attached = self.attach.iter().map(|file| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            Ok(json!({"name": name, "media_type": media_type(file), "content": content(file)?}))
        });
        let list = |items: Vec<Value>| (!items.is_empty()).then_some(items);
        let standards = list(self.standard.iter().map(|name| json!(name)).collect());
        let appended = list(appended.collect::<Result<_>>()?);
        let attached = list(attached.collect::<Result<_>>()?);
        let mut flags = without_nulls(json!({
            "brand_kit_id": self.brand_kit,
            "reference": self.reference,
            "javascript": {
                "mode": self.javascript.then_some("enabled").or(self.no_javascript.then_some("disabled")),
                "on_error": self.ignore_script_errors.then_some("ignore"),
            },
            "assets": {"on_error": self.ignore_missing_assets.then_some("ignore")},
            "pdf": {
                "format": paper,
                "standards": standards,
                "tagged": self.tagged.then_some(true),
                "outline": self.outline.then_some(true),
                "attachments": attached,
                "append": appended,
                "factur_x": {"xml": self.factur_x.as_deref().map(input::text).transpose()?},
                "overflow": self.clip.then_some("clip"),
                "landscape": self.landscape.then_some(true),
                "margins": {"top": margin, "right": margin, "bottom": margin, "left": margin},
            },
            "image": {
                "width": self.width,
                "height": self.height,
                "quality": self.quality,
                "device_scale_factor": self.device_scale_factor,
                "full_page": self.full_page.then_some(true),
                "transparent": self.transparent.then_some(true),
            },
        }));
        let route = match destination
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase()
            .as_str()
        {
            "pdf" => {
                ensure!(
                    flags["image"].is_null(),
                    "--width, --height, --quality, --transparent and --full-page are for images"
                );
                "pdf"
            }
            format @ ("png" | "jpg" | "jpeg" | "webp") => {
                ensure!(
                    flags["pdf"].is_null(),
                    "--paper, --landscape, --margin, --standard and the other flags under PDF in --help are for PDFs"
                );
                flags["image"]["format"] = format.replace("jpg", "jpeg").into();
                "image"
            }
            _ => bail!(
                "{} must end in .pdf, .png, .jpg or .webp, which chooses the format",
                destination.display()
            ),
        };
        let mut options = match &self.options {
            Some(file) => serde_json::from_str(input::json_object(file)?.get())?,
            None => json!({}),
        };
        overlay(&mut options, flags);
        Ok((route, options))
    }
}

fn media_type(file: &Path) -> &'static str {
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    match &*extension.to_lowercase() {
        "csv" => "text/csv",
        "jpg" | "jpeg" => "image/jpeg",
        "json" => "application/json",
        "ods" => "application/vnd.oasis.opendocument.spreadsheet",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "txt" => "text/plain",
        "xlsx" => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "xml" => "text/xml",
        _ => "application/octet-stream",
    }
}

fn overlay(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.into_iter()
                .for_each(|(name, value)| overlay(base.entry(name).or_insert(Value::Null), value));
        }
        (base, top) => *base = top,
    }
}
