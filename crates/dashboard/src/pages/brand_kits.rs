use askama::Template;
use axum::{
    extract::Request,
    routing::{get, post},
};
use renderhook_api::{
    ApiResult,
    extract::{JsonBody, Path, Query},
};
use renderhook_model::{BrandAssetKind, BrandKit, MAX_BRAND_ASSET_BYTES};
use renderhook_service::{
    ArchiveStatus, BrandKitPatch, BrandKitQuery, Edit, ItemPage, NewBrandKit,
};

use super::{Routes, read_file};
use crate::{
    done::Done,
    filters,
    frame::{Page, Visit},
};

/// Large enough for the tone guidance twice, in any script.
const MAX_FORM_BYTES: usize = 32 * 1024;

pub fn routes() -> Routes {
    Routes::new()
        .route("/brand-kits", get(list).post(create))
        .route("/brand-kits/{id}", post(update))
        .route("/brand-kits/{id}/archive", post(archive))
        .route("/brand-kits/{id}/restore", post(restore))
        .route("/brand-kits/{id}/assets", post(add_asset))
        .route("/brand-kits/{id}/assets/{asset}/remove", post(remove_asset))
}

#[derive(Template)]
#[template(path = "brand-kits.html")]
struct BrandKits {
    kits: ItemPage<BrandKit>,
    shows_archived: bool,
}

async fn list(visit: Visit, Query(query): Query<BrandKitQuery>) -> ApiResult<Page> {
    let shows_archived = query.status == Some(ArchiveStatus::Archived);
    let kits = visit.service.brand_kits(&visit.account, query).await?;
    Ok(visit
        .page(
            "Brand kits",
            &BrandKits {
                kits,
                shows_archived,
            },
        )?
        .with("designs.css")
        .with("brand-kits.js"))
}

async fn create(visit: Visit, JsonBody(kit): JsonBody<NewBrandKit>) -> ApiResult<Done> {
    let once = visit.once();
    once.run(async move {
        visit.service.create_brand_kit(&visit.account, kit).await?;
        Ok(Done::say("The kit is made. Add its logo next.").then_go("/brand-kits"))
    })
    .await
}

async fn update(
    visit: Visit,
    Path(id): Path,
    JsonBody(Edit { changes, base }): JsonBody<Edit<BrandKitPatch>, MAX_FORM_BYTES>,
) -> ApiResult<Done> {
    let patch = BrandKitPatch { base, ..changes };
    visit
        .service
        .update_brand_kit(&visit.account, &id, patch)
        .await?;
    Ok(Done::say("The kit is saved."))
}

async fn archive(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit.service.archive_brand_kit(&visit.account, &id).await?;
    Ok(Done::say("The kit is archived."))
}

async fn restore(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    let patch = BrandKitPatch::restore();
    visit
        .service
        .update_brand_kit(&visit.account, &id, patch)
        .await?;
    Ok(Done::say("The kit is restored.").then_go("/brand-kits"))
}

async fn add_asset(visit: Visit, Path(id): Path, request: Request) -> ApiResult<Done> {
    let file = read_file(request, MAX_BRAND_ASSET_BYTES).await?;
    let once = visit.once();
    once.run(async move {
        visit
            .service
            .set_brand_asset(&visit.account, &id, None, &file)
            .await?;
        Ok(Done::say("The file is in the kit."))
    })
    .await
}

async fn remove_asset(visit: Visit, Path((id, asset)): Path<(String, String)>) -> ApiResult<Done> {
    visit
        .service
        .remove_brand_asset(&visit.account, &id, &asset)
        .await?;
    Ok(Done::say("The file is out of the kit."))
}
