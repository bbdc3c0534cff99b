use anyhow::Result;
use serde_json::json;

use crate::cli::client::{ClientCommand, Role};

const FIELDS: &[&str] = &["id", "name", "secret", "status"];
const COLUMNS: &[&str] = &[
    "id",
    "name",
    "display_prefix",
    "status",
    "created_at",
    "last_used_at",
];

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the account's API keys
    List,
    /// Make an API key, and show it once
    Create {
        /// What the key is for, to tell it apart in a list
        name: String,
        /// As the operator, make it for this account, such as one that lost its keys
        #[arg(long, value_name = "ID")]
        for_account: Option<String>,
    },
    /// Give an API key another name
    Rename { id: String, name: String },
    /// Revoke an API key at once
    #[command(alias = "delete")]
    Revoke { id: String },
    /// Replace the master key of a stopped server's data folder, and re-encrypt its secrets
    #[command(after_help = super::rotate_master::HELP)]
    RotateMaster,
}

pub async fn run(args: Args) -> Result<()> {
    if let Action::RotateMaster = args.action {
        return super::rotate_master::run(args.client.folder).await;
    }
    let is_operator = matches!(
        args.action,
        Action::Create {
            for_account: Some(_),
            ..
        }
    );
    let client = args.client.connect(if is_operator {
        Role::Operator
    } else {
        Role::Account
    })?;
    let api = &client.api;
    match args.action {
        Action::List => client.list(&["keys"], COLUMNS, "No keys.").await,
        Action::Create { name, for_account } => {
            let request = for_account.map_or_else(
                || api.post(&["keys"]),
                |id| api.post(&["accounts", &id, "keys"]),
            );
            client
                .show(request.json(&json!({"name": name})), FIELDS)
                .await
        }
        Action::Rename { id, name } => {
            let request = api.patch(&["keys", &id]).json(&json!({"name": name}));
            client.show(request, FIELDS).await
        }
        Action::Revoke { id } => client.show(api.delete(&["keys", &id]), FIELDS).await,
        Action::RotateMaster => unreachable!("it needs no server"),
    }
}
