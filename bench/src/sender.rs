//! A webhook sender under test, and how to give it accounts and destinations.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use renderhook_signature::{Key, standard_secret};
use serde_json::json;
use tokio::sync::watch;

use crate::api::{Api, text};
use crate::ledger::Ledger;
use crate::load::{Audience, Route};
use crate::options::{Contender, Options};
use crate::process::{self, Process};
use crate::receiver::{Mailbox, Receiver};
use crate::signatures;

/// Every contender that sends webhooks.
pub const SENDERS: [Contender; 4] = [
    Contender::Renderhook,
    Contender::Postgres,
    Contender::Relay,
    Contender::Svix,
];
const EVENT_TYPE: &str = "render.succeeded";
const CONCURRENT_SETUPS: usize = 16;

pub struct Sender {
    pub contender: Contender,
    pub api: Api,
    /// `None` for Svix, which the user runs.
    pub process: Option<Process>,
}

/// Whom events go to, and what they are like.
#[derive(Clone, Copy)]
pub struct Shape {
    pub accounts: usize,
    pub destinations_each: usize,
    pub data_bytes: usize,
    pub idempotency_keys: bool,
    /// The share of requests that their receivers fail.
    pub failure_rate: f64,
}

impl Shape {
    pub const USUAL: Self = Self {
        accounts: 50,
        destinations_each: 1,
        data_bytes: 400,
        idempotency_keys: false,
        failure_rate: 0.0,
    };

    pub fn destinations(&self) -> usize {
        self.accounts * self.destinations_each
    }
}

impl Sender {
    pub async fn start(options: &Options, contender: Contender) -> Result<Self> {
        let process = match contender {
            Contender::Renderhook => Process::renderhook(options, |_, _| {}).await?,
            Contender::Postgres => {
                let url = process::empty_database(
                    options.database_url.as_ref().context("no --database-url")?,
                )
                .await?;
                Process::renderhook(options, |command, folder| {
                    command.env("RENDERHOOK_DATABASE_URL", url.as_str());
                    command
                        .arg("--files-url")
                        .arg(format!("file://{}", folder.path().display()));
                })
                .await?
            }
            Contender::Relay => Process::relay(options).await?,
            Contender::Svix => {
                let (url, token) = options
                    .svix_url
                    .as_ref()
                    .zip(options.svix_token.as_ref())
                    .context("no --svix-url")?;
                ensure!(
                    url.scheme() == "http",
                    "--svix-url must be plain HTTP, as Renderhook's is"
                );
                let address = *url
                    .socket_addrs(|| None)?
                    .first()
                    .context("--svix-url has no address")?;
                return Ok(Self {
                    contender,
                    api: Api::new(address, token)?,
                    process: None,
                });
            }
            Contender::Puppeteer => bail!("Puppeteer sends no webhooks"),
        };
        Ok(Self {
            contender,
            api: process.api.clone(),
            process: Some(process),
        })
    }

    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(|process| process.pid)
    }

    /// Makes new accounts, with their destinations on the receiver's ports from `first_port` on.
    pub async fn enrol(
        &self,
        receiver: &Receiver,
        first_port: usize,
        shape: Shape,
    ) -> Result<Arc<Audience>> {
        let (ledger, hung) = (
            Arc::new(Ledger::new(shape.data_bytes)),
            watch::Sender::new(false),
        );
        let enrol_account = async |account: usize| {
            let destinations =
                account * shape.destinations_each..(account + 1) * shape.destinations_each;
            let (urls, numbers): (Vec<_>, Vec<_>) = destinations
                .clone()
                .map(|destination| receiver.reserve(first_port + destination))
                .unzip();
            let (route, secrets) = match self.contender {
                Contender::Svix => self.create_application(&urls).await?,
                _ => self.create_account(&urls).await?,
            };
            for ((destination, number), secret) in destinations.zip(numbers).zip(secrets) {
                let (key, ledger, failure_rate) =
                    (Key::new(&secret), ledger.clone(), shape.failure_rate);
                receiver.open(
                    number,
                    Mailbox {
                        key,
                        ledger,
                        destination,
                        failure_rate,
                        hung: hung.subscribe(),
                    },
                );
            }
            anyhow::Ok(route)
        };
        let routes = stream::iter(0..shape.accounts)
            .map(enrol_account)
            .buffered(CONCURRENT_SETUPS)
            .try_collect()
            .await?;
        Ok(Arc::new(Audience::new(
            &self.api, shape, routes, ledger, hung,
        )))
    }

    async fn create_account(&self, urls: &[String]) -> Result<(Route, Vec<String>)> {
        let account = self.api.create_account().await?;
        let mut secrets = Vec::new();
        for url in urls {
            secrets.push(text(
                &account
                    .api
                    .post("/v1/webhooks", &json!({"url": url}))
                    .await?,
                "/secret",
            )?);
        }
        let body_start = format!(
            r#"{{"account_id":"{}","type":"{EVENT_TYPE}","data":"#,
            account.id
        );
        Ok((
            Route {
                path: "/v1/events".to_owned(),
                body_start,
            },
            secrets,
        ))
    }

    /// Svix's application and endpoints are our account and destinations.
    async fn create_application(&self, urls: &[String]) -> Result<(Route, Vec<String>)> {
        let id = text(
            &self
                .api
                .post("/api/v1/app", &json!({"name": "Benchmark"}))
                .await?,
            "/id",
        )?;
        let secrets: Vec<_> = urls.iter().map(|_| signatures::random_secret()).collect();
        for (url, secret) in urls.iter().zip(&secrets) {
            let endpoint = json!({"url": url, "secret": standard_secret(secret)});
            self.api
                .post(&format!("/api/v1/app/{id}/endpoint"), &endpoint)
                .await?;
        }
        // Without this parameter Svix would echo each payload, which Renderhook does not.
        let path = format!("/api/v1/app/{id}/msg?with_content=false");
        Ok((
            Route {
                path,
                body_start: format!(r#"{{"eventType":"{EVENT_TYPE}","payload":"#),
            },
            secrets,
        ))
    }
}
