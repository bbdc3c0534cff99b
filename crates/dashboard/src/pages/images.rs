use askama::Template;
use axum::{
    extract::Request,
    routing::{get, post},
};
use renderhook_api::{
    ApiResult,
    extract::{Path, Query},
};
use renderhook_model::{ImageAsset, ImageAssetType, MAX_IMAGE_ASSET_BYTES};
use renderhook_service::{ItemPage, PageQuery};

use super::{Routes, read_file};
use crate::{
    done::Done,
    filters,
    frame::{Page, Visit},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/images", get(list).post(upload))
        .route("/images/{id}/delete", post(delete))
}

#[derive(Template)]
#[template(path = "images.html")]
struct Images {
    images: ItemPage<ImageAsset>,
}

async fn list(visit: Visit, Query(page): Query<PageQuery>) -> ApiResult<Page> {
    let images = visit.service.image_assets(&visit.account, &page).await?;
    let page = visit.page("Images", &Images { images })?;
    Ok(page.with("designs.css"))
}

async fn upload(visit: Visit, request: Request) -> ApiResult<Done> {
    let file = read_file(request, MAX_IMAGE_ASSET_BYTES).await?;
    let once = visit.once();
    once.run(async move {
        visit.service.add_image_asset(&visit.account, &file).await?;
        Ok(Done::say("The file is uploaded.").then_go("/images"))
    })
    .await
}

async fn delete(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit
        .service
        .delete_image_asset(&visit.account, &id)
        .await?;
    Ok(Done::say("The file is deleted."))
}
