//! The tools. None calls an operation that returns a key or a signing secret.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use renderhook_service::{
    Error, ImageRequest, JobWithDownload, PdfRequest, RenderRequest, Result, Service,
    input::IdempotencyKey,
};
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    Assistant,
    tool::{
        Extra::{Optional, Required, Without},
        Tool,
    },
    webhook_tools::webhook_tools,
};

pub(crate) static ALL: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    [
        brand_tools(),
        template_tools(),
        render_tools(),
        webhook_tools(),
    ]
    .into_iter()
    .flatten()
    .collect()
});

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
            "add_brand_asset",
            "Add a logo (PNG, JPEG, WebP) or a font (WOFF2) to a brand kit. Designs use the first logo.",
            Required("brand_kit_id"),
            async |Assistant { service, account }, id, Upload { base64 }| {
                let file = BASE64_STANDARD.decode(base64.replace(['\r', '\n'], ""));
                let file = file.map_err(|_| {
                    Error::invalid_value("base64", "Send standard base64, with no data: prefix.")
                })?;
                service.set_brand_asset(&account, &id, None, &file).await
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
            "list_gallery",
            "List the ready-made designs: an invoice, a receipt, a certificate and a link-preview card.",
            Without,
            async |_, _, Nothing {}| Ok(json!({"data": renderhook_service::gallery()})),
        ),
        Tool::new(
            "get_gallery_design",
            "Read a ready-made design's source, data schema and sample data.",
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
            "add_template_version",
            "Give a template a new source and schema. Renders that name no version use it from then on.",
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
            "get_template",
            "Read a template's latest source and schema.",
            Required("template_id"),
            async |Assistant { service, account }, id, Nothing {}| {
                service.template(&account, &id).await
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

fn render_tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "render_pdf",
            "Make a PDF from html, html with data, or template_id with data. It may cost a credit. Check the job's status.",
            Optional("idempotency_key"),
            render::<PdfRequest>,
        ),
        Tool::new(
            "render_image",
            "Make a PNG, JPEG or WebP from the same input as render_pdf. It may cost a credit. Check the job's status.",
            Optional("idempotency_key"),
            render::<ImageRequest>,
        ),
        Tool::new(
            "get_render",
            "Read a PDF or image job, with a download link that lasts 15 minutes.",
            Required("job_id"),
            async |Assistant { service, account }, id, Nothing {}| {
                Ok(with_absolute_link(
                    &service,
                    service.render(&account, &id).await?,
                ))
            },
        ),
        Tool::new(
            "get_render_diagnostics",
            "Say why a job failed, and which images, fonts or stylesheets could not be loaded.",
            Required("job_id"),
            async |Assistant { service, account }, id, Nothing {}| {
                service.render_diagnostics(&account, &id).await
            },
        ),
    ]
}

async fn render<Request: Into<RenderRequest>>(
    assistant: Assistant,
    key: String,
    request: Request,
) -> Result<JobWithDownload> {
    let Assistant { service, account } = assistant;
    let key = (!key.is_empty())
        .then(|| IdempotencyKey::parse(key.as_bytes()))
        .transpose()?;
    Ok(with_absolute_link(
        &service,
        service
            .create_render(&account, request, key, || ())
            .await?
            .value,
    ))
}

/// An assistant hands the link to a person, and may not know where the server is.
fn with_absolute_link(service: &Service, mut job: JobWithDownload) -> JobWithDownload {
    if let Some(download) = &mut job.download {
        download.url.insert_str(0, &service.public_url());
    }
    job
}
