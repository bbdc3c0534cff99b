//! A webhook sender under test, and how to give it accounts and destinations.

use std::sync::Arc;

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use renderhook_signature::{Key, standard_secret};
use serde_json::json;
use tokio::sync::watch;

use crate::api::{Api, text};
use crate::cluster::{Cluster, Topology};
use crate::ledger::Ledger;
use crate::load::{PUBLISHERS, Route, Workload};
use crate::options::{Contender, Options};
use crate::process::Process;
use crate::receiver::{Inbox, Receiver};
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
    /// Its first node's.
    pub api: Api,
    /// The key that events are published with.
    pub publishing_key: String,
    pub cluster: Cluster,
}

/// The accounts, destinations and events of a workload.
#[derive(Clone, Copy)]
pub struct WorkloadSpec {
    pub accounts: usize,
    pub destinations_each: usize,
    pub data_bytes: usize,
    pub idempotency_keys: bool,
    pub publishers: usize,
    /// Events in one request.
    pub batch_size: usize,
    /// Otherwise accounts get their events round-robin.
    pub random_order: bool,
    /// The share of requests that their receivers fail.
    pub failure_rate: f64,
}

impl WorkloadSpec {
    pub const USUAL: Self = Self {
        accounts: 50,
        destinations_each: 1,
        data_bytes: 400,
        idempotency_keys: false,
        publishers: PUBLISHERS,
        batch_size: 1,
        random_order: false,
        failure_rate: 0.0,
    };

    /// Svix and the relay have no route for batches, so they get the same events one by one.
    pub fn for_contender(self, contender: Contender) -> Self {
        match contender {
            Contender::Svix | Contender::Relay => Self {
                batch_size: 1,
                ..self
            },
            _ => self,
        }
    }

    pub fn destinations(&self) -> usize {
        self.accounts * self.destinations_each
    }
}

impl Sender {
    pub async fn start(options: &Options, contender: Contender) -> Result<Self> {
        Self::start_with(options, contender, options.topology()).await
    }

    /// `topology` applies to those that use PostgreSQL.
    pub async fn start_with(
        options: &Options,
        contender: Contender,
        topology: Topology,
    ) -> Result<Self> {
        let cluster = match contender {
            Contender::Renderhook => Process::renderhook(options, |_, _| {}).await?.into(),
            Contender::Postgres => Cluster::renderhook(options, topology, |_| {}).await?,
            Contender::Relay => Process::relay(options).await?.into(),
            Contender::Svix => Cluster::svix(options, topology).await?,
            Contender::Puppeteer => bail!("Puppeteer sends no webhooks"),
        };
        Ok(Self::new(contender, cluster))
    }

    pub fn new(contender: Contender, cluster: Cluster) -> Self {
        Self {
            contender,
            api: cluster.nodes[0].api.clone(),
            publishing_key: cluster.nodes[0].api.key.clone(),
            cluster,
        }
    }

    /// Makes new accounts, with their destinations on the receiver's ports from `first_port` on.
    pub async fn create_workload(
        &self,
        receiver: &Receiver,
        first_port: usize,
        spec: WorkloadSpec,
    ) -> Result<Arc<Workload>> {
        let ledger = Arc::new(Ledger::new(spec.data_bytes));
        let hung = watch::Sender::new(false);
        let enrol_account = async |account: usize| {
            let destinations =
                account * spec.destinations_each..(account + 1) * spec.destinations_each;
            let (urls, numbers): (Vec<_>, Vec<_>) = destinations
                .clone()
                .map(|destination| receiver.reserve(first_port + destination))
                .unzip();
            let (route, secrets) = match self.contender {
                Contender::Svix => self.create_application(&urls).await?,
                _ => self.create_account(&urls).await?,
            };
            for ((destination, number), secret) in destinations.zip(numbers).zip(secrets) {
                let key = Key::new(&secret);
                let ledger = ledger.clone();
                let failure_rate = spec.failure_rate;
                receiver.open(
                    number,
                    Inbox {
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
        let routes = stream::iter(0..spec.accounts)
            .map(enrol_account)
            .buffered(CONCURRENT_SETUPS)
            .try_collect()
            .await?;
        Ok(Arc::new(Workload::new(
            &self.cluster,
            &self.publishing_key,
            spec,
            routes,
            ledger,
            hung,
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
