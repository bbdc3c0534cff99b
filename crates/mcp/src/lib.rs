//! MCP tools over the operations, at `/mcp`.
//!
//! There are no sessions: each request carries an API key or an OAuth token, so any node can serve it and a
//! revocation applies at once.

mod oauth;
mod preview;
mod renders;
mod tool;
mod tools;
mod webhook_tools;

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{Request, State},
    http::{
        HeaderMap, Uri,
        header::{AUTHORIZATION, ORIGIN, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
    routing::post,
};
use renderhook_api::{ApiResult, auth::TokenHolder, extract::read_body};
use renderhook_model::{Account, RequestContext as HttpRequestContext};
use renderhook_service::{Error, ErrorKind, Service};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde::Deserialize;

/// Large enough for the largest brand asset in base64.
const MAX_BODY_BYTES: usize = 14 << 20;

const INSTRUCTIONS: &str = "Renderhook makes PDFs and images from HTML. A usual path: create_brand_kit and \
    set_brand_asset; list_gallery_templates and use_gallery_design, or save_template for a design of your own; then \
    render with template_id, data and brand_kit_id, and look at the picture that it returns. Only files that are made \
    can cost a credit. An image design states its size as <div data-thirds=\"canvas\" \
    style=\"width:1200px;height:630px\">. Templates are Jinja with HTML \
    escaping; a missing value is an error unless it has default(...). Extra filters: currency(code, locale, digits), \
    number(digits, locale), date(format, locale), and the exact plus, minus, times and round_currency(code). A kit gives \
    brand.name, brand.colours.primary/secondary/accent, brand.palette, brand.logo (a URL or none), brand.logos and \
    brand.fonts[].family/src. API keys and signing secrets are handled in the dashboard, never here.";

pub fn routes() -> Router<Service> {
    oauth::routes().route("/mcp", post(handle))
}

async fn handle(
    State(service): State<Service>,
    caller: ApiResult<TokenHolder>,
    request: Request,
) -> ApiResult<Response> {
    check_origin(&service, request.headers())?;
    let TokenHolder(account) = match caller {
        Err(error) if error.0.kind == ErrorKind::Unauthorized => {
            let challenge =
                oauth::challenge(&service, request.headers().contains_key(AUTHORIZATION));
            return Ok(([(WWW_AUTHENTICATE, challenge)], error).into_response());
        }
        caller => caller?,
    };
    let (head, body) = request.into_parts();
    // Read here, so that the API's bounds on slow and large bodies hold.
    let body = read_body(&head, body, MAX_BODY_BYTES).await?;
    let public_url: Uri = service.public_url().parse().map_err(Error::internal)?;
    let config = StreamableHttpServerConfig::default()
        .with_allowed_hosts(
            public_url
                .host()
                .into_iter()
                .chain(["localhost", "127.0.0.1", "::1"]),
        )
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_BODY_BYTES);
    let message = Message {
        assistant: Assistant { service, account },
        body: body.clone(),
        context: HttpRequestContext::current(),
    };
    let transport = StreamableHttpService::new(
        move || Ok(message.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Ok(transport
        .handle(Request::from_parts(head, Body::from(body)))
        .await
        .into_response())
}

/// A page of another site must not reach a server on its visitor's machine or network.
fn check_origin(service: &Service, headers: &HeaderMap) -> Result<(), Error> {
    let own = service.public_url();
    match headers
        .get_all(ORIGIN)
        .iter()
        .all(|origin| origin.as_bytes().eq_ignore_ascii_case(own.as_bytes()))
    {
        true => Ok(()),
        false => Err(Error::forbidden(
            "Pages of other sites cannot call /mcp. Call it from a program, with no Origin.",
        )),
    }
}

/// An assistant that acts for one account.
#[derive(Clone)]
struct Assistant {
    service: Service,
    account: Account,
}

/// One request. Its body is kept because the protocol's library sorts keys and rounds long numbers.
#[derive(Clone)]
struct Message {
    assistant: Assistant,
    body: Bytes,
    /// The library calls a tool in a task of its own.
    context: HttpRequestContext,
}

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    params: CallParameters<'a>,
}

#[derive(Deserialize)]
struct CallParameters<'a> {
    #[serde(borrow)]
    arguments: Option<tool::Given<'a>>,
}

impl ServerHandler for Message {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("renderhook", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            tools::ALL
                .iter()
                .map(|tool| tool.definition.clone())
                .collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = tools::ALL
            .iter()
            .find(|tool| tool.definition.name == request.name);
        let tool =
            tool.ok_or_else(|| ErrorData::invalid_params(tools::why_missing(&request.name), None))?;
        let call: Call = serde_json::from_slice(&self.body).map_err(|_| {
            ErrorData::invalid_params("Send params.arguments once, as an object.", None)
        })?;
        let arguments = call.params.arguments.unwrap_or_default();
        let calling = tool.call(self.assistant.clone(), arguments);
        Ok(self.context.clone().enter(calling).await.into())
    }
}
