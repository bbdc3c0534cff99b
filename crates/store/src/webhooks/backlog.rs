//! The operator's backlog: what has not arrived over all accounts, and at which webhooks.

use renderhook_model::{AccountSeq, BacklogView, WebhookId};
use serde::Deserialize;

use super::{browse::Capped, row::IS_HELD};
use crate::{db::params, error::Result, store::Store};

/// A position is a rank times this, plus the webhook's key. Keys are microseconds, and stay far below it.
const RANK_UNIT: i64 = 1 << 60;

#[derive(Debug, Clone, Copy)]
pub struct BacklogSize {
    pub pending: Capped,
    pub held: Capped,
    pub failed: Capped,
    pub failing_webhooks: i64,
    /// By failures.
    pub disabled_webhooks: i64,
}

#[derive(Deserialize)]
pub struct BacklogEntry {
    /// Its place in the list, where the highest is first.
    pub position: i64,
    pub account: AccountSeq,
    pub webhook_id: WebhookId,
    /// Its URL, and its account's name and ids.
    pub search_text: String,
}

/// True of a webhook `w` that is in the view.
fn is_in(view: BacklogView) -> String {
    // A scalar subquery stays one index lookup for each webhook, where PostgreSQL would turn EXISTS into a join.
    let has = |state| {
        format!(
            "(SELECT 1 FROM deliveries WHERE webhook = w.seq AND state = '{state}' ORDER BY due_at LIMIT 1) IS NOT NULL"
        )
    };
    match view {
        BacklogView::Trouble => format!(
            "({} OR {})",
            is_in(BacklogView::Failing),
            is_in(BacklogView::Disabled)
        ),
        BacklogView::Failing => format!("w.failure_count > 0 AND NOT {IS_HELD}"),
        BacklogView::Disabled => "w.disabled_reason = 'delivery_failure'".into(),
        BacklogView::Pending => format!("NOT {IS_HELD} AND {}", has("pending")),
        BacklogView::Held => format!("{IS_HELD} AND {}", has("pending")),
        BacklogView::Failed => has("failed"),
    }
}

impl Store {
    pub async fn backlog_size(&self, cap: i64) -> Result<BacklogSize> {
        let mut conn = self.read().await?;
        let count_webhooks =
            |view| format!("SELECT count(*) FROM webhooks w WHERE {}", is_in(view));
        let failing_webhooks = conn.one(&count_webhooks(BacklogView::Failing), &[]).await?;
        let disabled_webhooks = conn
            .one(&count_webhooks(BacklogView::Disabled), &[])
            .await?;
        // The join and the order make both databases go from the webhooks to their deliveries.
        let mut count = async |which: &str| -> Result<Capped> {
            let sql = format!(
                "SELECT count(*) FROM (SELECT 1 FROM webhooks w CROSS JOIN deliveries d
                                       WHERE d.webhook = w.seq + 0 AND {which} ORDER BY w.seq LIMIT $1) AS counted"
            );
            Ok(Capped::new(conn.one(&sql, &params![cap + 1]).await?, cap))
        };
        Ok(BacklogSize {
            pending: count(&format!("d.state = 'pending' AND NOT {IS_HELD}")).await?,
            held: count(&format!("d.state = 'pending' AND {IS_HELD}")).await?,
            failed: count("d.state = 'failed'").await?,
            failing_webhooks,
            disabled_webhooks,
        })
    }

    /// First come those that are failing with events waiting, then the other failing ones, then those that failures
    /// disabled. The newest is first within each.
    pub async fn backlog_entries(
        &self,
        view: BacklogView,
        before: i64,
        limit: i64,
    ) -> Result<Vec<BacklogEntry>> {
        let failing = is_in(BacklogView::Failing);
        let pending = is_in(BacklogView::Pending);
        let disabled = is_in(BacklogView::Disabled);
        let sql = format!(
            "SELECT * FROM (
                 SELECT w.seq + {RANK_UNIT} * CASE WHEN {failing} AND {pending} THEN 3 WHEN {failing} THEN 2
                                                   WHEN {disabled} THEN 1 ELSE 0 END AS position,
                        w.account, w.id AS webhook_id,
                        (SELECT w.url || ' ' || a.name || ' ' || a.id || ' ' || coalesce(a.external_id, '')
                         FROM accounts a WHERE a.seq = w.account) AS search_text
                 FROM webhooks w WHERE {}) AS entries
             WHERE entries.position < $1 ORDER BY entries.position DESC LIMIT $2",
            is_in(view)
        );
        self.read()
            .await?
            .query(&sql, &params![before, limit])
            .await
    }
}
