//! Admits new jobs, within their accounts' limits and credits.

use std::collections::{HashMap, HashSet};

use renderhook_model::{
    AccountSeq, Credit, Job, JobId, JobOutput, JobStatus, JobTemplate, Time, TraceParent, month_of,
};
use serde::Deserialize;

use super::row::{JOB_COLUMNS, JobRow};
use crate::{
    cluster::notifications::Topic,
    db::{Pending, params},
    error::Result,
    tx::Tx,
};

pub struct NewJob {
    pub account: AccountSeq,
    pub output: JobOutput,
    pub salt: i64,
    pub reference: Option<String>,
    pub filename: Option<String>,
    pub template: Option<JobTemplate>,
    /// The key, and the hash of the request.
    pub idempotency: Option<(String, Vec<u8>)>,
    pub sealed_input: Vec<u8>,
    pub max_live_jobs: i64,
    pub trace: Option<TraceParent>,
}

pub enum Admission {
    New(Job),
    /// The job that already has this idempotency key, and the hash of its request. Nothing was stored.
    KeyInUse(Job, Vec<u8>),
    NoCredit,
    TooManyLive,
    UnknownAccount,
}

pub(crate) struct AdmissionReads {
    usage: Pending<Usage>,
    credit_use: Pending<CreditUse>,
    keyed: Pending<KeyedJob>,
}

#[derive(Deserialize)]
struct Usage {
    account: AccountSeq,
    monthly_credits: Option<i64>,
    live_jobs: i64,
}

#[derive(Deserialize)]
struct CreditUse {
    account: AccountSeq,
    month: Time,
    used: i64,
}

#[derive(Deserialize)]
struct KeyedJob {
    idempotency_key: String,
    job: JobRow,
}

impl NewJob {
    fn key(&self) -> Option<(AccountSeq, JobOutput, &str)> {
        let (key, _) = self.idempotency.as_ref()?;
        Some((self.account, self.output, key))
    }
}

