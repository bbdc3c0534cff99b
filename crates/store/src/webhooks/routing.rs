//! What the writer caches between transactions. It is checked against the store's version at the start
//! of each one, so it can hide nothing that another request or node has changed.

use std::collections::{HashMap, HashSet};

use renderhook_model::{AccountId, AccountSeq, NodeId, WebhookSeq, subscribes};
use serde::Deserialize;

use crate::{
    db::{Conn, params, space_separated},
    error::Result,
};

const MAX_CACHED_ACCOUNTS: usize = 50_000;

#[derive(Default)]
pub(crate) struct Routing {
    /// `None` when it has to be loaded again.
    pub(crate) version: Option<i64>,
    pub(crate) nodes: Vec<NodeId>,
    pub(crate) declared_types: HashSet<String>,
    pub(crate) accounts: HashMap<AccountId, Route>,
}

/// Where an account's events go.
pub(crate) struct Route {
    pub(crate) account: AccountSeq,
    /// Each enabled webhook, with the types that it subscribes to.
    webhooks: Vec<(WebhookSeq, Vec<String>)>,
}

#[derive(Deserialize)]
struct RouteRow {
    id: AccountId,
    account: AccountSeq,
    webhook: Option<WebhookSeq>,
    #[serde(deserialize_with = "space_separated")]
    events: Vec<String>,
}

impl Route {
    pub(crate) fn subscribers(&self, kind: &str) -> Vec<WebhookSeq> {
        let webhooks = self.webhooks.iter();
        let subscribed = webhooks.filter(|(_, types)| subscribes(types, kind));
        subscribed.map(|(webhook, _)| *webhook).collect()
    }
}

impl Routing {
    pub(crate) async fn refresh(&mut self, conn: &mut Conn, version: i64) -> Result<()> {
        if self.version != Some(version) || self.accounts.len() > MAX_CACHED_ACCOUNTS {
            let nodes = conn.defer_query("SELECT id FROM nodes", &[])?;
            let types = conn.query("SELECT name FROM event_types", &[]).await?;
            *self = Self {
                nodes: conn.receive(nodes).await?,
                declared_types: HashSet::from_iter(types),
                accounts: HashMap::new(),
                version: Some(version),
            };
        }
        Ok(())
    }

    /// Afterwards, an account that is not in `accounts` does not exist.
    pub(crate) async fn load(
        &mut self,
        conn: &mut Conn,
        mut wanted: HashSet<AccountId>,
    ) -> Result<()> {
        wanted.retain(|account| !self.accounts.contains_key(account));
        let keys: Vec<_> = wanted.into_iter().map(|id| params![id]).collect();
        let sql = "SELECT a.id, a.seq AS account, w.seq AS webhook, coalesce(w.events, '') AS events FROM accounts a
                   LEFT JOIN webhooks w ON w.account = a.seq AND w.disabled_reason IS NULL WHERE a.id IN {rows} AND a.status <> 'erased'";
        let rows: Vec<RouteRow> = conn.query_rows(sql, &keys).await?;
        for row in rows {
            let route = self.accounts.entry(row.id).or_insert(Route {
                account: row.account,
                webhooks: Vec::new(),
            });
            route
                .webhooks
                .extend(row.webhook.map(|webhook| (webhook, row.events)));
        }
        Ok(())
    }
}
