//! Child processes for work on customers' input. The kernel holds each to its limits, so none can harm the server.

use std::{io, path::Path, process::Stdio};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::Command;

/// For the server: a worker with piped input and output, and none of the server's secrets. Dropping it kills it.
pub fn command(program: &Path, subcommand: &str) -> Command {
    let mut command = Command::new(program);
    command
        .arg(subcommand)
        .env_clear()
        // The allocator's first arena and each thread's stack count against the memory limit.
        .env("MIMALLOC_ARENA_RESERVE", "32MiB")
        .env("TOKIO_WORKER_THREADS", "1")
        // Ctrl-C is for the server, which then finishes its work.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    command
}

/// For the worker. It cannot be undone. It also turns off core dumps, which would hold a customer's data.
pub fn limit_memory(bytes: u64) -> io::Result<()> {
    for (resource, wanted) in [(Resource::Core, 0), (Resource::Data, bytes)] {
        let current = within_maximum(resource, wanted);
        let maximum = current;
        setrlimit(resource, Rlimit { current, maximum })?;
    }
    Ok(())
}

/// For the worker: its processor time since it started. A worker that is reused raises this for each request.
pub fn limit_cpu(seconds: u64) -> io::Result<()> {
    let current = within_maximum(Resource::Cpu, seconds);
    let maximum = getrlimit(Resource::Cpu).maximum;
    Ok(setrlimit(Resource::Cpu, Rlimit { current, maximum })?)
}

fn within_maximum(resource: Resource, wanted: u64) -> Option<u64> {
    Some(wanted.min(getrlimit(resource).maximum.unwrap_or(wanted)))
}
