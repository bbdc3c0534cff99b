use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::cli::client::{
    Client, ClientArgs, ClientCommand, Role, idempotent, parse_since, spinner, without_nulls,
};
use crate::cli::{input, output};

const FIELDS: &[&str] = &["id", "type", "created_at"];
const PAGE: usize = 100;

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the account's events, oldest first
    List(Filter),
    /// Show an event, and its attempts at each destination
    #[command(alias = "get")]
    Show { id: String },
    /// Publish an event of your own (publish or operator key)
    Publish {
        /// A render type, or one that has been declared
        #[arg(value_name = "TYPE")]
        kind: String,
        /// The event's data, a JSON object; - is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
        /// The account that gets it [default: that of the API key]
        #[arg(long, value_name = "ID")]
        account: Option<String>,
        /// The same key again makes no second event
        #[arg(long, value_name = "KEY")]
        idempotency_key: Option<String>,
    },
    /// List the event types
    Types,
    /// Declare an event type of your own, such as invoice.paid (operator key)
    Declare {
        name: String,
        /// What it means, for those who subscribe
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only events from this RFC 3339 time on, or from this long ago, such as 2h
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
    /// Only events of this type
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// The most events to list
    #[arg(long, value_name = "N", default_value = "100")]
    limit: std::num::NonZeroUsize,
    /// Go on from where an earlier list stopped
    #[arg(long)]
    cursor: Option<String>,
}

/// Each event stays the exact body that destinations get.
#[derive(Deserialize, Serialize)]
pub struct EventPage {
    pub data: Vec<Box<RawValue>>,
    pub next_cursor: String,
}

#[derive(Serialize)]
struct NewEvent {
    account_id: String,
    #[serde(rename = "type")]
    kind: String,
    data: Box<RawValue>,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.client.connect(match args.action {
        Action::Publish { .. } => Role::Publisher,
        Action::Declare { .. } => Role::Operator,
        _ => Role::Account,
    })?;
    let api = &client.api;
    match args.action {
        Action::List(filter) => list(&client, filter).await,
        Action::Show { id } => client
            .print(api.get(&["events", &id]), show)
            .await
            .map(drop),
        Action::Publish {
            kind,
            file,
            account,
            idempotency_key,
        } => {
            let data = input::json_object(&file)?;
            let account_id = match account {
                Some(id) => id,
                None => own_account(&args.client)
                    .await
                    .context("pass --account ID")?,
            };
            let request = api.post(&["events"]).json(&NewEvent {
                account_id,
                kind,
                data,
            });
            let answer = client
                .patiently(idempotent(request, idempotency_key))
                .await?;
            client
                .print_body(&answer, |event| output::record(event, FIELDS))
                .map(drop)
        }
        Action::Types => {
            client
                .list(
                    &["event-types"],
                    &["name", "description"],
                    "No event types.",
                )
                .await
        }
        Action::Declare { name, description } => {
            let body = without_nulls(json!({"name": name, "description": description}));
            client
                .show(api.post(&["event-types"]).json(&body), &["name"])
                .await
        }
    }
}

async fn own_account(args: &ClientArgs) -> Result<String> {
    let api = args.connect(Role::Account)?.api;
    let me: Value = api.json(api.get(&["me"])).await?;
    Ok(me["account"]["id"]
        .as_str()
        .context("the API named no account")?
        .to_owned())
}

async fn list(
    client: &Client,
    Filter {
        since,
        kind,
        limit,
        mut cursor,
    }: Filter,
) -> Result<()> {
    let progress = spinner("Listing");
    let mut data = Vec::new();
    let is_cut = loop {
        let wanted = PAGE.min(limit.get() - data.len());
        let query =
            without_nulls(json!({"since": since, "type": kind, "cursor": cursor, "limit": wanted}));
        let page: EventPage = client
            .api
            .json(client.api.get(&["events"]).query(&query))
            .await?;
        let is_full = page.data.len() >= wanted;
        cursor = Some(page.next_cursor);
        data.extend(page.data);
        if !is_full || data.len() >= limit.get() {
            break is_full;
        }
    };
    drop(progress);

    let all = EventPage {
        data,
        next_cursor: cursor.unwrap_or_default(),
    };
    client.print_body(&serde_json::to_vec(&all)?, |all| {
        match items(&all["data"]) {
            [] => output::line("No events."),
            events => output::table(events, &["created_at", "type", "id", "data.job.id"]),
        }
    })?;
    if is_cut && !client.json {
        eprintln!(
            "\nThere may be later events: add --cursor {}, or use --since.",
            output::printable(&all.next_cursor)
        );
    }
    Ok(())
}

fn show(answer: &Value) -> Result<()> {
    let mut event = answer.clone();
    let deliveries = event
        .as_object_mut()
        .and_then(|fields| fields.remove("deliveries"))
        .unwrap_or_default();
    output::record(&event, FIELDS)?;
    for delivery in items(&deliveries) {
        output::line("")?;
        output::table(
            std::slice::from_ref(delivery),
            &["webhook_id", "url", "state", "next_attempt_at"],
        )?;
        if let attempts @ [_, ..] = items(&delivery["attempts"]) {
            output::line("")?;
            output::table(
                attempts,
                &["created_at", "status_code", "reason", "duration_ms"],
            )?;
        }
    }
    Ok(())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
