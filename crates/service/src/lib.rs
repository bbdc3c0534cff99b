//! The operations that every face calls, and the background workers.
//!
//! An operation is a method of [`Service`]. It takes the caller's [`Account`](renderhook_model::Account), ids as the
//! text that the caller sent, and a request type; it validates, does the work, and returns the type that the API shows.

mod accounts;
mod auth;
mod brand_kits;
mod branding;
mod browse;
mod charts;
mod config;
mod documents;
mod editor;
mod error;
mod event_log;
mod event_types;
mod gallery;
mod health;
pub mod input;
mod keys;
mod master_key;
mod node;
mod page;
mod publish;
mod renders;
mod sessions;
mod shared_files;
mod templates;
mod test_events;
mod upkeep;
mod webhooks;
mod workers;

use std::{ops::Deref, sync::Arc};

pub use accounts::*;
pub use auth::{Caller, random_secret};
pub use brand_kits::*;
pub use browse::*;
pub use charts::*;
pub use config::*;
pub use documents::*;
pub use editor::*;
pub use error::*;
pub use event_log::*;
pub use event_types::*;
pub use gallery::*;
pub use keys::*;
pub use master_key::MasterKey;
pub use page::*;
use prometheus_client::registry::Registry;
pub use publish::*;
use renderhook_delivery::Deliverer;
use renderhook_egress::Egress;
use renderhook_model::{Shares, Time, WebhookId};
use renderhook_store::{Lease, Store};
pub use renders::*;
pub use sessions::*;
pub use shared_files::FILES_MARK;
pub use templates::*;
pub use test_events::*;
use tokio::sync::watch;
pub use webhooks::*;

/// Clones share everything.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

pub struct Shared {
    pub config: Config,
    store: Store,
    /// For destinations.
    egress: Egress,
    credentials: auth::Credentials,
    master_key: MasterKey,
    templates: renderhook_template::Engine,
    /// Taken before a template is read, and held for as long as its HTML is in memory.
    template_turns: Shares,
    /// `None` until the node has joined, and while it is cut off.
    lease: watch::Sender<Option<Lease>>,
    workers: workers::Workers,
    health: health::Health,
    renders: renders::Renders,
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
    #[error(
        "the master key is not the one that this store's secrets are encrypted with; \
         set RENDERHOOK_MASTER_KEY to the key that the store was first started with"
    )]
    WrongMasterKey,
    #[error(transparent)]
    Files(#[from] FilesError),
    #[error(
        "this node cannot see the store's files: its --files-url lacks the empty file {mark}; give every node \
         the same bucket or shared folder, and if the files have moved, copy that file along with them"
    )]
    OtherFiles { mark: String },
}

impl Service {
    /// Checks that this node fits the store, and starts its workers.
    pub async fn start(
        config: Config,
        secrets: Secrets,
        store: Store,
    ) -> std::result::Result<Self, StartError> {
        let master_key = secrets.master_key.clone();
        if store
            .setting_or_insert("master_key_id", master_key.id())
            .await?
            != master_key.id()
        {
            return Err(StartError::WrongMasterKey);
        }
        if store.is_shared() {
            config.render.files.check_shared_with(&store).await?;
        }
        let mut registry = Registry::with_prefix("renderhook");
        let egress = config.egress(&config.allow_egress, config.sockets.idle_deliveries);
        let open_secret = Box::new(move |webhook: WebhookId, sealed: &[u8]| {
            String::from_utf8(secrets.master_key.open(&webhook.to_string(), sealed)?)
                .ok()
                .map(Into::into)
        });
        let deliverer = Deliverer::new(
            store.clone(),
            egress.clone(),
            config.delivery,
            config.sockets,
            open_secret,
            &mut registry,
        );
        let turns_each =
            std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
        let service = Self(Arc::new(Shared {
            credentials: auth::Credentials::new(
                &secrets.operator_key,
                secrets.publish_key.as_ref(),
            ),
            lease: watch::Sender::new(None),
            workers: workers::Workers::default(),
            renders: renders::Renders::new(&config, &mut registry),
            health: health::Health::new(registry),
            // An account gets half of the workers at most, so its costly templates keep nobody else waiting.
            templates: renderhook_template::Engine::new(config.program.clone(), 2 * turns_each),
            template_turns: Shares::new(turns_each, 4 * turns_each),
            config,
            store,
            egress,
            master_key,
        }));
        service.start_node(deliverer).await?;
        service.spawn_worker("upkeep", service.clone().keep_tidy());
        service.spawn_worker("charts", service.clone().keep_charts());
        service.start_render_workers();
        Ok(service)
    }

    pub fn now(&self) -> Time {
        self.store.clock().now()
    }
}
