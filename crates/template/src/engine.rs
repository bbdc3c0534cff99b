//! A pool of warm worker processes.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::Semaphore;

use crate::wire::{self, Reply};
use crate::{Fault, Request, worker};

/// Only a request this slow can have made a worker large, and replacing the worker gives the memory back.
const RETIRE_AFTER: Duration = Duration::from_millis(100);
/// For a worker that is stuck without using CPU time.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An error in the caller's input.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// A failure of the server.
    #[error("the template worker failed: {0}")]
    Worker(#[from] io::Error),
}

/// Evaluates templates in child processes, which it starts when they are first needed.
pub struct Engine {
    program: PathBuf,
    idle: Mutex<Vec<Worker>>,
    permits: Semaphore,
}

impl Engine {
    /// `program` must call [`worker::serve`] when its one argument is [`worker::SUBCOMMAND`].
    pub fn new(program: PathBuf, max_workers: usize) -> Self {
        Self {
            program,
            idle: Mutex::default(),
            permits: Semaphore::new(max_workers),
        }
    }

    /// Returns the HTML.
    pub async fn evaluate(&self, request: Request<'_>) -> Result<String, Error> {
        request.check_sizes()?;
        let _permit = self.permits.acquire().await;
        let message = wire::encode_request(request);

        let warm = self.idle.lock().pop();
        if let Some(worker) = warm {
            match self.send(worker, &message).await {
                // It may have died while idle, or of memory that earlier requests left in use, so retry on a new one.
                Err(crash) if crash.signal != Some(Signal::XCPU) => {}
                outcome => return into_result(outcome),
            }
        }
        into_result(self.send(self.spawn_worker()?, &message).await)
    }

    fn spawn_worker(&self) -> io::Result<Worker> {
        let mut process = renderhook_worker::command(&self.program, worker::SUBCOMMAND).spawn()?;
        let input = process.stdin.take().expect("stdin is piped");
        let output =
            BufReader::with_capacity(64 << 10, process.stdout.take().expect("stdout is piped"));
        Ok(Worker {
            process,
            input,
            output,
        })
    }

    /// Owns the worker meanwhile, so that a cancelled call kills it rather than leave a reply in its pipe.
    async fn send(&self, mut worker: Worker, message: &[u8]) -> Result<Reply, Crash> {
        let started = Instant::now();
        let exchange = async {
            worker.input.write_all(message).await?;
            wire::read_reply(&mut worker.output).await
        };
        match tokio::time::timeout(REQUEST_TIMEOUT, exchange)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
        {
            Ok(reply) => {
                if started.elapsed() < RETIRE_AFTER {
                    self.idle.lock().push(worker);
                }
                Ok(reply)
            }
            Err(error) => {
                // A process that is already dying keeps its own signal.
                let _ = worker.process.start_kill();
                let status = worker.process.wait().await.ok();
                Err(Crash {
                    signal: status
                        .and_then(|status| status.signal())
                        .and_then(Signal::from_named_raw),
                    error,
                })
            }
        }
    }
}

struct Worker {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

struct Crash {
    signal: Option<Signal>,
    error: io::Error,
}

fn into_result(outcome: Result<Reply, Crash>) -> Result<String, Error> {
    match outcome {
        Ok(reply) => Ok(reply?),
        // Out of CPU time, or of memory or stack.
        Err(Crash {
            signal: Some(Signal::XCPU | Signal::ABORT | Signal::SEGV),
            ..
        }) => Err(Fault::work_limit().into()),
        Err(Crash { error, .. }) => Err(error.into()),
    }
}
