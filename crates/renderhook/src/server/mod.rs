//! Starts and stops a whole server.

mod data_folder;
mod descriptors;
mod options;
mod portal_options;
mod postgres_url;
mod render_options;
pub mod secrets;

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    num::NonZeroU32,
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
pub use data_folder::DataFolder;
pub use descriptors::claim_sockets;
use options::Role;
pub use options::{Options, parse_address};
pub use postgres_url::{parse_postgres_url, with_advice};
pub use render_options::RenderOptions;
use render_options::open_files;
use renderhook_egress::{Resolve, SystemResolver, client_tls};
use renderhook_model::{Account, Clock, SessionScope};
use renderhook_service::{Config, GivenSettings, Roles, Service, SignInLinkRequest};
use renderhook_store::{Database, Store};
pub use secrets::GivenSecrets;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;

/// What a server takes from the machine around it, and tests replace.
#[derive(Clone)]
pub struct Environment {
    pub clock: Clock,
    pub resolver: Arc<dyn Resolve>,
    /// The `renderhook` binary, for work that is done in child processes.
    pub program: PathBuf,
}

impl Environment {
    pub fn of_this_process() -> Result<Self> {
        let resolver = Arc::new(SystemResolver::new().context("cannot set up name lookups")?);
        Ok(Self {
            clock: Clock::default(),
            resolver,
            program: std::env::current_exe()?,
        })
    }
}

pub struct Server {
    /// Where it listens, as seen from this machine.
    pub url: String,
    pub service: Service,
    /// Set by the first start on an embedded store.
    pub first_account: Option<Account>,
    stop_listening: CancellationToken,
    listening: JoinHandle<()>,
    url_file: Option<std::fs::File>,
}

impl Server {
    /// It is serving requests when this returns.
    pub async fn start(
        options: Options,
        given: GivenSecrets,
        environment: Environment,
    ) -> Result<Self> {
        let listener = listen(options.listen)
            .with_context(|| format!("cannot listen on {}", options.listen))?;
        let url = local_url(listener.local_addr()?);
        let config = configure(&options, &url, &environment)?;
        let (database, folder, secrets) = match &options.database_url {
            Some(url) => (
                Database::Postgres(Box::new(parse_postgres_url(url)?)),
                None,
                given.check()?,
            ),
            None => {
                let Roles { api, deliver, .. } = config.roles;
                ensure!(
                    api && deliver,
                    "a node on SQLite is the only one, so its --roles must include api and deliver"
                );
                let folder = DataFolder::create(&options.data)?;
                folder.refuse_if_moved()?;
                let file = folder.path(DataFolder::DATABASE);
                let secrets = given.or_from(&folder, !file.exists())?.check()?;
                (Database::Sqlite(file), Some(folder), secrets)
            }
        };
        let store = Store::open(database, environment.clock)
            .await
            .map_err(with_advice)
            .context("cannot open the store")?;
        let service = match Service::start(config, secrets, store.clone()).await {
            Ok(service) => service,
            Err(error) => {
                store.close().await;
                bail!(error);
            }
        };
        let mut first_account = None;
        let mut url_file = None;
        if let Some(folder) = folder {
            first_account = service
                .create_first_account(|key| folder.write_line(DataFolder::API_KEY, key))
                .await?;
            // Only a convenience, and a full disk must not keep the server from starting.
            url_file = folder.announce(&url).ok();
        }
        let app = renderhook_api::app(service.clone(), front_ends(&service));
        let stop_listening = CancellationToken::new();
        let listening = tokio::spawn(renderhook_api::serve(
            listener,
            app,
            service.config.sockets.incoming,
            stop_listening.clone(),
        ));
        Ok(Self {
            url,
            service,
            first_account,
            stop_listening,
            listening,
            url_file,
        })
    }

    /// Opens the account's dashboard once. It is a credential, so it must not reach a log.
    pub async fn dashboard_link(&self, account: &Account) -> Result<String> {
        let request = SignInLinkRequest {
            scope: Some(SessionScope::Account),
            ..SignInLinkRequest::default()
        };
        let id = account.id.to_string();
        Ok(self
            .service
            .create_sign_in_link(&id, request, None)
            .await?
            .url)
    }

    /// Serves until `stop` ends, then finishes what is in flight. Fails if a worker dies first.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        let has_crashed = tokio::select! {
            () = stop => false,
            () = self.service.crashed() => true,
        };
        self.stop().await;
        ensure!(
            !has_crashed,
            "a worker died, so the server has stopped; nothing that it accepted is lost"
        );
        Ok(())
    }

    pub async fn stop(self) {
        drop(self.url_file);
        self.stop_listening.cancel();
        self.service
            .stop(async { drop(self.listening.await) })
            .await;
    }
}

/// What is served beside the API.
fn front_ends(service: &Service) -> axum::Router<Service> {
    axum::Router::new()
        .merge(renderhook_mcp::routes())
        .merge(renderhook_dashboard::routes(service))
}

fn configure(options: &Options, local_url: &str, environment: &Environment) -> Result<Config> {
    // On PostgreSQL, a node that is not given one uses the store's.
    let default_public_url = options.database_url.is_none().then_some(local_url);
    let known_public_url = options.public_url.as_deref().or(default_public_url);
    let has = |role| options.roles.contains(&role);
    Ok(Config {
        given: GivenSettings {
            event_retention: options.event_retention,
            file_retention: options.render.file_retention,
            public_url: options.public_url.clone(),
            retry_schedule: options.retry_schedule,
        },
        default_url: (!options.listen.ip().is_unspecified()).then(|| local_url.into()),
        roles: Roles {
            api: has(Role::Api),
            deliver: has(Role::Deliver),
            render: has(Role::Render),
        },
        portal: options.portal.settings(known_public_url)?,
        program: environment.program.clone(),
        allow_egress: options.allow_egress.clone(),
        egress_ports: options.egress_ports.clone(),
        // Parsed here, because the argument parser would print a wrong value, password and all.
        egress_proxy: options
            .egress_proxy
            .as_deref()
            .map(str::parse)
            .transpose()
            .context("cannot use --egress-proxy")?,
        resolver: environment.resolver.clone(),
        tls: client_tls(options.egress_ca.as_deref()).context("cannot use --egress-ca")?,
        sockets: claim_sockets(),
        probe_pause: options.probe_pause,
        account_rate_limit: NonZeroU32::new(options.account_rate_limit),
        account_storage: Some(u64::from(options.account_storage) << 20).filter(|bytes| *bytes > 0),
        render: options.render.settings(open_files(options)?),
    })
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        tokio::net::TcpSocket::new_v4()
    } else {
        tokio::net::TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // The default of 128 drops connections when many clients arrive at once.
    socket.listen(4096)
}

fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http://{address}")
}
