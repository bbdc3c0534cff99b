//! One module a section.

mod accounts;
mod assistants;
mod audit_log;
mod backlog;
mod batches;
mod brand_kits;
mod catalogue;
mod deliveries;
mod events;
mod gallery;
mod images;
mod keys;
mod reference;
mod renders;
mod service_keys;
mod sign_in;
mod support;
mod templates;
mod webhook_settings;
mod webhooks;

use askama::Template;
use axum::{Router, body::Bytes, extract::Request};
use renderhook_api::{ApiResult, extract::read_body};
use renderhook_service::Service;
use serde::Deserialize;

type Routes = Router<Service>;

#[rustfmt::skip]
pub fn routes() -> Routes {
    Routes::new()
        .merge(accounts::routes())
        .merge(assistants::routes())
        .merge(audit_log::routes())
        .merge(backlog::routes())
        .merge(batches::routes())
        .merge(brand_kits::routes())
        .merge(catalogue::routes())
        .merge(deliveries::routes())
        .merge(events::routes())
        .merge(gallery::routes())
        .merge(images::routes())
        .merge(keys::routes())
        .merge(reference::routes())
        .merge(renders::routes())
        .merge(service_keys::routes())
        .merge(sign_in::routes())
        .merge(support::routes())
        .merge(templates::routes())
        .merge(webhook_settings::routes())
        .merge(webhooks::routes())
}

/// The body of an upload.
async fn read_file(request: Request, max_bytes: usize) -> ApiResult<Bytes> {
    let (head, body) = request.into_parts();
    Ok(read_body(&head, body, max_bytes).await?)
}

/// The address of a list with a search box.
#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    q: String,
    cursor: Option<String>,
}

/// A dialog for what is shown only once.
#[derive(Template)]
#[template(path = "secret.html")]
struct Secret<'a> {
    title: &'a str,
    advice: &'a str,
    /// Each with its label.
    values: &'a [(&'a str, &'a str)],
}
