use axum::{
    Extension, Json,
    extract::State,
    http::{StatusCode, Uri},
};
use renderhook_model::{Template, TemplateId, TemplateVersion};
use renderhook_service::{
    Error, GalleryDesign, GalleryEntry, ItemPage, MAX_TEMPLATE_REQUEST_BYTES, NewTemplate,
    NewTemplateVersion, PageQuery, Preview, PreviewRequest, Service, TemplatePage, TemplatePatch,
    TemplateQuery, TemplateSchemas,
};
use utoipa_axum::routes;

use super::{List, Routes};
use crate::{
    ApiResult, Reservation,
    auth::SignedIn,
    extract::{JsonBody, Path, Query},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create, list))
        .routes(routes!(read, update, archive))
        .routes(routes!(add_version, list_versions, erase))
        .routes(routes!(read_version, delete_version))
        .routes(routes!(read_schemas))
        .routes(routes!(preview))
        .routes(routes!(list_gallery))
        .routes(routes!(read_design))
}

/// Save a template
#[utoipa::path(post, path = "/v1/templates", operation_id = "createTemplate", tag = "Templates",
    security(("api_key" = []), ("session" = [])),
    request_body = NewTemplate,
    responses((status = 201, description = "The template, at version 1.", body = Template)))]
async fn create(
    State(service): State<Service>,
    caller: SignedIn,
    JsonBody(request): JsonBody<NewTemplate, MAX_TEMPLATE_REQUEST_BYTES>,
) -> ApiResult<(StatusCode, Json<Template>)> {
    Ok((
        StatusCode::CREATED,
        Json(service.create_template(&caller.account()?, request).await?),
    ))
}

/// List templates
#[utoipa::path(get, path = "/v1/templates", operation_id = "listTemplates", tag = "Templates",
    security(("api_key" = []), ("session" = [])), params(TemplateQuery),
    responses((status = 200, description = "Newest first, without their sources.", body = TemplatePage)))]
async fn list(
    State(service): State<Service>,
    caller: SignedIn,
    Query(query): Query<TemplateQuery>,
) -> ApiResult<Json<TemplatePage>> {
    Ok(Json(service.templates(&caller.account()?, query).await?))
}

/// Read a template
#[utoipa::path(get, path = "/v1/templates/{template_id}", operation_id = "getTemplate", tag = "Templates",
    security(("api_key" = []), ("session" = [])), params(("template_id" = inline(TemplateId), Path)),
    responses((status = 200, description = "The template, with its latest source and schema.", body = Template)))]
async fn read(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
) -> ApiResult<Json<Template>> {
    Ok(Json(service.template(&caller.account()?, &id).await?))
}

/// Rename, tag or restore a template
///
/// To change its source or schema, add a version.
#[utoipa::path(patch, path = "/v1/templates/{template_id}", operation_id = "updateTemplate", tag = "Templates",
    security(("api_key" = []), ("session" = [])), params(("template_id" = inline(TemplateId), Path)),
    request_body = TemplatePatch,
    responses((status = 200, description = "The template.", body = Template)))]
async fn update(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
    Extension(reservation): Extension<Reservation>,
    JsonBody(patch): JsonBody<TemplatePatch>,
) -> ApiResult<Json<Template>> {
    // The response has the source, and must not be refused once the change is stored.
    reservation.reserve_body(MAX_TEMPLATE_REQUEST_BYTES).await?;
    Ok(Json(
        service
            .update_template(&caller.account()?, &id, patch)
            .await?,
    ))
}

/// Archive a template
///
/// It can still be read, but not rendered.
#[utoipa::path(delete, path = "/v1/templates/{template_id}", operation_id = "archiveTemplate", tag = "Templates",
    security(("api_key" = []), ("session" = [])), params(("template_id" = inline(TemplateId), Path)),
    responses((status = 200, description = "The template, archived.", body = Template)))]
async fn archive(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
    Extension(reservation): Extension<Reservation>,
) -> ApiResult<Json<Template>> {
    reservation.reserve_body(MAX_TEMPLATE_REQUEST_BYTES).await?;
    Ok(Json(
        service.archive_template(&caller.account()?, &id).await?,
    ))
}

/// Add a version
///
/// Renders that name no version use it from now on.
#[utoipa::path(post, path = "/v1/templates/{template_id}/versions", operation_id = "createTemplateVersion", tag = "Templates",
    security(("api_key" = []), ("session" = [])), params(("template_id" = inline(TemplateId), Path)),
    request_body = NewTemplateVersion,
    responses((status = 201, description = "The version.", body = TemplateVersion)))]
async fn add_version(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
    JsonBody(request): JsonBody<NewTemplateVersion, MAX_TEMPLATE_REQUEST_BYTES>,
) -> ApiResult<(StatusCode, Json<TemplateVersion>)> {
    Ok((
        StatusCode::CREATED,
        Json(
            service
                .add_template_version(&caller.account()?, &id, request)
                .await?,
        ),
    ))
}

/// List versions
#[utoipa::path(get, path = "/v1/templates/{template_id}/versions", operation_id = "listTemplateVersions", tag = "Templates",
    security(("api_key" = []), ("session" = [])), params(("template_id" = inline(TemplateId), Path), PageQuery),
    responses((status = 200, description = "Newest first, 20 at most.", body = ItemPage<TemplateVersion>)))]
async fn list_versions(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
    Query(page): Query<PageQuery>,
) -> ApiResult<Json<ItemPage<TemplateVersion>>> {
    Ok(Json(
        service
            .template_versions(&caller.account()?, &id, page)
            .await?,
    ))
}

