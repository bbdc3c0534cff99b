//! Creates and finds jobs.

use renderhook_model::{
    Account, AccountSeq, Credit, Job, JobId, JobOutput, JobSeq, JobStatus, JobTemplate, Time,
};
use serde::Deserialize;

use super::row::{JobRow, SELECT_JOB};
use crate::{
    cluster::notifications::Topic,
    db::{Conn, containing, params},
    error::{Error, Result},
    store::Store,
};

pub struct NewJob<'a> {
    pub account: AccountSeq,
    pub output: JobOutput,
    pub salt: i64,
    pub reference: Option<String>,
    pub filename: Option<String>,
    pub template: Option<JobTemplate>,
    pub idempotency: Option<(&'a str, &'a [u8])>,
    pub sealed_input: &'a [u8],
    pub max_live_jobs: i64,
}

pub enum Admission {
    New(Job),
    /// The job that already has this idempotency key, and the hash of its request. Nothing was stored.
    KeyInUse(Job, Vec<u8>),
    NoCredit,
    TooManyLive,
    UnknownAccount,
}

pub struct JobFilter<'a> {
    pub account: AccountSeq,
    pub output: Option<JobOutput>,
    /// Part of a reference or of a template's name, in any case.
    pub text: &'a str,
}

#[derive(Deserialize)]
struct Usage {
    monthly_credits: Option<i64>,
    live_jobs: i64,
}

impl Store {
    /// The job, its input and its credit are on disk together when this returns.
    pub async fn create_job(&self, new: NewJob<'_>) -> Result<Admission> {
        let NewJob {
            account,
            output,
            salt,
            ..
        } = new;
        let (key, request_hash) = new.idempotency.unzip();
        let mut tx = match self.begin(account).await {
            Err(Error::AccountErased) => return Ok(Admission::UnknownAccount),
            tx => tx?,
        };
        if let Some(key) = key
            && let Some((job, hash)) = self.find_by_key(&mut tx, account, output, key).await?
        {
            return Ok(Admission::KeyInUse(job, hash));
        }
        let sql = "SELECT monthly_credits, (SELECT count(*) FROM job_queue WHERE account = $1) AS live_jobs
                   FROM accounts WHERE seq = $1";
        let usage: Usage = tx.one(sql, &params![account]).await?;
        if usage.live_jobs >= new.max_live_jobs {
            return Ok(Admission::TooManyLive);
        }
        let seq: JobSeq = tx.new_seq().await?;
        let created_at = Time(seq.0);
        let credit = match usage.monthly_credits {
            None => Credit::Unmetered,
            Some(limit) if tx.add_credit_use(account, created_at, 1).await? <= limit => {
                Credit::Reserved
            }
            Some(_) => return Ok(Admission::NoCredit),
        };

        let template = new.template.as_ref();
        let template_name = template.and_then(|template| template.name.as_deref());
        let searched: Vec<_> = new
            .reference
            .as_deref()
            .into_iter()
            .chain(template_name)
            .collect();
        let sql = "INSERT INTO jobs (seq, salt, account, output, status, credit, search_text, reference, filename,
                       template_id, template_version, template_name, idempotency_key, request_hash)
                   VALUES ($1, $2, $3, $4, 'queued', $5, $6, $7, $8, $9, $10, $11, $12, $13)";
        #[rustfmt::skip]
        let row = params![
            seq, salt, account, output.as_str(), credit.as_str(), searched.join("\n").to_lowercase(),
            new.reference.as_ref(), new.filename.as_ref(), template.map(|template| template.id),
            template.map(|template| template.version), template_name, key, request_hash,
        ];
        tx.defer(sql, &row)?;
        let sql = "INSERT INTO job_queue (job, account, node, claims) VALUES ($1, $2, 0, 0)";
        tx.defer(sql, &params![seq, account])?;
        let sql = "INSERT INTO job_inputs (job, account, sealed) VALUES ($1, $2, $3)";
        tx.defer(sql, &params![seq, account, new.sealed_input])?;
        tx.notify(Topic::JobsWaiting);
        tx.commit().await?;
        Ok(Admission::New(Job {
            id: JobId { output, seq, salt },
            status: JobStatus::Queued,
            created_at,
            finished_at: None,
            template: new.template,
            credit,
            artifact: None,
            error: None,
            reference: new.reference,
            filename: new.filename,
        }))
    }

    /// The job that was created with this idempotency key, and the hash of its request.
    pub async fn job_with_key(
        &self,
        account: AccountSeq,
        output: JobOutput,
        key: &str,
    ) -> Result<Option<(Job, Vec<u8>)>> {
        self.find_by_key(&mut self.read().await?, account, output, key)
            .await
    }

    pub async fn job(&self, account: AccountSeq, id: JobId) -> Result<Option<Job>> {
        let row = self.job_row(id).await?.filter(|row| row.account == account);
        Ok(row.map(|row| row.into_job(self.clock().now())))
    }

    /// For a download, whose link is its only credential.
    pub async fn job_of_any_account(&self, id: JobId) -> Result<Option<(Job, Account)>> {
        let Some(row) = self.job_row(id).await? else {
            return Ok(None);
        };
        let account = self.account_by_seq(row.account).await?;
        Ok(account.map(|account| (row.into_job(self.clock().now()), account)))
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
            "{SELECT_JOB} WHERE j.seq IN (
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

    async fn job_row(&self, id: JobId) -> Result<Option<JobRow>> {
        let sql = format!("{SELECT_JOB} WHERE j.seq = $1");
        let row: Option<JobRow> = self.read().await?.find(&sql, &params![id.seq]).await?;
        Ok(row.filter(|row| row.id() == id))
    }

    async fn find_by_key(
        &self,
        conn: &mut Conn,
        account: AccountSeq,
        output: JobOutput,
        key: &str,
    ) -> Result<Option<(Job, Vec<u8>)>> {
        let sql = format!(
            "{SELECT_JOB} WHERE j.account = $1 AND j.output = $2 AND j.idempotency_key = $3"
        );
        let row: Option<JobRow> = conn
            .find(&sql, &params![account, output.as_str(), key])
            .await?;
        Ok(row.map(|mut row| {
            let hash = row.request_hash.take().unwrap_or_default();
            (row.into_job(self.clock().now()), hash)
        }))
    }
}
