//! Where rendered files are kept: a folder, or a bucket.

use std::{io, os::unix::fs::DirBuilderExt, path::Path, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use object_store::{
    GetResultPayload, ObjectStore, ObjectStoreExt, RetryConfig, aws::AmazonS3Builder,
    local::LocalFileSystem, prefix::PrefixStore,
};
use tokio_util::io::ReaderStream;
use url::Url;

const READ_CHUNK_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum FilesError {
    #[error("write --files-url as file:///path or s3://bucket/prefix")]
    BadUrl,
    #[error("cannot use the folder for files: {0}")]
    Folder(#[from] io::Error),
    #[error("cannot use the file storage: {0}")]
    Storage(#[from] object_store::Error),
    #[error(transparent)]
    Store(#[from] renderhook_store::Error),
}

#[derive(Clone)]
pub struct Files(Arc<dyn ObjectStore>);

impl Files {
    /// Makes the folder, for its owner alone, if it is missing.
    pub fn in_folder(folder: &Path) -> Result<Self, FilesError> {
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        Ok(Self(Arc::new(
            LocalFileSystem::new_with_prefix(folder)?.with_fsync(true),
        )))
    }

    /// S3 takes its endpoint, region and credentials from the `AWS_*` variables.
    pub fn at_url(text: &str) -> Result<Self, FilesError> {
        let url = Url::parse(text).map_err(|_| FilesError::BadUrl)?;
        match (url.scheme(), url.host_str()) {
            ("file", None) => {
                Self::in_folder(&url.to_file_path().map_err(|()| FilesError::BadUrl)?)
            }
            ("s3", Some(bucket)) if url.authority() == bucket => {
                // The default retries for minutes, with a download waiting.
                let retry = RetryConfig {
                    max_retries: 3,
                    retry_timeout: Duration::from_secs(10),
                    ..Default::default()
                };
                let bucket = AmazonS3Builder::from_env()
                    .with_bucket_name(bucket)
                    .with_retry(retry)
                    .build()?;
                let prefix = object_store::path::Path::from_url_path(url.path())
                    .map_err(|_| FilesError::BadUrl)?;
                Ok(Self(Arc::new(PrefixStore::new(bucket, prefix))))
            }
            _ => Err(FilesError::BadUrl),
        }
    }

    /// All or nothing, and durable when it returns.
    pub async fn put(&self, name: &str, bytes: Bytes) -> object_store::Result<()> {
        self.0.put(&name.into(), bytes.into()).await.map(drop)
    }

    pub async fn get(
        &self,
        name: &str,
    ) -> object_store::Result<Option<BoxStream<'static, io::Result<Bytes>>>> {
        let Some(found) = unless_missing(self.0.get(&name.into()).await)? else {
            return Ok(None);
        };
        Ok(Some(match found.payload {
            // The library's own stream changes threads for every 8 KiB.
            GetResultPayload::File(file, _) => {
                let chunk = READ_CHUNK_BYTES.min(found.meta.size as usize + 1);
                ReaderStream::with_capacity(tokio::fs::File::from_std(file), chunk).boxed()
            }
            GetResultPayload::Stream(chunks) => chunks.map_err(io::Error::other).boxed(),
        }))
    }

    pub async fn remove(&self, name: &str) -> object_store::Result<()> {
        unless_missing(self.0.delete(&name.into()).await).map(drop)
    }
}

fn unless_missing<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}
