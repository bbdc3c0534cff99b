//! Finds batches and their rows.

use renderhook_model::{
    AccountSeq, BatchFormat, BatchId, BatchSeq, BatchSummary, Job, JobSeq, RowCounts, TemplateId,
    Time,
};
use serde::Deserialize;

use crate::{
    db::{Conn, params},
    error::Result,
    renders::row::{JOB_COLUMNS, JobRow},
    store::Store,
};

/// Reads as a [`StoredBatch`]. Few jobs are running at any time, so those are what it goes through.
const SELECT_BATCH: &str = "SELECT b.*, (SELECT count(*) FROM job_queue q WHERE q.node IS NOT NULL
    AND (SELECT batch FROM batch_rows WHERE job = q.job) = b.seq) AS running FROM batches b";

#[derive(Deserialize)]
struct StoredBatch {
    seq: BatchSeq,
    id: BatchId,
    account: AccountSeq,
    template_id: TemplateId,
    template_version: i64,
    template_name: Option<String>,
    format: BatchFormat,
    counts: RowCounts,
    running: i64,
    #[serde(with = "serde_bytes")]
    request_hash: Option<Vec<u8>>,
    created_at: Time,
    finished_at: Option<Time>,
}

impl From<StoredBatch> for BatchSummary {
    fn from(row: StoredBatch) -> Self {
        Self {
            seq: row.seq,
            account: row.account,
            id: row.id,
            template_id: row.template_id,
            version: row.template_version,
            template_name: row.template_name,
            format: row.format,
            state: row.counts.state(row.running > 0),
            counts: row.counts,
            created_at: row.created_at,
            finished_at: row.finished_at,
        }
    }
}

pub struct StoredBatchRow {
    pub position: i64,
    pub filename: String,
    pub job: Job,
}

#[derive(Deserialize)]
struct RowWithJob {
    position: i64,
    row_filename: String,
    job: JobRow,
}

#[derive(Deserialize)]
pub struct SealedRowInput {
    pub batch_id: BatchId,
    pub position: i64,
    #[serde(with = "serde_bytes")]
    pub design: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
}

impl Store {
    /// Of any account.
    pub async fn batch(&self, id: BatchId) -> Result<Option<BatchSummary>> {
        let sql = format!("{SELECT_BATCH} WHERE id = $1");
        let row: Option<StoredBatch> = self.read().await?.find(&sql, &params![id]).await?;
        Ok(row.map(Into::into))
    }

    /// The batch that was created with this idempotency key, and the hash of its request.
    pub async fn batch_with_key(
        &self,
        account: AccountSeq,
        key: &str,
    ) -> Result<Option<(BatchSummary, Vec<u8>)>> {
        find_by_key(&mut self.read().await?, account, key).await
    }

    /// Newest first.
    pub async fn batches(
        &self,
        account: AccountSeq,
        before: BatchSeq,
        limit: i64,
    ) -> Result<Vec<BatchSummary>> {
        let sql =
            format!("{SELECT_BATCH} WHERE account = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3");
        let rows: Vec<StoredBatch> = self
            .read()
            .await?
            .query(&sql, &params![account, before, limit])
            .await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// In order, from position `first`.
    pub async fn batch_rows(
        &self,
        batch: BatchSeq,
        first: i64,
        only_failed: bool,
        limit: i64,
    ) -> Result<Vec<StoredBatchRow>> {
        let sql = format!(
            "SELECT r.position, r.filename AS row_filename, {JOB_COLUMNS} FROM batch_rows r JOIN jobs j ON j.seq = r.job
             WHERE r.batch = $1 AND r.position >= $2 AND ($3 = 0 OR j.status = 'failed') ORDER BY r.position LIMIT $4"
        );
        let params = params![batch, first, only_failed, limit];
        let rows: Vec<RowWithJob> = self.read().await?.query(&sql, &params).await?;
        let now = self.clock().now();
        let row = |row: RowWithJob| StoredBatchRow {
            position: row.position,
            filename: row.row_filename,
            job: row.job.into_job(now),
        };
        Ok(rows.into_iter().map(row).collect())
    }

    /// `None` unless the job is the latest of a row that has not succeeded.
    pub async fn batch_row_input(&self, job: JobSeq) -> Result<Option<SealedRowInput>> {
        let sql = "SELECT b.id AS batch_id, r.position, d.sealed AS design, r.sealed AS data FROM batch_rows r
                   JOIN batches b ON b.seq = r.batch JOIN batch_designs d ON d.batch = r.batch
                   WHERE r.job = $1 AND r.sealed IS NOT NULL";
        self.read().await?.find(sql, &params![job]).await
    }
}

pub(super) async fn find_by_key(
    conn: &mut Conn,
    account: AccountSeq,
    key: &str,
) -> Result<Option<(BatchSummary, Vec<u8>)>> {
    let sql = format!("{SELECT_BATCH} WHERE account = $1 AND idempotency_key = $2");
    let row: Option<StoredBatch> = conn.find(&sql, &params![account, key]).await?;
    Ok(row.map(|mut row| {
        let hash = row.request_hash.take().unwrap_or_default();
        (row.into(), hash)
    }))
}
