//! One module a command. Each has an `Args` and a `run`.

mod accounts;
mod assistants;
mod audit_log;
mod backup;
mod batch;
mod batches;
mod completions;
mod demo;
mod doctor;
mod events;
mod images;
mod import;
mod keys;
mod listen;
mod move_store;
mod publish_batch;
mod receive;
mod render;
mod rotate_master;
mod serve;
mod service_keys;
mod sign;
mod templates;
mod verify;
mod webhooks;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the server: API, dashboard, delivery and rendering
    Serve(Box<serve::Args>),
    /// See it work: render an invoice, receive its signed event and collect the PDF
    Demo(demo::Args),
    /// Check the browser, its sandbox, fonts, the store and the clock
    Doctor(Box<doctor::Args>),
    /// Make a PDF or an image from an HTML file or a saved template
    Render(Box<render::Args>),
    /// Render a template for each row of a CSV or JSON Lines file, into a folder
    Batch(Box<batch::Args>),
    /// List, retry and cancel batches
    Batches(batches::Args),
    /// Save, update and list templates
    Templates(templates::Args),
    /// Upload images for documents to use
    Images(images::Args),
    /// Register, test and repair webhook destinations
    Webhooks(webhooks::Args),
    /// Read the event log, and publish events
    Events(events::Args),
    /// Make and revoke API keys, and replace the master key
    Keys(keys::Args),
    /// List and disconnect the assistants that have signed in to MCP
    Assistants(assistants::Args),
    /// Manage accounts, as the operator
    Accounts(accounts::Args),
    /// Make and revoke scoped keys for your backend, as the operator
    ServiceKeys(service_keys::Args),
    /// Show who changed accounts, keys, sessions and destinations
    AuditLog(audit_log::Args),
    /// Take signed events, and save each finished file to a folder
    Receive(receive::Args),
    /// Forward the account's events to a server on this machine, with no tunnel
    Listen(listen::Args),
    /// Check a Thirds-Signature header, and say why it fails
    Verify(verify::Args),
    /// Make a Thirds-Signature header for a local test
    Sign(sign::Args),
    /// Copy an embedded store, with its files and keys, while the server runs
    Backup(backup::Args),
    /// Carry an embedded store over to PostgreSQL
    Move(move_store::Args),
    /// Bring customers over from another webhook sender
    Import(import::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// The child process in which the server evaluates templates
    #[command(hide = true)]
    TemplateWorker,
    /// The child process in which the server draws a small picture of a file
    #[command(hide = true)]
    PreviewWorker {
        /// The file is a PDF
        #[arg(long)]
        pdf: bool,
    },
    /// The child process in which the server reads PDFs to append
    #[command(hide = true)]
    PdfWorker,
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Command::Serve(args) => block_on(serve::run(*args)),
            Command::Demo(args) => block_on(demo::run(args)),
            Command::Doctor(args) => block_on(doctor::run(*args)),
            Command::Render(args) => block_on(render::run(*args)),
            Command::Webhooks(args) => block_on(webhooks::run(args)),
            Command::Events(args) => block_on(events::run(args)),
            Command::Keys(args) => block_on(keys::run(args)),
            Command::Accounts(args) => block_on(accounts::run(args)),
            Command::ServiceKeys(args) => block_on(service_keys::run(args)),
            Command::AuditLog(args) => block_on(audit_log::run(args)),
            Command::Receive(args) => block_on(receive::run(args)),
            Command::Listen(args) => block_on(listen::run(args)),
            Command::Verify(args) => verify::run(args),
            Command::Sign(args) => sign::run(args),
            Command::Backup(args) => block_on(backup::run(args)),
            Command::Move(args) => block_on(move_store::run(args)),
            Command::Import(args) => block_on(import::run(args)),
            Command::Completions(args) => completions::run(args),
            Command::Batch(args) => block_on(batch::run(*args)),
            Command::Batches(args) => block_on(batches::run(args)),
            Command::Templates(args) => block_on(templates::run(args)),
            Command::Images(args) => block_on(images::run(args)),
            Command::Assistants(args) => block_on(assistants::run(args)),
            Command::PreviewWorker { pdf } => Ok(renderhook_preview::serve(pdf)?),
            Command::PdfWorker => Ok(renderhook_render::pdf_worker::serve()?),
            Command::TemplateWorker => Ok(renderhook_template::worker::serve()?),
        }
    }
}

/// Only the commands that need a runtime pay for one.
fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    // Each thread keeps about a megabyte of the allocator's pages, and a burst of short SQLite reads would start dozens.
    let blocking_threads = 6 + 2 * std::thread::available_parallelism()?.get();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .enable_all()
        .max_blocking_threads(blocking_threads)
        .build()?
        .block_on(command)
}
