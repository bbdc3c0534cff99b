//! Follows the event log and posts each event to a local server. The cursor moves only past what was posted.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use renderhook_receiver::{Api, ApiError, backoff, http_client, unix_seconds};
use renderhook_signature::{Key, standard_signature, thirds_signature};
use reqwest::header::{CONTENT_TYPE, DATE};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::time::sleep;
use url::Url;

use super::events::EventPage;
use crate::cli::client::{ClientArgs, Role, parse_http_url, parse_since, without_nulls};
use crate::cli::{output, shutdown, variables};

/// As for a real delivery.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(
    after_help = "Events are signed with RENDERHOOK_WEBHOOK_SECRET if it is set, and otherwise with a secret \
    that is printed, and stays the same for one API key."
)]
pub struct Args {
    /// Where to post each event, such as localhost:3000/webhooks, or a port
    #[arg(long, value_name = "URL", value_parser = parse_target)]
    forward_to: Url,
    /// Only these event types [default: all]
    #[arg(long, value_name = "TYPE,…", value_delimiter = ',')]
    events: Vec<String>,
    /// Start at this RFC 3339 time, or this long ago, such as 10m [default: now]
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
    #[command(flatten)]
    client: ClientArgs,
}

fn parse_target(text: &str) -> Result<Url, &'static str> {
    match text.split('/').next().unwrap_or_default() {
        // As a host, a bare number would be an IPv4 address.
        port if port.parse::<u16>().is_ok() => parse_http_url(&format!("http://localhost:{text}")),
        _ if text.contains("://") => parse_http_url(text),
        _ => parse_http_url(&format!("http://{text}")),
    }
}

pub async fn run(args: Args) -> Result<()> {
    let (api, key) = args.client.api(Role::Account)?;
    let given = variables::webhook_secrets()?;
    let own = given.is_none().then(|| derived_secret(&key));
    let secrets = given.unwrap_or_else(|| own.iter().cloned().collect());
    let forwarder = Forwarder {
        http: http_client(&args.forward_to)?,
        keys: variables::signing_keys(&secrets),
        target: args.forward_to,
        kinds: args.events,
        json: args.client.json,
    };
    let stop = shutdown::on_signal()?;
    let now = server_time(&api).await?;

    check_types(&api, &forwarder.kinds).await?;
    let own = own.as_ref().map(ExposeSecret::expose_secret);
    output::line(match own {
        _ if forwarder.json => json!({"secret": own}).to_string(),
        Some(secret) => format!("Ready. The signing secret is {secret}"),
        None => format!("Ready. Signing with {}.", variables::WEBHOOK_SECRET),
    })?;
    stop.run_until_cancelled(follow(&api, args.since.unwrap_or(now), &forwarder))
        .await
        .unwrap_or(Ok(()))
}

/// A mistyped one would wait in silence for ever.
async fn check_types(api: &Api, kinds: &[String]) -> Result<()> {
    if !kinds.is_empty() {
        let known: Value = api.json(api.get(&["event-types"])).await?;
        let is_known = |kind: &str| {
            known["data"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|known| known["name"] == kind)
        };
        if let Some(kind) = kinds.iter().find(|kind| !is_known(kind)) {
            bail!("there is no event type {kind}; `renderhook events types` lists them");
        }
    }
    Ok(())
}

/// The same on every run, so that the developer sets it once. It tells nothing of the key.
fn derived_secret(key: &SecretString) -> SecretString {
    let digest = Sha256::new()
        .chain_update("renderhook listen\0")
        .chain_update(key.expose_secret())
        .finalize();
    format!("thirds_whsec_{}", hex::encode(digest)).into()
}

/// Now, held within the second that the server names, so that a laptop's wrong clock skips no event.
async fn server_time(api: &Api) -> Result<Timestamp> {
    let now = Timestamp::now();
    let response = api
        .send(api.get(&["events"]).query(&[("limit", 1)]))
        .await?;
    let parser = jiff::fmt::rfc2822::DateTimeParser::new();
    let date = response
        .headers()
        .get(DATE)
        .and_then(|date| parser.parse_timestamp(date).ok());
    Ok(date
        .filter(|date| now.duration_since(*date).abs() > SignedDuration::from_secs(1))
        .unwrap_or(now))
}

