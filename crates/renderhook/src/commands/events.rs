use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::webhooks::attempt_table;
use crate::cli::client::{
    Client, ClientArgs, ClientCommand, Role, idempotent, parse_since, spinner, without_nulls,
};
use crate::cli::{input, output};

const FIELDS: &[&str] = &["id", "type", "created_at"];
const PAGE: usize = 100;

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List or search the account's events, oldest first
    List(Filter),
    /// Show an event, and its attempts at each destination
    #[command(alias = "get")]
    Show { id: String },
    /// Send an event to a destination again, now
    Resend {
        id: String,
        /// The destination's id
        webhook: String,
    },
    /// Print a curl command that sends an event to a destination from this machine
    Curl {
        id: String,
        /// The destination's id
        webhook: String,
    },
    /// Erase an event, its waiting deliveries and its stored responses
    Delete { id: String },
    /// Publish an event of your own for --account, or else for the API key's account
    Publish {
        /// A render type, or one that has been declared
        #[arg(value_name = "TYPE")]
        kind: String,
        /// The event's data, a JSON object; - is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
        /// The same key again makes no second event
        #[arg(long, value_name = "KEY")]
        idempotency_key: Option<String>,
        /// What to find it by later, such as an invoice number
        #[arg(long, value_name = "TEXT")]
        reference: Option<String>,
    },
    /// Find events by reference or idempotency key, over all accounts (operator or service key)
    Find { reference: String },
    /// Publish many events of your own (publish or operator key)
    PublishBatch {
        /// JSON objects with account_id, type, data and any idempotency_key and reference, one a line or in an array; - is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
    },
    /// List the event types
    Types,
    /// Hide an event type, so that it cannot be newly chosen (operator key)
    ArchiveType { name: String },
    /// Show an archived event type again (operator key)
    RestoreType { name: String },
    /// Delete an event type that no destination names (operator key)
    DeleteType { name: String },
    /// Declare an event type of your own, such as invoice.paid (operator key)
    Declare {
        name: String,
        /// What it means, for those who subscribe
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// A JSON object, which a test of this type sends as its data
        #[arg(long, value_name = "FILE")]
        example: Option<PathBuf>,
        /// A JSON Schema that the data of each event must satisfy
        #[arg(long, value_name = "FILE")]
        schema: Option<PathBuf>,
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
    /// Only events with exactly this reference or idempotency key
    #[arg(long, value_name = "TEXT")]
    reference: Option<String>,
    /// Only events with this text anywhere in their data
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// List the newest first
    #[arg(long)]
    newest_first: bool,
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
    pub next_cursor: Option<String>,
    #[serde(default)]
    has_more: bool,
}

#[derive(Serialize)]
struct NewEvent {
    account_id: String,
    #[serde(rename = "type")]
    kind: String,
    data: Box<RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
}

