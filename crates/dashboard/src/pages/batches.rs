//! Batches: the upload of a file, and each batch's progress.

use askama::Template;
use axum::{
    response::Redirect,
    routing::{get, post},
};
use renderhook_api::{
    ApiResult,
    extract::{Path, Query},
};
use renderhook_model::{BatchState, BatchSummary, BrandKit, TemplateSummary};
use renderhook_service::{
    BatchProgress, BatchRowJob, BatchRowQuery, BrandKitQuery, Error, ItemPage, PageQuery,
    TemplateQuery,
};

use super::Routes;
use crate::{
    done::Done,
    filters,
    frame::{Page, Visit},
    wording::Badge,
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/batches", get(list))
        .route("/batches/{id}", get(show))
        .route("/batches/{id}/download", get(download))
        .route("/batches/{id}/cancel", post(cancel))
        .route("/batches/{id}/retry", post(retry))
}

#[derive(Template)]
#[template(path = "batches/list.html")]
struct List {
    batches: ItemPage<BatchProgress>,
    templates: Vec<TemplateSummary>,
    kits: Vec<BrandKit>,
}

async fn list(visit: Visit, Query(page): Query<PageQuery>) -> ApiResult<Page> {
    let templates = TemplateQuery {
        limit: Some(100),
        ..TemplateQuery::default()
    };
    let kits = BrandKitQuery {
        limit: Some(100),
        ..BrandKitQuery::default()
    };
    let list = List {
        batches: visit.service.batches(&visit.account, &page).await?,
        templates: visit
            .service
            .templates(&visit.account, templates)
            .await?
            .items,
        kits: visit.service.brand_kits(&visit.account, kits).await?.items,
    };
    Ok(visit
        .page("Batches", &list)?
        .with("designs.css")
        .with("batches.js")
        .live())
}

#[derive(Template)]
#[template(path = "batches/batch.html")]
struct Details<'a> {
    batch: &'a BatchSummary,
    failures: ItemPage<BatchRowJob>,
}

async fn show(
    visit: Visit,
    Path(id): Path,
    Query(PageQuery { cursor, limit }): Query<PageQuery>,
) -> ApiResult<Page> {
    let batch = &visit.service.batch(&visit.account, &id).await?.summary;
    let query = BatchRowQuery {
        failed: Some(true),
        cursor,
        limit,
    };
    let failures = visit.service.batch_rows(&visit.account, &id, query).await?;
    let page = visit
        .page(name(batch), &Details { batch, failures })?
        .with("designs.css");
    Ok(if batch.finished_at.is_none() {
        page.live()
    } else {
        page
    })
}

fn name(batch: &BatchSummary) -> &str {
    batch.template_name.as_deref().unwrap_or("Untitled")
}

fn state(batch: &BatchSummary) -> Badge {
    let (label, tone) = match batch.state {
        BatchState::Queued => ("Queued", "busy"),
        BatchState::Running => ("Running", "busy"),
        BatchState::Complete => ("Complete", "good"),
        BatchState::Partial => ("Partly made", "warn"),
        BatchState::Failed => ("Failed", "bad"),
        BatchState::Cancelled => ("Cancelled", ""),
    };
    Badge { label, tone }
}

/// The link is made at the click, since one made with the page would expire while that stays open.
async fn download(visit: Visit, Path(id): Path) -> ApiResult<Redirect> {
    let link = visit.service.batch(&visit.account, &id).await?.archive_url;
    Ok(Redirect::to(&link.ok_or_else(Error::not_found)?))
}

async fn cancel(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.cancel_batch(&visit.account, &id).await?;
    Ok(Done::say("The queued rows are cancelled."))
}

async fn retry(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.retry_batch(&visit.account, &id).await?;
    Ok(Done::say("The rows are queued again."))
}