async fn follow(api: &Api, since: Timestamp, forwarder: &Forwarder) -> Result<()> {
    let mut cursor = None;
    let mut outage = Outage::default();
    loop {
        // After a break, a response at once shows that the server is back.
        let wait = if outage.failures == 0 { 25 } else { 0 };
        let query =
            without_nulls(json!({"since": since, "cursor": cursor, "limit": 100, "wait": wait}));
        match api
            .json::<EventPage>(api.get(&["events"]).query(&query))
            .await
        {
            Ok(page) => {
                outage.end();
                for event in &page.data {
                    forwarder.forward(event.get()).await?;
                }
                cursor = page.next_cursor;
            }
            Err(error) if error.is_transient() => outage.wait(&error).await,
            Err(error) => return Err(error.into()),
        }
    }
}

struct Forwarder {
    http: reqwest::Client,
    keys: Vec<Key>,
    target: Url,
    kinds: Vec<String>,
    json: bool,
}

#[derive(Deserialize)]
struct Head {
    id: String,
    #[serde(rename = "type")]
    kind: String,
}

impl Forwarder {
    /// Waits for a local server that is restarting. Once it has the request, whatever it does is the result.
    async fn forward(&self, body: &str) -> Result<()> {
        let Head { id, kind } = serde_json::from_str(body)?;
        if !self.kinds.is_empty() && !self.kinds.contains(&kind) {
            return Ok(());
        }
        let mut outage = Outage::default();
        let (status, took) = loop {
            let started = Instant::now();
            match self.post(&id, body).await {
                Ok(response) => break (Some(response.status().as_u16()), started.elapsed()),
                Err(error) if error.is_timeout() && !error.is_connect() => {
                    break (None, started.elapsed());
                }
                // A server that reloads may drop one request, but one that an event crashes must not block the rest.
                Err(error) if !error.is_connect() && outage.drops >= 2 => {
                    break (None, started.elapsed());
                }
                Err(error) => {
                    outage.drops += u32::from(!error.is_connect());
                    outage
                        .wait(&ApiError::no_response(&self.target, &error))
                        .await;
                }
            }
        };
        outage.end();
        let took = took.as_millis() as u64;
        if self.json {
            return output::line(
                json!({"id": id, "type": kind, "status_code": status, "duration_ms": took}),
            );
        }
        let time = Timestamp::now()
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .strftime("%T");
        let status = status.map_or("no response".to_owned(), |status| status.to_string());
        output::line(output::printable(&format!(
            "{time}  {kind}  {id}  {status}  {took} ms"
        )))
    }

    async fn post(&self, id: &str, body: &str) -> reqwest::Result<reqwest::Response> {
        let now = unix_seconds();
        let request = self
            .http
            .post(self.target.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(
                "thirds-signature",
                thirds_signature(&self.keys, now, body.as_bytes()),
            )
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header(
                "webhook-signature",
                standard_signature(&self.keys, id, now, body.as_bytes()),
            );
        request
            .body(body.to_owned())
            .timeout(RESPONSE_TIMEOUT)
            .send()
            .await
    }
}

/// Says once that a server is away, and once that it is back.
#[derive(Default)]
struct Outage {
    failures: u32,
    /// Requests that the server took and never responded to.
    drops: u32,
}

impl Outage {
    async fn wait(&mut self, error: &ApiError) {
        if self.failures == 0 {
            eprintln!(
                "Waiting: {}. No event will be skipped.",
                output::printable(&error.to_string())
            );
        }
        self.failures += 1;
        sleep(backoff(self.failures, LONGEST_WAIT).max(error.retry_after())).await;
    }

    fn end(&mut self) {
        if std::mem::take(&mut self.failures) > 0 {
            eprintln!("Connected again.");
        }
    }
}

#[test]
fn a_target_may_leave_out_its_scheme_and_its_host() {
    for text in ["3000/in", "localhost:3000/in", "http://localhost:3000/in"] {
        assert_eq!(
            parse_target(text).unwrap().as_str(),
            "http://localhost:3000/in"
        );
    }
}
