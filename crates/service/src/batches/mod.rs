//! Batches: one template, rendered once for each row of data.
//!
//! `create` checks every row and queues them, `input` is what a row's job is rendered from, `upload` takes the rows
//! from a file, and `archive` makes the ZIP.

mod archive;
mod create;
pub(crate) mod input;
mod upload;

pub use archive::Archive;
pub use create::NewBatch;
use renderhook_model::{
    Account, BatchFormat, BatchId, BatchState, BatchSummary, JobStatus, MAX_BATCH_ROWS, RowCounts,
    TemplateId, Time, cursor,
};
use renderhook_store::StoredBatchRow;
use serde::{Deserialize, Serialize};
pub use upload::{BatchUpload, MAX_BATCH_FILE_BYTES};
use utoipa::{IntoParams, ToSchema};

use crate::{Found, ItemPage, JobWithDownload, PageQuery, Result, Service, input::parse_id};

/// A batch with every row, in the shape that thirds.ai gives it.
#[derive(Debug, Serialize, ToSchema)]
pub struct Batch {
    pub id: BatchId,
    pub template_id: TemplateId,
    pub version: i64,
    pub format: BatchFormat,
    pub created_at: Time,
    pub state: BatchState,
    /// Not sent, since thirds.ai's shape lacks it.
    #[serde(skip)]
    pub counts: RowCounts,
    /// The number of rows. Only those that succeed cost a credit.
    pub quoted_credits: i64,
    pub rows: Vec<BatchRow>,
    /// A link to the ZIP, once any row has succeeded. It needs no key, and lasts 15 minutes.
    #[schema(required)]
    pub archive_url: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct BatchRow {
    /// Counted from 0.
    pub position: i64,
    pub state: JobStatus,
    #[schema(required)]
    pub error: Option<BatchRowError>,
    #[schema(required)]
    pub download_url: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct BatchRowError {
    pub code: String,
}

/// A batch's counts, which cost the same to read however many rows it has.
#[derive(Debug, Serialize, ToSchema)]
pub struct BatchProgress {
    #[serde(flatten)]
    pub summary: BatchSummary,
    /// A link to the ZIP, once any row has succeeded. It needs no key, and lasts 15 minutes.
    #[schema(required)]
    pub archive_url: Option<String>,
}

/// A row with its latest job.
#[derive(Debug, Serialize, ToSchema)]
pub struct BatchRowJob {
    /// Counted from 0.
    pub position: i64,
    /// Its name in the archive.
    pub filename: String,
    pub job: JobWithDownload,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct BatchRowQuery {
    /// True lists only the rows that failed.
    pub failed: Option<bool>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
    /// Clamped to 1–100; 20 if left out.
    pub limit: Option<i64>,
}

impl Service {
    pub async fn batch(&self, account: &Account, id: &str) -> Result<BatchProgress> {
        let batch = self.store.batch(parse_id(id)?).await?;
        let batch = batch
            .filter(|batch| batch.account == account.seq)
            .or_not_found()?;
        Ok(self.with_archive_link(batch))
    }

    /// Newest first.
    pub async fn batches(
        &self,
        account: &Account,
        page: &PageQuery,
    ) -> Result<ItemPage<BatchProgress>> {
        let fetch = |before, limit| self.store.batches(account.seq, before, limit);
        let page = page
            .newest_first(|batch: &BatchSummary| batch.seq, fetch)
            .await?;
        Ok(ItemPage {
            items: page
                .data
                .into_iter()
                .map(|batch| self.with_archive_link(batch))
                .collect(),
            next_cursor: page.next_cursor,
        })
    }

    /// In the order in which they were sent.
    pub async fn batch_rows(
        &self,
        account: &Account,
        id: &str,
        query: BatchRowQuery,
    ) -> Result<ItemPage<BatchRowJob>> {
        let batch = self.batch(account, id).await?.summary;
        let BatchRowQuery {
            failed,
            cursor,
            limit,
        } = query;
        let page = PageQuery { cursor, limit };
        let first = page.position()?.unwrap_or(0);
        let only_failed = failed.unwrap_or(false);
        let mut rows = self
            .store
            .batch_rows(batch.seq, first, only_failed, page.limit() + 1)
            .await?;
        let next = rows.get(page.limit() as usize).map(|row| row.position);
        rows.truncate(page.limit() as usize);
        let with_download = |row: StoredBatchRow| BatchRowJob {
            position: row.position,
            filename: row.filename,
            job: self.with_download(row.job),
        };
        Ok(ItemPage {
            items: rows.into_iter().map(with_download).collect(),
            next_cursor: next.map(cursor::write),
        })
    }

    /// Reads every row of a batch that the caller may see. The state and the counts come from those, so that all agree.
    pub async fn with_rows(&self, batch: BatchSummary) -> Result<Batch> {
        let stored = self
            .store
            .batch_rows(batch.seq, 0, false, MAX_BATCH_ROWS as i64)
            .await?;
        let count = |status| stored.iter().filter(|row| row.job.status == status).count() as i64;
        let counts = RowCounts {
            total: stored.len() as i64,
            succeeded: count(JobStatus::Succeeded),
            failed: count(JobStatus::Failed),
            cancelled: count(JobStatus::Cancelled),
        };
        let state = counts.state(count(JobStatus::Running) > 0);
        let row = |row: StoredBatchRow| {
            let JobWithDownload { job, download } = self.with_download(row.job);
            BatchRow {
                position: row.position,
                state: job.status,
                error: job.error.map(|error| BatchRowError { code: error.code }),
                download_url: download.map(|link| link.url),
            }
        };
        Ok(Batch {
            id: batch.id,
            template_id: batch.template_id,
            version: batch.version,
            format: batch.format,
            created_at: batch.created_at,
            state,
            counts,
            quoted_credits: batch.counts.total,
            rows: stored.into_iter().map(row).collect(),
            archive_url: (counts.succeeded > 0).then(|| self.archive_link(batch.id)),
        })
    }

    /// Gives each failed or cancelled row a new job. Other rows are left alone.
    pub async fn retry_batch(&self, account: &Account, id: &str) -> Result<BatchProgress> {
        let batch = self.batch(account, id).await?.summary;
        self.store
            .retry_batch(&batch)
            .await?
            .map_err(create::explain_refusal)?;
        self.batch(account, id).await
    }

    /// Cancels the queued rows. Those that are running finish.
    pub async fn cancel_batch(&self, account: &Account, id: &str) -> Result<BatchProgress> {
        let batch = self.batch(account, id).await?.summary;
        while self
            .store
            .cancel_some_rows(&batch, &self.public_url())
            .await?
        {}
        self.batch(account, id).await
    }

    /// For a batch that the caller may see.
    pub fn with_archive_link(&self, summary: BatchSummary) -> BatchProgress {
        BatchProgress {
            archive_url: (summary.counts.succeeded > 0).then(|| self.archive_link(summary.id)),
            summary,
        }
    }
}
