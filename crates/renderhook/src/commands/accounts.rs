use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::client::{ClientCommand, IdempotencyArgs, Role, without_nulls};

const COLUMNS: &[&str] = &[
    "id",
    "name",
    "status",
    "monthly_credits",
    "created_at",
    "external_id",
];

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the accounts
    List,
    /// Make an account, and show its first API key once
    Create {
        name: String,
        /// Your own id for it. If an account has it already, that one is shown
        #[arg(long, value_name = "ID")]
        external_id: Option<String>,
        /// Make no API key, for an account that only your backend and the portal use
        #[arg(long)]
        no_api_key: bool,
        /// Renders a month [default: unmetered]
        #[arg(long, value_name = "N")]
        monthly_credits: Option<u32>,
        #[command(flatten)]
        key: IdempotencyArgs,
    },
    /// Show an account
    #[command(alias = "get")]
    Show { id: String },
    /// Change an account's name, external id or allowance
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Update {
        id: String,
        /// The new external id
        #[arg(long, value_name = "ID", group = "change")]
        external_id: Option<String>,
        /// The new name
        #[arg(long, group = "change")]
        name: Option<String>,
        /// Renders a month
        #[arg(long, value_name = "N", group = "change")]
        monthly_credits: Option<u32>,
        /// Remove the monthly limit
        #[arg(long, group = "change", conflicts_with = "monthly_credits")]
        unmetered: bool,
    },
    /// Refuse an account's keys, end its sessions, and hold its deliveries
    Suspend { id: String },
    /// End a suspension
    Activate { id: String },
    /// Make a link that opens an account's portal or dashboard once, within 10 minutes
    SignInLink {
        id: String,
        /// webhooks is the portal; account is the whole dashboard, API keys included
        #[arg(long, default_value = "webhooks", value_parser = ["webhooks", "account"])]
        scope: String,
        /// Refuse the session every change
        #[arg(long)]
        read_only: bool,
        /// How long the session lasts [default: a week]
        #[arg(long, value_name = "N")]
        session_seconds: Option<u32>,
    },
    /// List an account's sessions
    Sessions { id: String },
    /// End all of an account's sessions and unused links
    EndSessions { id: String },
    /// Erase a suspended account and all that it owns
    Delete { id: String },
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.client.connect(Role::Operator)?;
    let api = &client.api;
    let patch =
        |id: &str, body: Value| client.show(api.patch(&["accounts", id]).json(&body), COLUMNS);
    match args.action {
        Action::List => client.list(&["accounts"], COLUMNS, "No accounts.").await,
        Action::Create {
            name,
            external_id,
            no_api_key,
            monthly_credits,
            key,
        } => {
            let body = without_nulls(
                json!({"name": name, "external_id": external_id, "api_key": !no_api_key, "monthly_credits": monthly_credits}),
            );
            client
                .show_created(api.post(&["accounts"]).json(&body), key, COLUMNS)
                .await
        }
        Action::Show { id } => client.show(api.get(&["accounts", &id]), COLUMNS).await,
        Action::Update {
            id,
            external_id,
            name,
            monthly_credits,
            unmetered,
        } => {
            let mut body = without_nulls(
                json!({"name": name, "external_id": external_id, "monthly_credits": monthly_credits}),
            );
            if unmetered {
                body["monthly_credits"] = Value::Null;
            }
            patch(&id, body).await
        }
        Action::Suspend { id } => patch(&id, json!({"status": "suspended"})).await,
        Action::Activate { id } => patch(&id, json!({"status": "active"})).await,
        Action::SignInLink {
            id,
            scope,
            read_only,
            session_seconds,
        } => {
            let body =
                json!({"scope": scope, "read_only": read_only, "session_seconds": session_seconds});
            let request = api.post(&["accounts", &id, "sign-in-links"]).json(&body);
            client.show(request, &["url"]).await
        }
        Action::Sessions { id } => {
            let columns = &["scope", "read_only", "key_name", "created_at", "expires_at"];
            client
                .list(&["accounts", &id, "sessions"], columns, "No sessions.")
                .await
        }
        Action::EndSessions { id } => {
            let request = api.delete(&["accounts", &id, "sessions"]);
            client
                .confirm(request, "Its sessions and links have ended.")
                .await
        }
        Action::Delete { id } => {
            client
                .confirm(api.delete(&["accounts", &id]), "The account is erased.")
                .await
        }
    }
}
