//! What the writer remembers between transactions. It is checked against the store's version at the start
//! of each one, so it can hide nothing that another request or node has changed.

use std::collections::{HashMap, HashSet};

use renderhook_model::{AccountId, Seq};

use crate::{
    Result,
    db::{Conn, Row, params},
    webhooks::split_events,
};

const MAX_CACHED_ACCOUNTS: usize = 50_000;

#[derive(Default)]
pub(crate) struct Routing {
    /// `None` when it has to be loaded again.
    pub(crate) version: Option<i64>,
    pub(crate) nodes: Vec<i64>,
    pub(crate) declared_types: HashSet<String>,
    pub(crate) accounts: HashMap<AccountId, Route>,
}

/// Where an account's events go.
pub(crate) struct Route {
    pub(crate) account: Seq,
    /// Each enabled destination, with the types that it takes.
    pub(crate) webhooks: Vec<(Seq, Vec<String>)>,
}

impl Routing {
    pub(crate) async fn refresh(&mut self, conn: &mut Conn, version: i64) -> Result<()> {
        if self.version != Some(version) || self.accounts.len() > MAX_CACHED_ACCOUNTS {
            *self = Self {
                nodes: conn.query("SELECT id FROM nodes", &[], Row::take).await?,
                declared_types: conn
                    .query("SELECT name FROM event_types", &[], Row::take)
                    .await?
                    .into_iter()
                    .collect(),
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
        wanted: impl Iterator<Item = AccountId>,
    ) -> Result<()> {
        let missing: HashSet<_> = wanted
            .filter(|account| !self.accounts.contains_key(account))
            .collect();
        let keys: Vec<_> = missing
            .iter()
            .map(|account| params![account.to_string()])
            .collect();
        let sql = "SELECT a.id, a.seq, w.seq, w.events FROM accounts a
                   LEFT JOIN webhooks w ON w.account = a.seq AND w.disabled_reason IS NULL WHERE a.id IN {rows}";
        let read = |row: &mut Row| {
            Ok((
                row.parse()?,
                row.take()?,
                row.take::<Option<Seq>>()?,
                row.take::<Option<String>>()?,
            ))
        };
        for (id, account, webhook, events) in conn.query_rows(sql, &keys, read).await? {
            let route = self.accounts.entry(id).or_insert(Route {
                account,
                webhooks: Vec::new(),
            });
            route
                .webhooks
                .extend(webhook.zip(events.as_deref().map(split_events)));
        }
        Ok(())
    }
}
