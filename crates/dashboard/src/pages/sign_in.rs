use askama::Template;
use axum::{
    response::{Html, Redirect},
    routing::get,
};

use super::Routes;
use crate::{frame::Frame, portal::Branding};

pub fn routes() -> Routes {
    Routes::new()
        .route("/", get(async |frame: Frame| Redirect::to(frame.home())))
        .route(
            "/me",
            get(async |frame: Frame| Html(frame.session().to_string())),
        )
        .route(
            "/sign-in",
            get(async || Html(SignIn { branding: None }.to_string())),
        )
}

#[derive(Template)]
#[template(path = "sign-in.html")]
struct SignIn {
    branding: Option<Branding>,
}
