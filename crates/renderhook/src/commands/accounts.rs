use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::client::{ClientCommand, IdempotencyArgs, Role, without_nulls};

const COLUMNS: &[&str] = &["id", "name", "status", "monthly_credits", "created_at"];

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the accounts
    List,
    /// Make an account, and show its first API key once
    Create {
        name: String,
        /// Renders a month [default: unmetered]
        #[arg(long, value_name = "N")]
        monthly_credits: Option<u32>,
        #[command(flatten)]
        key: IdempotencyArgs,
    },
    /// Show an account
    #[command(alias = "get")]
    Show { id: String },
    /// Change an account's name or allowance
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Update {
        id: String,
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
    /// Refuse an account's keys, and hold its deliveries
    Suspend { id: String },
    /// End a suspension
    Activate { id: String },
    /// Make a link that opens an account's dashboard once, within 10 minutes
    SignInLink { id: String },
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
            monthly_credits,
            key,
        } => {
            let body = without_nulls(json!({"name": name, "monthly_credits": monthly_credits}));
            client
                .show_created(api.post(&["accounts"]).json(&body), key, COLUMNS)
                .await
        }
        Action::Show { id } => client.show(api.get(&["accounts", &id]), COLUMNS).await,
        Action::Update {
            id,
            name,
            monthly_credits,
            unmetered,
        } => {
            let mut body = without_nulls(json!({"name": name, "monthly_credits": monthly_credits}));
            if unmetered {
                body["monthly_credits"] = Value::Null;
            }
            patch(&id, body).await
        }
        Action::Suspend { id } => patch(&id, json!({"status": "suspended"})).await,
        Action::Activate { id } => patch(&id, json!({"status": "active"})).await,
        Action::SignInLink { id } => {
            client
                .show(api.post(&["accounts", &id, "sign-in-links"]), &["url"])
                .await
        }
        Action::Delete { id } => {
            client
                .confirm(api.delete(&["accounts", &id]), "The account is erased.")
                .await
        }
    }
}
