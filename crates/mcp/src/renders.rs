//! The tools that make files, one at a time and in batches.

use renderhook_model::{BatchSummary, JobOutput};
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

/// More would fill the assistant's context.
const MAX_LISTED_ROWS: usize = 200;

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
            async |Assistant { service, account }, _, Status { id }| match id.starts_with("batch_") {
                true => describe_batch(&service, service.batch(&account, &id).await?.summary).await,
                false => Ok(describe_job(&service, service.render(&account, &id).await?)),
            },
        )
        .with_preview(),
        Tool::new(
            "get_render_diagnostics",
            "Say why a job failed, and which images, fonts or stylesheets could not be loaded.",
            Required("job_id"),
            async |Assistant { service, account }, id, Nothing {}| service.render_diagnostics(&account, &id).await,
        ),
        Tool::new(
            "create_batch",
            "Render a saved template once for each row of data. Each file may cost a credit, so try one row with render \
             first. Follow it with get_status, which gives a link to the ZIP.",
            Optional("idempotency_key"),
            async |Assistant { service, account }, key, request| {
                let created = service.create_batch(&account, request, parse_key(&key)?).await?;
                describe_batch(&service, created.value).await
            },
        ),
        Tool::new(
            "retry_batch",
            "Render a batch's failed and cancelled rows again. Rows that succeeded are not charged again.",
            Required("batch_id"),
            async |Assistant { service, account }, id, Nothing {}| {
                describe_batch(&service, service.retry_batch(&account, &id).await?.summary).await
            },
        ),
        Tool::new(
            "cancel_batch",
            "Cancel a batch's queued rows. They cost nothing, and the files that were made stay.",
            Required("batch_id"),
            async |Assistant { service, account }, id, Nothing {}| {
                describe_batch(&service, service.cancel_batch(&account, &id).await?.summary).await
            },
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

/// A large batch lists only its first failed rows.
async fn describe_batch(service: &Service, summary: BatchSummary) -> Result<Value> {
    let mut batch = service.with_rows(summary).await?;
    if batch.rows.len() > MAX_LISTED_ROWS {
        batch.rows.retain(|row| row.error.is_some());
        batch.rows.truncate(MAX_LISTED_ROWS);
    }
    make_absolute(service, batch.archive_url.as_mut());
    for row in &mut batch.rows {
        make_absolute(service, row.download_url.as_mut());
    }
    let mut described = json!(batch);
    described["counts"] = json!(batch.counts);
    Ok(described)
}
