//! The response to a write: what the page does next.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use serde::Serialize;

/// Unless it says where to go, the page is brought up to date in place.
#[derive(Default, Serialize)]
pub struct Done {
    message: Option<String>,
    html: Option<String>,
    pub location: Option<String>,
}

impl Done {
    /// A short notice, which fades.
    pub fn say(message: impl Into<String>) -> Self {
        Self {
            message: Some(message.into()),
            ..Self::default()
        }
    }

    /// Markup for a dialog, or for the element that the control names in `data-into`.
    pub fn show(html: String) -> Self {
        Self {
            html: Some(html),
            ..Self::default()
        }
    }

    pub fn then_go(self, location: impl Into<String>) -> Self {
        Self {
            location: Some(location.into()),
            ..self
        }
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}
