//! Queues a batch's rows as jobs, when it is created and when it is retried. Either all of them get a credit or none does.

use renderhook_model::{
    AccountSeq, BatchFormat, BatchId, BatchSeq, BatchState, BatchSummary, Credit, JobSeq,
    JobTemplate, RequestContext, RowCounts, Time, month_of,
};
use serde::Deserialize;

use super::reads::find_by_key;
use crate::{cluster::notifications::Topic, db::params, error::Result, store::Store, tx::Tx};

/// Queued or running, over all of an account's batches.
pub const MAX_LIVE_BATCH_ROWS: i64 = 100_000;

pub struct NewBatch {
    pub id: BatchId,
    pub account: AccountSeq,
    pub template: JobTemplate,
    pub format: BatchFormat,
    /// The key, and the hash of the request.
    pub idempotency: Option<(String, [u8; 32])>,
    pub sealed_design: Vec<u8>,
    pub rows: Vec<NewBatchRow>,
}

pub struct NewBatchRow {
    pub filename: String,
    pub sealed_data: Vec<u8>,
}

/// Nothing was stored.
pub enum BatchRefusal {
    /// The batch that already has this idempotency key, and the hash of its request.
    KeyInUse(Box<BatchSummary>, Vec<u8>),
    NoCredit {
        needed: i64,
        remaining: i64,
    },
    TooManyLive,
}

#[derive(Deserialize)]
struct Usage {
    monthly_credits: Option<i64>,
    used: Option<i64>,
    live_rows: Option<i64>,
}

#[derive(Deserialize)]
struct RowToQueue {
    position: i64,
    filename: String,
}

impl Store {
    /// The batch, its jobs and their credits are on disk together when this returns.
    pub async fn create_batch(
        &self,
        new: NewBatch,
    ) -> Result<std::result::Result<BatchSummary, BatchRefusal>> {
        let mut tx = self.begin(new.account).await?;
        let (key, hash) = new
            .idempotency
            .as_ref()
            .map(|(key, hash)| (key, &hash[..]))
            .unzip();
        if let Some(key) = key
            && let Some((first, hash)) = find_by_key(&mut tx, new.account, key).await?
        {
            return Ok(Err(BatchRefusal::KeyInUse(first.into(), hash)));
        }
        let batch = BatchSummary {
            seq: tx.new_seq().await?,
            account: new.account,
            id: new.id,
            template_id: new.template.id,
            version: new.template.version,
            template_name: new.template.name,
            format: new.format,
            state: BatchState::Queued,
            counts: RowCounts {
                total: new.rows.len() as i64,
                ..RowCounts::default()
            },
            created_at: tx.now,
            finished_at: None,
        };
        let to_queue = new.rows.iter().zip(0..).map(|(row, position)| RowToQueue {
            position,
            filename: row.filename.clone(),
        });
        let jobs = match tx.queue_rows(&batch, &Vec::from_iter(to_queue)).await? {
            Ok(jobs) => jobs,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let sql = "INSERT INTO batches (seq, id, account, template_id, template_version, template_name, format, total,
                       idempotency_key, request_hash, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)";
        #[rustfmt::skip]
        let values = params![
            batch.seq, batch.id, batch.account, batch.template_id, batch.version, batch.template_name.as_ref(),
            batch.format.as_str(), batch.counts.total, key, hash, batch.created_at,
        ];
        tx.defer(sql, &values)?;
        let sql = "INSERT INTO batch_designs (batch, sealed) VALUES ($1, $2)";
        tx.defer(sql, &params![batch.seq, &new.sealed_design[..]])?;
        let rows = new.rows.iter().zip(jobs).zip(0_i64..);
        let rows = rows.map(|((row, job), position)| {
            params![
                job,
                batch.seq,
                position,
                &row.filename,
                &row.sealed_data[..]
            ]
        });
        let sql = "INSERT INTO batch_rows (job, batch, position, filename, sealed) {rows}";
        tx.defer_rows(sql, &Vec::from_iter(rows))?;
        tx.commit().await?;
        Ok(Ok(batch))
    }

