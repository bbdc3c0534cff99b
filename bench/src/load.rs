//! The load generator: publishes to a sender's accounts in turn, flat out or at a steady rate.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, sleep_until, timeout};

use crate::cluster::Cluster;
use crate::ledger::Ledger;
use crate::sender::WorkloadSpec;
use crate::wire::{self, Wire};

pub const PUBLISHERS: usize = 64;
/// A flood pauses while this many deliveries are outstanding, so that it measures the rate that a sender can keep
/// up and leaves no backlog. It is four times what Svix works on at once.
const MAX_OUTSTANDING: usize = 2_000;
/// How long past its end a load may wait for its responses.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(120);

/// How to publish to one account.
pub struct Route {
    pub path: String,
    /// The request's body up to the event's data.
    pub body_start: String,
}

/// Accounts on one sender, and the record of what they were sent.
pub struct Workload {
    nodes: Vec<SocketAddr>,
    authorization: String,
    pub spec: WorkloadSpec,
    routes: Vec<Route>,
    next_route: AtomicUsize,
    pub ledger: Arc<Ledger>,
    /// Set to make all of their receivers stop responding.
    pub hung: watch::Sender<bool>,
}

/// Runs `work` for each publisher at once, each on a connection of its own to one of `nodes`.
pub async fn publishers<F>(
    nodes: &[SocketAddr],
    count: usize,
    length: Duration,
    work: impl Fn(usize, Wire<TcpStream>) -> F,
) -> Result<()>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let mut tasks = JoinSet::new();
    for (publisher, &address) in nodes.iter().cycle().take(count).enumerate() {
        tasks.spawn(work(publisher, Wire::new(wire::connect(address).await?)));
    }
    let outcomes = timeout(length + RESPONSE_TIMEOUT, tasks.join_all())
        .await
        .context("the server stopped responding")?;
    outcomes.into_iter().collect()
}

/// Posts until the server accepts. A refusal under overload stores nothing, so its only cost is the time.
pub async fn post_until_accepted(
    wire: &mut Wire<TcpStream>,
    path: &str,
    headers: &[&str],
    body: &[&[u8]],
) -> Result<()> {
    loop {
        wire.post(path, headers, body).await?;
        if wire.accepted().await? {
            return Ok(());
        }
        sleep(Duration::from_millis(10)).await;
    }
}

impl Workload {
    pub fn new(
        cluster: &Cluster,
        key: &str,
        spec: WorkloadSpec,
        routes: Vec<Route>,
        ledger: Arc<Ledger>,
        hung: watch::Sender<bool>,
    ) -> Self {
        let authorization = format!("authorization: Bearer {key}\r\n");
        Self {
            nodes: cluster.nodes.iter().map(|node| node.api.address).collect(),
            authorization,
            spec,
            routes,
            next_route: AtomicUsize::new(0),
            ledger,
            hung,
        }
    }

    /// Publishes flat out for `length`, then waits for the last delivery.
    pub async fn flood(self: &Arc<Self>, length: Duration) -> Result<()> {
        let end = Instant::now() + length;
        publishers(&self.nodes, self.spec.publishers, length, |_, mut wire| {
            let workload = self.clone();
            async move {
                while Instant::now() < end {
                    if workload.ledger.outstanding() < MAX_OUTSTANDING {
                        match workload.spec.batch_size {
                            1 => workload.publish(&mut wire, Instant::now()).await?,
                            _ => workload.publish_batch(&mut wire).await?,
                        }
                    } else {
                        sleep(Duration::from_millis(10)).await;
                    }
                }
                Ok(())
            }
        })
        .await?;
        self.ledger.drain().await
    }

    /// Publishes `count` events, one every `gap`, and does not wait for their delivery.
    pub async fn pace(self: &Arc<Self>, count: usize, gap: Duration) -> Result<()> {
        // The delay leaves time to connect.
        let start = Instant::now() + Duration::from_millis(50);
        publishers(
            &self.nodes,
            PUBLISHERS,
            gap * count as u32,
            |publisher, mut wire| {
                let workload = self.clone();
                async move {
                    for number in (publisher..count).step_by(PUBLISHERS) {
                        let due = start + gap * number as u32;
                        // A slow response that holds up the next event counts against that event. Our timer's lag doesn't.
                        let held_up = Instant::now() > due;
                        sleep_until(due.into()).await;
                        workload
                            .publish(&mut wire, if held_up { due } else { Instant::now() })
                            .await?;
                    }
                    Ok(())
                }
            },
        )
        .await
    }

    /// Opens a connection to every destination and fills the sender's caches.
    pub async fn warm_up(self: &Arc<Self>) -> Result<()> {
        self.pace(self.spec.accounts, Duration::ZERO).await?;
        self.ledger.drain().await
    }

    /// Chooses the next account, and enters an event for it in the ledger. Returns the start of the event's data too.
    fn next_event(&self, published: Instant) -> (&Route, String) {
        let account = match self.spec.random_order {
            true => rand::random_range(0..self.routes.len()),
            false => self.next_route.fetch_add(1, Ordering::Relaxed) % self.routes.len(),
        };
        let each = self.spec.destinations_each;
        (
            &self.routes[account],
            self.ledger
                .expect(account * each..(account + 1) * each, published),
        )
    }

    /// An event that the server refuses within a batch is never delivered, which fails the run.
    async fn publish_batch(&self, wire: &mut Wire<TcpStream>) -> Result<()> {
        let published = Instant::now();
        let mut body = String::from(r#"{"events":["#);
        for index in 0..self.spec.batch_size {
            let (route, data_start) = self.next_event(published);
            let comma = if index == 0 { "" } else { "," };
            body.extend([
                comma,
                &route.body_start,
                &data_start,
                &self.ledger.data_tail,
                "}",
            ]);
        }
        post_until_accepted(
            wire,
            "/v1/events/batch",
            &[&self.authorization],
            &[body.as_bytes(), b"]}"],
        )
        .await
    }

    async fn publish(&self, wire: &mut Wire<TcpStream>, published: Instant) -> Result<()> {
        let (route, data_start) = self.next_event(published);
        let key = match self.spec.idempotency_keys {
            true => format!("idempotency-key: {:032x}\r\n", rand::random::<u128>()),
            false => String::new(),
        };
        let body = [&route.body_start, &data_start, &self.ledger.data_tail, "}"].map(str::as_bytes);
        post_until_accepted(wire, &route.path, &[&self.authorization, &key], &body).await
    }
}
