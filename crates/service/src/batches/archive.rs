//! A batch's files as one ZIP, made as it is read. It holds a few small files in memory at a time, whatever its size.

use std::{
    io::{self, Write},
    sync::Arc,
};

use bytes::Bytes;
use flate2::{Compression, write::DeflateEncoder};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use rawzip::{CompressionMethod, ZipArchiveWriter, time::UtcDateTime};
use renderhook_model::{
    AccountSeq, AccountStatus, Artifact, BatchId, BatchSummary, download_token,
};
use renderhook_store::StoredBatchRow;
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc;

use crate::{
    Error, ErrorKind, Files, Found, Result, Service,
    renders::{Content, LINK_LIFETIME},
};

const ROWS_PER_READ: i64 = 500;
const CHUNK_BYTES: usize = 64 << 10;
/// Fetching ahead hides a bucket's latency. A larger file is fetched when its turn comes, since it cannot be held.
const FILES_AHEAD: usize = 8;
const MAX_PREFETCHED_BYTES: i64 = 256 << 10;

pub struct Archive {
    pub account: AccountSeq,
    pub filename: String,
    /// It ends in an error, and never early, if a file cannot be read.
    pub content: Content,
}

#[derive(Serialize)]
struct ManifestRow {
    position: i64,
    state: &'static str,
    job_id: String,
    /// Null unless the file is in the archive.
    filename: Option<String>,
    sha256: Option<String>,
    /// Why there is no file.
    error: Option<String>,
}

impl Service {
    pub async fn batch_archive(&self, token: &str) -> Result<Archive> {
        let (id, expires_at) = self.master_key.read_link("archive", token).or_not_found()?;
        if expires_at <= self.now() {
            let message = "This link has expired. Read the batch again for a new one.";
            return Err(Error::new(ErrorKind::DownloadExpired, message));
        }
        let batch = self.store.batch(id).await?.or_not_found()?;
        let account = self
            .store
            .account_by_seq(batch.account)
            .await?
            .or_not_found()?;
        if account.status == AccountStatus::Suspended {
            return Err(Error::suspended());
        }

        let (sender, mut receiver) = mpsc::channel(1);
        let service = self.clone();
        let writing = tokio::spawn(async move {
            service
                .write_archive(&batch, ZipStream::new(sender, &batch))
                .await
        });
        let outcome = stream::once(async move {
            let written = writing.await.map_err(io::Error::other).flatten();
            written
                .inspect_err(|error| tracing::warn!(account = %account.id, batch = %id, %error, "a batch's archive was cut off"))
                .map(|()| Bytes::new())
        });
        let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
        Ok(Archive {
            account: account.seq,
            filename: format!("{id}.zip"),
            content: chunks.map(Ok).chain(outcome).boxed(),
        })
    }

    pub(super) fn archive_link(&self, id: BatchId) -> String {
        let sign = |claims: &[u8]| self.master_key.sign("archive", claims);
        let token = download_token::write(id, self.now() + LINK_LIFETIME, sign);
        format!("/v1/batches/archive/{token}")
    }

    async fn write_archive(&self, batch: &BatchSummary, mut zip: ZipStream) -> io::Result<()> {
        let files = &self.config.render.files;
        let mut manifest = Vec::<ManifestRow>::new();
        loop {
            let first = manifest.last().map_or(0, |row| row.position + 1);
            let rows = self
                .store
                .batch_rows(batch.seq, first, false, ROWS_PER_READ)
                .await;
            let rows = rows.map_err(io::Error::other)?;
            if rows.is_empty() {
                break;
            }
            let fetches: Vec<_> = rows.iter().map(|row| prefetch(files, row)).collect();
            let mut fetched = stream::iter(fetches).buffered(FILES_AHEAD);
            while let Some((row, content)) = fetched.try_next().await? {
                if let Some(content) = content {
                    zip.add(&row.filename, content).await?;
                }
                manifest.push(row.into());
            }
        }
        let head = json!({"id": batch.id, "template_id": batch.template_id, "version": batch.version, "format": batch.format});
        let json = serde_json::to_vec_pretty(&Manifest {
            head,
            rows: manifest,
        })?;
        zip.add("manifest.json", stream::iter([Ok(json.into())]).boxed())
            .await?;
        zip.finish().await
    }
}

