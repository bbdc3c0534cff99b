//! One module a command. Each has an `Args` and a `run`.

mod completions;
mod serve;
mod sign;
mod verify;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the server: API, dashboard, delivery and rendering
    Serve(Box<serve::Args>),
    /// Check a Thirds-Signature header, and say why it fails
    Verify(verify::Args),
    /// Make a Thirds-Signature header for a local test
    Sign(sign::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// The child process in which the server evaluates templates
    #[command(hide = true)]
    TemplateWorker,
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Command::Serve(args) => block_on(serve::run(*args)),
            Command::Verify(args) => verify::run(args),
            Command::Sign(args) => sign::run(args),
            Command::Completions(args) => completions::run(args),
            Command::TemplateWorker => Ok(renderhook_template::worker::serve()?),
        }
    }
}

/// Only the commands that need a runtime pay for one.
fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(command)
}
