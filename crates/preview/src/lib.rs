//! A small JPEG of an image, or of a PDF's first page. The PDF is drawn by Poppler's `pdftoppm`.
//!
//! It is drawn from the finished file, so it shows what the file's reader will see. What the file holds is a customer's
//! choice, so each picture is made by a child process with limits on memory and time.

mod worker;

use std::{io, path::Path, process::Stdio, time::Duration};

use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore};
pub use worker::serve;

/// The argument that makes the program call [`serve`]. `--pdf` may follow it.
const SUBCOMMAND: &str = "preview-worker";
pub const MEDIA_TYPE: &str = "image/jpeg";
/// For waiting and drawing together.
const TIMEOUT: Duration = Duration::from_secs(20);

static WORKERS: Semaphore = Semaphore::const_new(2);

/// `read_file` is awaited only once a worker is free, so that waiting holds no file in memory.
pub async fn make(
    program: &Path,
    read_file: impl Future<Output = io::Result<Vec<u8>>>,
) -> io::Result<Vec<u8>> {
    let drawing = async {
        let _permit = WORKERS.acquire().await;
        let file = read_file.await?;
        let mut process = Command::new(program)
            .arg(SUBCOMMAND)
            .args(file.starts_with(b"%PDF-").then_some("--pdf"))
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            // The allocator's first arena counts against the memory limit.
            .env("MIMALLOC_ARENA_RESERVE", "32MiB")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        process
            .stdin
            .take()
            .expect("stdin is piped")
            .write_all(&file)
            .await?;
        let output = process.wait_with_output().await?;
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(io::Error::other("the file could not be drawn")),
        }
    };
    tokio::time::timeout(TIMEOUT, drawing).await?
}
