//! Heartbeats, shares of shards, and the leader.

use super::support::*;

const IS_LEADER: &str = "this node is now the leader";

#[tokio::test(flavor = "multi_thread")]
async fn nine_nodes_share_evenly_and_do_not_read_each_other_while_idle() {
    let cluster = Cluster::new().await;
    let nodes = cluster.nodes::<9>(&[NO_RENDERS]).await;
    cluster.settle(9).await;

    // A node sets its shards whenever it has read all the others.
    let mut admin = Sql::Postgres(cluster.postgres.admin().await);
    admin.run("CREATE TABLE rebalances (node BIGINT)").await;
    admin.run("GRANT INSERT ON rebalances TO app").await;
    admin.run("CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO rebalances VALUES (NEW.id); RETURN NULL; END';
         CREATE TRIGGER note AFTER UPDATE OF shards ON nodes FOR EACH ROW EXECUTE FUNCTION note()").await;
    eventually("each beats twice while none reads the others", async || {
        admin.run("DELETE FROM rebalances").await;
        wait_for_heartbeats(&cluster, 2).await;
        admin
            .run("SELECT node FROM rebalances")
            .await
            .is_empty()
            .then_some(())
    })
    .await;
    let leaders = nodes.iter().filter(|node| node.log().contains(IS_LEADER));
    assert_eq!(leaders.count(), 1);
}

async fn wait_for_heartbeats(cluster: &Cluster, count: i64) {
    let beats = async || {
        cluster
            .postgres
            .numbers("SELECT heartbeat FROM nodes ORDER BY id")
            .await
    };
    let before = beats().await;
    eventually("every node's heartbeat moves", async || {
        let now = beats().await;
        assert_eq!(now.len(), before.len());
        now.iter()
            .zip(&before)
            .all(|(now, before)| *now >= before + count)
            .then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn heartbeats_go_on_while_writes_wait() {
    let cluster = Cluster::new().await;
    let nodes = cluster.nodes::<2>(&[NO_RENDERS]).await;
    cluster.settle(2).await;
    let account = nodes[0].new_account().await;
    let _lock = cluster.site.lock_store().await;
    tokio::select! {
        _ = account.publish_as("render.failed", json!({})) => panic!("the store was not locked"),
        () = wait_for_heartbeats(&cluster, 2) => {}
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_render_node_is_never_the_leader_and_a_dead_leader_is_replaced() {
    let cluster = Cluster::new().await;
    let renderer = cluster.node(&["--roles=render"]).await;
    let mut first = cluster
        .node(&["--roles=deliver", "--event-retention=1s"])
        .await;
    first.wait_for_log(IS_LEADER).await;
    let second = cluster.node(&["--roles=api"]).await;
    wait_for_heartbeats(&cluster, 1).await;
    assert!(!second.log().contains(IS_LEADER));

    first.kill().await;
    second.wait_for_log(IS_LEADER).await;
    second.new_account().await.publish(json!({})).await;
    cluster
        .postgres
        .wait_until("NOT EXISTS (SELECT FROM events)")
        .await;
    assert!(!renderer.log().contains(IS_LEADER));
}
