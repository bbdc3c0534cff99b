//! The signed-in caller, and the layout around every page.

use std::{any::Any, ops::Deref};

use askama::Template;
use axum::{
    Extension,
    extract::FromRequestParts,
    http::request::Parts,
    response::{Html, IntoResponse, Response},
};
use renderhook_api::{ApiError, ApiResult, auth::Browser, extract::Idempotency};
use renderhook_model::{Account, Credits, SessionAccess};
use renderhook_service::{Caller, Error, ErrorKind, Service, input::IdempotencyKey};

use crate::{
    filters,
    import_map::{IMPORT_MAP, ImportMap},
    once::Once,
    portal::{Branding, Frameable},
};

/// Path, label and icon. A link is current on every page whose path starts with its own.
type Link = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const ACCOUNT_LINKS: &[Link] = &[
    ("/webhooks", "Webhooks", "webhook"),
    ("/events", "Events", "event"),
    ("/event-types", "Event catalogue", "book"),
    ("/renders", "Renders", "file"),
    ("/batches", "Batches", "copy"),
    ("/gallery", "Gallery", "image"),
    ("/templates", "Templates", "grid"),
    ("/brand-kits", "Brand kits", "brush"),
    ("/images", "Images", "image"),
    ("/keys", "API keys", "key"),
    ("/assistants", "Assistants", "people"),
    ("/audit-log", "Audit log", "replay"),
    ("/reference", "API reference", "book"),
    ("/docs", "Manual", "book"),
];
#[rustfmt::skip]
const PORTAL_LINKS: &[Link] = &[
    ("/webhooks", "Webhooks", "webhook"),
    ("/events", "Events", "event"),
    ("/event-types", "Event catalogue", "book"),
];
#[rustfmt::skip]
const OPERATOR_LINKS: &[Link] = &[
    ("/backlog", "Backlog", "pulse"),
    ("/accounts", "Accounts", "people"),
    ("/event-search", "Find an event", "event"),
    ("/event-types", "Event catalogue", "grid"),
    ("/service-keys", "Service keys", "key"),
    ("/audit-log", "Audit log", "replay"),
    ("/reference", "API reference", "book"),
    ("/docs", "Manual", "book"),
];

/// Anyone who is signed in. Like the two extractors below, it checks the CSRF token of a write.
pub struct Frame {
    pub service: Service,
    /// `None` for the operator.
    pub viewer: Option<Account>,
    access: SessionAccess,
    credits: Option<Credits>,
    pub session_token: String,
    csrf_token: String,
    idempotency_key: Option<IdempotencyKey>,
    path: String,
}

/// An account.
pub struct Visit {
    pub account: Account,
    pub frame: Frame,
}

/// The operator.
pub struct OperatorVisit(pub Frame);

impl FromRequestParts<Service> for Frame {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        let Browser {
            caller,
            access,
            session_token,
        } = Browser::from_request_parts(parts, service).await?;
        let csrf_token = service.csrf_token(&session_token);
        let account = match caller {
            Caller::Account(account) => Some(account),
            Caller::Operator => None,
            Caller::Service(_) | Caller::Acting(_) => return Err(Error::unauthorized().into()),
        };
        let credits = match &account {
            Some(account) if parts.method.is_safe() && !access.is_portal() => {
                service.credits(account).await?
            }
            _ => None,
        };
        Ok(Self {
            service: service.clone(),
            viewer: account,
            access,
            credits,
            session_token,
            csrf_token,
            idempotency_key: Idempotency::from_request_parts(parts, service).await?.0,
            path: parts.uri.path().into(),
        })
    }
}

impl FromRequestParts<Service> for Visit {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        let frame = Frame::from_request_parts(parts, service).await?;
        match frame.viewer.clone() {
            Some(account) => Ok(Self { account, frame }),
            None => Err(wrong_caller(
                "This page is an account's, and you are signed in as the operator.",
            )),
        }
    }
}

