//! Starts Renderhook or Svix as several nodes that share a PostgreSQL database, which may be some distance away.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::process::Command;
use url::Url;

use crate::options::Options;
use crate::process::{Process, empty_database};
use crate::proxy::Proxy;
use crate::{signatures, tls};

/// Nodes hand shards to a new node at their next heartbeats, which are a second apart.
const REBALANCE_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Topology {
    pub nodes: usize,
    /// Added to each round trip to PostgreSQL, and for Svix to Redis.
    pub delay: Duration,
}

/// Dropping it stops the nodes, then their proxies.
#[derive(Default)]
pub struct Cluster {
    pub nodes: Vec<Process>,
    proxies: Vec<Proxy>,
}

impl From<Process> for Cluster {
    fn from(process: Process) -> Self {
        Self {
            nodes: vec![process],
            proxies: Vec::new(),
        }
    }
}

impl Cluster {
    pub async fn renderhook(
        options: &Options,
        topology: Topology,
        configure: impl Fn(&mut Command),
    ) -> Result<Self> {
        let mut cluster = Self::default();
        let database = cluster.database(options, "renderhook", topology).await?;
        let key = signatures::random_secret();
        for _ in 0..topology.nodes {
            let shared_folder = cluster.nodes.first().map(|first| first.folder.path());
            let node = Process::renderhook_with_key(options, &key, |command, own_folder| {
                let files = shared_folder.unwrap_or(own_folder.path()).display();
                command.env("RENDERHOOK_DATABASE_URL", database.as_str());
                command.arg(format!("--files-url=file://{files}"));
                configure(command);
            })
            .await?;
            cluster.nodes.push(node);
        }
        if topology.nodes > 1 {
            tokio::time::sleep(REBALANCE_TIME).await;
        }
        Ok(cluster)
    }

    pub async fn svix(options: &Options, topology: Topology) -> Result<Self> {
        let program = options.svix_command.as_ref().context("no --svix-command")?;
        let token = options.svix_token.as_ref().context("no --svix-token")?;
        let mut cluster = Self::default();
        let database = cluster.database(options, "svix", topology).await?;
        let mut redis = options.redis_url.clone().context("no --redis-url")?;
        // Two clusters that run side by side must not share a queue.
        redis.set_path(&topology.nodes.to_string());
        let redis = cluster.delayed(redis, topology.delay)?;
        let certificate = std::path::absolute(tls::certificate(&options.tls)?)?;
        for _ in 0..topology.nodes {
            let mut command = Command::new(program);
            command
                .env("SVIX_DB_DSN", database.as_str())
                .env("SVIX_REDIS_DSN", redis.as_str())
                .env("SSL_CERT_FILE", &certificate);
            let node = Process::start(command, options.scratch_folder()?, token, "/api/v1/health");
            cluster.nodes.push(node.await?);
        }
        Ok(cluster)
    }

    /// An empty database, apart from that of any cluster that it is compared with.
    async fn database(
        &mut self,
        options: &Options,
        owner: &str,
        topology: Topology,
    ) -> Result<Url> {
        let name = format!("{owner}_{}_{}", topology.nodes, topology.delay.as_micros());
        let url = empty_database(options, &name).await?;
        self.delayed(url, topology.delay)
    }

    fn delayed(&mut self, url: Url, delay: Duration) -> Result<Url> {
        if delay.is_zero() {
            return Ok(url);
        }
        let proxy = Proxy::start(&url, delay)?;
        let url = proxy.url.clone();
        self.proxies.push(proxy);
        Ok(url)
    }

    pub fn pids(&self) -> Vec<u32> {
        self.nodes.iter().map(|node| node.pid).collect()
    }
}
