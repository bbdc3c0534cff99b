use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{JsonBody, Path, Query},
};
use renderhook_model::{BrandAssetKind, BrandKit};
use renderhook_service::{BrandKitPatch, ItemPage, NewBrandKit, PageQuery};

use super::Routes;
use crate::{
    done::Done,
    filters,
    frame::{Page, Visit},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/brand-kits", get(list).post(create))
        .route("/brand-kits/{id}", post(update))
        .route("/brand-kits/{id}/archive", post(archive))
        .route("/brand-kits/{id}/assets/{asset}/remove", post(remove_asset))
}

#[derive(Template)]
#[template(path = "brand-kits.html")]
struct BrandKits {
    kits: ItemPage<BrandKit>,
}

async fn list(visit: Visit, Query(page): Query<PageQuery>) -> ApiResult<Page> {
    let kits = visit.service.brand_kits(&visit.account, &page).await?;
    Ok(visit
        .page("Brand kits", &BrandKits { kits })?
        .with("designs.css")
        .with("brand-kits.js"))
}

async fn create(visit: Visit, JsonBody(kit): JsonBody<NewBrandKit>) -> ApiResult<Done> {
    visit.service.create_brand_kit(&visit.account, kit).await?;
    Ok(Done::say("The kit is made. Add its logo next."))
}

async fn update(
    visit: Visit,
    Path(id): Path,
    JsonBody(patch): JsonBody<BrandKitPatch>,
) -> ApiResult<Done> {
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

async fn remove_asset(visit: Visit, Path((id, asset)): Path<(String, String)>) -> ApiResult<Done> {
    visit
        .service
        .remove_brand_asset(&visit.account, &id, &asset)
        .await?;
    Ok(Done::say("The file is out of the kit."))
}