/// Read a version
#[utoipa::path(get, path = "/v1/templates/{template_id}/versions/{version}", operation_id = "getTemplateVersion", tag = "Templates",
    security(("api_key" = []), ("session" = [])), params(("template_id" = inline(TemplateId), Path), ("version" = u32, Path)),
    responses((status = 200, description = "The version.", body = TemplateVersion)))]
async fn read_version(
    State(service): State<Service>,
    caller: SignedIn,
    Path((id, version)): Path<(String, String)>,
) -> ApiResult<Json<TemplateVersion>> {
    Ok(Json(
        service
            .template_version(&caller.account()?, &id, &version)
            .await?,
    ))
}

/// Delete a version
///
/// This frees its storage. Jobs and batches that use it are not affected, but new renders cannot name it.
#[utoipa::path(delete, path = "/v1/templates/{template_id}/versions/{version}", operation_id = "deleteTemplateVersion", tag = "Templates",
    security(("api_key" = []), ("session" = [])), params(("template_id" = inline(TemplateId), Path), ("version" = u32, Path)),
    responses((status = 204, description = "The version is deleted."),
        (status = 409, description = "It is the latest version.")))]
async fn delete_version(
    State(service): State<Service>,
    caller: SignedIn,
    Path((id, version)): Path<(String, String)>,
) -> ApiResult<StatusCode> {
    service
        .delete_template_version(&caller.account()?, &id, &version)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Erase an archived template
///
/// Deletes every version, and the template with them. This frees its storage and its slug, and cannot be undone.
#[utoipa::path(delete, path = "/v1/templates/{template_id}/versions", operation_id = "eraseTemplate", tag = "Templates",
    security(("api_key" = []), ("session" = [])), params(("template_id" = inline(TemplateId), Path)),
    responses((status = 204, description = "The template is erased."),
        (status = 409, description = "It is not archived.")))]
async fn erase(
    State(service): State<Service>,
    caller: SignedIn,
    Path(id): Path,
) -> ApiResult<StatusCode> {
    service.erase_template(&caller.account()?, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read several templates' schemas
#[utoipa::path(get, path = "/v1/templates/schemas", operation_id = "listTemplateSchemas", tag = "Templates",
    security(("api_key" = []), ("session" = [])),
    params(("template_id" = Vec<String>, Query, description = "Repeat it for each template, up to 100 times."),
        ("form" = Option<String>, Query, nullable = false, description = "Only `saved`: the schema as it was saved.", example = "saved"),
        ("version" = Option<u32>, Query, nullable = false, description = "Each template's latest if left out.")),
    responses((status = 200, description = "The schemas.", body = TemplateSchemas),
        (status = 404, description = "There is no such template or version.")))]
async fn read_schemas(
    State(service): State<Service>,
    caller: SignedIn,
    uri: Uri,
) -> ApiResult<Json<TemplateSchemas>> {
    let account = caller.account()?;
    let mut ids = Vec::new();
    let mut version = None;
    // Read by hand, since serde's form decoder refuses a repeated name.
    for (name, value) in form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
        let invalid = |message| Error::invalid_value(&*name, message);
        match &*name {
            "template_id" => ids.push(value.into_owned()),
            "version" => {
                version = Some(
                    value
                        .parse()
                        .map_err(|_| invalid("Send a whole number for version."))?,
                )
            }
            "form" if value == "saved" => {}
            "form" => return Err(invalid("Renderhook supports only form=saved.").into()),
            _ => {
                let message = "Send only template_id, form and version.";
                return Err(Error::invalid(name, "unknown field", message).into());
            }
        }
    }
    Ok(Json(
        service.template_schemas(&account, &ids, version).await?,
    ))
}

/// Preview a template
///
/// Makes no job and costs no credit.
#[utoipa::path(post, path = "/v1/templates/preview", operation_id = "previewTemplate", tag = "Templates",
    security(("api_key" = []), ("session" = [])),
    request_body = PreviewRequest,
    responses((status = 200, description = "The HTML.", body = Preview),
        (status = 404, description = "There is no such brand kit.")))]
async fn preview(
    State(service): State<Service>,
    caller: SignedIn,
    JsonBody(request): JsonBody<PreviewRequest, MAX_TEMPLATE_REQUEST_BYTES>,
) -> ApiResult<Json<Preview>> {
    let actor = caller.actor()?;
    let library = renderhook_service::Library::new(actor.account.seq, actor.is_acting);
    Ok(Json(service.preview(library, request).await?))
}

/// List the ready-made designs
#[utoipa::path(get, path = "/v1/gallery", operation_id = "listGallery", tag = "Templates",
    security(("api_key" = []), ("operator_key" = []), ("session" = [])),
    responses((status = 200, description = "Every design.", body = List<GalleryEntry>)))]
async fn list_gallery(_: SignedIn) -> ApiResult<Json<List<GalleryEntry>>> {
    Ok(Json(List {
        data: renderhook_service::gallery(),
    }))
}

/// Read a ready-made design
///
/// Save its source and schema as a template to use it.
#[utoipa::path(get, path = "/v1/gallery/{slug}", operation_id = "getGalleryDesign", tag = "Templates",
    security(("api_key" = []), ("operator_key" = []), ("session" = [])),
    params(("slug" = String, Path)),
    responses((status = 200, description = "The design.", body = GalleryDesign)))]
async fn read_design(_: SignedIn, Path(slug): Path) -> ApiResult<Json<GalleryDesign>> {
    Ok(Json(renderhook_service::gallery_design(&slug)?))
}
