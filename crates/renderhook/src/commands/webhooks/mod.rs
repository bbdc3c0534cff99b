mod settings;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::{Value, json};
use settings::Settings;

use crate::cli::client::{
    Client, ClientCommand, IdempotencyArgs, Role, parse_since, spinner, without_nulls,
};
use crate::cli::output;

const FIELDS: &[&str] = &["id", "url", "secret", "status", "disabled_reason", "events"];
const COLUMNS: &[&str] = &["id", "url", "status", "failure_count", "last_delivery_at"];
const ATTEMPT_COLUMNS: &[&str] = &[
    "created_at",
    "event",
    "status_code",
    "retry_count",
    "is_test",
    "id",
];

pub type Args = ClientCommand<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the account's destinations
    List,
    /// Register a destination, and show its signing secret once
    Create {
        /// HTTPS on port 443 at a public address, or on a network in the server's --allow-egress
        url: String,
        /// The event types that it gets, or wildcards such as invoice.* [default: the three render types]
        #[arg(long, value_name = "TYPE,…", value_delimiter = ',')]
        events: Option<Vec<String>>,
        /// Sign with the whsec_ secret in this file, as another sender did; - is standard input
        #[arg(long, value_name = "FILE")]
        import_secret: Option<std::path::PathBuf>,
        #[command(flatten)]
        key: IdempotencyArgs,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show a destination
    #[command(alias = "get")]
    Show { id: String },
    /// Change a destination's URL or event types, keeping its secret
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Update {
        id: String,
        /// The new URL
        // RENDERHOOK_URL reads like the server's address, and would redirect a destination by accident.
        #[arg(long, env = "RENDERHOOK_WEBHOOK_URL", group = "change")]
        url: Option<String>,
        /// The new event types
        #[arg(long, value_name = "TYPE,…", value_delimiter = ',', group = "change")]
        events: Option<Vec<String>>,
    },
    /// Send a signed test event; exits 1 unless the receiver takes it
    Test {
        id: String,
        /// Send this event type's example [default: render.succeeded]
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
    },
    /// Show a destination's settings, or change them
    Settings {
        id: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// List the latest 20 attempts; `attempts` says more about each
    Deliveries { id: String },
    /// List attempts, newest first, with their events, URLs, reasons and responses
    Attempts {
        id: String,
        /// Only attempts that ended this way
        #[arg(long, value_parser = ["succeeded", "failed"])]
        outcome: Option<String>,
        /// The most attempts to list, up to 100
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u8).range(1..=100))]
        limit: u8,
        /// Continue from where an earlier list stopped
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Make a new secret; the old one signs beside it for 24 hours
    Rotate {
        id: String,
        #[command(flatten)]
        key: IdempotencyArgs,
    },
    /// Stop deliveries, and hold what is waiting
    Disable { id: String },
    /// Resume deliveries
    Enable { id: String },
    /// Enable it, and send now all that is held, waiting or failed, or was skipped while it was disabled
    Repair { id: String },
    /// Queue the events that ran out of attempts again
    Replay { id: String },
    /// Queue every event that the destination missed, also while it was disabled
    Recover {
        id: String,
        /// An RFC 3339 time, or how long ago, such as 2h
        #[arg(long, value_name = "WHEN", value_parser = parse_since)]
        since: Timestamp,
    },
    /// Delete a destination, and drop what is waiting for it
    Delete { id: String },
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.client.connect(Role::Account)?;
    let api = &client.api;
    let post = |id: &str, action: &str| api.post(&["webhooks", id, action]);
    match args.action {
        Action::List => {
            client
                .list(
                    &["webhooks"],
                    COLUMNS,
                    "No destinations. Add one with `renderhook webhooks create URL`.",
                )
                .await
        }
        Action::Create {
            url,
            events,
            import_secret,
            key,
            settings,
        } => {
            let secret = import_secret
                .as_deref()
                .map(crate::cli::input::text)
                .transpose()?;
            let body = json!({"url": url, "events": events, "secret": secret, "settings": settings.to_patch()?});
            client
                .show_created(
                    api.post(&["webhooks"]).json(&without_nulls(body)),
                    key,
                    FIELDS,
                )
                .await
        }
        Action::Show { id } => client.show(api.get(&["webhooks", &id]), FIELDS).await,
        Action::Update { id, url, events } => {
            let body = without_nulls(json!({"url": url, "events": events}));
            client
                .show(api.patch(&["webhooks", &id]).json(&body), FIELDS)
                .await
        }
        Action::Test { id, kind } => test(&client, &id, kind).await,
        Action::Settings { id, settings } => {
            let route = ["webhooks", &id, "settings"];
            let request = match settings.to_patch()? {
                Some(patch) => api.patch(&route).json(&patch),
                None => api.get(&route),
            };
            client.print(request, settings::show).await.map(drop)
        }
        Action::Attempts {
            id,
            outcome,
            limit,
            cursor,
        } => {
            let query =
                without_nulls(json!({"outcome": outcome, "limit": limit, "cursor": cursor}));
            let request = api.get(&["webhooks", &id, "attempts"]).query(&query);
            client.print(request, show_attempts).await.map(drop)
        }
        Action::Deliveries { id } => {
            client
                .list(
                    &["webhooks", &id, "deliveries"],
                    ATTEMPT_COLUMNS,
                    "No attempts yet.",
                )
                .await
        }
        Action::Rotate { id, key } => client.show_created(post(&id, "rotate"), key, FIELDS).await,
        Action::Disable { id } => client.show(post(&id, "disable"), FIELDS).await,
        Action::Enable { id } => client.show(post(&id, "enable"), FIELDS).await,
        Action::Repair { id } => requeue(&client, [&id, "repair"], json!({}), "queued").await,
        Action::Replay { id } => requeue(&client, [&id, "replay"], json!({}), "replayed").await,
        Action::Recover { id, since } => {
            requeue(
                &client,
                [&id, "recover"],
                json!({"since": since}),
                "recovered",
            )
            .await
        }
        Action::Delete { id } => {
            client
                .confirm(
                    api.delete(&["webhooks", &id]),
                    "The destination is deleted.",
                )
                .await
        }
    }
}

