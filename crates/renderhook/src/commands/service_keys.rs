use anyhow::Result;
use serde_json::json;

use crate::cli::client::{ClientCommand, Role};

const FIELDS: &[&str] = &["id", "name", "secret", "scopes", "status"];
const COLUMNS: &[&str] = &[
    "id",
    "name",
    "scopes",
    "display_prefix",
    "status",
    "created_at",
];

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the service keys
    List,
    /// Make a service key, and show it once
    Create {
        /// What the key is for, to tell it apart in a list
        name: String,
        /// What it may do
        #[arg(long, value_name = "SCOPE,…", value_delimiter = ',', required = true)]
        #[arg(value_parser = ["publish", "accounts", "act", "read", "metrics"])]
        scopes: Vec<String>,
    },
    /// Revoke a service key at once, with the portal sessions that it opened
    #[command(alias = "delete")]
    Revoke { id: String },
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.client.connect(Role::Operator)?;
    let api = &client.api;
    match args.action {
        Action::List => {
            client
                .list(&["service-keys"], COLUMNS, "No service keys.")
                .await
        }
        Action::Create { name, scopes } => {
            let body = json!({"name": name, "scopes": scopes});
            client
                .show(api.post(&["service-keys"]).json(&body), FIELDS)
                .await
        }
        Action::Revoke { id } => {
            client
                .show(api.delete(&["service-keys", &id]), FIELDS)
                .await
        }
    }
}
