use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::cli::client::{Client, ClientCommand, Role, parse_since, spinner, without_nulls};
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
        /// The event types that it gets [default: the three render types]
        #[arg(long, value_name = "TYPE,…", value_delimiter = ',')]
        events: Option<Vec<String>>,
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
    Test { id: String },
    /// List the latest 20 attempts; `events show` says why one failed
    Deliveries { id: String },
    /// Make a new secret; the old one signs beside it for 24 hours
    Rotate { id: String },
    /// Stop deliveries, and hold what is waiting
    Disable { id: String },
    /// Resume deliveries
    Enable { id: String },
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
        Action::Create { url, events } => {
            let body = without_nulls(json!({"url": url, "events": events}));
            client
                .show(api.post(&["webhooks"]).json(&body), FIELDS)
                .await
        }
        Action::Show { id } => client.show(api.get(&["webhooks", &id]), FIELDS).await,
        Action::Update { id, url, events } => {
            let body = without_nulls(json!({"url": url, "events": events}));
            client
                .show(api.patch(&["webhooks", &id]).json(&body), FIELDS)
                .await
        }
        Action::Test { id } => test(&client, &id).await,
        Action::Deliveries { id } => {
            client
                .list(
                    &["webhooks", &id, "deliveries"],
                    ATTEMPT_COLUMNS,
                    "No attempts yet.",
                )
                .await
        }
        Action::Rotate { id } => client.show(post(&id, "rotate"), FIELDS).await,
        Action::Disable { id } => client.show(post(&id, "disable"), FIELDS).await,
        Action::Enable { id } => client.show(post(&id, "enable"), FIELDS).await,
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

async fn requeue(client: &Client, [id, action]: [&str; 2], body: Value, count: &str) -> Result<()> {
    let (api, progress) = (client.api.patient()?, spinner("Queueing"));
    let answer = api
        .bytes(api.post(&["webhooks", id, action]).json(&body))
        .await?;
    drop(progress);
    client.print_body(&answer, |answer| {
        output::line(format!("Events queued again: {}", answer[count]))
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

async fn test(client: &Client, id: &str) -> Result<()> {
    let progress = spinner("Waiting for the receiver");
    let response = client
        .api
        .send(client.api.post(&["webhooks", id, "test"]))
        .await?;
    let is_under_way = response.status() == 202;
    let body = response.bytes().await?;
    drop(progress);

    let answer = client.print_body(&body, |answer| match answer["delivered"].as_bool() {
        Some(true) => output::line(format!(
            "Delivered. The receiver answered {}.",
            answer["status_code"]
        )),
        _ => Ok(()),
    })?;
    match answer["status_code"].as_u64() {
        _ if answer["delivered"] == true => Ok(()),
        _ if is_under_way => {
            bail!("the test is still under way; `renderhook webhooks deliveries {id}` will show it")
        }
        Some(200..300) => {
            bail!("not delivered: the receiver's answer took over 10 s or was over 16 KiB")
        }
        Some(status) => bail!("not delivered: the receiver answered {status}"),
        None => bail!(
            "not delivered: no answer came. Check the receiver's address and certificate, and that it runs"
        ),
    }
}
