//! The operations that the API, the dashboard and MCP call, and the background workers.
//!
//! An operation is a method of [`Service`]. It takes the caller's [`Account`](renderhook_model::Account), ids as the
//! text that the caller sent, and a request type; it validates, does the work, and returns the type that the API shows.

mod accounts;
mod batches;
mod cluster;
mod config;
mod designs;
mod directory;
mod edits;
mod error;
mod idempotency;
pub mod input;
mod master_key;
mod oauth;
mod page;
mod renders;
mod webhooks;

use std::{ops::Deref, sync::Arc};

use accounts::auth::Credentials;
pub use accounts::*;
pub use batches::*;
pub use cluster::HttpMetrics;
use cluster::{Health, Maintenance, Node, SharedSettings, Workers};
pub use config::*;
pub use designs::*;
use directory::Directory;
pub use edits::*;
pub use error::*;
pub use master_key::{Key, KeyRotation, MasterKey};
pub use oauth::*;
pub use page::*;
use prometheus_client::registry::Registry;
use renderhook_delivery::Deliverer;
use renderhook_egress::Egress;
use renderhook_model::{Shares, Time};
use renderhook_render::{INSTALL_ADVICE, Renderer};
use renderhook_store::{Duties, Lease, Store, StoreOptions};
pub use renders::*;
use tokio::sync::watch;
pub use webhooks::*;

/// Clones share everything.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

pub struct Shared {
    pub config: Config,
    pub http_metrics: HttpMetrics,
    settings: SharedSettings,
    store: Store,
    /// For destinations.
    egress: Egress,
    credentials: Credentials,
    directory: Directory,
    master_key: MasterKey,
    templates: Arc<renderhook_template::Engine>,
    /// `None` on a node that has no browser, or does not render.
    renderer: Option<Arc<Renderer>>,
    /// Taken before a template is read, and held for as long as its HTML is in memory.
    template_permits: Shares,
    /// Bytes of events that are being read for a response.
    page_memory: Shares,
    /// `None` until the node has joined, and while it is cut off.
    lease: watch::Receiver<Option<Lease>>,
    workers: Workers,
    health: Health,
}

impl Deref for Service {
    type Target = Shared;
    fn deref(&self) -> &Shared {
        &self.0
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Store(#[from] renderhook_store::Error),
    #[error(transparent)]
    Files(#[from] FilesError),
    #[error(
        "this node cannot see the store's files: its --files-url lacks the empty file {mark}; give every node \
         the same bucket or shared folder, and if the files have moved, copy that file along with them"
    )]
    OtherFiles { mark: String },
    #[error(
        "--listen is a wildcard address, so say with --public-url where customers reach this server"
    )]
    NoPublicUrl,
}

