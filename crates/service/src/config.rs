//! What the operator chooses at start-up.

use std::{sync::Arc, time::Duration};

pub use renderhook_delivery::Settings as DeliverySettings;
use renderhook_egress::{Egress, IpNet, Resolve};
use renderhook_model::SocketBudget;
use secrecy::SecretString;

use crate::MasterKey;

pub struct Config {
    /// Scheme and host, with no slash at the end.
    pub public_url: String,
    pub roles: Roles,
    /// The `renderhook` binary, which is run again to evaluate templates.
    pub program: std::path::PathBuf,
    pub allow_egress: Vec<IpNet>,
    pub resolver: Arc<dyn Resolve>,
    pub tls: rustls::ClientConfig,
    pub sockets: SocketBudget,
    pub delivery: DeliverySettings,
    pub render: crate::RenderSettings,
    /// How long events and attempts are kept.
    pub event_retention: Duration,
}

impl Config {
    pub(crate) fn egress(&self, trusted: &[IpNet], most_idle: usize) -> Egress {
        Egress::new(
            trusted.into(),
            self.resolver.clone(),
            self.tls.clone(),
            most_idle,
        )
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Roles {
    pub api: bool,
    pub deliver: bool,
    pub render: bool,
}

pub struct Secrets {
    pub master_key: MasterKey,
    pub operator_key: SecretString,
    pub publish_key: Option<SecretString>,
}
