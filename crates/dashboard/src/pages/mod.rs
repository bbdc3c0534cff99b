//! One module a section.

mod keys;
mod sign_in;

use askama::Template;
use axum::Router;
use renderhook_service::Service;

type Routes = Router<Service>;

#[rustfmt::skip]
pub fn routes() -> Routes {
    Routes::new()
        .merge(keys::routes())
        .merge(sign_in::routes())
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
