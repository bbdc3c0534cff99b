use anyhow::Result;

use crate::cli::client::{ClientCommand, Role};

const COLUMNS: &[&str] = &[
    "id",
    "client_name",
    "client_host",
    "created_at",
    "expires_at",
];

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the assistants that are connected to /mcp by signing in
    List,
    /// Disconnect an assistant at once
    #[command(alias = "delete")]
    Revoke { id: String },
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.client.connect(Role::Account)?;
    match args.action {
        Action::List => {
            client
                .list(&["assistants"], COLUMNS, "No assistants.")
                .await
        }
        Action::Revoke { id } => {
            let request = client.api.delete(&["assistants", &id]);
            client
                .confirm(request, "The assistant is disconnected.")
                .await
        }
    }
}
