//! Names to addresses.

use std::net::IpAddr;

use futures_util::future::BoxFuture;
use hickory_resolver::{TokioResolver, config::LookupIpStrategy};

pub trait Resolve: Send + Sync {
    /// Every A and AAAA record; none if the lookup fails.
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Vec<IpAddr>>;
}

/// The machine's name servers and hosts file. Asynchronous, so that slow name servers tie up no threads.
pub struct SystemResolver(TokioResolver);

impl SystemResolver {
    /// A machine that lists no name server can still use its hosts file and literal addresses.
    pub fn new() -> std::io::Result<Self> {
        let mut builder = TokioResolver::builder_tokio().unwrap_or_else(|_| {
            TokioResolver::builder_with_config(Default::default(), Default::default())
        });
        let options = builder.options_mut();
        options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
        // A record that was missing a moment ago has often just been created.
        options.negative_max_ttl = Some(std::time::Duration::from_secs(1));
        builder.build().map(Self).map_err(std::io::Error::other)
    }
}

impl Resolve for SystemResolver {
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Vec<IpAddr>> {
        Box::pin(async move {
            self.0
                .lookup_ip(host)
                .await
                .map(|found| found.iter().collect())
                .unwrap_or_default()
        })
    }
}
