//! Removes a deleted account's or webhook's rows, in transactions small enough to delay nobody.

use renderhook_model::{AccountSeq, WebhookSeq};
use serde::Deserialize;

use crate::{db::params, error::Result, store::Store};

const ROWS_PER_STEP: i64 = 200;

/// The tables in which an account may have many rows, with their primary keys. The rest go with the account's own row,
/// through their foreign keys.
const ACCOUNT_TABLES: &[(&str, &str)] = &[
    ("template_versions", "seq"),
    ("templates", "seq"),
    ("brand_assets", "seq"),
    ("image_assets", "seq"),
    ("job_queue", "job"),
    ("job_inputs", "job"),
    ("jobs", "seq"),
    ("credit_use", "account, month"),
    ("events", "seq"),
];
/// The same for a `webhook` column.
const WEBHOOK_TABLES: &[(&str, &str)] = &[
    ("deliveries", "event, webhook"),
    ("attempts", "seq"),
    ("attempt_counts", "webhook, span, start"),
];

#[derive(Deserialize)]
struct Purge {
    owner: i64,
    is_account: bool,
}

impl Store {
    /// False unless it is suspended. What it owned is unreachable at once, and [`Store::purge_some`] removes it.
    pub async fn delete_suspended_account(&self, account: AccountSeq) -> Result<bool> {
        let mut tx = self.begin(account).await?;
        let sql = "UPDATE accounts SET status = 'erased', name = '' WHERE seq = $1 AND status = 'suspended'";
        if tx.execute(sql, &params![account]).await? == 0 {
            return Ok(false);
        }
        let sql = "SELECT seq FROM webhooks WHERE account = $1";
        for webhook in tx.query::<WebhookSeq>(sql, &params![account]).await? {
            tx.delete_webhook(webhook)?;
        }
        for credentials in ["api_keys", "sessions", "sign_in_links"] {
            tx.defer(
                &format!("DELETE FROM {credentials} WHERE account = $1"),
                &params![account],
            )?;
        }
        tx.routing_changed();
        tx.commit().await?;
        Ok(true)
    }

    /// Removes some rows of a deleted account or webhook. False when none are left.
    pub async fn purge_some(&self) -> Result<bool> {
        let sql = "SELECT owner, 0 AS is_account FROM purges
                   UNION ALL SELECT seq, 1 FROM accounts WHERE status = 'erased' LIMIT 1";
        let Some(Purge { owner, is_account }) = self.read().await?.find(sql, &[]).await? else {
            return Ok(false);
        };
        let (column, tables) = match is_account {
            true => ("account", ACCOUNT_TABLES),
            false => ("webhook", WEBHOOK_TABLES),
        };
        let filter = format!("WHERE {column} = $1 LIMIT $2");
        let params = params![owner, ROWS_PER_STEP];
        let mut tx = self.begin_unlocked().await?;
        let mut removed = 0;
        for (table, key) in tables {
            removed = tx.delete_selected(table, key, &filter, &params).await?;
            if removed > 0 {
                break;
            }
        }
        let abandon_files = "UPDATE files SET account = 0, remove_at = 0
                             WHERE name IN (SELECT name FROM files WHERE account = $1 LIMIT $2)";
        if removed == 0 && tx.execute(abandon_files, &params).await? == 0 {
            tx.defer("DELETE FROM purges WHERE owner = $1", &params![owner])?;
            tx.defer(
                "DELETE FROM accounts WHERE seq = $1 AND status = 'erased'",
                &params![owner],
            )?;
        }
        tx.commit().await?;
        Ok(true)
    }
}
