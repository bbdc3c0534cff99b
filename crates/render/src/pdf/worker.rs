//! Finishes a PDF in a child process, when that means reading PDFs from outside. The kernel holds the child to limits
//! on memory and processor time, and the server never parses what it returns.
//!
//! The child reads one line of JSON and then Chromium's PDF. It writes the finished PDF, or a [`Fault`] as JSON.

use std::io::{self, BufRead, Read, Write};

use bytes::Bytes;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::{Fault, Finishing, Pdf};
use crate::Config;

/// The argument that makes the configured program call [`serve`].
pub const SUBCOMMAND: &str = "pdf-worker";

const MAX_MEMORY_BYTES: u64 = 1 << 30;
const MAX_CPU_SECONDS: u64 = 10;

/// Does one job, from standard input to standard output.
pub fn serve() -> io::Result<()> {
    renderhook_worker::limit_memory(MAX_MEMORY_BYTES)?;
    renderhook_worker::limit_cpu(MAX_CPU_SECONDS)?;
    let mut input = io::stdin().lock();
    let mut line = String::new();
    input.read_line(&mut line)?;
    let finishing: Finishing = serde_json::from_str(&line)?;
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;

    let pdf = Pdf::parse(bytes.into()).map_err(Fault::from);
    let reply = match pdf.and_then(|pdf| pdf.finish(&finishing)) {
        Ok(finished) => finished,
        Err(fault) => serde_json::to_vec(&fault)?.into(),
    };
    let mut output = io::stdout().lock();
    output.write_all(&reply)?;
    output.flush()
}

/// A file over the size limit comes back cut short, one byte over it.
pub(crate) async fn finish(
    config: &Config,
    pdf: Bytes,
    finishing: &Finishing,
) -> Result<Bytes, Fault> {
    let mut child = renderhook_worker::command(&config.pdf_worker, SUBCOMMAND).spawn()?;
    let mut request = serde_json::to_vec(finishing).map_err(io::Error::from)?;
    request.push(b'\n');
    let max_bytes = config.limits.file_bytes;
    let exchange = async {
        let mut input = child.stdin.take().expect("stdin is piped");
        input.write_all(&request).await?;
        input.write_all(&pdf).await?;
        drop(input);
        let mut reply = Vec::new();
        let output = child.stdout.take().expect("stdout is piped");
        output
            .take(max_bytes as u64 + 1)
            .read_to_end(&mut reply)
            .await?;
        let is_complete = reply.len() > max_bytes || child.wait().await?.success();
        io::Result::Ok(is_complete.then_some(reply))
    };
    match timeout(config.limits.time, exchange).await.unwrap_or(Ok(None))? {
        Some(reply) if reply.starts_with(b"%PDF-") => Ok(reply.into()),
        Some(reply) => Err(serde_json::from_slice(&reply).map_err(io::Error::from)?),
        None => Err(Fault::AppendInvalid(
            "A PDF in pdf.append is damaged, or needs more than 10 seconds or 1 GiB of memory to read.".into(),
        )),
    }
}
