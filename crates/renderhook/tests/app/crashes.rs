//! The proof of no loss: the real process is killed at random moments, under load, beside flaky receivers.
//!
//! `RENDERHOOK_TEST_KILLS=1000` runs the long form, and `RENDERHOOK_TEST_SEED` picks other moments.

use std::{
    collections::{HashMap, HashSet},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use axum::http::StatusCode;
use futures_util::future::join_all;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use reqwest::Method;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::harness::*;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Is slow, refuses one request in four, and so often has retries waiting. It refuses no event more than three
/// times, so that none runs out of attempts.
async fn flaky_receiver(seed: u64) -> Receiver {
    let receiver = Receiver::start().await;
    let state = Arc::new(Mutex::new((
        StdRng::seed_from_u64(seed),
        HashMap::<String, u8>::new(),
    )));
    receiver.respond_with(move |request| {
        let (chance, refusals) = &mut *state.lock();
        let refusals = refusals
            .entry(request.header("webhook-id").into())
            .or_default();
        let refuses = *refusals < 3 && chance.random_bool(0.25);
        let delay = chance.random_range(0..10);
        *refusals += u8::from(refuses);
        async move {
            sleep(Duration::from_millis(delay)).await;
            if refuses {
                StatusCode::INTERNAL_SERVER_ERROR
            } else {
                StatusCode::OK
            }
        }
    });
    receiver
}

/// With idempotency keys it repeats the request that a kill left without a response; without, it goes on to the next.
struct Publisher {
    name: usize,
    account: TestAccount,
    has_keys: bool,
    serial: u64,
    /// Each event's id, and the body that it must arrive with.
    accepted: Vec<(String, String)>,
}

impl Publisher {
    async fn publish(&mut self, url: &str) -> reqwest::Result<()> {
        let data = json!({"by": self.name, "serial": self.serial, "pad": "é".repeat((self.serial * 97 % 1500) as usize)});
        let mut request = self
            .account
            .at(url)
            .with_key(Some(PUBLISH_KEY))
            .request(Method::POST, "/v1/events");
        match self.has_keys {
            true => {
                request =
                    request.header("idempotency-key", format!("{}-{}", self.name, self.serial))
            }
            false => self.serial += 1,
        }
        let response = request
            .json(&json!({"account_id": self.account.id, "type": "render.failed", "data": data}))
            .send()
            .await?;
        assert_eq!(response.status(), 202);
        let head: Value = response.json().await?;
        self.serial += u64::from(self.has_keys);
        let id = &head["id"];
        let created_at = &head["created_at"];
        let body = format!(
            r#"{{"id":{id},"type":"render.failed","created_at":{created_at},"data":{data}}}"#
        );
        self.accepted.push((text(id), body));
        Ok(())
    }
}

/// Kills it somewhere in its start-up, which at first includes making the store.
async fn kill_while_starting(site: &Site, chance: &mut StdRng) {
    let mut child = ServerProcess::command(site, &[])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    sleep(Duration::from_millis(chance.random_range(0..150))).await;
    child.kill().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn every_accepted_event_arrives_with_its_id_and_bytes_however_often_the_server_is_killed() {
    kill_under_load(&Site::new().await, 1).await;
}

/// Each time it kills one of the nodes, while the others go on taking and delivering events.
pub async fn kill_under_load(site: &Site, node_count: usize) {
    let kills = setting("RENDERHOOK_TEST_KILLS", 8);
    let seed = setting("RENDERHOOK_TEST_SEED", 1);
    let mut chance = StdRng::seed_from_u64(seed);
    kill_while_starting(site, &mut chance).await;
    let mut nodes = join_all((0..node_count).map(|_| ServerProcess::start(site, &[]))).await;
    let mut publishers = Vec::new();
    let mut destinations = Vec::new();
    for _ in 0..3 {
        let account = nodes[0].new_account().await;
        for has_keys in [true, false] {
            let receiver = flaky_receiver(chance.random()).await;
            destinations.push((
                account.clone(),
                account.register(&receiver.url).await,
                receiver,
            ));
            let name = publishers.len();
            let account = account.clone();
            publishers.push(Publisher {
                name,
                account,
                has_keys,
                serial: 0,
                accepted: Vec::new(),
            });
        }
    }

    for _ in 0..kills {
        let urls: Vec<_> = nodes.iter().map(|node| node.url.clone()).collect();
        let victim = chance.random_range(0..node_count);
        let replaced = CancellationToken::new();
        // A publisher keeps its node for one round, so a request that a kill cut off is repeated at any node.
        let load = publishers.iter_mut().map(|publisher| {
            let url = &urls[chance.random_range(0..node_count)];
            async { while !replaced.is_cancelled() && publisher.publish(url).await.is_ok() {} }
        });
        let load = join_all(load.collect::<Vec<_>>());
        tokio::join!(load, async {
            sleep(Duration::from_millis(chance.random_range(10..400))).await;
            nodes[victim].kill().await;
            if chance.random_bool(0.2) {
                kill_while_starting(site, &mut chance).await;
            }
            nodes[victim] = ServerProcess::start(site, &[]).await;
            replaced.cancel();
        });
    }
    for publisher in &mut publishers {
        publisher.publish(&nodes[0].url).await.unwrap();
    }
    let mut waiting = site.count("deliveries").await;
    while waiting > 0 {
        waiting = eventually("the queue shrinks", async || {
            Some(site.count("deliveries").await).filter(|now| *now < waiting)
        })
        .await;
    }

    let mut stored = 0;
    let mut requests = 0;
    for (account, webhook, receiver) in &destinations {
        let mut bodies = HashMap::new();
        for request in receiver.received() {
            request.assert_signed_by(&[&webhook.secret]);
            assert_eq!(
                *bodies
                    .entry(request.event_id())
                    .or_insert_with(|| request.body.clone()),
                request.body
            );
            requests += 1;
        }
        for publisher in publishers
            .iter()
            .filter(|publisher| publisher.account.id == account.id)
        {
            for (id, body) in &publisher.accepted {
                assert_eq!(
                    bodies
                        .get(id)
                        .unwrap_or_else(|| panic!("{id} was lost, with seed {seed}")),
                    body
                );
            }
        }
        // One that was stored just before a kill cut off its response arrives too, and no request makes two.
        let logged = account.at(&nodes[0].url).logged_events().await;
        assert_eq!(
            bodies.keys().collect::<HashSet<_>>(),
            logged.iter().collect()
        );
        let sent: HashSet<_> = bodies
            .values()
            .map(|body| serde_json::from_slice::<Value>(body).unwrap()["data"].take())
            .collect();
        assert_eq!(sent.len(), logged.len());
        stored += logged.len();
    }
    let successes = site.count("attempts WHERE reason IS NULL").await;
    assert_eq!(
        successes, stored,
        "each delivery ended with one recorded success"
    );
    let accepted: usize = publishers
        .iter()
        .map(|publisher| publisher.accepted.len())
        .sum();
    let repeated = requests - site.count("attempts").await;
    println!(
        "{kills} kills among {node_count} nodes: {accepted} events accepted, {stored} deliveries, none lost; {repeated} of {requests} requests were repeats after a kill"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_finishes_what_is_in_flight_so_that_each_event_arrives_once() {
    let site = Site::new().await;
    let receiver = Receiver::start().await;
    let mut server = ServerProcess::start(&site, &[]).await;
    let account = server.new_account().await;
    let _ = account.register(&receiver.url).await;
    let gate = receiver.hold(200);
    let events = account.publish_many(100).await;
    receiver.wait_for(1).await;
    tokio::join!(server.terminate(), async {
        let is_closed = async || account.request(Method::GET, "/healthz").send().await.err();
        eventually("it has stopped listening", is_closed).await;
        drop(gate);
    });
    assert!(receiver.received().len() < 100);

    let _server = ServerProcess::start(&site, &[]).await;
    eventually("all have arrived", async || {
        (site.count("deliveries").await == 0).then_some(())
    })
    .await;
    assert_eq!(receiver.wait_for_events(&events).await.len(), 100);
}
