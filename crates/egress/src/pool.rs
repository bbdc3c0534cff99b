//! Idle connections, by origin. One is opened only when none is idle, so they never outnumber the callers.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::connection::Connection;

const MAX_IDLE_TIME: Duration = Duration::from_secs(30);
/// A busy connection is replaced now and then, so that a changed DNS record takes effect.
const MAX_AGE: Duration = Duration::from_secs(300);
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Idle {
    by_origin: HashMap<Arc<str>, Vec<(Connection, Instant)>>,
    count: usize,
}

pub(crate) struct Pool {
    idle: Arc<Mutex<Idle>>,
    capacity: usize,
}

impl Pool {
    pub(crate) fn new(capacity: usize) -> Self {
        let idle = Arc::default();
        tokio::spawn(close_unused(Arc::downgrade(&idle)));
        Self { idle, capacity }
    }

    pub(crate) fn take(&self, origin: &str) -> Option<Connection> {
        let mut idle = self.idle.lock();
        let (connection, _) = idle.by_origin.get_mut(origin)?.pop()?;
        idle.count -= 1;
        Some(connection)
    }

    pub(crate) fn put(&self, origin: &Arc<str>, connection: Connection) {
        let now = Instant::now();
        let mut idle = self.idle.lock();
        if idle.count < self.capacity && now - connection.opened_at < MAX_AGE {
            idle.count += 1;
            idle.by_origin
                .entry(origin.clone())
                .or_default()
                .push((connection, now));
        }
    }
}

async fn close_unused(pool: Weak<Mutex<Idle>>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut idle = pool.lock();
        idle.by_origin.retain(|_, connections| {
            connections.retain(|(_, since)| since.elapsed() < MAX_IDLE_TIME);
            !connections.is_empty()
        });
        idle.count = idle.by_origin.values().map(Vec::len).sum();
    }
}
