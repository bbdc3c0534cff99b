//! Removes a deleted account's or webhook's rows, in transactions small enough to delay nobody.

use renderhook_model::{AccountSeq, AuditAction, EventHead, SYSTEM_ACCOUNT, WebhookSeq};
use serde::Deserialize;

use crate::{
    db::{
        params,
        steps::{ROWS_PER_STEP, rows_in_step},
    },
    error::Result,
    store::Store,
    webhooks::event_row::{HEAD_COLUMNS, read_head},
};

/// A table, its primary key, and the size of a row's large values.
type Table = (&'static str, &'static str, &'static str);

/// The tables in which an account may have many rows. The rest go with the account's own row, through their foreign keys.
#[rustfmt::skip]
const ACCOUNT_TABLES: &[Table] = &[
    ("template_versions", "seq", "length(source)"),
    ("templates", "seq", "0"),
    ("brand_assets", "seq", "byte_size"),
    ("image_assets", "seq", "byte_size"),
    ("jobs", "seq", "coalesce((SELECT length(sealed) FROM job_inputs WHERE job = seq), 0)"),
    ("events", "seq", "length(body)"),
    ("past_urls", "webhook, version", "0"),
];
/// The same for a `webhook` column. The first outlives its webhook, but not its account.
const WEBHOOK_TABLES: &[Table] = &[
    ("attempts", "seq", "0"),
    ("deliveries", "event, webhook", "0"),
    ("skipped_ranges", "webhook, after_event", "0"),
];

#[derive(Deserialize)]
struct Purge {
    owner: i64,
    /// `account`, `webhook`, or `backlog` for a webhook whose attempts stay.
    kind: String,
}

#[derive(Deserialize)]
struct Report {
    #[serde(deserialize_with = "read_head")]
    head: EventHead,
}

impl Store {
    /// False unless it is suspended. What it owned is unreachable at once, and [`Store::purge_some`] removes it.
    pub async fn delete_suspended_account(&self, account: AccountSeq) -> Result<bool> {
        let mut tx = self.begin(account).await?;
        let sql = "UPDATE accounts SET status = 'erased', name = '', external_id = NULL WHERE seq = $1 AND status = 'suspended'";
        if tx.execute(sql, &params![account]).await? == 0 {
            return Ok(false);
        }
        tx.directory_changed()?;
        tx.audit_whole_account(AuditAction::AccountErased, account)
            .await?;
        let sql = "SELECT seq FROM webhooks WHERE account = $1";
        for webhook in tx.query::<WebhookSeq>(sql, &params![account]).await? {
            tx.delete_webhook(webhook)?;
        }
        for credentials in [
            "api_keys",
            "sessions",
            "sign_in_links",
            "idempotent_requests",
        ] {
            tx.defer(
                &format!("DELETE FROM {credentials} WHERE account = $1"),
                &params![account],
            )?;
        }
        let sql = "INSERT INTO purges (owner, kind) SELECT DISTINCT webhook, 'webhook' FROM past_urls WHERE account = $1
                   ON CONFLICT (owner) DO UPDATE SET kind = 'webhook'";
        tx.defer(sql, &params![account])?;
        tx.commit().await?;
        Ok(true)
    }

    /// The system account's events about a webhook hold its owner's external id. False if there are none.
    async fn erase_a_report_about(&self, webhook: WebhookSeq) -> Result<bool> {
        let sql = format!(
            "SELECT {HEAD_COLUMNS} FROM events e WHERE account = $1
             AND reference = (SELECT webhook_id FROM past_urls WHERE webhook = $2 LIMIT 1) LIMIT 1"
        );
        let params = params![SYSTEM_ACCOUNT, webhook];
        let report: Option<Report> = self.read().await?.find(&sql, &params).await?;
        match report {
            Some(report) => self.erase_event(SYSTEM_ACCOUNT, report.head.id).await,
            None => Ok(false),
        }
    }

    /// Removes some rows of a deleted account or webhook. False when none are left.
    pub async fn purge_some(&self) -> Result<bool> {
        let sql = "SELECT owner, kind FROM purges
                   UNION ALL SELECT seq, 'account' FROM accounts WHERE status = 'erased' LIMIT 1";
        let Some(Purge { owner, kind }) = self.read().await?.find(sql, &[]).await? else {
            self.scrub_log().await?;
            return Ok(false);
        };
        if kind == "webhook" && self.erase_a_report_about(owner.into()).await? {
            return Ok(true);
        }
        let (column, tables) = match &*kind {
            "account" => ("account", ACCOUNT_TABLES),
            "backlog" => ("webhook", &WEBHOOK_TABLES[1..]),
            _ => ("webhook", WEBHOOK_TABLES),
        };
        let filter = format!("WHERE {column} = $1 LIMIT $2");
        let params = params![owner, ROWS_PER_STEP];
        let mut tx = self.begin_unlocked().await?;
        for (table, key, size) in tables {
            let sizes = tx
                .query(&format!("SELECT {size} FROM {table} {filter}"), &params)
                .await?;
            if !sizes.is_empty() {
                let step = params![owner, rows_in_step(sizes.into_iter()) as i64];
                tx.delete_selected(table, key, &filter, &step).await?;
                return tx.commit().await.map(|()| true);
            }
        }
        let abandon_files = "UPDATE files SET account = NULL, remove_at = 0
                             WHERE name IN (SELECT name FROM files WHERE account = $1 LIMIT $2)";
        if tx.execute(abandon_files, &params).await? == 0 {
            let sql = "DELETE FROM purges WHERE owner = $1 AND kind = $2";
            tx.defer(sql, &params![owner, &kind])?;
            tx.defer(
                "DELETE FROM accounts WHERE seq = $1 AND status = 'erased'",
                &params![owner],
            )?;
            if kind == "account" {
                tx.scrub_later()?;
            }
        }
        tx.commit().await?;
        Ok(true)
    }
}
