//! The tools that make files, one at a time and in batches.

use renderhook_model::JobOutput;
use renderhook_service::{
    ImageRequest, JobWithDownload, PdfRequest, RenderRequest, Result, Service,
    input::{IdempotencyKey, parse_json},
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{RefOr, Schema, schema::AnyOfBuilder},
};

use crate::{
    Assistant,
    tool::{
        Extra::{Optional, Required, Without},
        Tool,
    },
    tools::Nothing,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Render {
    output: JobOutput,
    #[schema(value_type = EitherRequest)]
    request: Box<RawValue>,
}

/// The schema of a request for either output.
struct EitherRequest;

impl PartialSchema for EitherRequest {
    fn schema() -> RefOr<Schema> {
        let either = AnyOfBuilder::new()
            .item(PdfRequest::schema())
            .item(ImageRequest::schema());
        let description =
            "The body of POST /v1/pdf, or of POST /v1/image, which also needs image.format.";
        Schema::AnyOf(either.description(Some(description)).build()).into()
    }
}

impl ToSchema for EitherRequest {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        PdfRequest::schemas(schemas);
        ImageRequest::schemas(schemas);
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Status {
    /// Of a PDF job, an image job or a batch.
    #[serde(alias = "job_id", alias = "batch_id")]
    id: String,
}

pub(crate) fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "render",
            "Make a PDF or an image from html, html with data, or template_id with data. It may cost a credit. Check the \
             job's status. A finished job comes with a small picture of the image, or of the PDF's first page: look at it.",
            Optional("idempotency_key"),
            render,
        )
        .with_preview(),
        Tool::new(
            "get_status",
            "Read a job or a batch, with download links that last 15 minutes. A finished job comes with a small picture.",
            Without,
            async |Assistant { service, account }, _, Status { id }| Ok(describe_job(&service, service.render(&account, &id).await?)),
        )
        .with_preview(),
        Tool::new(
            "get_render_diagnostics",
            "Say why a job failed, and which images, fonts or stylesheets could not be loaded.",
            Required("job_id"),
            async |Assistant { service, account }, id, Nothing {}| service.render_diagnostics(&account, &id).await,
        ),
    ]
}

fn parse_key(key: &str) -> Result<Option<IdempotencyKey>> {
    (!key.is_empty())
        .then(|| IdempotencyKey::parse(key.as_bytes()))
        .transpose()
}

async fn render(
    Assistant { service, account }: Assistant,
    key: String,
    Render { output, request }: Render,
) -> Result<Value> {
    let body = request.get().as_bytes();
    let request: RenderRequest = match output {
        JobOutput::Pdf => parse_json::<PdfRequest>(body)?.into(),
        JobOutput::Image => parse_json::<ImageRequest>(body)?.into(),
    };
    let created = service
        .create_render(&account, request, parse_key(&key)?, || ())
        .await?;
    Ok(describe_job(&service, created.value))
}

/// An assistant hands a link to a person, and may not know where the server is.
fn make_absolute(service: &Service, link: Option<&mut String>) {
    if let Some(link) = link {
        link.insert_str(0, &service.public_url());
    }
}

fn describe_job(service: &Service, mut job: JobWithDownload) -> Value {
    make_absolute(
        service,
        job.download.as_mut().map(|download| &mut download.url),
    );
    json!(job)
}
