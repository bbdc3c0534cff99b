//! Links to files. A link is its own credential: a job's id and a deadline, signed.

use std::{ops::Range, time::Duration};

use renderhook_model::{AccountSeq, AccountStatus, Job, Time, download_token};
use serde::Serialize;
use utoipa::ToSchema;

use super::{ByteRange, JobWithDownload, files::Content, request::extension};
use crate::{Error, ErrorKind, Found, Result, Service};

pub(crate) const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Serialize, ToSchema)]
pub struct DownloadLink {
    /// Relative to the server's root. It needs no key, and is new each time that the job is read.
    pub url: String,
    pub expires_at: Time,
}

pub struct DownloadedFile {
    pub account: AccountSeq,
    /// Letters, digits, spaces and `._-` only.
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
        let (id, expires_at) = download_token::read(token, self.link_signer()).or_not_found()?;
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
            account: account.seq,
            filename: job
                .filename
                .clone()
                .unwrap_or_else(|| format!("{id}.{}", extension(&artifact.media_type))),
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
            url: format!(
                "/v1/downloads/{}",
                download_token::write(job.id, expires_at, self.link_signer())
            ),
            expires_at,
        };
        JobWithDownload {
            download: job.retained_artifact().map(link),
            job,
        }
    }

    fn link_signer(&self) -> impl Fn(&[u8]) -> [u8; 32] {
        |claims| self.master_key.sign("download", claims)
    }
}
