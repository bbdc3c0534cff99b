//! `renderhook audit-log`

use anyhow::Result;
use renderhook_model::AuditAction;

use crate::cli::client::{ClientArgs, Role};

const COLUMNS: &[&str] = &[
    "created_at",
    "action",
    "account_id",
    "target_id",
    "fields",
    "actor.type",
    "actor.id",
];

#[derive(clap::Args)]
#[command(after_help = "It shows every account's entries, or with --account, one account's.")]
pub struct Args {
    /// Only changes to the account, key, session or destination with this id
    #[arg(long, value_name = "ID")]
    target: Option<String>,
    /// Only this kind of change
    #[arg(long, value_name = "ACTION", value_parser = AuditAction::ALL.map(AuditAction::as_str))]
    action: Option<String>,
    /// How many of the newest entries to show
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
    /// Show an account's own entries, with its API key
    #[arg(long, conflicts_with = "account")]
    own: bool,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let role = if args.own {
        Role::Account
    } else {
        Role::Operator
    };
    let client = args.client.connect(role)?;
    let filters = [
        ("account_id", args.client.account),
        ("target_id", args.target),
        ("action", args.action),
    ];
    let request = client.api.get(&["audit-log"]).query(&filters);
    client
        .list_up_to(args.limit, request, COLUMNS, "No entries.")
        .await
}
