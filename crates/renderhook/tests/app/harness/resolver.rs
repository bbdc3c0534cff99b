//! Name lookups that never leave the process.

use std::{collections::HashMap, net::IpAddr};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use renderhook_egress::Resolve;

/// Resolves only the names that a test sets.
#[derive(Default)]
pub struct StubResolver {
    names: Mutex<HashMap<String, Vec<IpAddr>>>,
    will_panic: Mutex<bool>,
}

impl StubResolver {
    pub fn set(&self, host: &str, addresses: &[&str]) {
        self.names.lock().insert(
            host.into(),
            addresses
                .iter()
                .map(|address| address.parse().unwrap())
                .collect(),
        );
    }

    /// The next lookup panics, in whichever worker makes it.
    pub fn panic_once(&self) {
        *self.will_panic.lock() = true;
    }
}

impl Resolve for StubResolver {
    fn resolve<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Vec<IpAddr>> {
        assert!(
            !std::mem::take(&mut *self.will_panic.lock()),
            "this panic is part of the test"
        );
        Box::pin(std::future::ready(
            self.names.lock().get(host).cloned().unwrap_or_default(),
        ))
    }
}
