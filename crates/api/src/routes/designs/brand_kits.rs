use axum::{
    Json,
    body::Bytes,
    extract::{Request, State},
    http::StatusCode,
    response::IntoResponse,
};
use renderhook_model::{
    AssetId, BrandAsset, BrandAssetType, BrandKit, BrandKitDetail, BrandKitId,
    MAX_BRAND_ASSET_BYTES,
};
use renderhook_service::{
    BrandKitPatch, BrandKitQuery, Error, ErrorKind, ItemPage, NewBrandKit, Service,
};
use utoipa_axum::routes;

use super::{Routes, image_assets::inert_response};
use crate::{
    ApiResult,
    auth::SignedIn,
    extract::{JsonBody, Path, Query, media_type, read_body},
};

/// Large enough for the tone guidance with every character escaped.
const KIT_BODY: usize = 32 * 1024;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create, list))
        .routes(routes!(read, update, archive))
        .routes(routes!(add_asset))
        .routes(routes!(read_asset, replace_asset, remove_asset))
}

/// Create a brand kit
#[utoipa::path(post, path = "/v1/brand-kits", operation_id = "createBrandKit", tag = "Brand kits",
    security(("api_key" = []), ("session" = [])),
    request_body = NewBrandKit,
    responses((status = 201, description = "The kit.", body = BrandKitDetail)))]
async fn create(
    State(service): State<Service>,
    caller: SignedIn,
    JsonBody(request): JsonBody<NewBrandKit, KIT_BODY>,
) -> ApiResult<(StatusCode, Json<BrandKitDetail>)> {
    Ok((
        StatusCode::CREATED,
        Json(
            service
                .create_brand_kit(&caller.account()?, request)
                .await?,
        ),
    ))
}

/// List brand kits
#[utoipa::path(get, path = "/v1/brand-kits", operation_id = "listBrandKits", tag = "Brand kits",
    security(("api_key" = []), ("session" = [])), params(BrandKitQuery),
    responses((status = 200, description = "Newest first.", body = ItemPage<BrandKit>)))]
async fn list(
    State(service): State<Service>,
    caller: SignedIn,
    Query(query): Query<BrandKitQuery>,
) -> ApiResult<Json<ItemPage<BrandKit>>> {
    Ok(Json(service.brand_kits(&caller.account()?, query).await?))
}

/// Read a brand kit
#[utoipa::path(get, path = "/v1/brand-kits/{kit_id}", operation_id = "getBrandKit", tag = "Brand kits",
    security(("api_key" = []), ("session" = [])), params(("kit_id" = inline(BrandKitId), Path)),
    responses((status = 200, description = "The kit.", body = BrandKitDetail)))]
async fn read(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
) -> ApiResult<Json<BrandKitDetail>> {
    Ok(Json(
        service.brand_kit(&caller.account()?, &id).await?.into(),
    ))
}

/// Change or restore a brand kit
#[utoipa::path(patch, path = "/v1/brand-kits/{kit_id}", operation_id = "updateBrandKit", tag = "Brand kits",
    security(("api_key" = []), ("session" = [])), params(("kit_id" = inline(BrandKitId), Path)),
    request_body = BrandKitPatch,
    responses((status = 200, description = "The kit.", body = BrandKitDetail)))]
async fn update(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
    JsonBody(patch): JsonBody<BrandKitPatch, KIT_BODY>,
) -> ApiResult<Json<BrandKitDetail>> {
    Ok(Json(
        service
            .update_brand_kit(&caller.account()?, &id, patch)
            .await?,
    ))
}

/// Archive a brand kit
///
/// It can still be read and restored. Jobs that were already accepted keep their branding.
#[utoipa::path(delete, path = "/v1/brand-kits/{kit_id}", operation_id = "archiveBrandKit", tag = "Brand kits",
    security(("api_key" = []), ("session" = [])), params(("kit_id" = inline(BrandKitId), Path)),
    responses((status = 204, description = "It is archived.")))]
