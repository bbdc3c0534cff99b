//! Render jobs: accepted and read here, claimed in `queue`, ended in `ending`.

mod credits;
mod ending;
mod files;
mod queue;

pub use ending::Outcome;
pub use queue::{Claim, JobCounts};
use renderhook_model::{
    Account, Artifact, Credit, Job, JobError, JobId, JobOutput, JobStatus, JobTemplate,
    RemovedReason, Seq, Time,
};

use crate::{
    Result, Store, Topic,
    accounts::{ACCOUNT_COLUMNS, read_account},
    db::{Conn, Row, params},
    templates::containing,
};

/// For a query in which the table is called `j`.
const JOB_COLUMNS: &str =
    "j.output, j.seq, j.salt, j.status, j.credit, j.finished_at, j.reference, j.filename,
    j.template_id, j.template_version, j.template_name, j.error_category, j.error_code,
    j.file, j.media_type, j.byte_size, j.sha256, j.expires_at, j.deleted";
const IS_THE_JOB: &str = "j.seq = $1 AND j.salt = $2 AND j.output = $3";

pub struct NewJob<'a> {
    pub account: Seq,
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
    pub account: Seq,
    pub output: Option<JobOutput>,
    /// Part of a reference or of a template's name, in any case.
    pub text: &'a str,
}

impl Store {
    /// The job, its input and its credit are on disk together when this returns.
    pub async fn create_job(&self, new: NewJob<'_>) -> Result<Admission> {
        let NewJob {
            account,
            output,
            salt,
            reference,
            filename,
            template,
            idempotency,
            ..
        } = new;
        let (key, request_hash) = idempotency.unzip();
        let mut tx = self.begin().await?;
        let now = tx.now;
        if let Some(key) = key
            && let Some((job, hash)) = job_with_key(&mut tx, account, output, key, now).await?
        {
            return Ok(Admission::KeyInUse(job, hash));
        }
        let sql = "SELECT monthly_credits, (SELECT count(*) FROM job_queue WHERE account = $1) FROM accounts WHERE seq = $1";
        let standing = tx
            .find(sql, &params![account], |row| {
                Ok((row.take::<Option<i64>>()?, row.take::<i64>()?))
            })
            .await?;
        let Some((allowance, live_jobs)) = standing else {
            return Ok(Admission::UnknownAccount);
        };
        if live_jobs >= new.max_live_jobs {
            return Ok(Admission::TooManyLive);
        }
        let seq = tx.next_seq();
        let credit = match allowance {
            None => Credit::Unmetered,
            Some(allowance) if tx.reserve_credit(account, seq, allowance).await? => {
                Credit::Reserved
            }
            Some(_) => return Ok(Admission::NoCredit),
        };

        let template_name = template
            .as_ref()
            .and_then(|template| template.name.as_deref());
        let searched: Vec<_> = reference
            .as_deref()
            .into_iter()
            .chain(template_name)
            .collect();
        let sql = "INSERT INTO jobs (seq, salt, account, output, status, credit, search_text, reference, filename,
                       template_id, template_version, template_name, idempotency_key, request_hash)
                   VALUES ($1, $2, $3, $4, 'queued', $5, $6, $7, $8, $9, $10, $11, $12, $13)";
        let (template_id, version) = template
            .as_ref()
            .map(|used| (used.id.to_string(), used.version))
            .unzip();
        #[rustfmt::skip]
        let row = params![
            seq, salt, account, output.as_str(), credit.as_str(), searched.join("\n").to_lowercase(),
            reference.as_ref(), filename.as_ref(), template_id, version, template_name, key, request_hash,
        ];
        tx.execute(sql, &row).await?;
        tx.execute(
            "INSERT INTO job_queue (job, account, node, claims) VALUES ($1, $2, 0, 0)",
            &params![seq, account],
        )
        .await?;
        let sql = "INSERT INTO job_inputs (job, account, sealed) VALUES ($1, $2, $3)";
        tx.execute(sql, &params![seq, account, new.sealed_input])
            .await?;
        tx.announce(Topic::JobsWaiting);
        tx.commit().await?;
        Ok(Admission::New(Job {
            id: JobId { output, seq, salt },
            status: JobStatus::Queued,
            created_at: Time(seq),
            finished_at: None,
            template,
            credit,
            artifact: None,
            error: None,
            reference,
            filename,
        }))
    }

    /// The job that was made with this idempotency key, and the hash of its request.
    pub async fn job_with_key(
        &self,
        account: Seq,
        output: JobOutput,
        key: &str,
    ) -> Result<Option<(Job, Vec<u8>)>> {
        job_with_key(
            &mut self.read().await?,
            account,
            output,
            key,
            self.clock().now(),
        )
        .await
    }

    pub async fn job(&self, account: Seq, id: JobId) -> Result<Option<Job>> {
        find_job(&mut self.read().await?, account, id, self.clock().now()).await
    }

    /// Whosever it is: for a download, whose link is its only credential.
    pub async fn job_of_any_account(&self, id: JobId) -> Result<Option<(Job, Account)>> {
        let sql = format!(
            "SELECT {JOB_COLUMNS}, {ACCOUNT_COLUMNS} FROM jobs j JOIN accounts a ON a.seq = j.account WHERE {IS_THE_JOB}"
        );
        let read = |row: &mut Row| Ok((read_job(row, self.clock().now())?, read_account(row)?));
        self.read()
            .await?
            .find(&sql, &params![id.seq, id.salt, id.output.as_str()], read)
            .await
    }

    /// Newest first.
    pub async fn jobs(&self, filter: JobFilter<'_>, before: Seq, limit: i64) -> Result<Vec<Job>> {
        let _turn = if filter.text.is_empty() {
            None
        } else {
            Some(self.scan_turn(filter.account).await)
        };
        // Two texts, since each has its own index. The inner query needs no more than that index.
        let output = if filter.output.is_some() {
            "output = $3"
        } else {
            "$3 = ''"
        };
        let sql = format!(
            "SELECT {JOB_COLUMNS} FROM jobs j WHERE j.seq IN (
                 SELECT seq FROM jobs WHERE account = $1 AND seq < $2 AND {output} AND search_text LIKE $4 ESCAPE '!'
                 ORDER BY seq DESC LIMIT $5)
             ORDER BY j.seq DESC"
        );
        let params = params![
            filter.account,
            before,
            filter.output.map_or("", JobOutput::as_str),
            containing(&filter.text.to_lowercase()),
            limit
        ];
        self.read()
            .await?
            .query(&sql, &params, |row| read_job(row, self.clock().now()))
            .await
    }

    /// As it was given to [`Store::finish_job`].
    pub async fn job_diagnostics(&self, job: Seq) -> Result<Option<String>> {
        Ok(self
            .read()
            .await?
            .value("SELECT diagnostics FROM jobs WHERE seq = $1", &params![job])
            .await?
            .flatten())
    }
}

