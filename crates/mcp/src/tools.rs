//! The tools. None calls an operation that returns a key or a signing secret.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use renderhook_service::{Error, Result};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    Assistant, renders,
    tool::{
        Extra::{Required, Without},
        Tool,
    },
    webhook_tools::webhook_tools,
};

pub(crate) static ALL: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    [
        brand_tools(),
        template_tools(),
        renders::tools(),
        webhook_tools(),
    ]
    .into_iter()
    .flatten()
    .collect()
});

/// The message for a call to a tool that is not in [`ALL`].
pub(crate) fn why_missing(name: &str) -> &'static str {
    match name {
        "create_template" | "edit_template" | "publish_template" | "cancel_template_message" => {
            "Renderhook does not support AI template builds. Write the template yourself, and call save_template."
        }
        _ => "There is no such tool. See tools/list.",
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Upload {
    /// The file's bytes in base64.
    base64: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BrandUpload {
    /// The file's bytes in base64.
    base64: String,
    /// The logo or font to replace. Without it, the file is added.
    asset_id: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Version {
    /// The latest if left out.
    version: Option<u32>,
}

fn decode(base64: &str) -> Result<Vec<u8>> {
    let file = BASE64_STANDARD.decode(base64.replace(['\r', '\n'], ""));
    file.map_err(|_| Error::invalid_value("base64", "Send standard base64, with no data: prefix."))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Naming {
    /// The design's own if left out.
    name: Option<String>,
}

fn brand_tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "create_brand_kit",
            "Set up a brand: its name, colours and tone.",
            Without,
            async |Assistant { service, account }, _, kit| {
                service.create_brand_kit(&account, kit).await
            },
        ),
        Tool::new(
            "set_brand_asset",
            "Add or replace a brand kit's logo (PNG, JPEG, WebP, SVG) or font (WOFF2, TTF, OTF). Designs use the first logo.",
            Required("brand_kit_id"),
            async |Assistant { service, account }, id, BrandUpload { base64, asset_id }| {
                service
                    .set_brand_asset(&account, &id, asset_id.as_deref(), &decode(&base64)?)
                    .await
            },
        ),
        Tool::new(
            "upload_image",
            "Store a PNG, JPEG, WebP or SVG. Use the reference that it returns as an image's URL, in HTML or in data.",
            Without,
            async |Assistant { service, account }, _, Upload { base64 }| {
                service.add_image_asset(&account, &decode(&base64)?).await
            },
        ),
        Tool::new(
            "update_brand_kit",
            "Change a brand kit's name, colours or tone.",
            Required("brand_kit_id"),
            async |Assistant { service, account }, id, patch| {
                service.update_brand_kit(&account, &id, patch).await
            },
        ),
        Tool::new(
            "list_brand_kits",
            "List brand kits, with their colours, tone and files.",
            Without,
            async |Assistant { service, account }, _, query| {
                service.brand_kits(&account, query).await
            },
        ),
    ]
}

fn template_tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "list_gallery_templates",
            "List the ready-made designs: an invoice, a Factur-X e-invoice, a receipt, a certificate and a link-preview card.",
            Without,
            async |_, _, Nothing {}| Ok(json!({"data": renderhook_service::gallery()})),
        ),
        Tool::new(
            "get_gallery_template",
            "Read a ready-made design's source, data schema, render options and sample data.",
            Required("slug"),
            async |_, slug, Nothing {}| renderhook_service::gallery_design(&slug),
        ),
        Tool::new(
            "use_gallery_design",
            "Save a ready-made design as a template. The result's schema says what data a render needs.",
            Required("slug"),
            async |Assistant { service, account }, slug, Naming { name }| {
                service.copy_design(&account, &slug, name).await
            },
        ),
        Tool::new(
            "save_template",
            "Save a new template.",
            Without,
            async |Assistant { service, account }, _, template| {
                service.create_template(&account, template).await
            },
        ),
        Tool::new(
            "save_template_version",
            "Give a template a new source, schema and options; send the schema again, as only the options are inherited. Renders that name no version use it from then on.",
            Required("template_id"),
            async |Assistant { service, account }, id, content| {
                service.add_template_version(&account, &id, content).await
            },
        ),
        Tool::new(
            "list_templates",
            "List saved templates, newest first.",
            Without,
            async |Assistant { service, account }, _, query| {
                service.templates(&account, query).await
            },
        ),
        Tool::new(
            "get_template_version",
            "Read a template's source, schema and options.",
            Required("template_id"),
            async |Assistant { service, account }, id, Version { version }| {
                let version = match version {
                    Some(number) => number.into(),
                    None => {
                        service
                            .template(&account, &id)
                            .await?
                            .summary
                            .latest_version
                    }
                };
                service
                    .template_version(&account, &id, &version.to_string())
                    .await
            },
        ),
        Tool::new(
            "preview_template",
            "Try a source with data, free of charge. Gives the HTML, with brand files as short references, or the fault.",
            Without,
            async |Assistant { service, account }, _, preview| {
                service.preview_without_files(&account, preview).await
            },
        ),
    ]
}
