//! Where rendered files are kept: a folder, or a bucket.

use std::{
    io::{self, Seek, SeekFrom},
    ops::Range,
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use object_store::{
    GetOptions, GetResultPayload, ObjectStore, ObjectStoreExt, RetryConfig, aws::AmazonS3Builder,
    local::LocalFileSystem, prefix::PrefixStore,
};
use tokio::io::AsyncReadExt;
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

pub type Content = BoxStream<'static, io::Result<Bytes>>;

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

    pub async fn get(&self, name: &str) -> object_store::Result<Option<Content>> {
        self.get_range(name, None).await
    }

    /// `range` must lie within the file. `None` is all of it.
    pub(super) async fn get_range(
        &self,
        name: &str,
        range: Option<Range<u64>>,
    ) -> object_store::Result<Option<Content>> {
        let options = GetOptions::new().with_range(range);
        let Some(found) = unless_missing(self.0.get_opts(&name.into(), options).await)? else {
            return Ok(None);
        };
        let length = found.range.end - found.range.start;
        Ok(Some(match found.payload {
            // The library's own stream changes threads for every 8 KiB.
            GetResultPayload::File(mut file, _) => {
                let content = match file.seek(SeekFrom::Start(found.range.start)) {
                    Ok(_) => tokio::fs::File::from_std(file).take(length),
                    Err(error) => return Ok(Some(stream::iter([Err(error)]).boxed())),
                };
                ReaderStream::with_capacity(content, READ_CHUNK_BYTES.min(length as usize + 1))
                    .boxed()
            }
            GetResultPayload::Stream(chunks) => {
                let download = Download {
                    files: self.clone(),
                    name: name.into(),
                    left: found.range,
                    chunks,
                    has_advanced: false,
                };
                stream::try_unfold(download, Download::next).boxed()
            }
        }))
    }

    pub async fn remove(&self, name: &str) -> object_store::Result<()> {
        unless_missing(self.0.delete(&name.into()).await).map(drop)
    }
}

/// A file on its way from a bucket. It moves at the pace of its reader, which may be slower than any one request to
/// the bucket is allowed to be, so a request that is cut off is followed by another for the rest.
struct Download {
    files: Files,
    name: object_store::path::Path,
    left: Range<u64>,
    chunks: BoxStream<'static, object_store::Result<Bytes>>,
    /// Whether the current request has given any bytes. Without that, another would fail too.
    has_advanced: bool,
}

impl Download {
    async fn next(mut self) -> io::Result<Option<(Bytes, Self)>> {
        while !self.left.is_empty() {
            let outcome = match self.chunks.next().await {
                Some(Ok(chunk)) => {
                    self.left.start += chunk.len() as u64;
                    self.has_advanced |= !chunk.is_empty();
                    return Ok(Some((chunk, self)));
                }
                _ if self.has_advanced => self.resume().await.map_err(io::Error::other),
                Some(Err(error)) => Err(io::Error::other(error)),
                None => Err(io::ErrorKind::UnexpectedEof.into()),
            };
            outcome.inspect_err(
                |error| tracing::warn!(%error, "a download from the file storage was cut off"),
            )?;
        }
        Ok(None)
    }

    async fn resume(&mut self) -> object_store::Result<()> {
        let options = GetOptions::new().with_range(Some(self.left.clone()));
        self.chunks = self
            .files
            .0
            .get_opts(&self.name, options)
            .await?
            .into_stream();
        self.has_advanced = false;
        Ok(())
    }
}

fn unless_missing<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}