impl FromRequestParts<Service> for OperatorVisit {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Service) -> ApiResult<Self> {
        let frame = Frame::from_request_parts(parts, service).await?;
        match frame.viewer {
            None => Ok(Self(frame)),
            Some(_) => Err(wrong_caller(
                "This page is the operator's. Sign in with the operator key.",
            )),
        }
    }
}

fn wrong_caller(message: &'static str) -> ApiError {
    Error::new(ErrorKind::WrongCaller, message).into()
}

impl Deref for Visit {
    type Target = Frame;
    fn deref(&self) -> &Frame {
        &self.frame
    }
}

impl Frame {
    /// Templates can read `origin`, the server's public URL, and the filters `now`.
    pub fn render(&self, template: &impl Template) -> ApiResult<String> {
        let values: [(&str, &dyn Any); 2] = [
            ("now", &self.service.now()),
            ("origin", &self.service.public_url()),
        ];
        Ok(template
            .render_with_values(&values)
            .map_err(Error::internal)?)
    }

    pub fn page(&self, title: &str, content: &impl Template) -> ApiResult<Page> {
        Ok(Page {
            title: title.into(),
            content: self.render(content)?,
            links: self.links(),
            session: self.session(),
            branding: self.is_portal().then(|| Branding::of(&self.service)),
            is_read_only: self.access.read_only,
            path: self.path.clone(),
            assets: Vec::new(),
            import_map: None,
            is_live: false,
        })
    }

    pub fn session(&self) -> Session {
        Session {
            viewer_id: self.viewer_id(),
            viewer_name: self
                .viewer
                .as_ref()
                .map_or("Operator", |account| &account.name)
                .into(),
            csrf_token: self.csrf_token.clone(),
            credits: self.credits.clone(),
        }
    }

    fn viewer_id(&self) -> String {
        self.viewer
            .as_ref()
            .map_or_else(|| "operator".into(), |account| account.id.to_string())
    }

    pub fn once(&self) -> Once {
        Once {
            service: self.service.clone(),
            scope: format!("{} {}", self.viewer_id(), self.path),
            key: self.idempotency_key.clone(),
        }
    }

    /// A portal's pages are for a customer, who knows nothing of renders, API keys or the command line.
    pub fn is_portal(&self) -> bool {
        self.access.is_portal()
    }

    /// Where a visit starts.
    pub fn home(&self) -> &'static str {
        self.links()[0].0
    }

    fn links(&self) -> &'static [Link] {
        match self.viewer {
            Some(_) if self.is_portal() => PORTAL_LINKS,
            Some(_) => ACCOUNT_LINKS,
            None => OPERATOR_LINKS,
        }
    }
}

/// The part of the frame that can change while any page is open.
#[derive(Template)]
#[template(path = "session.html")]
pub struct Session {
    viewer_id: String,
    viewer_name: String,
    csrf_token: String,
    credits: Option<Credits>,
}

#[derive(Template)]
#[template(path = "frame.html")]
pub struct Page {
    title: String,
    content: String,
    links: &'static [Link],
    session: Session,
    /// Set in the portal.
    branding: Option<Branding>,
    is_read_only: bool,
    path: String,
    assets: Vec<&'static str>,
    import_map: Option<&'static ImportMap>,
    is_live: bool,
}

impl Page {
    /// Adds a script or a stylesheet from `assets/`.
    pub fn with(mut self, asset: &'static str) -> Self {
        self.assets.push(asset);
        self
    }

    /// Lets the page's scripts import CodeMirror.
    pub fn with_import_map(self) -> Self {
        Self {
            import_map: Some(&IMPORT_MAP),
            ..self
        }
    }

    /// Makes the page bring itself up to date every few seconds.
    pub fn live(self) -> Self {
        Self {
            is_live: true,
            ..self
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let frameable = self.branding.is_some().then_some(Extension(Frameable));
        let import_map = self.import_map.map(Extension);
        (frameable, import_map, Html(self.to_string())).into_response()
    }
}