impl Tx<'_> {
    pub(crate) fn read_for_admission(&mut self, jobs: &[&NewJob]) -> Result<AdmissionReads> {
        let accounts: HashSet<_> = jobs.iter().map(|job| job.account).collect();
        let accounts: Vec<_> = accounts
            .into_iter()
            .map(|account| params![account])
            .collect();
        let keys: HashSet<_> = jobs.iter().filter_map(|job| job.key()).collect();
        let key = |(account, output, key)| params![account, JobOutput::as_str(output), key];
        let keys: Vec<_> = keys.into_iter().map(key).collect();
        let usage = "SELECT seq AS account, monthly_credits,
                            (SELECT count(*) FROM job_queue WHERE account = a.seq AND rank = 0) AS live_jobs
                     FROM accounts a WHERE seq IN {rows} AND status <> 'erased'";
        let keyed = format!(
            "SELECT {JOB_COLUMNS}, idempotency_key FROM jobs j
             WHERE (account, output, idempotency_key) IN {{rows}} AND idempotency_key IS NOT NULL"
        );
        Ok(AdmissionReads {
            usage: self.defer_query_rows(usage, &accounts)?,
            credit_use: self.defer_query_rows(
                "SELECT * FROM credit_use WHERE account IN {rows}",
                &accounts,
            )?,
            keyed: self.defer_query_rows(&keyed, &keys)?,
        })
    }

    /// Each job is stored together with its input and its credit.
    pub(crate) async fn admit_jobs(
        &mut self,
        jobs: &[&NewJob],
        reads: AdmissionReads,
    ) -> Result<Vec<Admission>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let now = self.now;
        let usage = self.receive(reads.usage).await?.into_iter();
        let mut usage: HashMap<_, _> = usage.map(|row| (row.account, row)).collect();
        let mut credit_use = self.receive(reads.credit_use).await?;
        credit_use.retain(|row| row.month == month_of(now).start);
        let mut credits_used: HashMap<_, _> = credit_use
            .iter()
            .map(|row| (row.account, row.used))
            .collect();
        let keyed = self.receive(reads.keyed).await?;
        let mut keys_in_use = HashMap::new();
        for KeyedJob {
            idempotency_key,
            job,
        } in &keyed
        {
            let key = (job.account, job.output, idempotency_key.as_str());
            keys_in_use.insert(key, job.clone().into_job_and_hash(now));
        }

        let mut admissions = Vec::with_capacity(jobs.len());
        let mut admitted = Vec::with_capacity(jobs.len());
        for new in jobs {
            let used = credits_used.entry(new.account).or_default();
            let first = new.key().and_then(|key| keys_in_use.get(&key).cloned());
            admissions.push(match (usage.get_mut(&new.account), first) {
                (None, _) => Admission::UnknownAccount,
                (_, Some((job, hash))) => Admission::KeyInUse(job, hash),
                (Some(usage), _) if usage.live_jobs >= new.max_live_jobs => Admission::TooManyLive,
                (Some(usage), _) if usage.monthly_credits.is_some_and(|limit| *used >= limit) => {
                    Admission::NoCredit
                }
                (Some(usage), None) => {
                    usage.live_jobs += 1;
                    *used += 1;
                    let job = self.new_job(new, usage.monthly_credits.is_some()).await?;
                    if let Some((key, (_, hash))) = new.key().zip(new.idempotency.as_ref()) {
                        keys_in_use.insert(key, (job.clone(), hash.clone()));
                    }
                    admitted.push((*new, job.clone()));
                    Admission::New(job)
                }
            });
        }
        self.insert_jobs(&admitted)?;
        Ok(admissions)
    }

    async fn new_job(&mut self, new: &NewJob, is_metered: bool) -> Result<Job> {
        Ok(Job {
            id: JobId {
                output: new.output,
                seq: self.new_seq().await?,
                salt: new.salt,
            },
            status: JobStatus::Queued,
            created_at: self.now,
            finished_at: None,
            template: new.template.clone(),
            credit: if is_metered {
                Credit::Reserved
            } else {
                Credit::Unmetered
            },
            artifact: None,
            error: None,
            reference: new.reference.clone(),
            filename: new.filename.clone(),
        })
    }

    fn insert_jobs(&mut self, admitted: &[(&NewJob, Job)]) -> Result<()> {
        let mut jobs = Vec::new();
        let mut queue = Vec::new();
        let mut inputs = Vec::new();
        let mut credits = Vec::new();
        for (new, job) in admitted {
            let JobId { output, seq, salt } = job.id;
            let template = new.template.as_ref();
            let template_name = template.and_then(|template| template.name.as_deref());
            let searched: Vec<_> = new
                .reference
                .as_deref()
                .into_iter()
                .chain(template_name)
                .chain(new.filename.as_deref())
                .collect();
            let (key, hash) = new
                .idempotency
                .as_ref()
                .map(|(key, hash)| (key, &hash[..]))
                .unzip();
            #[rustfmt::skip]
            jobs.push(params![
                seq, salt, new.account, output.as_str(), job.status.as_str(), job.credit.as_str(), job.created_at,
                searched.join("\n").to_lowercase(), new.reference.as_ref(), new.filename.as_ref(),
                template.map(|template| template.id), template.map(|template| template.version), template_name, key, hash,
            ]);
            queue.push(params![seq, new.account, new.trace.as_deref()]);
            inputs.push(params![seq, &new.sealed_input[..]]);
            if job.credit == Credit::Reserved {
                credits.push((new.account, job.created_at));
            }
            self.notify(Topic::JobsWaiting);
        }
        let sql = "INSERT INTO jobs (seq, salt, account, output, status, credit, created_at, search_text, reference, filename,
                       template_id, template_version, template_name, idempotency_key, request_hash) {rows}";
        self.defer_rows(sql, &jobs)?;
        self.defer_rows(
            "INSERT INTO job_queue (job, account, traceparent) {rows}",
            &queue,
        )?;
        self.defer_rows("INSERT INTO job_inputs (job, sealed) {rows}", &inputs)?;
        self.reserve_credits(&credits)
    }
}
