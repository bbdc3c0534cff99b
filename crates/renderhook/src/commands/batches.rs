use anyhow::Result;

use crate::cli::client::{ClientCommand, Role};

const FIELDS: &[&str] = &[
    "id",
    "state",
    "template_name",
    "counts.total",
    "counts.succeeded",
];
const COLUMNS: &[&str] = &[
    "id",
    "template_name",
    "state",
    "counts.succeeded",
    "counts.total",
    "created_at",
];
const ROW_COLUMNS: &[&str] = &[
    "position",
    "filename",
    "job.status",
    "job.error.code",
    "job.id",
];

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the account's batches
    List,
    /// Show a batch's progress, and the link to its ZIP
    #[command(alias = "get")]
    Show { id: String },
    /// List a batch's rows
    Rows {
        id: String,
        /// Only those that failed
        #[arg(long)]
        failed: bool,
    },
    /// Queue the failed and cancelled rows again
    Retry { id: String },
    /// Cancel the queued rows
    Cancel { id: String },
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.client.connect(Role::Account)?;
    let api = &client.api;
    let (id, change) = match &args.action {
        Action::List => return client.list(&["batches"], COLUMNS, "No batches.").await,
        Action::Rows { id, failed } => {
            let request = api
                .get(&["batches", id, "rows"])
                .query(&[("failed", failed)]);
            return client.list_from(request, ROW_COLUMNS, "No rows.").await;
        }
        Action::Show { id } => (id, None),
        Action::Retry { id } => (id, Some("retry")),
        Action::Cancel { id } => (id, Some("cancel")),
    };
    if let Some(change) = change {
        api.bytes(api.post(&["batches", id, change])).await?;
    }
    client
        .show(api.get(&["batches", id, "progress"]), FIELDS)
        .await
}
