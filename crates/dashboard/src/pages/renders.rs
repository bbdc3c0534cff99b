//! Render jobs and their files.

use askama::Template;
use axum::{
    Json,
    http::header::CONTENT_SECURITY_POLICY,
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use renderhook_api::{
    ApiResult,
    extract::{Path, Query, WantedRange},
    file_response,
};
use renderhook_model::{Credit, FileNames, Job, JobId, JobOutput, JobStatus};
use renderhook_service::{ByteRange, DownloadedFile, Error, Explanation, ItemPage, RenderQuery};
use serde::Deserialize;

use super::{Routes, Search};
use crate::{
    done::Done,
    filters,
    frame::{Page, Visit},
    wording,
};

/// A file is a PDF or a bitmap, which our own pages may show and which loads nothing.
const FILE_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'";

pub fn routes() -> Routes {
    Routes::new()
        .route("/renders", get(list))
        .route("/renders/{id}", get(show))
        .route("/renders/{id}/explanation", get(explain))
        .route("/renders/{id}/preview", get(preview))
        .route("/renders/{id}/download", get(download))
        .route("/renders/{id}/cancel", post(cancel))
        .route("/renders/{id}/delete", post(delete))
}

#[derive(Template)]
#[template(path = "renders/list.html")]
struct List<'a> {
    search: &'a str,
    jobs: ItemPage<Job>,
}

async fn list(visit: Visit, Query(Search { q, cursor }): Query<Search>) -> ApiResult<Response> {
    let search = q.trim();
    if let Ok(id) = search.parse::<JobId>() {
        return Ok(Redirect::to(&format!("/renders/{id}")).into_response());
    }
    let query = RenderQuery {
        cursor,
        limit: Some(25),
        q: Some(search.into()),
    };
    let list = List {
        search,
        jobs: visit.service.renders(&visit.account, None, query).await?,
    };
    let page = visit.page("Renders", &list)?;
    // A search may read the whole history, so it is not repeated unasked.
    Ok(if search.is_empty() { page.live() } else { page }.into_response())
}

#[derive(Template)]
#[template(path = "renders/job.html")]
struct Details<'a> {
    job: &'a Job,
    explanation: Explanation,
}

async fn show(visit: Visit, Path(id): Path) -> ApiResult<Page> {
    let job = &visit.service.render(&visit.account, &id).await?.job;
    let explanation = visit
        .service
        .render_diagnostics(&visit.account, &id)
        .await?
        .explanation;
    let page = visit
        .page(title(job), &Details { job, explanation })?
        .with("renders.css");
    Ok(if job.status.is_live() {
        page.live()
    } else {
        page
    })
}

/// For the editor, when an export has failed.
async fn explain(visit: Visit, Path(id): Path) -> ApiResult<Json<Explanation>> {
    let diagnostics = visit
        .service
        .render_diagnostics(&visit.account, &id)
        .await?;
    Ok(Json(diagnostics.explanation))
}

/// The best that a person knows it by. A search finds each of these.
fn name(job: &Job) -> Option<&str> {
    let given = job.reference.as_deref().or(job.filename.as_deref());
    given.or(template_name(job))
}

fn template_name(job: &Job) -> Option<&str> {
    job.template.as_ref()?.name.as_deref()
}

fn title(job: &Job) -> &str {
    name(job).unwrap_or(format(job))
}

fn format(job: &Job) -> &'static str {
    match (
        job.id.output,
        job.artifact.as_ref().map(|artifact| &*artifact.media_type),
    ) {
        (JobOutput::Pdf, _) => "PDF",
        (_, Some("image/png")) => "PNG",
        (_, Some("image/jpeg")) => "JPEG",
        (_, Some("image/webp")) => "WebP",
        _ => "Image",
    }
}

/// Its link is made at the click, since one made with the page would expire while that stays open.
async fn open_file(
    visit: &Visit,
    id: &str,
    range: Option<ByteRange>,
) -> ApiResult<(Job, DownloadedFile)> {
    let found = visit.service.render(&visit.account, id).await?;
    let link = found.download.ok_or_else(Error::not_found)?.url;
    let token = link.rsplit('/').next().unwrap_or_default();
    Ok((found.job, visit.service.download(token, range).await?))
}

#[derive(Deserialize)]
struct DownloadName {
    name: Option<String>,
}

/// The API's `filename` is ASCII, but a file that is saved from here can be named in any script.
async fn download(
    visit: Visit,
    Path(id): Path,
    Query(DownloadName { name }): Query<DownloadName>,
    WantedRange(range): WantedRange,
) -> ApiResult<Response> {
    let (job, mut file) = open_file(&visit, &id, range).await?;
    let fallback = template_name(&job).filter(|_| job.filename.is_none());
    if let Some(name) = name.as_deref().or(fallback) {
        let extension = match format(&job) {
            "PNG" => "png",
            "JPEG" => "jpg",
            "WebP" => "webp",
            _ => "pdf",
        };
        file.filename = FileNames::new(extension, 1).assign(name, 0);
    }
    Ok(file_response(file, "attachment"))
}

async fn preview(
    visit: Visit,
    Path(id): Path,
    WantedRange(range): WantedRange,
) -> ApiResult<impl IntoResponse> {
    let (_, file) = open_file(&visit, &id, range).await?;
    Ok((
        [(CONTENT_SECURITY_POLICY, FILE_POLICY)],
        file_response(file, "inline"),
    ))
}

async fn cancel(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    Ok(Done::say(
        match visit
            .service
            .cancel_render(&visit.account, &id)
            .await?
            .job
            .status
        {
            JobStatus::Cancelled => "The render is cancelled.",
            _ => "The render had already ended.",
        },
    ))
}

async fn delete(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.delete_render(&visit.account, &id).await?;
    Ok(Done::say("The file is deleted."))
}
