//! Settings that the store remembers for its nodes.

use super::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_node_without_flags_follows_the_stored_settings_even_if_it_started_first() {
    let cluster = Cluster::new().await;
    let _renderer = cluster.node(&["--roles=render", "--retry-schedule="]).await;
    let stored = "SELECT count(*) FROM settings WHERE name LIKE '%-%'";
    assert_eq!(
        cluster.postgres.numbers(stored).await,
        [0],
        "a default was stored"
    );

    let flags = [
        "--roles=api",
        "--public-url=https://app.example.com",
        "--file-retention=365d",
    ];
    let api = cluster.node(&flags).await;
    assert!(api.wait_for_log("file-retention").await.contains("365d"));
    let deliverer = cluster
        .node(&["--roles=deliver", "--retry-schedule="])
        .await;
    assert!(!deliverer.log().contains("stored a setting"));
    cluster.settle(1).await;

    let account = api.new_account().await;
    let receiver = Receiver::start().await;
    receiver.respond(500);
    account.register(&receiver.url).await;
    let job = crate::renders::render(&account, "/v1/pdf", json!({"html": "x"})).await;
    let time = |value: &Value| text(value).parse::<jiff::Timestamp>().unwrap();
    let retention = time(&job["artifact"]["expires_at"]).duration_since(time(&job["created_at"]));
    assert_eq!(retention.as_hours(), 365 * 24);
    // On the default schedule, a fourth attempt would take half an hour.
    let event = receiver.wait_for(4).await[0].json();
    assert!(text(&event["data"]["job"]["url"]).starts_with("https://app.example.com/v1/pdf/"));
}
