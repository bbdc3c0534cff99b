//! With no fault, work is done once however many nodes there are.

use futures_util::future::join_all;

use super::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn no_event_is_sent_twice_while_nodes_join_and_leave() {
    let cluster = Cluster::new().await;
    let mut nodes = Vec::from(cluster.nodes::<3>(&[NO_RENDERS]).await);
    let mut load = Load::prepare(&nodes[0]).await;
    // Slow enough that every handover meets attempts in flight.
    load.receiver
        .respond_with(|_| tokio::time::sleep(std::time::Duration::from_millis(120)));
    nodes.iter().for_each(|node| load.publish_through(node));
    // A rolling upgrade.
    for _ in 0..3 {
        load.flow().await;
        nodes.push(cluster.node(&[NO_RENDERS]).await);
        load.publish_through(&nodes[3]);
        cluster.settle(4).await;
        load.flow().await;
        nodes.remove(0).terminate().await;
        cluster.settle(3).await;
    }
    load.flow().await;
    assert_eq!(load.finish(&cluster).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopping_node_hands_over_its_other_destinations_while_one_attempt_hangs() {
    let cluster = Cluster::new().await;
    let mut leaving = cluster.node(&[NO_RENDERS]).await;
    let slow = Receiver::start().await;
    let account = leaving.new_account().await;
    let gate = slow.hold(204);
    account.register(&slow.url).await;
    account.publish(json!({})).await;
    slow.wait_for(1).await;
    let _staying = cluster.node(&[NO_RENDERS]).await;

    leaving.signal(rustix::process::Signal::TERM);
    let holds_one_shard =
        "delivers = 0 AND shards = 1::bigint << (SELECT seq % 64 FROM webhooks)::int";
    cluster
        .postgres
        .wait_until(&format!(
            "EXISTS (SELECT FROM nodes WHERE {holds_one_shard})"
        ))
        .await;
    drop(gate);
    assert!(leaving.exit().await.success());
    cluster.settle(1).await;
    cluster.drain().await;
    assert_eq!(slow.received().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cursor_skips_nothing_while_several_nodes_publish() {
    const PUBLISHERS: usize = 12;
    const EACH: usize = 40;
    let cluster = Cluster::new().await;
    let nodes = cluster.nodes::<3>(&["--roles=api"]).await;
    let account = nodes[0].new_account().await;
    let mut callers = nodes.iter().map(|node| account.at(&node.url)).cycle();
    let publish = async |caller: TestAccount| {
        let mut ids = Vec::new();
        for _ in 0..EACH {
            ids.push(caller.publish(json!({})).await);
        }
        ids
    };
    let publishing = join_all(
        callers
            .by_ref()
            .take(PUBLISHERS)
            .map(publish)
            .collect::<Vec<_>>(),
    );
    let following = async {
        let mut ids = Vec::new();
        let mut cursor = String::new();
        while ids.len() < PUBLISHERS * EACH {
            let page = callers
                .next()
                .unwrap()
                .get(&format!("/v1/events?limit=100&wait=25{cursor}"))
                .await
                .expect(200);
            let events = page["data"].as_array().unwrap();
            assert!(
                !events.is_empty(),
                "the log ended after {} events",
                ids.len()
            );
            ids.extend(events.iter().map(|event| text(&event["id"])));
            cursor = format!("&cursor={}", text(&page["next_cursor"]));
        }
        ids
    };
    let (published, mut read) = tokio::join!(publishing, following);
    let mut published = published.concat();
    published.sort();
    read.sort();
    assert_eq!(read, published);
}
