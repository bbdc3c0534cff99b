//! The portal's branding, and the page at which its sessions start and end.

use askama::Template;
use axum::{
    Extension, Router,
    extract::State,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    response::{Html, IntoResponse},
    routing::get,
};
use renderhook_api::ApiResult;
use renderhook_service::{Error, Service};

const CACHE_BRIEFLY: &str = "public, max-age=300";
/// The relative luminance above which black text has more contrast than white.
const LIGHT_COLOUR: f64 = 0.18;

/// On a response that `--portal-origins` may show in a frame.
#[derive(Clone)]
pub struct Frameable;

pub struct Branding {
    pub name: String,
    pub has_logo: bool,
}

impl Branding {
    pub fn of(service: &Service) -> Self {
        let portal = &service.config.portal;
        Self {
            name: portal.name.as_deref().unwrap_or("Webhooks").into(),
            has_logo: portal.logo.is_some(),
        }
    }
}

pub fn routes() -> Router<Service> {
    Router::new()
        .route("/portal", get(entrance))
        .route("/portal/logo", get(logo))
        .route("/portal/colours.css", get(colours))
}

#[derive(Template)]
#[template(path = "portal.html")]
struct Entrance {
    branding: Option<Branding>,
}

async fn entrance(State(service): State<Service>) -> impl IntoResponse {
    let branding = Some(Branding::of(&service));
    (
        Extension(Frameable),
        Html(Entrance { branding }.to_string()),
    )
}

async fn logo(State(service): State<Service>) -> ApiResult<impl IntoResponse> {
    let logo = service
        .config
        .portal
        .logo
        .clone()
        .ok_or_else(Error::not_found)?;
    Ok((
        [
            (CONTENT_TYPE, logo.media_type),
            (CACHE_CONTROL, CACHE_BRIEFLY),
        ],
        logo.content,
    ))
}

async fn colours(State(service): State<Service>) -> impl IntoResponse {
    let css = service
        .config
        .portal
        .colour
        .map(stylesheet)
        .unwrap_or_default();
    (
        [(CONTENT_TYPE, "text/css"), (CACHE_CONTROL, CACHE_BRIEFLY)],
        css,
    )
}

/// Buttons take the colour as it is. Links keep its hue, and are made dark or light enough to read.
fn stylesheet([red, green, blue]: [u8; 3]) -> String {
    let linear = |channel: u8| (f64::from(channel) / 255.0).powf(2.2);
    let luminance = 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue);
    let text = if luminance > LIGHT_COLOUR {
        "#000"
    } else {
        "#fff"
    };
    let colour = format!("#{red:02x}{green:02x}{blue:02x}");
    format!(
        ":root {{ --accent-fill: {colour}; --on-accent: {text}; \
         --accent: light-dark(oklch(from {colour} min(l, 0.5) c h), oklch(from {colour} max(l, 0.78) c h)); }}\n"
    )
}
