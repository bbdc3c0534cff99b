//! A small JPEG of an image, or of a PDF's first page. The PDF is drawn by Poppler's `pdftoppm`.
//!
//! It is drawn from the finished file, so it shows what the file's reader will see. What the file holds is a customer's
//! choice, so each picture is made by a child process with limits on memory and time.

mod worker;

use std::{io, path::Path, time::Duration};

use tokio::{io::AsyncWriteExt, sync::Semaphore};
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
        let mut process = renderhook_worker::command(program, SUBCOMMAND)
            .args(file.starts_with(b"%PDF-").then_some("--pdf"))
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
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
