//! Replacing the master key while the nodes are restarted one at a time.

use rustix::process::Signal;
use tokio::io::AsyncWriteExt;

use super::support::*;
use crate::operating::master_key::{CAN_GO, active_key_id, start, with_new_key};

/// Freezes a node and ends the connections by which the others know it.
async fn cut_off(site: &Site, node: &ServerProcess, id: i64) {
    node.signal(Signal::STOP);
    let disconnect = format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE state = 'idle in transaction'
         OR pid IN (SELECT pid FROM pg_locks WHERE (classid::bigint << 32) + objid::bigint = {id})"
    );
    site.sql().await.run(&disconnect).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_node_writes_what_another_cannot_read_and_the_old_key_is_needed_until_the_last_write() {
    let cluster = Cluster::new().await;
    let site = &cluster.site;
    let receiver = Receiver::start().await;
    let mut old = cluster.node(&[NO_RENDERS]).await;
    let old_node = cluster.postgres.numbers("SELECT id FROM nodes").await[0];
    let old_id = active_key_id(site).await;
    let new = start(with_new_key(site, true, &["--roles=api"])).await;
    new.wait_for_log("once every node has it").await;
    let account = new.new_account().await;
    let webhook = account.register(&receiver.url).await;
    account.publish(json!({})).await;
    receiver.wait_for(1).await[0].assert_signed_by(&[&webhook.secret]);

    cluster.drain().await;

    // The server asks for this request's body, so it has begun, and it may encrypt with the old key.
    let body = json!({"url": UNUSED_URL}).to_string();
    let head = format!(
        "POST /v1/webhooks HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\nexpect: 100-continue\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n",
        account.api_key,
        body.len()
    );
    let mut slow_request = begin_request(&new.url, &head).await;
    assert!(
        read_message(&mut slow_request)
            .await
            .unwrap()
            .0
            .contains("100 Continue")
    );

    // The other goes on without the old node.
    cut_off(site, &old, old_node).await;
    new.wait_for_log("the new master key is in use").await;
    let refusal = ServerProcess::spawn(&mut with_new_key(site, false, &[NO_RENDERS])).await;
    assert!(refusal.err().unwrap().contains("is being replaced"));
    assert!(!new.log().contains(CAN_GO));
    slow_request.write_all(body.as_bytes()).await.unwrap();
    assert!(
        read_message(&mut slow_request)
            .await
            .unwrap()
            .0
            .contains("201 Created")
    );
    new.wait_for_log(CAN_GO).await;
    assert!(!site.holds(&old_id).await);

    old.signal(Signal::CONT);
    assert!(!old.exit().await.success());
    old.wait_for_log("the master key was replaced while this node was cut off")
        .await;
    let _last = start(with_new_key(site, false, &[NO_RENDERS])).await;
    let event = account.publish(json!({})).await;
    let delivered = receiver.wait_for_events(&[event]).await.pop().unwrap();
    delivered.assert_signed_by(&[&webhook.secret]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_missed_the_rotation_reencrypts_although_the_leader_lacks_the_old_key() {
    let cluster = Cluster::new().await;
    let site = &cluster.site;
    let receiver = Receiver::start().await;
    let mut old = cluster.node(&[NO_RENDERS]).await;
    let old_id = active_key_id(site).await;
    let account = old.new_account().await;
    let webhook = account.register(&receiver.url).await;
    let read_secret = "SELECT encode(secret, 'hex') FROM webhooks";
    let old_secret = site.sql().await.run(read_secret).await.remove(0);

    let late = start(with_new_key(site, true, &[NO_RENDERS])).await;
    late.wait_for_log("once every node has it").await;
    let with_both_keys = "SELECT id FROM nodes WHERE uses_previous_key = 1";
    let late_node = cluster.postgres.numbers(with_both_keys).await[0];
    cut_off(site, &late, late_node).await;
    old.terminate().await;
    let mut rotating = start(with_new_key(site, true, &[NO_RENDERS])).await;
    rotating.wait_for_log(CAN_GO).await;
    rotating.terminate().await;
    let leader = start(with_new_key(site, false, &[NO_RENDERS])).await;
    cluster.settle(1).await;

    // As if the late node's last write had been committed after the rotation passed that row.
    let write_secret = format!("UPDATE webhooks SET secret = decode('{old_secret}', 'hex')");
    site.sql().await.run(&write_secret).await;
    assert!(site.holds(&old_id).await);
    late.signal(Signal::CONT);
    late.wait_for_log(CAN_GO).await;
    assert!(!site.holds(&old_id).await);

    account.at(&leader.url).publish(json!({})).await;
    receiver.wait_for(1).await[0].assert_signed_by(&[&webhook.secret]);
}
