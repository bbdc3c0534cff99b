//! Saves a job's file. Its final name only ever holds the whole, checked file.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use crate::{Api, ApiError, Job};

const PARTIAL_PREFIX: &str = ".renderhook-partial-";

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("the job's file is gone: {0}")]
    Removed(String),
    #[error("the job has no download link on the API's own origin")]
    NoLink,
    #[error("the download does not have the size and SHA-256 that the job states")]
    Corrupt,
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("cannot write the file: {0}")]
    Disk(io::Error),
}

/// A hidden file beside its destination. Dropping it removes the file.
pub struct Download {
    partial: NamedTempFile,
    folder: PathBuf,
    destination: PathBuf,
}

impl Download {
    pub fn to(destination: &Path) -> io::Result<Download> {
        let destination = std::path::absolute(destination)?;
        let folder = destination
            .parent()
            .filter(|_| !destination.is_dir())
            .ok_or(io::ErrorKind::IsADirectory)?
            .to_owned();
        // The umask decides who may read it, as for any new file.
        let permissions = Permissions::from_mode(0o666);
        let partial = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .permissions(permissions)
            .tempfile_in(&folder);
        // The library's own message would name the hidden file.
        let partial = partial.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
            kind => kind.into(),
        })?;
        Ok(Download {
            partial,
            folder,
            destination,
        })
    }

    /// Fetches without the key, checks, syncs and renames into place. Returns the size.
    pub async fn save(self, api: &Api, job: &Job) -> Result<u64, DownloadError> {
        let artifact = job.artifact.as_ref().ok_or(DownloadError::NoLink)?;
        if let Some(reason) = &artifact.removed_reason {
            return Err(DownloadError::Removed(reason.clone()));
        }
        let request = job
            .download
            .as_ref()
            .and_then(|link| api.link(&link.url))
            .ok_or(DownloadError::NoLink)?;
        let mut response = api.send(request).await?;

        let mut file = tokio::fs::File::from_std(
            self.partial
                .as_file()
                .try_clone()
                .map_err(DownloadError::Disk)?,
        );
        let mut size = 0;
        let mut hash = Sha256::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| api.no_response(&error))?
        {
            size += chunk.len() as u64;
            if size > artifact.byte_size {
                return Err(DownloadError::Corrupt);
            }
            hash.update(&chunk);
            file.write_all(&chunk).await.map_err(DownloadError::Disk)?;
        }
        file.flush().await.map_err(DownloadError::Disk)?;
        if size != artifact.byte_size
            || !hex::encode(hash.finalize()).eq_ignore_ascii_case(&artifact.sha256)
        {
            return Err(DownloadError::Corrupt);
        }
        let renamed = tokio::task::spawn_blocking(|| self.rename_into_place()).await;
        renamed
            .map_err(io::Error::other)
            .flatten()
            .map_err(DownloadError::Disk)?;
        Ok(size)
    }

    fn rename_into_place(self) -> io::Result<()> {
        self.partial.as_file().sync_all()?;
        self.partial.persist(&self.destination)?;
        File::open(&self.folder)?.sync_all()
    }
}

/// Removes what a killed process left half done.
pub fn remove_partial_files(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(PARTIAL_PREFIX.as_bytes())
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