#[derive(Serialize)]
struct NewEventType {
    name: String,
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    example: Option<Box<RawValue>>,
    schema: Option<Box<RawValue>>,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.client.connect(match args.action {
        Action::Declare { .. }
        | Action::Find { .. }
        | Action::ArchiveType { .. }
        | Action::RestoreType { .. }
        | Action::DeleteType { .. } => Role::Operator,
        Action::Publish { .. } | Action::PublishBatch { .. } => Role::Publisher,

        _ => Role::Account,
    })?;
    let api = &client.api;
    match args.action {
        Action::List(filter) => list(&client, filter).await,
        Action::Show { id } => client
            .print(api.get(&["events", &id]), show)
            .await
            .map(drop),
        Action::Resend { id, webhook } => {
            let request = api.post(&["events", &id, "resend"]);
            let request = request.json(&json!({"webhook_id": webhook}));
            let done = "It is being sent. `renderhook events show` will have the result.";
            client.confirm(request, done).await
        }
        Action::Curl { id, webhook } => {
            let request = api.get(&["webhooks", &webhook, "events", &id, "curl"]);
            let print = |body: &Value| output::exact(body["command"].as_str().unwrap_or_default());
            client.print(request, print).await.map(drop)
        }
        Action::Delete { id } => {
            let request = api.delete(&["events", &id]);
            client.confirm(request, "The event is erased.").await
        }
        Action::Publish {
            kind,
            file,
            idempotency_key,
            reference,
        } => {
            let data = input::json_object(&file)?;
            let account_id = match args.client.account.clone() {
                Some(id) => id,
                None => own_account(&args.client)
                    .await
                    .context("pass --account ID")?,
            };
            let request = api.post(&["events"]).json(&NewEvent {
                account_id,
                kind,
                data,
                reference,
            });
            let response = client
                .send_with_retries(idempotent(request, idempotency_key))
                .await?;
            client
                .print_body(&response, |event| output::record(event, FIELDS))
                .map(drop)
        }
        Action::Find { reference } => {
            let first = api
                .get(&["event-search"])
                .query(&[("reference", reference)]);
            let columns = &[
                "created_at",
                "type",
                "id",
                "account_id",
                "external_id",
                "account_name",
            ];
            client
                .list_from(first, columns, "No event has this reference.")
                .await
        }
        Action::ArchiveType { name } => set_archived(&client, &name, true).await,
        Action::RestoreType { name } => set_archived(&client, &name, false).await,
        Action::DeleteType { name } => {
            let request = api.delete(&["event-types", &name]);
            client.confirm(request, "The event type is deleted.").await
        }
        Action::PublishBatch { file } => super::publish_batch::run(&client, &file).await,
        Action::Types => {
            client
                .list(
                    &["event-types"],
                    &["name", "description"],
                    "No event types.",
                )
                .await
        }
        Action::Declare {
            name,
            description,
            example,
            schema,
        } => {
            let example = example.as_deref().map(input::json_object).transpose()?;
            let body = NewEventType {
                schema: schema.as_deref().map(input::json_object).transpose()?,
                name,
                description,
                example,
            };
            client
                .show(api.post(&["event-types"]).json(&body), &["name"])
                .await
        }
    }
}

async fn set_archived(client: &Client, name: &str, archived: bool) -> Result<()> {
    let request = client.api.patch(&["event-types", name]);
    client
        .show(
            request.json(&json!({"archived": archived})),
            &["name", "archived"],
        )
        .await
}

async fn own_account(args: &ClientArgs) -> Result<String> {
    let api = args.connect(Role::Account)?.api;
    let me: Value = api.json(api.get(&["me"])).await?;
    Ok(me["account"]["id"]
        .as_str()
        .context("the API named no account")?
        .to_owned())
}

async fn list(client: &Client, filter: Filter) -> Result<()> {
    let progress = spinner("Listing");
    let limit = filter.limit.get();
    let mut all = EventPage {
        data: Vec::new(),
        next_cursor: filter.cursor,
        has_more: true,
    };
    while all.has_more && all.data.len() < limit {
        let query = without_nulls(json!({
            "since": filter.since,
            "type": filter.kind,
            "reference": filter.reference,
            "q": filter.search,
            "order": filter.newest_first.then_some("desc"),
            "cursor": all.next_cursor,
            "limit": PAGE.min(limit - all.data.len()),
        }));
        let request = client.api.get(&["events"]).query(&query);
        let page: EventPage = client.api.json(request).await?;
        all.data.extend(page.data);
        all.next_cursor = page.next_cursor;
        all.has_more = page.has_more;
    }
    drop(progress);

    client.print_body(&serde_json::to_vec(&all)?, |all| {
        match items(&all["data"]) {
            [] => output::line("No events."),
            events => output::table(events, &["created_at", "type", "id", "data.job.id"]),
        }
    })?;
    if let Some(cursor) = all.next_cursor.filter(|_| all.has_more && !client.json) {
        let cursor = output::printable(&cursor);
        eprintln!("\nThere may be more events: add --cursor {cursor}, or use --since.");
    }
    Ok(())
}

fn show(response: &Value) -> Result<()> {
    let mut event = response.clone();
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
            attempt_table(attempts, &["created_at"])?;
        }
    }
    Ok(())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
