//! Name lookups that never leave the process.

use std::{collections::HashMap, net::IpAddr};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use renderhook_egress::Resolve;

/// Knows only the names that it is told.
#[derive(Default)]
pub struct StubResolver(Mutex<HashMap<String, Vec<IpAddr>>>);

impl StubResolver {
    pub fn set(&self, host: &str, addresses: &[&str]) {
        self.0.lock().insert(host.into(), addresses.iter().map(|address| address.parse().unwrap()).collect());
    }
}

impl Resolve for StubResolver {
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Vec<IpAddr>> {
        Box::pin(std::future::ready(self.0.lock().get(host).cloned().unwrap_or_default()))
    }
}
