//! Events that are published without pause while a test does things to the nodes.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    time::Duration,
};

use reqwest::Method;
use tokio::{sync::watch, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

use super::*;

/// Enough for every node to have some of their destinations.
const ACCOUNTS: usize = 16;

pub struct Load {
    pub accounts: Vec<TestAccount>,
    pub receiver: Receiver,
    accepted: watch::Sender<HashSet<String>>,
    stop: CancellationToken,
    publishers: JoinSet<()>,
}

impl Load {
    /// Makes accounts with one destination each, and publishes nothing yet.
    pub async fn prepare(node: &ServerProcess) -> Self {
        let receiver = Receiver::start().await;
        let mut accounts = Vec::new();
        for _ in 0..ACCOUNTS {
            let account = node.new_account().await;
            account.register(&receiver.url).await;
            accounts.push(account);
        }
        Self {
            accounts,
            receiver,
            accepted: Default::default(),
            stop: Default::default(),
            publishers: JoinSet::new(),
        }
    }

    /// Adds a publisher, which tolerates a node that is down or returns 503.
    pub fn publish_through(&mut self, node: &ServerProcess) {
        let client = node.operator.clone();
        let accounts = self.accounts.clone();
        let accepted = self.accepted.clone();
        let publish = async move {
            for account in accounts.iter().cycle() {
                let event =
                    json!({"account_id": account.id, "type": "render.succeeded", "data": {}});
                if let Ok(response) = client
                    .request(Method::POST, "/v1/events")
                    .json(&event)
                    .send()
                    .await
                {
                    assert!(
                        matches!(response.status().as_u16(), 202 | 503),
                        "it returned {}",
                        response.status()
                    );
                    if let (true, Ok(event)) =
                        (response.status() == 202, response.json::<Value>().await)
                    {
                        accepted.send_modify(|accepted| accepted.extend([text(&event["id"])]));
                    }
                }
                tokio::time::sleep(Duration::from_millis(40)).await;
            }
        };
        let stop = self.stop.clone();
        self.publishers
            .spawn(async move { stop.run_until_cancelled(publish).await.unwrap_or_default() });
    }

    /// Waits until some more events are accepted, and until all so far have arrived.
    pub async fn flow(&self) {
        let goal = self.accepted.borrow().len() + 3 * ACCOUNTS;
        let mut accepted = self.accepted.subscribe();
        let more = timeout(
            TIMEOUT,
            accepted.wait_for(|accepted| accepted.len() >= goal),
        )
        .await;
        // Each request is looked at once: there are thousands, and this is asked again at every arrival.
        let progress = RefCell::new((
            more.expect("no more events are accepted").unwrap().clone(),
            0,
        ));
        let have_arrived = |received: &[Received]| {
            let (awaited, seen) = &mut *progress.borrow_mut();
            for request in &received[std::mem::replace(seen, received.len())..] {
                awaited.remove(request.header("webhook-id"));
            }
            awaited.is_empty()
        };
        self.receiver.wait_until(have_arrived).await;
    }

    /// Stops, checks that every accepted event arrived, and returns how many requests were repeats.
    pub async fn finish(self, cluster: &Cluster) -> usize {
        self.stop.cancel();
        self.publishers.join_all().await;
        cluster.drain().await;
        let received = self.receiver.received();
        let mut bodies = HashMap::new();
        for request in &received {
            assert_eq!(
                *bodies.entry(request.event_id()).or_insert(&request.body),
                &request.body
            );
        }
        let lost = self
            .accepted
            .borrow()
            .iter()
            .filter(|id| !bodies.contains_key(*id))
            .count();
        assert_eq!(lost, 0, "accepted events never arrived");
        received.len() - bodies.len()
    }
}
