//! Deletes a template's versions, which frees their storage. Jobs and batches have their own copy of what they render.

use renderhook_model::{AccountSeq, TemplateSeq};

use super::storage::ROW_BYTES;
use crate::{
    db::{
        params,
        steps::{ROWS_PER_STEP, rows_in_step},
    },
    error::Result,
    store::Store,
    tx::Tx,
};

const CONTENT_BYTES: &str =
    "length(source) + coalesce(octet_length(data_schema), 0) + coalesce(octet_length(options), 0)";

impl Store {
    /// False if there is no such version, or it is the latest.
    pub async fn delete_template_version(
        &self,
        account: AccountSeq,
        template: TemplateSeq,
        version: i64,
    ) -> Result<bool> {
        let mut tx = self.begin(account).await?;
        let filter =
            "version = $2 AND version < (SELECT latest_version FROM templates WHERE seq = $1)";
        let is_deleted = tx
            .delete_versions(account, template, filter, version)
            .await?;
        tx.commit().await.map(|()| is_deleted)
    }

    /// Deletes it in small steps, the latest version last. False if it is not archived, or is restored meanwhile.
    pub async fn erase_archived_template(
        &self,
        account: AccountSeq,
        template: TemplateSeq,
    ) -> Result<bool> {
        loop {
            let mut tx = self.begin(account).await?;
            let sql = "SELECT seq FROM templates WHERE seq = $1 AND archived_at IS NOT NULL";
            if tx.find::<i64>(sql, &params![template]).await?.is_none() {
                return Ok(false);
            }
            let sql = format!(
                "SELECT {CONTENT_BYTES} FROM template_versions WHERE template = $1 ORDER BY version LIMIT $2"
            );
            let sizes: Vec<usize> = tx
                .query(&sql, &params![template, ROWS_PER_STEP + 1])
                .await?;
            let count = rows_in_step(sizes.iter().copied().take(ROWS_PER_STEP as usize));
            let oldest = "seq IN (SELECT seq FROM template_versions WHERE template = $1 ORDER BY version LIMIT $2)";
            tx.delete_versions(account, template, oldest, count as i64)
                .await?;
            if count < sizes.len() {
                tx.commit().await?;
                continue;
            }
            let sql = "SELECT octet_length(settings) FROM template_settings WHERE template = $1";
            let settings: Option<i64> = tx.find(sql, &params![template]).await?;
            tx.use_storage(account, -settings.unwrap_or(0)).await?;
            tx.defer("DELETE FROM templates WHERE seq = $1", &params![template])?;
            return tx.commit().await.map(|()| true);
        }
    }
}

impl Tx<'_> {
    /// `number` is the `$2` of `filter`. False if no version matches.
    async fn delete_versions(
        &mut self,
        account: AccountSeq,
        template: TemplateSeq,
        filter: &str,
        number: i64,
    ) -> Result<bool> {
        let sql = format!(
            "DELETE FROM template_versions WHERE template = $1 AND {filter} RETURNING {CONTENT_BYTES}"
        );
        let sizes: Vec<usize> = self.query(&sql, &params![template, number]).await?;
        let freed: usize = sizes.iter().map(|size| ROW_BYTES + size).sum();
        self.use_storage(account, -(freed as i64)).await?;
        Ok(!sizes.is_empty())
    }
}
