//! Nodes die, freeze and lose their database. Every wait here fails after a minute.

use rustix::process::Signal;

use super::support::*;
use crate::backup::file_of;

/// Held by each node's own connection.
const NODE_LOCKS: &str =
    "pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND mode = 'ExclusiveLock'";

async fn three_busy_nodes() -> (Cluster, [ServerProcess; 3], Load) {
    let cluster = Cluster::new().await;
    let nodes = cluster.nodes(&[NO_RENDERS]).await;
    let mut load = Load::prepare(&nodes[0]).await;
    nodes.iter().for_each(|node| load.publish_through(node));
    cluster.settle(3).await;
    load.flow().await;
    (cluster, nodes, load)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_work_of_killed_nodes_resumes() {
    let (cluster, mut nodes, load) = three_busy_nodes().await;
    for (killed, node) in nodes.iter_mut().enumerate().skip(1) {
        let gate = load.receiver.hold(204);
        let before = load.receiver.received().len();
        load.receiver.wait_for(before + 16).await;
        node.kill().await;
        drop(gate);
        cluster.settle(3 - killed).await;
        load.flow().await;
    }
    load.finish(&cluster).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_survive_a_crash_of_postgresql_and_closed_connections() {
    let (cluster, nodes, load) = three_busy_nodes().await;
    let recover = async || {
        cluster.settle(3).await;
        load.flow().await;
        for node in &nodes {
            wait_for_readiness(node, 200).await;
        }
    };
    cluster.postgres.crash();
    for node in &nodes {
        wait_for_readiness(node, 503).await;
        node.operator
            .get("/readyz")
            .await
            .expect_error(503, "overloaded");
        node.operator.get("/healthz").await.expect(200);
        load.accounts[0]
            .at(&node.url)
            .get("/v1/webhooks")
            .await
            .expect_error(503, "overloaded");
        assert!(
            String::from_utf8_lossy(&node.operator.get("/metrics").await.bytes)
                .contains("renderhook_store_up 0")
        );
    }
    cluster.postgres.resume();
    recover().await;

    // All connections, then the listening ones alone, then the writing ones alone.
    for chosen in [
        "true",
        &format!("pid IN (SELECT pid FROM {NODE_LOCKS})"),
        "query = 'COMMIT' OR backend_xid IS NOT NULL",
    ] {
        let sql = format!(
            "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE usename = 'app' AND ({chosen})"
        );
        // A writing one does not look it at every moment.
        eventually("one is closed", async || {
            (cluster.postgres.numbers(&sql).await[0] > 0).then_some(())
        })
        .await;
        recover().await;
    }
    load.finish(&cluster).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_freezes_in_a_transaction_is_replaced_and_joins_again() {
    let cluster = Cluster::new().await;
    let [frozen, other] = cluster.nodes(&[NO_RENDERS]).await;
    let mut load = Load::prepare(&other).await;
    cluster.settle(2).await;

    // It gets an account's lock only once it is frozen.
    let admin = cluster.postgres.admin().await;
    admin
        .batch_execute("BEGIN; SELECT FROM accounts FOR UPDATE")
        .await
        .unwrap();
    let account = load.accounts[0].at(&frozen.url);
    let request = account
        .request(reqwest::Method::POST, "/v1/keys")
        .json(&json!({"name": "Late"}));
    tokio::spawn(request.send());
    cluster
        .postgres
        .wait_until("EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
        .await;
    frozen.signal(Signal::STOP);
    admin.batch_execute("COMMIT").await.unwrap();
    load.publish_through(&frozen);

    load.publish_through(&other);
    load.flow().await;
    cluster.settle(1).await;
    // Its listener is closed for it, or the notices that it does not read would pile up.
    cluster
        .postgres
        .wait_until(&format!(
            "(SELECT count(DISTINCT pid) = 1 FROM {NODE_LOCKS})"
        ))
        .await;

    frozen.signal(Signal::CONT);
    cluster.settle(2).await;
    wait_for_readiness(&frozen, 200).await;
    load.flow().await;
    load.finish(&cluster).await;
}

/// PostgreSQL's own timeout does not end a session that is stuck sending to a frozen node.
#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_writer_that_no_timeout_ends_is_ended_by_the_other_nodes() {
    let cluster = Cluster::new().await;
    let node = cluster.node(&[NO_RENDERS]).await;
    let stalled = cluster.postgres.app().await;
    stalled
        .batch_execute("BEGIN; SELECT pg_advisory_xact_lock(1919446892, 1)")
        .await
        .unwrap();
    node.wait_for_log("a node that had frozen").await;
    wait_for_readiness(&node, 200).await;
    assert!(stalled.batch_execute("COMMIT").await.is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_was_cut_off_records_nothing_over_its_successor() {
    let cluster = Cluster::new().await;
    let link = Link::to(&cluster.postgres).await;
    let receiver = Receiver::start().await;
    let stale = cluster.node(&[NO_RENDERS, &link.flag]).await;
    let account = stale.new_account().await;
    let gate = receiver.hold(500);
    let webhook = account.register(&receiver.url).await;
    let event = account.publish(json!({})).await;
    receiver.wait_for(1).await;

    // Its failure waits to be written until the link is back.
    link.cut();
    receiver.respond(204);
    drop(gate);
    let successor = cluster.node(&[NO_RENDERS]).await;
    stale
        .operator
        .get("/readyz")
        .await
        .expect_error(503, "overloaded");
    cluster.drain().await;
    assert!(
        stale.log().contains("lost its lease"),
        "it must stop before another node starts"
    );

    link.mend();
    cluster.settle(2).await;
    wait_for_readiness(&stale, 200).await;
    // This goes through the same queue as that failure, and after it.
    stale.new_account().await.publish(json!({})).await;
    let account = account.at(&successor.url);
    let delivery = account
        .get(&format!("/v1/events/{event}"))
        .await
        .expect(200)["deliveries"][0]
        .take();
    assert_eq!(
        (&delivery["state"], &delivery["attempts"][0]["status_code"]),
        (&json!("delivered"), &json!(204))
    );
    assert_eq!(delivery["attempts"].as_array().unwrap().len(), 1);
    assert_eq!(
        account.get(&webhook.path).await.expect(200)["failure_count"],
        0
    );
    assert_eq!(receiver.received().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_ends_once_if_its_node_is_killed_or_frozen() {
    let cluster = Cluster::new().await;
    let assets = Receiver::start().await;
    let receiver = Receiver::start().await;
    let (api, [mut killed, frozen]) =
        tokio::join!(cluster.node(&[NO_RENDERS]), cluster.nodes(&RENDERS_ONLY));
    let account = api.new_account().await;
    let gate = assets.hold(404);
    account.register(&receiver.url).await;
    let jobs = [
        start_job(&account, &assets, 0).await,
        start_job(&account, &assets, 1).await,
    ];
    assets.wait_for(2).await;

    killed.kill().await;
    frozen.signal(Signal::STOP);
    // When it thaws, the frozen node finds that its job has failed.
    drop(gate);
    serve_pictures(&assets, std::future::ready(()));
    let _successor = cluster.node(&RENDERS_ONLY).await;
    for job in &jobs {
        assert!(file_of(&account, job).await.is_some());
    }

    frozen.signal(Signal::CONT);
    frozen.wait_for_log("lost its lease").await;
    wait_for_readiness(&frozen, 200).await;
    for job in &jobs {
        assert!(file_of(&account, job).await.is_some());
    }
    cluster.drain().await;
    let events: Vec<_> = receiver
        .received()
        .iter()
        .map(|request| request.json()["type"].take())
        .collect();
    assert_eq!(events, ["render.succeeded"; 2]);
}
