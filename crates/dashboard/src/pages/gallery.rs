use askama::Template;
use axum::{
    http::header::CONTENT_SECURITY_POLICY,
    response::{Html, IntoResponse},
    routing::{get, post},
};
use renderhook_api::{ApiResult, extract::Path};
use renderhook_model::JobOutput;
use renderhook_service::{GalleryEntry, PreviewRequest, gallery, gallery_design};

use super::Routes;
use crate::{
    done::Done,
    frame::{Page, Visit},
};

/// For a frame that shows a document: its own styles and embedded files, but no script and no request.
pub const DOCUMENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; \
    form-action 'none'; base-uri 'none'; frame-ancestors 'self'";

pub fn routes() -> Routes {
    Routes::new()
        .route("/gallery", get(list))
        .route("/gallery/{slug}/sample", get(sample))
        .route("/gallery/{slug}/use", post(copy))
}

#[derive(Template)]
#[template(path = "gallery.html")]
struct Gallery {
    designs: Vec<GalleryEntry>,
}

async fn list(visit: Visit) -> ApiResult<Page> {
    Ok(visit
        .page("Gallery", &Gallery { designs: gallery() })?
        .with("designs.css")
        .with("sheets.js"))
}

async fn sample(visit: Visit, Path(slug): Path) -> ApiResult<impl IntoResponse> {
    let design = gallery_design(&slug)?;
    let request = PreviewRequest {
        source: design.source.into(),
        data: design.sample,
        schema: None,
        brand_kit_id: None,
    };
    Ok((
        [(CONTENT_SECURITY_POLICY, DOCUMENT_POLICY)],
        Html(visit.service.preview(&visit.account, request).await?.html),
    ))
}

async fn copy(visit: Visit, Path(slug): Path) -> ApiResult<Done> {
    let once = visit.once();
    once.run(async move {
        let template = visit
            .service
            .copy_design(&visit.account, &slug, None)
            .await?;
        Ok(Done::say("This copy is yours to change.")
            .then_go(format!("/templates/{}", template.summary.id)))
    })
    .await
}