async fn find_job(conn: &mut Conn, account: Seq, id: JobId, now: Time) -> Result<Option<Job>> {
    let sql = format!("SELECT {JOB_COLUMNS} FROM jobs j WHERE {IS_THE_JOB} AND j.account = $4");
    conn.find(
        &sql,
        &params![id.seq, id.salt, id.output.as_str(), account],
        |row| read_job(row, now),
    )
    .await
}

async fn job_with_key(
    conn: &mut Conn,
    account: Seq,
    output: JobOutput,
    key: &str,
    now: Time,
) -> Result<Option<(Job, Vec<u8>)>> {
    let sql = format!(
        "SELECT {JOB_COLUMNS}, j.request_hash FROM jobs j WHERE j.account = $1 AND j.output = $2 AND j.idempotency_key = $3"
    );
    conn.find(&sql, &params![account, output.as_str(), key], |row| {
        Ok((read_job(row, now)?, row.take()?))
    })
    .await
}

fn read_job(row: &mut Row, now: Time) -> Result<Job> {
    let id = JobId {
        output: row.parse()?,
        seq: row.take()?,
        salt: row.take()?,
    };
    Ok(Job {
        id,
        created_at: Time(id.seq),
        status: row.parse()?,
        credit: row.parse()?,
        finished_at: row.take()?,
        reference: row.take()?,
        filename: row.take()?,
        template: match (row.parse_optional()?, row.take()?, row.take()?) {
            (Some(id), Some(version), name) => Some(JobTemplate { id, version, name }),
            _ => None,
        },
        error: row
            .parse_optional()?
            .zip(row.take()?)
            .map(|(category, code)| JobError { category, code }),
        artifact: match (
            row.take()?,
            row.take()?,
            row.take()?,
            row.take()?,
            row.take()?,
            row.take::<bool>()?,
        ) {
            (
                Some(file),
                Some(media_type),
                Some(byte_size),
                Some(sha256),
                Some(expires_at),
                deleted,
            ) => {
                let expired = (expires_at <= now).then_some(RemovedReason::Expired);
                let removed_reason = deleted.then_some(RemovedReason::Deleted).or(expired);
                Some(Artifact {
                    media_type,
                    byte_size,
                    sha256,
                    expires_at,
                    removed_reason,
                    file,
                })
            }
            _ => None,
        },
    })
}
