use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use renderhook::server::{claim_sockets, parse_address};
use renderhook_receiver::{Collector, Inbox, InboxReport, Program, endpoint};
use serde_json::json;
use tokio::net::TcpListener;
use url::Url;

use crate::cli::client::{Role, SERVER_FOLDER, open_api, parse_http_url};
use crate::cli::logging::LogArgs;
use crate::cli::{output, shutdown, variables};

#[derive(clap::Args)]
#[command(
    after_help = "RENDERHOOK_WEBHOOK_SECRET holds the signing secret (several are separated by commas), and \
    RENDERHOOK_API_KEY the key that reads jobs."
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The address that takes events, on any path
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8081", value_parser = parse_address)]
    listen: SocketAddr,
    /// The API that jobs are read from [default: that of the server in --server-data]
    #[arg(long, value_name = "URL", value_parser = parse_http_url)]
    api: Option<Url>,
    /// A local server's data folder, which holds its address and keys
    #[arg(long, value_name = "DIR", default_value = SERVER_FOLDER)]
    server_data: PathBuf,
    /// Read jobs for the account with this id or external id, with a service key or the operator key
    #[arg(long, value_name = "ID")]
    account: Option<String>,
    /// The folder of the inbox
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        default_value = "./renderhook-inbox"
    )]
    data: PathBuf,
    /// The folder that gets each file, named after its job
    #[arg(long, value_name = "DIR", default_value = "./received")]
    out: PathBuf,
    /// Run this with each file's path, without a shell, until it exits 0
    #[arg(long, value_name = "PROGRAM")]
    exec: Option<PathBuf>,
    /// How long the program may run before it is killed and tried again
    #[arg(long, value_name = "D", default_value = "10m", value_parser = humantime::parse_duration)]
    exec_timeout: Duration,
    /// How long a finished event is remembered, so that its repeats are dropped
    #[arg(long, value_name = "D", default_value = "90d", value_parser = humantime::parse_duration)]
    remember: Duration,
    #[command(flatten)]
    log: LogArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what is collected, waiting and failed
    Status {
        /// How many of the latest events to list in each state
        #[arg(long, value_name = "N", default_value_t = 5)]
        limit: u32,
        /// Print JSON, for programs
        #[arg(long)]
        json: bool,
    },
    /// Try the failed events again
    Retry,
}

pub async fn run(args: Args) -> Result<()> {
    let report = || InboxReport::open(&args.data).with_context(|| cannot_open(&args.data));
    match args.action {
        None => serve(args).await,
        Some(Action::Status { limit, json }) => status(report()?, limit, json),
        Some(Action::Retry) => output::line(format!(
            "Events waiting again: {}",
            report()?.retry_failed()?
        )),
    }
}

fn cannot_open(folder: &Path) -> String {
    format!("cannot open the inbox in {}", folder.display())
}

async fn serve(args: Args) -> Result<()> {
    let keys = variables::signing_keys(&variables::required_webhook_secrets()?);
    let (api, _) = open_api(
        args.api.as_ref(),
        &args.server_data,
        Role::Account,
        args.account.as_deref(),
    )?;
    let find = |name: &PathBuf| {
        Program::find(name, args.exec_timeout).context(format!("--exec {}", name.display()))
    };
    let program = args.exec.as_ref().map(find).transpose()?;
    let inbox = Inbox::open(&args.data).with_context(|| cannot_open(&args.data))?;
    let collector = Collector::new(inbox.clone(), api, &args.out, program)
        .with_context(|| format!("cannot save files in {}", args.out.display()))?;
    let listener = TcpListener::bind(args.listen)
        .await
        .with_context(|| format!("cannot listen on {}", args.listen))?;

    args.log.init();
    let stop = shutdown::on_signal()?;
    output::line(format!(
        "Receiving on http://{} and saving to {}",
        listener.local_addr()?,
        args.out.display()
    ))?;
    tokio::join!(
        renderhook_api::serve(
            listener,
            endpoint(keys, inbox),
            claim_sockets().incoming,
            stop.clone()
        ),
        collector.run(args.remember, stop)
    );
    Ok(())
}

fn status(mut report: InboxReport, limit: u32, as_json: bool) -> Result<()> {
    let status = report.status(limit)?;
    if as_json {
        return output::line(json!(status));
    }
    let collected = status.collected;
    let waiting = status.waiting;
    let failed = status.failed;
    let noted = status.noted;
    output::line(format!(
        "{collected} collected, {waiting} waiting, {failed} failed, {noted} noted"
    ))?;
    if !status.events.is_empty() {
        let rows: Vec<_> = status.events.iter().map(|event| json!(event)).collect();
        output::line("")?;
        output::table(&rows, &["state", "received_at", "type", "id", "detail"])?;
    }
    Ok(())
}
