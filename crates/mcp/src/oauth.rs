//! The OAuth endpoints that programs call: discovery, registration, tokens and revocation. The consent page, which
//! people see, is the dashboard's.

use axum::{
    Json, Router,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use renderhook_api::{
    ApiResult,
    extract::{SMALL_BODY, read_body},
};
use renderhook_service::{ClientMetadata, OAuthError, Service, register_client};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];

pub(crate) fn routes() -> Router<Service> {
    Router::new()
        .route(RESOURCE_METADATA, get(describe_resource))
        .route(&format!("{RESOURCE_METADATA}/mcp"), get(describe_resource))
        .route(
            "/.well-known/oauth-authorization-server",
            get(describe_server),
        )
        .route("/oauth/register", post(register))
        .route("/oauth/token", post(issue_tokens))
        .route("/oauth/revoke", post(revoke))
}

/// The `WWW-Authenticate` of a 401, from which a client finds all the rest.
pub(crate) fn challenge(service: &Service, had_token: bool) -> String {
    let error = if had_token {
        r#", error="invalid_token""#
    } else {
        ""
    };
    format!(
        r#"Bearer resource_metadata="{}{RESOURCE_METADATA}/mcp"{error}"#,
        service.public_url()
    )
}

/// RFC 9728.
async fn describe_resource(State(service): State<Service>) -> Json<Value> {
    let issuer = service.public_url();
    Json(json!({
        "resource": service.mcp_url(),
        "resource_name": "Renderhook",
        "resource_documentation": format!("{issuer}/docs/mcp"),
        "authorization_servers": [issuer],
        "bearer_methods_supported": ["header"],
    }))
}

/// RFC 8414.
async fn describe_server(State(service): State<Service>) -> Json<Value> {
    let issuer = service.public_url();
    let endpoint = |name| format!("{issuer}/oauth/{name}");
    Json(json!({
        "issuer": issuer,
        "authorization_endpoint": endpoint("authorize"),
        "token_endpoint": endpoint("token"),
        "registration_endpoint": endpoint("register"),
        "revocation_endpoint": endpoint("revoke"),
        "response_types_supported": ["code"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    }))
}

/// RFC 7591.
async fn register(request: Request) -> ApiResult<Response> {
    let (head, body) = request.into_parts();
    let body = read_body(&head, body, SMALL_BODY).await?;
    let Ok(metadata) = serde_json::from_slice::<ClientMetadata>(&body) else {
        return Ok(refuse(OAuthError::new(
            "invalid_client_metadata",
            "Send a JSON object with redirect_uris.",
        )));
    };
    Ok(register_client(&metadata).map_or_else(refuse, |id| {
        let mut client = json!(metadata);
        client["client_id"] = id.into();
        client["token_endpoint_auth_method"] = "none".into();
        client["grant_types"] = json!(GRANT_TYPES);
        client["response_types"] = json!(["code"]);
        (StatusCode::CREATED, Json(client)).into_response()
    }))
}

async fn issue_tokens(State(service): State<Service>, request: Request) -> ApiResult<Response> {
    let Some(request) = read_form(request).await? else {
        return Ok(refuse(OAuthError::new(
            "invalid_request",
            "Send a form with grant_type and client_id, once each.",
        )));
    };
    let tokens = service.issue_tokens(request).await?;
    Ok(tokens.map_or_else(refuse, |tokens| Json(tokens).into_response()))
}

/// RFC 7009.
async fn revoke(State(service): State<Service>, request: Request) -> ApiResult<Response> {
    #[derive(Deserialize)]
    struct Revocation {
        token: String,
    }
    let Some(Revocation { token }) = read_form(request).await? else {
        return Ok(refuse(OAuthError::new(
            "invalid_request",
            "Send a form with token.",
        )));
    };
    service.revoke_token(&token).await?;
    Ok(StatusCode::OK.into_response())
}

/// `None` if it is not such a form.
async fn read_form<T: DeserializeOwned>(request: Request) -> ApiResult<Option<T>> {
    let (head, body) = request.into_parts();
    Ok(serde_urlencoded::from_bytes(&read_body(&head, body, SMALL_BODY).await?).ok())
}

fn refuse(error: OAuthError) -> Response {
    (StatusCode::BAD_REQUEST, Json(error)).into_response()
}
