//! Opens connections to whichever of the database's hosts takes writes.

use std::{
    future::poll_fn,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use deadpool_postgres::ClientWrapper;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc};
use tokio_postgres::{
    AsyncMessage, Client, Config, SimpleQueryMessage,
    config::{Host, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Error, Result};

/// For one host, from the name lookup to the end of signing in, unless the URL gives a `connect_timeout`.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The listening connection is mostly silent. With the system's default, a dead one would go unnoticed for hours.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(15);

pub struct PostgresSettings {
    pub config: Config,
    pub tls: rustls::ClientConfig,
}

pub(super) struct Connector {
    hosts: Vec<Candidate>,
    tls: MakeRustlsConnect,
    /// The host to try first. It moves on when that fails, so a silent host delays only one round of connections.
    preferred: AtomicUsize,
    /// Connections from before this time are not used again.
    reset_at: Mutex<Instant>,
}

struct Candidate {
    config: Config,
    keeps_sessions: OnceCell<()>,
}

/// The payloads of the notifications that a connection receives. It ends when the connection does.
pub(crate) type Notifications = mpsc::UnboundedReceiver<String>;

impl Connector {
    pub(super) fn new(PostgresSettings { config, tls }: PostgresSettings) -> Self {
        let candidate = |index| Candidate {
            config: for_one_host(&config, index),
            keeps_sessions: OnceCell::new(),
        };
        Self {
            hosts: (0..config.get_hosts().len()).map(candidate).collect(),
            tls: MakeRustlsConnect::new(tls),
            preferred: AtomicUsize::new(0),
            reset_at: Mutex::new(Instant::now()),
        }
    }

    /// Retires every connection that is open now, since it may lead to a former primary.
    pub(super) fn reset(&self) {
        *self.reset_at.lock() = Instant::now();
    }

    pub(super) fn is_current(&self, opened_at: Instant) -> bool {
        opened_at >= *self.reset_at.lock()
    }

    pub(super) async fn connect(&self) -> Result<(ClientWrapper, Notifications)> {
        let first = self.preferred.load(Relaxed);
        let mut causes = Vec::new();
        for index in (first..self.hosts.len()).chain(0..first) {
            let host = &self.hosts[index];
            let limit = host
                .config
                .get_connect_timeout()
                .unwrap_or(&CONNECT_TIMEOUT);
            match tokio::time::timeout(*limit, self.connect_to(host)).await {
                Ok(Err(Error::Unavailable(cause))) => causes.push(cause),
                Err(_) => causes.push(format!(
                    "PostgreSQL did not respond in {} s",
                    limit.as_secs()
                )),
                Ok(outcome) => return outcome,
            }
            let next = (index + 1) % self.hosts.len();
            self.preferred
                .compare_exchange(index, next, Relaxed, Relaxed)
                .ok();
        }
        Err(Error::unavailable(causes.join("; ")))
    }

    async fn connect_to(&self, host: &Candidate) -> Result<(ClientWrapper, Notifications)> {
        let (client, notifications) = self.open(&host.config).await?;
        let check =
            async || refuse_shared_sessions(&client, &self.open(&host.config).await?.0).await;
        host.keeps_sessions.get_or_try_init(check).await?;
        Ok((client, notifications))
    }

    async fn open(&self, config: &Config) -> Result<(ClientWrapper, Notifications)> {
        let (client, mut connection) = config.connect(self.tls.clone()).await?;
        let (sender, notifications) = mpsc::unbounded_channel();
        let task = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notification(notification) = message {
                    sender.send(notification.payload().to_owned()).ok();
                }
            }
        });
        Ok((ClientWrapper::new(client, task), notifications))
    }
}

/// The driver would try the hosts itself, but waits for ever on one that accepts a connection and then says nothing.
fn for_one_host(all: &Config, index: usize) -> Config {
    let mut one = Config::new();
    match &all.get_hosts()[index] {
        Host::Tcp(name) => one.host(name),
        Host::Unix(folder) => one.host_path(folder),
    };
    all.get_hostaddrs()
        .get(index)
        .map(|address| one.hostaddr(*address));
    let ports = all.get_ports();
    ports
        .get(index)
        .or(ports.first())
        .map(|port| one.port(*port));
    all.get_user().map(|user| one.user(user));
    all.get_password().map(|password| one.password(password));
    all.get_dbname().map(|name| one.dbname(name));
    all.get_options().map(|options| one.options(options));
    all.get_connect_timeout()
        .map(|limit| one.connect_timeout(*limit));
    all.get_tcp_user_timeout()
        .map(|limit| one.tcp_user_timeout(*limit));
    one.ssl_mode(all.get_ssl_mode())
        .ssl_negotiation(all.get_ssl_negotiation())
        .channel_binding(all.get_channel_binding())
        .keepalives(all.get_keepalives())
        .keepalives_idle(KEEPALIVE_IDLE)
        .keepalives_interval(Duration::from_secs(3))
        .keepalives_retries(3)
        .application_name("renderhook")
        // After a failover, the former primary may come back as a standby.
        .target_session_attrs(TargetSessionAttrs::ReadWrite);
    one
}

/// A pooler in transaction mode lends its server sessions to any client, so our settings and locks would leak to
/// others. It shows by giving two clients one session, or one client two. This check sets nothing.
async fn refuse_shared_sessions(first: &Client, second: &Client) -> Result<()> {
    let own = backend_pid(first).await?;
    let other = backend_pid(second).await?;
    let mut is_stable = own != other;
    // Not alternating, since a pooler that takes two sessions in rotation would pass that.
    for (client, pid) in [
        (second, &other),
        (first, &own),
        (first, &own),
        (second, &other),
    ] {
        is_stable = is_stable && backend_pid(client).await? == *pid;
    }
    if is_stable {
        Ok(())
    } else {
        Err(Error::TransactionPooler)
    }
}

async fn backend_pid(client: &Client) -> Result<Option<String>> {
    // A simple query, because a prepared statement would not survive such a pooler.
    let messages = client.simple_query("SELECT pg_backend_pid()").await?;
    Ok(messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    }))
}
