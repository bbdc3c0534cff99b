//! thirds.ai's routes that Renderhook does not have. They say so, rather than look like a mistyped path.

use axum::{Router, routing::any};
use renderhook_service::{Error, Service};

use crate::ApiError;

/// Each with the paths below it.
const NOT_BUILT: [(&str, &str); 10] = [
    ("/v1/template-builds", "AI template builds"),
    ("/v1/ai-images", "AI images"),
    ("/v1/image-assets/generate", "AI images"),
    ("/v1/image-assets/preview", "previews of images by URL"),
    ("/v1/image-packs", "image packs"),
    ("/v1/carousels", "carousels"),
    ("/v1/templates/adapt", "adapting a template to other sizes"),
    ("/v1/me/identities", "email sign-in"),
    ("/v1/public-stats", "public statistics"),
    ("/v1/testimonials", "testimonials"),
];

pub(crate) fn routes() -> Router<Service> {
    NOT_BUILT
        .iter()
        .fold(Router::new(), |router, (path, feature)| {
            let message = format!("Renderhook does not support {feature}. See /docs/thirds-ai.");
            let error = ApiError(Error::not_found().with_message(message));
            let refuse = any(async move || error);
            router
                .route(path, refuse.clone())
                .route(&format!("{path}/{{*rest}}"), refuse)
        })
}
