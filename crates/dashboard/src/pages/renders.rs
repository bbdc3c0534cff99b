//! Render jobs and their files.

use askama::Template;
use axum::{
    http::header::CONTENT_SECURITY_POLICY,
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use renderhook_api::{
    ApiResult,
    extract::{Path, Query, WantedRange},
    file_response,
};
use renderhook_model::{Credit, Job, JobId, JobOutput, JobStatus};
use renderhook_service::{Error, Explanation, ItemPage, RenderQuery};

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
        .page(name(job), &Details { job, explanation })?
        .with("renders.css");
    Ok(if job.status.is_live() {
        page.live()
    } else {
        page
    })
}

/// The best that a person knows it by.
fn name(job: &Job) -> &str {
    let template = job
        .template
        .as_ref()
        .and_then(|template| template.name.as_deref());
    job.reference
        .as_deref()
        .or(job.filename.as_deref())
        .or(template)
        .unwrap_or(format(job))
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

/// Made at the click, since one made with the page would expire while that stays open.
async fn download_link(visit: &Visit, id: &str) -> ApiResult<String> {
    Ok(visit
        .service
        .render(&visit.account, id)
        .await?
        .download
        .ok_or_else(Error::not_found)?
        .url)
}

async fn download(visit: Visit, Path(id): Path) -> ApiResult<Redirect> {
    Ok(Redirect::to(&download_link(&visit, &id).await?))
}

async fn preview(
    visit: Visit,
    Path(id): Path,
    WantedRange(range): WantedRange,
) -> ApiResult<impl IntoResponse> {
    let link = download_link(&visit, &id).await?;
    let token = link.rsplit('/').next().unwrap_or_default();
    Ok((
        [(CONTENT_SECURITY_POLICY, FILE_POLICY)],
        file_response(visit.service.download(token, range).await?, "inline"),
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
