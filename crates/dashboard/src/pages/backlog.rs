//! The operator's view of who is in trouble.

use askama::Template;
use axum::routing::get;
use renderhook_api::{ApiResult, extract::Query};
use renderhook_model::{Account, AccountStatus, BacklogView};
use renderhook_service::{BacklogSize, PageQuery, WebhookHealth};
use serde::Deserialize;

use super::Routes;
use crate::{
    filters,
    frame::{OperatorVisit, Page},
    wording,
};

pub fn routes() -> Routes {
    Routes::new().route("/backlog", get(show))
}

#[derive(Deserialize)]
struct Filter {
    #[serde(default)]
    view: BacklogView,
    #[serde(default)]
    q: String,
    cursor: Option<String>,
}

#[derive(Template)]
#[template(path = "accounts/backlog.html")]
struct Backlog<'a> {
    view: BacklogView,
    search: &'a str,
    size: BacklogSize,
    webhooks: renderhook_service::Page<(Account, WebhookHealth)>,
}

impl Backlog<'_> {
    fn heading_if_empty(&self) -> &'static str {
        match self.view {
            _ if !self.search.is_empty() => "No destination matches",
            BacklogView::Trouble | BacklogView::Failing => "No destination is failing",
            BacklogView::Disabled => "Failures have disabled no destination",
            BacklogView::Pending => "Nothing is waiting",
            BacklogView::Held => "Nothing is held",
            BacklogView::Failed => "Nothing has run out of attempts",
        }
    }
}

async fn show(
    OperatorVisit(frame): OperatorVisit,
    Query(Filter { view, q, cursor }): Query<Filter>,
) -> ApiResult<Page> {
    let search = q.trim();
    let page = PageQuery {
        cursor,
        limit: Some(25),
    };
    let backlog = Backlog {
        view,
        search,
        size: frame.service.backlog_size().await?,
        webhooks: frame.service.backlog_webhooks(view, search, &page).await?,
    };
    Ok(frame.page("Backlog", &backlog)?.live())
}
