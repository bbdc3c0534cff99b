//! `renderhook import svix`. It goes through both APIs, so it can run from anywhere, and be run again.

mod applications;
mod event_types;
mod plan;
mod report;
mod svix;

use std::{cell::RefCell, collections::HashSet};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, stream};
use renderhook_receiver::{Api, ApiError};
use report::Report;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use svix::Svix;
use url::Url;

use crate::cli::{
    client::{Client, ClientCommand, Role, parse_http_url, spinner},
    transfer::progress_bar,
    variables,
};

const CONCURRENCY: usize = 16;

pub type Args = ClientCommand<Source>;

#[derive(clap::Subcommand)]
pub enum Source {
    /// Copy applications, endpoints, secrets and event types from Svix
    #[command(
        after_help = "Svix's token is read from SVIX_AUTH_TOKEN. Renderhook needs the operator key, or a service \
        key with the accounts and act scopes. It exits 1 if anything could not be carried."
    )]
    Svix {
        /// Svix's API, such as https://api.eu.svix.com
        #[arg(long, value_name = "URL", value_parser = parse_http_url)]
        from: Url,
        /// Say what would be done, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

struct Import {
    svix: Svix,
    client: Client,
    dry_run: bool,
    /// The event types that exist here, or would after a real run.
    types: HashSet<String>,
    report: RefCell<Report>,
}

pub async fn run(args: Args) -> Result<()> {
    let Source::Svix { from, dry_run } = args.action;
    let token =
        variables::secret("SVIX_AUTH_TOKEN")?.context("set SVIX_AUTH_TOKEN to Svix's API token")?;
    let mut import = Import {
        svix: Svix::new(from, token)?,
        client: args.client.connect(Role::Operator)?,
        dry_run,
        types: HashSet::new(),
        report: RefCell::default(),
    };
    import
        .check_access()
        .await
        .context("the key needs the accounts and act scopes")?;
    let progress = spinner("Reading Svix's lists");
    let types = import
        .svix
        .event_types()
        .await
        .context("cannot list Svix's event types")?;
    let applications = import
        .svix
        .applications()
        .await
        .context("cannot list Svix's applications")?;
    drop(progress);

    let (carried, to_archive) = import.event_types(&types).await?;
    import.types = carried;
    let progress = progress_bar("Importing applications", applications.len() as u64);
    let import_one = async |application| {
        import.application(application).await;
        progress.inc(1);
    };
    stream::iter(&applications)
        .for_each_concurrent(CONCURRENCY, &import_one)
        .await;
    drop(progress);
    // Last, because a new destination cannot name an archived type.
    let archived = import.archive(&to_archive).await;

    let mut report = import.report.into_inner();
    report.dry_run = dry_run;
    report.print(args.client.json)?;
    archived?;
    ensure!(
        report.failures() == 0,
        "not everything was carried over; fix what is listed, and run it again"
    );
    Ok(())
}

impl Import {
    fn api(&self) -> &Api {
        &self.client.api
    }

    async fn check_access(&self) -> Result<()> {
        self.send(self.api().get(&["accounts", "system"])).await?;
        self.send(self.api().acting_for("system").get(&["me"]))
            .await
            .map(drop)
    }

    /// Every request of the import is safe to repeat.
    async fn send(&self, request: RequestBuilder) -> Result<Value> {
        let body = self.client.send_with_retries(request).await?;
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }

    /// Does nothing in a dry run.
    async fn change(&self, request: RequestBuilder) -> Result<()> {
        if !self.dry_run {
            self.send(request).await?;
        }
        Ok(())
    }
}

fn is_not_found(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ApiError::Refused(refusal)) if refusal.status == StatusCode::NOT_FOUND)
}
