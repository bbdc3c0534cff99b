//! The child process that evaluates templates. The kernel kills it if a request exceeds a limit.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use rustix::time::{ClockId, clock_gettime};

use crate::evaluate::Evaluator;
use crate::wire;

/// The argument that makes the engine's program call [`serve`].
pub const SUBCOMMAND: &str = "template-worker";

const MAX_MEMORY_BYTES: u64 = 512 << 20;

/// The kernel counts whole seconds, so a request gets 2 to 3. It limits CPU time rather than
/// wall time, so that a busy machine refuses nothing that an idle one accepts.
const MAX_CPU_SECONDS: u64 = 3;

/// Reads requests from standard input and replies on standard output, until the engine closes the pipe.
pub fn serve() -> io::Result<()> {
    renderhook_worker::limit_memory(MAX_MEMORY_BYTES)?;
    let mut input = io::stdin().lock();
    // `Stdout` would cut each reply in two at its last line break.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut evaluator = Evaluator::default();
    loop {
        renderhook_worker::limit_cpu(
            clock_gettime(ClockId::ProcessCPUTime).tv_sec as u64 + MAX_CPU_SECONDS,
        )?;
        match wire::read_request(&mut input, |request| evaluator.evaluate(request)) {
            Ok(reply) => output.write_all(&wire::encode_reply(&reply)?)?,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}