async fn archive(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
) -> ApiResult<StatusCode> {
    service.archive_brand_kit(&caller.account()?, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Add a logo or a font
///
/// The body is the file itself, up to 10 MiB.
#[utoipa::path(post, path = "/v1/brand-kits/{kit_id}/assets", operation_id = "addBrandAsset", tag = "Brand kits",
    security(("api_key" = []), ("session" = [])), params(("kit_id" = inline(BrandKitId), Path)),
    request_body(content(("image/png"), ("image/jpeg"), ("image/webp"), ("image/svg+xml"), ("font/woff2"), ("font/ttf"), ("font/otf"))),
    responses((status = 201, description = "The asset.", body = BrandAsset)))]
async fn add_asset(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
    request: Request,
) -> ApiResult<(StatusCode, Json<BrandAsset>)> {
    let account = caller.account()?;
    let file = read_asset_file(request).await?;
    let asset = service.set_brand_asset(&account, &id, None, &file).await?;
    Ok((StatusCode::CREATED, Json(asset)))
}

/// Replace a logo or a font
///
/// The new file gets an id of its own and takes the old one's place in the kit. Jobs that were already accepted keep the old one.
#[utoipa::path(put, path = "/v1/brand-kits/{kit_id}/assets/{asset_id}", operation_id = "replaceBrandAsset", tag = "Brand kits",
    security(("api_key" = []), ("session" = [])), params(("kit_id" = inline(BrandKitId), Path),
        ("asset_id" = inline(AssetId), Path)),
    request_body(content(("image/png"), ("image/jpeg"), ("image/webp"), ("image/svg+xml"), ("font/woff2"), ("font/ttf"), ("font/otf"))),
    responses((status = 201, description = "The new asset.", body = BrandAsset)))]
async fn replace_asset(
    State(service): State<Service>,
    caller: SignedIn,
    Path((kit_id, id)): Path<(String, String)>,
    request: Request,
) -> ApiResult<(StatusCode, Json<BrandAsset>)> {
    let account = caller.account()?;
    let file = read_asset_file(request).await?;
    let asset = service
        .set_brand_asset(&account, &kit_id, Some(&id), &file)
        .await?;
    Ok((StatusCode::CREATED, Json(asset)))
}

async fn read_asset_file(request: Request) -> Result<Bytes, Error> {
    let (head, body) = request.into_parts();
    let is_declared = media_type(&head.headers)
        .to_ascii_lowercase()
        .parse::<BrandAssetType>()
        .is_ok();
    let file = read_body(&head, body, MAX_BRAND_ASSET_BYTES).await?;
    if !is_declared && BrandAssetType::of(&file).is_none() {
        let message = "Send a PNG, JPEG, WebP, SVG, WOFF2, TTF or OTF file as the whole body.";
        return Err(Error::new(ErrorKind::UnsupportedMediaType, message));
    }
    Ok(file)
}

/// Download a logo or a font
#[utoipa::path(get, path = "/v1/brand-kits/{kit_id}/assets/{asset_id}", operation_id = "getBrandAsset", tag = "Brand kits",
    security(("api_key" = []), ("session" = [])), params(("kit_id" = inline(BrandKitId), Path),
        ("asset_id" = inline(AssetId), Path)),
    responses((status = 200, description = "The file.",
        content(("image/png"), ("image/jpeg"), ("image/webp"), ("image/svg+xml"), ("font/woff2"), ("font/ttf"), ("font/otf")))))]
async fn read_asset(
    State(service): State<Service>,
    caller: SignedIn,
    Path((kit_id, id)): Path<(String, String)>,
) -> ApiResult<impl IntoResponse> {
    let file = service
        .brand_asset_file(&caller.account()?, &kit_id, &id)
        .await?;
    Ok(inert_response(file))
}

/// Take a logo or a font out of its kit
///
/// Jobs that were already accepted keep it.
#[utoipa::path(delete, path = "/v1/brand-kits/{kit_id}/assets/{asset_id}", operation_id = "removeBrandAsset", tag = "Brand kits",
    security(("api_key" = []), ("session" = [])), params(("kit_id" = inline(BrandKitId), Path),
        ("asset_id" = inline(AssetId), Path)),
    responses((status = 204, description = "It is out of the kit.")))]
async fn remove_asset(
    State(service): State<Service>,
    caller: SignedIn,
    Path((kit_id, id)): Path<(String, String)>,
) -> ApiResult<StatusCode> {
    service
        .remove_brand_asset(&caller.account()?, &kit_id, &id)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
