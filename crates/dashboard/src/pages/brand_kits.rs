use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{JsonBody, Path, Query},
};
use renderhook_model::{BrandAssetKind, BrandKit};
use renderhook_service::{ArchiveStatus, BrandKitPatch, BrandKitQuery, ItemPage, NewBrandKit};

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
        .route("/brand-kits/{id}/restore", post(restore))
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
        .with("brand-kits.js")
        .with("uploads.js"))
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

async fn restore(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    let patch = BrandKitPatch::restore();
    visit
        .service
        .update_brand_kit(&visit.account, &id, patch)
        .await?;
    Ok(Done::say("The kit is restored.").then_go("/brand-kits"))
}

async fn remove_asset(visit: Visit, Path((id, asset)): Path<(String, String)>) -> ApiResult<Done> {
    visit
        .service
        .remove_brand_asset(&visit.account, &id, &asset)
        .await?;
    Ok(Done::say("The file is out of the kit."))
}
