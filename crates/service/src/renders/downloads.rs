//! Links to files. A link is its own credential: a job's id and a deadline, signed.

use std::{ops::Range, time::Duration};

use renderhook_model::{
    Account, AccountSeq, AccountStatus, Job, JobId, JobStatus, Time, download_token,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{ByteRange, JobWithDownload, files::Content, request::extension};
use crate::{Error, ErrorKind, Found, MasterKey, Result, Service};

pub(crate) const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Serialize, ToSchema)]
pub struct DownloadLink {
    /// Relative to the server's root. It needs no key, and is new each time that the job is read.
    pub url: String,
    pub expires_at: Time,
}

pub struct DownloadedFile {
    pub account: AccountSeq,
    pub filename: String,
    pub media_type: String,
    pub byte_size: i64,
    pub sha256: String,
    /// The part that `content` holds, if one was asked for.
    pub range: Option<Range<u64>>,
    pub content: Content,
}

impl Service {
    pub async fn download(&self, token: &str, wanted: Option<ByteRange>) -> Result<DownloadedFile> {
        let (id, expires_at) = self
            .master_key
            .read_link("download", token)
            .or_not_found()?;
        if expires_at <= self.now() {
            return Err(Error::new(
                ErrorKind::DownloadExpired,
                "This link has expired. Read the job again for a new one.",
            ));
        }
        let (job, account) = self.store.job_of_any_account(id).await?.or_not_found()?;
        if account.status == AccountStatus::Suspended {
            return Err(Error::suspended());
        }
        self.open_file(account.seq, &job, wanted).await
    }

    /// The file of one of the account's jobs, or why there is none.
    pub async fn file_of(&self, account: &Account, job: &Job) -> Result<DownloadedFile> {
        if job.status == JobStatus::Succeeded {
            return self.open_file(account.seq, job, None).await;
        }
        if job.status.is_live() {
            let message = "The job has not ended yet. Poll its Location, or repeat this with the same Idempotency-Key.";
            return Err(Error::new(ErrorKind::Overloaded, message));
        }
        let explanation = self
            .render_diagnostics(account, &job.id.to_string())
            .await?
            .explanation;
        let error = Error {
            job_code: job.error.as_ref().map(|error| error.code.as_str().into()),
            ..Error::new(ErrorKind::JobFailed, explanation.message)
        };
        Err(
            (explanation.assets.into_iter()).fold(error, |error, asset| {
                error.with_detail(asset.url, asset.reason)
            }),
        )
    }

    async fn open_file(
        &self,
        account: AccountSeq,
        job: &Job,
        wanted: Option<ByteRange>,
    ) -> Result<DownloadedFile> {
        let artifact = job.retained_artifact().or_not_found()?;
        let size = artifact.byte_size as u64;
        let unsatisfiable = || {
            Error::new(
                ErrorKind::RangeNotSatisfiable { size },
                "The range lies beyond the end of the file.",
            )
        };
        let range = wanted
            .map(|range| range.within(size).ok_or_else(unsatisfiable))
            .transpose()?;
        let content = self
            .config
            .render
            .files
            .get_range(&artifact.file, range.clone())
            .await
            .map_err(Error::overloaded)?
            .or_not_found()?;
        Ok(DownloadedFile {
            account,
            filename: job
                .filename
                .clone()
                .unwrap_or_else(|| default_filename(job.id, &artifact.media_type)),
            media_type: artifact.media_type.clone(),
            byte_size: artifact.byte_size,
            sha256: artifact.sha256.clone(),
            range,
            content,
        })
    }

    /// Adds a new link to a job that the caller may see.
    pub(crate) fn with_download(&self, job: Job) -> JobWithDownload {
        let expires_at = self.now() + LINK_LIFETIME;
        let link = |_| DownloadLink {
            url: link_path(&self.master_key, job.id, expires_at),
            expires_at,
        };
        JobWithDownload {
            download: job.retained_artifact().map(link),
            job,
        }
    }
}

/// Relative to the server's root.
pub(super) fn link_path(key: &MasterKey, id: JobId, expires_at: Time) -> String {
    format!(
        "/v1/downloads/{}",
        download_token::write(id, expires_at, |claims| key.sign("download", claims))
    )
}

pub(super) fn default_filename(id: JobId, media_type: &str) -> String {
    format!("{id}.{}", extension(media_type))
}
