//! The ready-made designs, as the API shows them.

use renderhook_model::JobOutput;
use renderhook_template::gallery::{self, Design};
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{Found, Result};

#[derive(Serialize, ToSchema)]
pub struct GalleryEntry {
    pub slug: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    /// What it is meant to become.
    pub output: JobOutput,
    /// Of one page, in pixels. A render in the design's own output needs no options for it.
    pub width: u32,
    pub height: u32,
}

#[derive(Serialize, ToSchema)]
pub struct GalleryDesign {
    #[serde(flatten)]
    pub entry: GalleryEntry,
    pub source: &'static str,
    #[schema(value_type = Object)]
    pub schema: Box<RawValue>,
    /// Save these with the source. For an e-invoice they hold the template of its XML.
    #[schema(required, value_type = Option<Object>)]
    pub options: Option<Box<RawValue>>,
    /// Data that satisfies the schema.
    #[schema(value_type = Object)]
    pub sample: Box<RawValue>,
}

fn entry(design: &Design) -> GalleryEntry {
    GalleryEntry {
        slug: design.slug,
        name: design.name,
        description: design.description,
        output: design.output,
        width: design.width,
        height: design.height,
    }
}

pub fn gallery() -> Vec<GalleryEntry> {
    gallery::DESIGNS.iter().map(entry).collect()
}

pub fn gallery_design(slug: &str) -> Result<GalleryDesign> {
    let design = gallery::find(slug).or_not_found()?;
    let json = |text| serde_json::from_str(text).expect("the gallery's files are JSON");
    Ok(GalleryDesign {
        entry: entry(design),
        source: design.source,
        schema: json(design.schema),
        options: design.xml.map(|xml| {
            let options = serde_json::json!({"pdf": {"factur_x": {"xml": xml}}});
            serde_json::value::to_raw_value(&options).expect("text serialises")
        }),
        sample: json(design.sample),
    })
}
