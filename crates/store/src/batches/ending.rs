//! Counts a batch's rows as their jobs end. The last one's transaction also has the batch's event.

use std::collections::BTreeMap;

use renderhook_model::{
    AccountId, BATCH_COMPLETED, BatchId, BatchSeq, BatchSummary, JobSeq, RowCounts,
    batch_event_data,
};
use serde::Deserialize;

use crate::{
    db::params,
    error::Result,
    renders::ending::{DequeuedJob, JobEnd, JobOutcome},
    store::Store,
    tx::Tx,
    webhooks::append::NewEvent,
};

const CANCELS_PER_STEP: i64 = 500;

#[derive(Deserialize)]
struct CountedBatch {
    id: BatchId,
    counts: RowCounts,
}

/// What one transaction adds to one batch.
struct Tally<'a> {
    added: RowCounts,
    account: AccountId,
    /// The first of its rows' ends.
    end: &'a JobEnd,
}

impl Store {
    /// Cancels some of the rows that no node has begun. False if there were none.
    pub async fn cancel_some_rows(&self, batch: &BatchSummary, public_url: &str) -> Result<bool> {
        let mut tx = self.begin(batch.account).await?;
        let sql = "DELETE FROM job_queue WHERE node IS NULL AND job IN (
                       SELECT q.job FROM batch_rows r JOIN job_queue q ON q.job = r.job
                       WHERE r.batch = $1 AND q.node IS NULL ORDER BY r.position LIMIT $2)
                   RETURNING job";
        let jobs: Vec<JobSeq> = tx.query(sql, &params![batch.seq, CANCELS_PER_STEP]).await?;
        let end = JobEnd::cancelled(public_url);
        let pending = tx.read_jobs_to_end(&jobs)?;
        let ends: Vec<_> = tx
            .receive(pending)
            .await?
            .into_iter()
            .map(|job| (job, &end))
            .collect();
        tx.end_jobs(&ends).await?;
        tx.commit().await?;
        Ok(!jobs.is_empty())
    }
}

impl Tx<'_> {
    /// Returns an event for each batch that has no live row left. It runs no statement for jobs outside a batch.
    pub(crate) async fn count_batch_rows(
        &mut self,
        ends: &[(DequeuedJob, &JobEnd)],
    ) -> Result<Vec<NewEvent>> {
        let mut tallies = BTreeMap::<BatchSeq, Tally>::new();
        let mut succeeded = Vec::new();
        for (dequeued, end) in ends {
            let Some(batch) = dequeued.batch else {
                continue;
            };
            let Tally { added, .. } = tallies.entry(batch).or_insert(Tally {
                added: RowCounts::default(),
                account: dequeued.account_id,
                end,
            });
            match end.outcome {
                JobOutcome::Succeeded(_) => {
                    added.succeeded += 1;
                    succeeded.push(params![dequeued.job.seq]);
                }
                JobOutcome::Failed(_) => added.failed += 1,
                JobOutcome::Cancelled => added.cancelled += 1,
            }
        }
        self.defer_rows(
            "UPDATE batch_rows SET sealed = NULL WHERE job IN {rows}",
            &succeeded,
        )?;
        let mut events = Vec::new();
        for (
            batch,
            Tally {
                added,
                account,
                end,
            },
        ) in tallies
        {
            let sql = "UPDATE batches SET succeeded = succeeded + $2, failed = failed + $3, cancelled = cancelled + $4,
                           finished_at = CASE WHEN succeeded + failed + cancelled + $2 + $3 + $4 = total THEN $5 END
                       WHERE seq = $1 RETURNING id, total, succeeded, failed, cancelled";
            let values = params![
                batch,
                added.succeeded,
                added.failed,
                added.cancelled,
                self.now
            ];
            let counted: Option<CountedBatch> = self.find(sql, &values).await?;
            let completed = counted.filter(|batch| batch.counts.ended() == batch.counts.total);
            events.extend(completed.map(|CountedBatch { id, counts }| NewEvent {
                account,
                kind: BATCH_COMPLETED.into(),
                data: batch_event_data(&end.public_url, id, counts),
                idempotency_key: None,
                trace: end.trace.clone(),
                reference: Some(id.to_string()),
            }));
        }
        Ok(events)
    }
}
