//! A cluster of nodes, and the load that runs on it.

mod jobs;
mod link;
mod load;
mod postgres;

use futures_util::future::join_all;
pub use jobs::*;
pub use link::Link;
pub use load::Load;
pub use postgres::{Postgres, free_port};

pub use crate::{harness::*, renders::ALLOW_ASSETS};

/// For nodes that need no browser.
pub const NO_RENDERS: &str = "--roles=api,deliver";

pub struct Cluster {
    pub site: Site,
    pub postgres: Postgres,
}

impl Cluster {
    pub async fn new() -> Self {
        let postgres = Postgres::start().await;
        let mut site = Site::embedded();
        site.database_url = Some(postgres.url());
        Self { site, postgres }
    }

    pub async fn node(&self, flags: &[&str]) -> ServerProcess {
        ServerProcess::start(&self.site, flags).await
    }

    /// Starts them all at the same moment.
    pub async fn nodes<const N: usize>(&self, flags: &[&str]) -> [ServerProcess; N] {
        join_all((0..N).map(|_| self.node(flags)))
            .await
            .try_into()
            .ok()
            .unwrap()
    }

    /// What a node prints when it refuses to start.
    pub async fn refusal(&self, flags: &[&str]) -> String {
        ServerProcess::spawn(&mut ServerProcess::command(&self.site, flags))
            .await
            .err()
            .expect("it started")
    }

    /// Waits until exactly `count` nodes deliver, and share the destinations evenly.
    pub async fn settle(&self, count: usize) {
        eventually("the nodes share the shards", async || {
            let shares = self
                .postgres
                .numbers("SELECT shards FROM nodes WHERE delivers = 1")
                .await;
            let all = shares.iter().fold(0, |all, share| all | share);
            let sizes = || shares.iter().map(|share| share.count_ones());
            assert_eq!(
                sizes().sum::<u32>(),
                all.count_ones(),
                "two nodes hold one shard"
            );
            let is_even = sizes()
                .all(|size| (64 / count..=64_usize.div_ceil(count)).contains(&(size as usize)));
            (shares.len() == count && all == !0 && is_even).then_some(())
        })
        .await;
    }

    /// Waits until every delivery's success is stored.
    pub async fn drain(&self) {
        self.postgres
            .wait_until("NOT EXISTS (SELECT FROM deliveries)")
            .await;
    }
}

pub async fn wait_for_readiness(node: &ServerProcess, status: u16) {
    let has_status = async || (node.operator.get("/readyz").await.status == status).then_some(());
    eventually(&format!("/readyz returns {status}"), has_status).await;
}