fn show_attempts(page: &Value) -> Result<()> {
    match page["data"].as_array().map_or(&[][..], Vec::as_slice) {
        [] => output::line("No attempts."),
        attempts => attempt_table(attempts, &["created_at", "type", "event_id"]),
    }?;
    if let Some(cursor) = page["next_cursor"].as_str() {
        let cursor = output::printable(cursor);
        eprintln!("\nThere are older attempts: add --cursor {cursor}.");
    }
    Ok(())
}

/// The columns in `first`, then how each attempt went, with the start of its response on one line.
pub fn attempt_table(attempts: &[Value], first: &[&str]) -> Result<()> {
    let mut columns = [first, &["status_code", "reason", "duration_ms", "url"]].concat();
    let mut attempts = attempts.to_vec();
    for attempt in &mut attempts {
        if let Some(response) = attempt["response"].as_str() {
            let line = Vec::from_iter(response.split_whitespace()).join(" ");
            attempt["response"] = String::from_iter(line.chars().take(100)).into();
        }
    }
    if attempts
        .iter()
        .any(|attempt| attempt["response"].is_string())
    {
        columns.push("response");
    }
    output::table(&attempts, &columns)
}

async fn requeue(client: &Client, [id, action]: [&str; 2], body: Value, count: &str) -> Result<()> {
    let api = client.api.with_long_timeout()?;
    let progress = spinner("Queueing");
    let response = api
        .bytes(api.post(&["webhooks", id, action]).json(&body))
        .await?;
    drop(progress);
    client.print_body(&response, |response| {
        output::line(format!("Events queued again: {}", response[count]))
    })?;
    let webhook: Value = api.json(api.get(&["webhooks", id])).await?;
    if webhook["status"] == "disabled" {
        eprintln!(
            "The destination is disabled, so they wait for `renderhook webhooks enable {}`.",
            output::printable(id)
        );
    }
    Ok(())
}

async fn test(client: &Client, id: &str, kind: Option<String>) -> Result<()> {
    let progress = spinner("Waiting for the receiver");
    let response = client
        .api
        .send(
            client
                .api
                .post(&["webhooks", id, "test"])
                .json(&without_nulls(json!({"type": kind}))),
        )
        .await?;
    let is_in_progress = response.status() == 202;
    let body = response.bytes().await?;
    drop(progress);

    let response = client.print_body(&body, |response| match response["delivered"].as_bool() {
        Some(true) => output::line(format!(
            "Delivered. The receiver returned {}.",
            response["status_code"]
        )),
        _ => Ok(()),
    })?;
    match response["status_code"].as_u64() {
        _ if response["delivered"] == true => Ok(()),
        _ if is_in_progress => {
            bail!(
                "the test is still in progress; `renderhook webhooks deliveries {id}` will show it"
            )
        }
        Some(status) => bail!("not delivered: the receiver returned {status}"),
        None => bail!(
            "not delivered: no response came. Check the receiver's address and certificate, and that it runs"
        ),
    }
}
