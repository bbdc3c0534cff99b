use askama::Template;
use axum::routing::{get, post};
use renderhook_api::{
    ApiResult,
    extract::{Path, Query},
};
use renderhook_model::{ImageAsset, ImageAssetType};
use renderhook_service::{ItemPage, PageQuery};

use super::Routes;
use crate::{
    done::Done,
    filters,
    frame::{Page, Visit},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/images", get(list))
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
    Ok(page.with("designs.css").with("uploads.js"))
}

async fn delete(visit: Visit, Path(id): Path) -> ApiResult<Done> {
    visit
        .service
        .delete_image_asset(&visit.account, &id)
        .await?;
    Ok(Done::say("The file is deleted."))
}