    /// Gives each failed or cancelled row a new job.
    pub async fn retry_batch(
        &self,
        batch: &BatchSummary,
    ) -> Result<std::result::Result<(), BatchRefusal>> {
        let mut tx = self.begin(batch.account).await?;
        let sql = "SELECT r.position, r.filename FROM batch_rows r JOIN jobs j ON j.seq = r.job
                   WHERE r.batch = $1 AND j.status IN ('failed', 'cancelled') ORDER BY r.position";
        let rows: Vec<RowToQueue> = tx.query(sql, &params![batch.seq]).await?;
        if rows.is_empty() {
            return Ok(Ok(()));
        }
        let jobs = match tx.queue_rows(batch, &rows).await? {
            Ok(jobs) => jobs,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let changes = rows
            .iter()
            .zip(jobs)
            .map(|(row, job)| params![batch.seq, row.position, job]);
        let sql = "UPDATE batch_rows SET job = r.column3 FROM ({rows}) AS r WHERE batch = r.column1 AND position = r.column2";
        tx.defer_rows(sql, &Vec::from_iter(changes))?;
        let sql = "UPDATE batches SET failed = 0, cancelled = 0, finished_at = NULL WHERE seq = $1";
        tx.defer(sql, &params![batch.seq])?;
        tx.commit().await.map(Ok)
    }

    /// Removes one batch that ended before `cutoff`, and so lets its jobs expire. False if there is none.
    pub async fn expire_a_batch(&self, cutoff: Time) -> Result<bool> {
        let sql = "SELECT seq FROM batches WHERE finished_at < $1 AND seq + 0 < $2 LIMIT 1";
        let params = params![cutoff, self.key_before(cutoff).await?];
        let Some(batch) = self.read().await?.find::<BatchSeq>(sql, &params).await? else {
            return Ok(false);
        };
        let mut tx = self.begin_unlocked().await?;
        tx.defer(
            "DELETE FROM batches WHERE seq = $1 AND finished_at IS NOT NULL",
            &params![batch],
        )?;
        tx.commit().await?;
        Ok(true)
    }
}

impl Tx<'_> {
    /// Returns each row's new job.
    async fn queue_rows(
        &mut self,
        batch: &BatchSummary,
        rows: &[RowToQueue],
    ) -> Result<std::result::Result<Vec<JobSeq>, BatchRefusal>> {
        let account = batch.account;
        let now = self.now;
        let needed = rows.len() as i64;
        let sql = "SELECT monthly_credits, (SELECT used FROM credit_use WHERE account = $1 AND month = $2) AS used,
                       (SELECT CAST(sum(total - succeeded - failed - cancelled) AS BIGINT) FROM batches
                        WHERE account = $1 AND finished_at IS NULL) AS live_rows
                   FROM accounts WHERE seq = $1";
        let usage: Usage = self
            .one(sql, &params![account, month_of(now).start])
            .await?;
        if usage.live_rows.unwrap_or(0) + needed > MAX_LIVE_BATCH_ROWS {
            return Ok(Err(BatchRefusal::TooManyLive));
        }
        let credit = match usage
            .monthly_credits
            .map(|limit| (limit - usage.used.unwrap_or(0)).max(0))
        {
            None => Credit::Unmetered,
            Some(remaining) if remaining < needed => {
                return Ok(Err(BatchRefusal::NoCredit { needed, remaining }));
            }
            Some(_) => {
                self.reserve_credits(&vec![(account, now); rows.len()])?;
                Credit::Reserved
            }
        };

        let template_name = batch.template_name.as_deref();
        let searched_name = template_name.unwrap_or_default().to_lowercase();
        let trace = RequestContext::trace();
        let mut seqs = Vec::new();
        let mut jobs = Vec::new();
        let mut queue = Vec::new();
        for RowToQueue { position, filename } in rows {
            let seq: JobSeq = self.new_seq().await?;
            // It tells whoever gets the job's event which row it is about.
            let reference = format!("{}/{position}", batch.id);
            #[rustfmt::skip]
            jobs.push(params![
                seq, rand::random::<i64>(), account, batch.format.output().as_str(), "queued", credit.as_str(), now,
                format!("{reference}\n{searched_name}\n{}", filename.to_lowercase()), reference, plain_ascii(filename),
                batch.template_id, batch.version, template_name,
            ]);
            // Single renders have rank 0 and go first. Batches advance side by side, so a small one does not wait for a large one.
            queue.push(params![seq, account, position + 1, trace.as_deref()]);
            seqs.push(seq);
        }
        let sql = "INSERT INTO jobs (seq, salt, account, output, status, credit, created_at, search_text, reference, filename,
                       template_id, template_version, template_name) {rows}";
        self.defer_rows(sql, &jobs)?;
        self.defer_rows(
            "INSERT INTO job_queue (job, account, rank, traceparent) {rows}",
            &queue,
        )?;
        self.notify(Topic::JobsWaiting);
        Ok(Ok(seqs))
    }
}

/// A job's filename goes into a header as it is.
fn plain_ascii(filename: &str) -> String {
    filename.replace(
        |c: char| !c.is_ascii_alphanumeric() && !" ._-".contains(c),
        "_",
    )
}
