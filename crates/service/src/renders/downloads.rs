//! Links to files. A link is its own credential: a job's id and a deadline, signed.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use futures_util::stream::BoxStream;
use renderhook_model::{AccountStatus, Job, JobId, Time};
use serde::Serialize;
use subtle::ConstantTimeEq;
use utoipa::ToSchema;

use super::{JobWithDownload, request::extension};
use crate::{Error, Found, MasterKey, Result, Service};

const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);
const PURPOSE: &str = "download";

#[derive(Debug, Serialize, ToSchema)]
pub struct DownloadLink {
    /// Relative to the server's root. It needs no key, and is new each time that the job is read.
    pub url: String,
    pub expires_at: Time,
}

pub struct DownloadedFile {
    /// Letters, digits, spaces and `._-` only.
    pub filename: String,
    pub media_type: String,
    pub byte_size: i64,
    pub content: BoxStream<'static, std::io::Result<Bytes>>,
}

impl Service {
    pub async fn download(&self, token: &str) -> Result<DownloadedFile> {
        let (id, expires_at) = read_token(&self.master_key, token).or_not_found()?;
        if expires_at <= self.now() {
            return Err(Error::new(
                403,
                "download_expired",
                "This link has expired. Read the job again for a new one.",
            ));
        }
        let (job, account_status) = self.store.job_of_any_account(id).await?.or_not_found()?;
        if account_status == AccountStatus::Suspended {
            return Err(Error::suspended());
        }
        let artifact = job.kept_artifact().or_not_found()?;
        let content = self.config.render.files.get(&artifact.file).await.map_err(Error::overloaded)?.or_not_found()?;
        Ok(DownloadedFile {
            filename: job.filename.clone().unwrap_or_else(|| format!("{id}.{}", extension(&artifact.media_type))),
            media_type: artifact.media_type.clone(),
            byte_size: artifact.byte_size,
            content,
        })
    }

    /// Adds a new link to a job that the caller may see.
    pub fn with_download(&self, job: Job) -> JobWithDownload {
        let expires_at = self.now() + LINK_LIFETIME;
        let link = |_| DownloadLink {
            url: format!("/v1/downloads/{}", write_token(&self.master_key, job.id, expires_at)),
            expires_at,
        };
        JobWithDownload { download: job.kept_artifact().map(link), job }
    }
}

fn write_token(key: &MasterKey, id: JobId, expires_at: Time) -> String {
    let nonce: [u8; 4] = rand::random();
    let claims = [&expires_at.0.to_be_bytes()[..], &nonce, id.to_string().as_bytes()].concat();
    BASE64_URL_SAFE_NO_PAD.encode([&key.sign(PURPOSE, &claims)[..], &claims].concat())
}

fn read_token(key: &MasterKey, token: &str) -> Option<(JobId, Time)> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
    let (tag, claims) = bytes.split_first_chunk::<32>()?;
    bool::from(key.sign(PURPOSE, claims).ct_eq(tag)).then_some(())?;
    let (expires_at, rest) = claims.split_first_chunk()?;
    Some((str::from_utf8(rest.get(4..)?).ok()?.parse().ok()?, Time(i64::from_be_bytes(*expires_at))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_void_if_cut_changed_anywhere_or_signed_with_another_key() {
        let [key, other]: [MasterKey; 2] = ["1a", "2b"].map(|byte| byte.repeat(32).parse().unwrap());
        let id: JobId = format!("image_{}", "f0".repeat(16)).parse().unwrap();
        let token = write_token(&key, id, Time(7));
        assert_eq!(read_token(&key, &token), Some((id, Time(7))));
        assert_eq!(read_token(&other, &token), None);
        for place in 0..token.len() {
            assert_eq!(read_token(&key, &token[..place]), None);
            for replacement in ["A", "B", "_", "=", "é", ""] {
                let changed = [&token[..place], replacement, &token[place + 1..]].concat();
                assert!(changed == token || read_token(&key, &changed).is_none(), "{changed}");
            }
        }
    }
}
