//! Jobs, as their owner creates, finds and cancels them.

use renderhook_model::{Account, AccountSeq, Job, JobId, JobOutput, JobSeq, Time, month_of};

use super::{
    admission::{Admission, NewJob},
    ending::JobEnd,
    row::{JOB_COLUMNS, JobRow},
};
use crate::{
    accounts::row::SELECT_ACCOUNT,
    db::{containing, params},
    error::{Error, Result},
    store::Store,
};

/// A larger input gets a transaction of its own, so that it delays no other account's writes.
const MAX_BATCHED_INPUT_BYTES: usize = 256 << 10;

pub struct JobFilter<'a> {
    pub account: AccountSeq,
    pub output: Option<JobOutput>,
    /// Part of a reference, a file's name or a template's name, in any case.
    pub text: &'a str,
}

impl Store {
    /// The job, its input and its credit are on disk together when this returns.
    pub async fn create_job(&self, new: NewJob) -> Result<Admission> {
        if new.sealed_input.len() <= MAX_BATCHED_INPUT_BYTES {
            return self.writer().create_job(new).await;
        }
        let mut tx = match self.begin(new.account).await {
            Err(Error::AccountErased) => return Ok(Admission::UnknownAccount),
            tx => tx?,
        };
        let reads = tx.read_for_admission(&[&new])?;
        let admission = tx.admit_jobs(&[&new], reads).await?.remove(0);
        tx.commit().await?;
        Ok(admission)
    }

    /// Ends it if it is live, and returns it as it then is.
    pub async fn cancel_job(
        &self,
        account: AccountSeq,
        id: JobId,
        public_url: &str,
    ) -> Result<Option<Job>> {
        if self.job(account, id).await?.is_none() {
            return Ok(None);
        }
        let mut tx = self.begin(account).await?;
        let rows = tx.read_jobs_to_end(&[id.seq])?;
        if tx
            .execute("DELETE FROM job_queue WHERE job = $1", &params![id.seq])
            .await?
            == 1
        {
            let end = JobEnd::cancelled(public_url);
            let row = tx.receive(rows).await?.remove(0);
            tx.end_jobs(&[(row, &end)]).await?;
        }
        tx.commit().await?;
        self.job(account, id).await
    }

    pub async fn credits_used(&self, account: AccountSeq, at: Time) -> Result<i64> {
        let sql = "SELECT used FROM credit_use WHERE account = $1 AND month = $2";
        let params = params![account, month_of(at).start];
        Ok(self.read().await?.find(sql, &params).await?.unwrap_or(0))
    }

    /// The job that was created with this idempotency key, and the hash of its request.
    pub async fn job_with_key(
        &self,
        account: AccountSeq,
        output: JobOutput,
        key: &str,
    ) -> Result<Option<(Job, Vec<u8>)>> {
        let sql = format!(
            "SELECT {JOB_COLUMNS} FROM jobs j WHERE j.account = $1 AND j.output = $2 AND j.idempotency_key = $3"
        );
        let row: Option<JobRow> = self
            .read()
            .await?
            .find(&sql, &params![account, output.as_str(), key])
            .await?;
        Ok(row.map(|row| row.into_job_and_hash(self.clock().now())))
    }

    pub async fn job(&self, account: AccountSeq, id: JobId) -> Result<Option<Job>> {
        let sql = format!("SELECT {JOB_COLUMNS} FROM jobs j WHERE j.seq = $1");
        let row: Option<JobRow> = self.read().await?.find(&sql, &params![id.seq]).await?;
        let row = row.filter(|row| row.id() == id && row.account == account);
        Ok(row.map(|row| row.into_job(self.clock().now())))
    }

    /// For a download, whose link is its only credential.
    pub async fn job_of_any_account(&self, id: JobId) -> Result<Option<(Job, Account)>> {
        let mut conn = self.read().await?;
        let sql =
            format!("{SELECT_ACCOUNT} WHERE a.seq = (SELECT account FROM jobs WHERE seq = $1)");
        let account = conn.defer_query(&sql, &params![id.seq])?;
        let sql = format!("SELECT {JOB_COLUMNS} FROM jobs j WHERE j.seq = $1");
        let row: Option<JobRow> = conn.find(&sql, &params![id.seq]).await?;
        let job = row
            .map(|row| row.into_job(self.clock().now()))
            .filter(|job| job.id == id);
        Ok(job.zip(conn.receive(account).await?.pop()))
    }

    /// Newest first.
    pub async fn jobs(
        &self,
        filter: JobFilter<'_>,
        before: JobSeq,
        limit: i64,
    ) -> Result<Vec<Job>> {
        let _permit = match filter.text.is_empty() {
            true => None,
            false => Some(self.scan_permit(filter.account).await),
        };
        // Two texts, since each has its own index. The inner query needs no more than that index.
        let (has_output, output) = match filter.output {
            Some(output) => ("output = $3", output.as_str()),
            None => ("$3 = ''", ""),
        };
        let sql = format!(
            "SELECT {JOB_COLUMNS} FROM jobs j WHERE j.seq IN (
                 SELECT seq FROM jobs WHERE account = $1 AND seq < $2 AND {has_output} AND search_text LIKE $4 ESCAPE '!'
                 ORDER BY seq DESC LIMIT $5)
             ORDER BY j.seq DESC"
        );
        let pattern = containing(&filter.text.to_lowercase());
        let params = params![filter.account, before, output, pattern, limit];
        let rows: Vec<JobRow> = self.read().await?.query(&sql, &params).await?;
        let now = self.clock().now();
        Ok(rows.into_iter().map(|row| row.into_job(now)).collect())
    }

    /// As it was given to [`Store::finish_job`].
    pub async fn job_diagnostics(&self, job: JobSeq) -> Result<Option<String>> {
        let sql = "SELECT diagnostics FROM jobs WHERE seq = $1";
        Ok(self.read().await?.find(sql, &params![job]).await?.flatten())
    }
}
