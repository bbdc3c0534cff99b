//! Which webhooks each account's events go to. It is read under the account's lock, so it hides no change.

use std::collections::HashMap;

use renderhook_model::{AccountId, AccountSeq, WebhookSeq, subscribes};
use serde::Deserialize;

use crate::{
    db::{Conn, Pending, params, space_separated},
    error::Result,
};

const MAX_CACHED_ACCOUNTS: usize = 50_000;

#[derive(Default)]
pub(crate) struct Routes {
    /// Each account that has been requested. `None` if it does not exist, or has not been received yet.
    accounts: HashMap<AccountId, Option<Route>>,
    pending: Vec<Pending<RouteRow>>,
    /// Set if this transaction has disabled a webhook.
    pub(crate) is_outdated: bool,
}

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

impl Routes {
    pub(crate) fn is_requested(&self, account: AccountId) -> bool {
        self.accounts.contains_key(&account)
    }

    /// Defers a read of those that have not been requested yet. The transaction must have their locks.
    pub(crate) fn request(
        &mut self,
        conn: &mut Conn,
        accounts: impl Iterator<Item = AccountId>,
    ) -> Result<()> {
        let mut keys = Vec::new();
        for account in accounts {
            self.accounts.entry(account).or_insert_with(|| {
                keys.push(params![account]);
                None
            });
        }
        let sql = "SELECT a.id, a.seq AS account, w.seq AS webhook, coalesce(w.events, '') AS events FROM accounts a
                   LEFT JOIN webhooks w ON w.account = a.seq AND w.disabled_reason IS NULL
                   WHERE a.id IN {rows} AND a.status <> 'erased'";
        self.pending.push(conn.defer_query_rows(sql, &keys)?);
        Ok(())
    }

    pub(crate) async fn receive(&mut self, conn: &mut Conn) -> Result<()> {
        while let Some(pending) = self.pending.pop() {
            for row in conn.receive(pending).await? {
                let route = self
                    .accounts
                    .entry(row.id)
                    .or_default()
                    .get_or_insert(Route {
                        account: row.account,
                        webhooks: Vec::new(),
                    });
                route
                    .webhooks
                    .extend(row.webhook.map(|webhook| (webhook, row.events)));
            }
        }
        Ok(())
    }

    /// `None` if the account does not exist.
    pub(crate) fn get(&self, account: AccountId) -> Option<&Route> {
        self.accounts.get(&account)?.as_ref()
    }

    /// What the next transaction may use, if no other has run in between.
    pub(crate) fn into_cache(self) -> Self {
        let is_valid = !self.is_outdated && self.pending.is_empty();
        match is_valid && self.accounts.len() <= MAX_CACHED_ACCOUNTS {
            true => self,
            false => Self::default(),
        }
    }
}
