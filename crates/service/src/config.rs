//! What the operator chooses at start-up.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use renderhook_egress::{Egress, IpNet, Policy, Proxy, Resolve};
use renderhook_model::{RetrySchedule, SocketBudget};
use secrecy::SecretString;

use crate::MasterKey;

pub struct Config {
    pub given: GivenSettings,
    /// The public URL if none is given or stored. `None` if the node listens on a wildcard address.
    pub default_url: Option<String>,
    pub roles: Roles,
    pub portal: Portal,
    /// The `renderhook` binary, which is run again to evaluate templates.
    pub program: std::path::PathBuf,
    pub allow_egress: Vec<IpNet>,
    pub egress_ports: Vec<u16>,
    pub egress_proxy: Option<Proxy>,
    pub resolver: Arc<dyn Resolve>,
    pub tls: rustls::ClientConfig,
    pub sockets: SocketBudget,
    /// The longest pause between attempts at a destination that keeps failing.
    pub probe_pause: Duration,
    pub render: crate::RenderSettings,
    /// Requests a second to this node, with one account's own keys and sessions.
    pub account_rate_limit: Option<NonZeroU32>,
    /// Bytes of one account's templates and assets.
    pub account_storage: Option<u64>,
}

/// The flags that the store remembers. For one that is `None`, the stored value holds, or else the default.
pub struct GivenSettings {
    pub event_retention: Option<Duration>,
    pub file_retention: Option<Duration>,
    pub public_url: Option<String>,
    pub retry_schedule: Option<RetrySchedule>,
}

impl Config {
    pub(crate) fn egress(&self, trusted: &[IpNet], max_idle: usize) -> Egress {
        Egress::new(
            Policy {
                trusted: trusted.into(),
                ports: self.egress_ports.clone(),
                proxy: self.egress_proxy.clone(),
            },
            self.resolver.clone(),
            self.tls.clone(),
            max_idle,
        )
    }
}

/// How the portal looks, and where it may be shown.
#[derive(Clone, Default)]
pub struct Portal {
    pub name: Option<String>,
    pub logo: Option<PortalLogo>,
    /// Red, green and blue.
    pub colour: Option<[u8; 3]>,
    /// The sites that may frame it.
    pub origins: Vec<String>,
}

#[derive(Clone)]
pub struct PortalLogo {
    pub media_type: &'static str,
    pub content: bytes::Bytes,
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