#[derive(Serialize)]
struct Manifest {
    #[serde(flatten)]
    head: serde_json::Value,
    rows: Vec<ManifestRow>,
}

impl From<&StoredBatchRow> for ManifestRow {
    fn from(
        StoredBatchRow {
            position,
            filename,
            job,
        }: &StoredBatchRow,
    ) -> Self {
        let artifact = job.retained_artifact();
        let removed = job
            .artifact
            .as_ref()
            .and_then(|artifact| artifact.removed_reason);
        let failure = job.error.as_ref().map(|error| error.code.clone());
        Self {
            position: *position,
            state: job.status.as_str(),
            job_id: job.id.to_string(),
            filename: artifact.map(|_| filename.clone()),
            sha256: artifact.map(|artifact| artifact.sha256.clone()),
            error: failure.or(removed.map(|reason| format!("file_{reason}"))),
        }
    }
}

/// The row's file, if it has one.
async fn prefetch<'a>(
    files: &Files,
    row: &'a StoredBatchRow,
) -> io::Result<(&'a StoredBatchRow, Option<Content>)> {
    let Some(Artifact {
        file, byte_size, ..
    }) = row.job.retained_artifact()
    else {
        return Ok((row, None));
    };
    let content = stream::once(open(files.clone(), file.clone()))
        .try_flatten()
        .boxed();
    if *byte_size > MAX_PREFETCHED_BYTES {
        return Ok((row, Some(content)));
    }
    let chunks: Vec<_> = content.try_collect().await?;
    Ok((row, Some(stream::iter(chunks).map(Ok).boxed())))
}

async fn open(files: Files, name: String) -> io::Result<Content> {
    let found = files.get(&name).await.map_err(io::Error::other)?;
    found.ok_or_else(|| io::Error::other("a file is missing from the file storage"))
}

/// Joins the ZIP library, which writes without waiting, to a reader that sets the pace.
struct ZipStream {
    zip: ZipArchiveWriter<Buffer>,
    buffer: Buffer,
    sender: mpsc::Sender<Bytes>,
    modified: UtcDateTime,
}

#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<Vec<u8>>>);

impl ZipStream {
    fn new(sender: mpsc::Sender<Bytes>, batch: &BatchSummary) -> Self {
        let buffer = Buffer::default();
        Self {
            zip: ZipArchiveWriter::new(buffer.clone()),
            buffer,
            sender,
            modified: UtcDateTime::from_unix(batch.created_at.unix_seconds() as i64),
        }
    }

    async fn add(&mut self, name: &str, mut content: Content) -> io::Result<()> {
        // The files are compressed already. But some readers cannot find the end of a streamed entry unless it is framed
        // as Deflate.
        let entry = self
            .zip
            .new_file(name)
            .compression_method(CompressionMethod::DEFLATE);
        let entry = entry
            .last_modified(self.modified)
            .unix_permissions(0o100644);
        let (mut entry, config) = entry.start().map_err(io::Error::other)?;
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::none()));
        while let Some(chunk) = content.try_next().await? {
            writer.write_all(&chunk)?;
            self.buffer.send(&self.sender, CHUNK_BYTES).await?;
        }
        let (encoder, descriptor) = writer.finish().map_err(io::Error::other)?;
        encoder.finish()?;
        entry.finish(descriptor).map(drop).map_err(io::Error::other)
    }

    async fn finish(self) -> io::Result<()> {
        self.zip.finish().map_err(io::Error::other)?;
        self.buffer.send(&self.sender, 0).await
    }
}

impl Buffer {
    /// Does nothing until it holds `min_bytes`. Fails if the reader has gone.
    async fn send(&self, sender: &mpsc::Sender<Bytes>, min_bytes: usize) -> io::Result<()> {
        if self.0.lock().len() < min_bytes {
            return Ok(());
        }
        let chunk = std::mem::take(&mut *self.0.lock());
        sender.send(chunk.into()).await.map_err(io::Error::other)
    }
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
