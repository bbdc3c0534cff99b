use axum::{
    Json,
    extract::{Request, State},
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    },
    response::IntoResponse,
};
use renderhook_model::{AssetId, ImageAsset, MAX_IMAGE_ASSET_BYTES};
use renderhook_service::{AssetFile, ItemPage, PageQuery, Service};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    ApiResult,
    auth::SignedIn,
    extract::{Path, Query, read_body},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(upload, list))
        .routes(routes!(delete))
        .routes(routes!(read_content))
}

/// Upload an image or a PDF
///
/// The body is the file itself, up to 10 MiB. Its `reference` then works as an image's URL in this account's renders.
#[utoipa::path(post, path = "/v1/image-assets", operation_id = "uploadImage", tag = "Image assets",
    security(("api_key" = []), ("session" = [])),
    request_body(content(("image/png"), ("image/jpeg"), ("image/webp"), ("image/svg+xml"), ("application/pdf"))),
    responses((status = 201, description = "The upload.", body = ImageAsset)))]
async fn upload(
    State(service): State<Service>,
    caller: SignedIn,
    request: Request,
) -> ApiResult<(StatusCode, Json<ImageAsset>)> {
    let account = caller.account()?;
    let (head, body) = request.into_parts();
    let file = read_body(&head, body, MAX_IMAGE_ASSET_BYTES).await?;
    let asset = service.add_image_asset(&account, &file).await?;
    Ok((StatusCode::CREATED, Json(asset)))
}

/// List uploads
#[utoipa::path(get, path = "/v1/image-assets", operation_id = "listImageAssets", tag = "Image assets",
    security(("api_key" = []), ("session" = [])), params(PageQuery),
    responses((status = 200, description = "Newest first.", body = ItemPage<ImageAsset>)))]
async fn list(
    State(service): State<Service>,
    caller: SignedIn,
    Query(page): Query<PageQuery>,
) -> ApiResult<Json<ItemPage<ImageAsset>>> {
    Ok(Json(service.image_assets(&caller.account()?, &page).await?))
}

/// Download an upload
///
/// The id may also be that of a brand kit's logo or font.
#[utoipa::path(get, path = "/v1/image-assets/{asset_id}/content", operation_id = "readImageContent", tag = "Image assets",
    security(("api_key" = []), ("session" = [])), params(("asset_id" = inline(AssetId), Path)),
    responses((status = 200, description = "The file, as it was uploaded.",
        content(("image/png"), ("image/jpeg"), ("image/webp"), ("image/svg+xml"), ("application/pdf"), ("font/woff2"), ("font/ttf"), ("font/otf")))))]
async fn read_content(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
) -> ApiResult<impl IntoResponse> {
    let file = service.image_asset_file(&caller.account()?, &id).await?;
    Ok(inert_response(file))
}

/// An SVG that is opened as a page could otherwise run scripts on the dashboard's origin.
pub(super) fn inert_response(file: AssetFile) -> impl IntoResponse {
    let inert = [
        (CONTENT_DISPOSITION, "attachment"),
        (CONTENT_SECURITY_POLICY, "sandbox"),
    ];
    (inert, [(CONTENT_TYPE, file.media_type)], file.content)
}

/// Delete an upload
///
/// New renders cannot name it. Jobs that were already accepted keep it. It is erased after a day, or later if one of them still needs it.
#[utoipa::path(delete, path = "/v1/image-assets/{asset_id}", operation_id = "deleteImageAsset", tag = "Image assets",
    security(("api_key" = []), ("session" = [])), params(("asset_id" = inline(AssetId), Path)),
    responses((status = 204, description = "It is deleted.")))]
async fn delete(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
) -> ApiResult<StatusCode> {
    service.delete_image_asset(&caller.account()?, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
