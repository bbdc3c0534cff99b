use askama::Template;
use axum::{
    Json,
    http::header::CONTENT_SECURITY_POLICY,
    response::{Html, IntoResponse},
    routing::{get, post},
};
use renderhook_api::{
    ApiResult,
    extract::{JsonBody, Path, Query},
};
use renderhook_model::{BrandKit, TemplateSummary};
use renderhook_service::{
    ArchiveStatus, BrandKitQuery, Edit, EditorPatch, Error, MAX_TEMPLATE_REQUEST_BYTES,
    NewTemplate, TemplatePage, TemplatePatch, TemplateQuery,
};
use serde_json::{Value, json};

use super::{Routes, gallery::DOCUMENT_POLICY};
use crate::{
    done::Done,
    filters,
    frame::{Page, Visit},
};

const BLANK_SOURCE: &str = "<!doctype html>\n<style>\n  body { margin: 20mm; font-family: sans-serif; }\n</style>\n\
    <h1>Hello, {{ name | default(\"world\") }}</h1>\n";

pub fn routes() -> Routes {
    Routes::new()
        .route("/templates", get(list).post(create))
        .route("/templates/canvas", get(canvas))
        .route("/templates/{id}", get(edit).post(save))
        .route("/templates/{id}/archive", post(archive))
        .route("/templates/{id}/restore", post(restore))
        .route("/templates/{id}/erase", post(erase))
        .route(
            "/templates/{id}/versions/{version}/delete",
            post(delete_version),
        )
}

#[derive(Template)]
#[template(path = "templates.html")]
struct Templates {
    templates: TemplatePage,
    shows_archived: bool,
    search: String,
}

async fn list(visit: Visit, Query(query): Query<TemplateQuery>) -> ApiResult<Page> {
    let shows_archived = query.status == Some(ArchiveStatus::Archived);
    let search = query.q.clone().unwrap_or_default();
    let templates = visit.service.templates(&visit.account, query).await?;
    visit.page(
        "Templates",
        &Templates {
            templates,
            shows_archived,
            search,
        },
    )
}

async fn create(visit: Visit) -> ApiResult<Done> {
    let once = visit.once();
    once.run(async move {
        let blank = NewTemplate {
            source: BLANK_SOURCE.into(),
            ..NewTemplate::default()
        };
        let template = visit.service.create_template(&visit.account, blank).await?;
        Ok(Done::default().then_go(format!("/templates/{}", template.summary.id)))
    })
    .await
}

#[derive(Template)]
#[template(path = "editor.html")]
struct Editor {
    template: TemplateSummary,
    /// JSON for `editor.js`.
    state: String,
    kits: Vec<BrandKit>,
}

async fn edit(visit: Visit, Path(id): Path) -> ApiResult<Page> {
    let Visit { account, .. } = &visit;
    let state = visit.service.editor_state(account, &id).await?;
    let mut kits = visit
        .service
        .brand_kits(
            account,
            BrandKitQuery {
                limit: Some(100),
                ..BrandKitQuery::default()
            },
        )
        .await?
        .items;
    // The template's own kit is always on offer, even if it is archived, so that it is never dropped unasked.
    if let Some(id) = state.settings.brand_kit_id
        && kits.iter().all(|kit| kit.id != id)
    {
        kits.extend(visit.service.find_brand_kit(account, id).await?);
    }
    let json = serde_json::to_string(&state).map_err(Error::internal)?;
    let editor = Editor {
        template: state.template.summary,
        state: json,
        kits,
    };
    let title = editor.template.name.as_deref().unwrap_or("Untitled");
    Ok(visit
        .page(title, &editor)?
        .with("designs.css")
        .with_import_map()
        .with("editor.js"))
}

/// The editor puts each preview in a sandboxed frame inside this page, where it inherits this page's policy.
async fn canvas() -> impl IntoResponse {
    let page = "<!doctype html><style>body { margin: 0 } iframe { position: fixed; width: 100%; height: 100%; border: 0 }</style>";
    ([(CONTENT_SECURITY_POLICY, DOCUMENT_POLICY)], Html(page))
}

async fn save(
    visit: Visit,
    Path(id): Path,
    JsonBody(save): JsonBody<Edit<EditorPatch>, MAX_TEMPLATE_REQUEST_BYTES>,
) -> ApiResult<Json<Value>> {
    Ok(Json(
        json!({"version": visit.service.save_from_editor(&visit.account, &id, save).await?}),
    ))
}

async fn archive(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.archive_template(&visit.account, &id).await?;
    Ok(Done::say("The template is archived."))
}

async fn restore(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    let patch = TemplatePatch {
        archived: Some(false),
        ..TemplatePatch::default()
    };
    visit
        .service
        .update_template(&visit.account, &id, patch)
        .await?;
    Ok(Done::say("The template is restored.").then_go(format!("/templates/{id}")))
}

async fn erase(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.erase_template(&visit.account, &id).await?;
    Ok(Done::say("The template is erased."))
}

async fn delete_version(
    visit: Visit,
    Path((id, version)): Path<(String, String)>,
) -> ApiResult<Done> {
    visit
        .service
        .delete_template_version(&visit.account, &id, &version)
        .await?;
    Ok(Done::default())
}