impl Service {
    /// Checks that this node fits the store, and starts its workers.
    pub async fn start(
        config: Config,
        secrets: Secrets,
        store: Store,
    ) -> std::result::Result<Self, StartError> {
        let master_key = secrets.master_key.clone();
        let rotation = KeyRotation::prepare(&store, &master_key).await?;
        store.configure(StoreOptions {
            account_storage: config.account_storage,
            reads_traces: renderhook_telemetry::is_on(),
        });
        if store.is_shared() {
            config.render.files.check_shared_with(&store).await?;
        }
        let settings =
            SharedSettings::open(&store, &config.given, config.default_url.as_deref()).await?;
        let mut registry = Registry::with_prefix("renderhook");
        let egress = config.egress(&config.allow_egress, config.sockets.idle_deliveries);
        let open_secret =
            Box::new(move |context: &str, sealed: &[u8]| secrets.master_key.open(context, sealed));
        let deliverer = Deliverer::new(
            store.clone(),
            egress.clone(),
            renderhook_delivery::Settings {
                retry_schedule: settings.get().retry_schedule,
                probe_pause: config.probe_pause,
            },
            config.sockets,
            open_secret,
            &mut registry,
        );
        let render_metrics = RenderMetrics::new(&mut registry);
        let workers = Workers::default();
        let (lease_sender, lease) = watch::channel(None);
        let node = Node {
            store: store.clone(),
            deliverer,
            duties: Duties {
                delivers: config.roles.deliver,
                leads: config.roles.api || config.roles.deliver,
            },
            master_key: master_key.clone(),
            settings: settings.clone(),
            lease: lease_sender,
            workers: workers.clone(),
        };
        node.start().await?;
        let permits_per_account =
            std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
        let renderer = config
            .render
            .browser
            .clone()
            .filter(|_| config.roles.render)
            .map(|browser| {
                let egress = config.egress(&config.render.allow_assets, config.sockets.idle_assets);
                let pdf_worker = config.program.clone();
                let browser = renderhook_render::Config {
                    pdf_worker,
                    ..browser
                };
                Arc::new(Renderer::new(browser, egress))
            });
        let service = Self(Arc::new(Shared {
            renderer,
            credentials: Credentials::new(&secrets.operator_key, secrets.publish_key.as_ref()),
            settings,
            directory: Directory::new(store.clone()),
            lease,
            workers,
            http_metrics: HttpMetrics::new(&mut registry),
            health: Health::new(registry),
            // An account gets half of the workers at most, so its costly templates keep nobody else waiting.
            templates: Arc::new(renderhook_template::Engine::new(
                config.program.clone(),
                2 * permits_per_account,
            )),
            page_memory: Shares::new(32 << 20, 64 << 20),
            template_permits: Shares::new(permits_per_account, 4 * permits_per_account),
            config,
            store,
            egress,
            master_key,
        }));
        let Roles {
            api,
            deliver,
            render,
        } = service.config.roles;
        if api || deliver {
            service.start_maintenance();
        }
        if render {
            service.start_job_runner(render_metrics);
        }
        if service.master_key.ids().previous.is_some() {
            service.start_key_rotation(rotation);
        }
        Ok(service)
    }

    fn start_key_rotation(&self, rotation: KeyRotation) {
        let stopping = self.workers.stopping.clone();
        let leases = self.lease.clone();
        self.workers.spawn("key rotation", async move {
            stopping.run_until_cancelled(rotation.run(leases)).await;
        });
    }

    fn start_maintenance(&self) {
        let maintenance = Maintenance {
            store: self.store.clone(),
            files: self.config.render.files.clone(),
            settings: self.settings.clone(),
        };
        let stopping = self.workers.stopping.clone();
        let leases = self.lease.clone();
        self.workers.spawn("maintenance", async move {
            stopping.run_until_cancelled(maintenance.run(leases)).await;
        });
    }

    fn start_job_runner(&self, metrics: RenderMetrics) {
        let settings = &self.config.render;
        let Some(renderer) = self.renderer.clone() else {
            return tracing::warn!(
                "there is no browser, so nothing can be rendered. {INSTALL_ADVICE}"
            );
        };
        let runner = JobRunner {
            store: self.store.clone(),
            renderer,
            templates: self.templates.clone(),
            files: settings.files.clone(),
            master_key: self.master_key.clone(),
            settings: self.settings.clone(),
            concurrency: settings.concurrency,

            metrics,
            stopping: self.workers.stopping.clone(),
        };
        self.workers
            .spawn("job runner", Arc::new(runner).run(self.lease.clone()));
    }

    /// Returns if a worker dies. The caller then stops the server, so that nothing is accepted and left undone.
    pub async fn crashed(&self) {
        self.workers
            .crashed
            .run_until_cancelled(self.store.writer_stopped())
            .await;
    }

    /// Finishes the work in progress, waits for `requests` to end too, and closes the store.
    pub async fn stop(&self, requests: impl Future<Output = ()>) {
        tokio::join!(self.workers.stop(), requests);
        self.close_store().await;
    }

    /// The last step of [`Service::stop`], for a caller that cannot wait for the others.
    pub async fn close_store(&self) {
        self.store.close().await;
    }

    /// Scheme and host, with no slash at the end.
    pub fn public_url(&self) -> String {
        self.settings.get().public_url.clone()
    }

    pub fn now(&self) -> Time {
        self.store.clock().now()
    }

    /// Events and attempts from before this time have expired.
    fn retention_cutoff(&self) -> Time {
        self.now() - self.settings.get().event_retention
    }
}
