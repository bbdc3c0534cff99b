//! A request gets the same response whichever node does the work.

use std::time::Duration;

use super::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn tests_long_polls_rotations_and_revocations_cross_nodes() {
    let cluster = Cluster::new().await;
    let receiver = Receiver::start().await;
    let ([first, second], worker) = tokio::join!(
        cluster.nodes(&["--roles=api"]),
        cluster.node(&["--roles=deliver"])
    );
    let here = first.new_account().await;
    let there = here.at(&second.url);
    let webhook = here.register(&receiver.url).await;

    let tested = there
        .act(&format!("{}/test", webhook.path))
        .await
        .expect(200);
    assert_eq!(tested, json!({"status_code": 204, "delivered": true}));
    here.act(&format!("{}/test", webhook.path))
        .await
        .expect_error(429, "rate_limited");

    // Shorter than the time after which a poll looks again unasked, so only a notification from the other node can end it in time.
    let publish_later = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        there.publish(json!({})).await
    };
    let (page, event) = tokio::join!(here.get("/v1/events?wait=4"), publish_later);
    assert_eq!(page.expect(200)["data"][0]["id"], event);
    receiver.wait_for(2).await[1].assert_signed_by(&[&webhook.secret]);

    let rotated = here
        .act(&format!("{}/rotate", webhook.path))
        .await
        .expect(200);
    there.publish(json!({})).await;
    receiver.wait_for(3).await[2].assert_signed_by(&[&text(&rotated["secret"]), &webhook.secret]);

    here.patch(
        &webhook.path,
        json!({"url": format!("{}/moved", receiver.url)}),
    )
    .await
    .expect(200);
    there.publish(json!({})).await;
    assert_eq!(receiver.wait_for(4).await[3].path, "/hook/moved");

    let key = here
        .post("/v1/keys", json!({"name": "Leaked"}))
        .await
        .expect(201);
    let leaked = there.with_key(key["secret"].as_str());
    leaked.get("/v1/webhooks").await.expect(200);
    here.delete(&format!("/v1/keys/{}", text(&key["id"])))
        .await
        .expect(200);
    leaked
        .get("/v1/webhooks")
        .await
        .expect_error(401, "unauthorized");

    // Without the api role, a node serves only its health routes.
    here.at(&worker.url)
        .get("/v1/webhooks")
        .await
        .expect_error(404, "not_found");
    worker.operator.get("/readyz").await.expect(200);
    let metrics = worker.operator.get("/metrics").await;
    assert!(
        metrics.status == 200
            && cluster
                .postgres
                .numbers("SELECT shards FROM nodes WHERE shards <> 0")
                .await
                == [!0]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_service_key_that_one_node_has_cached_is_refused_once_another_has_revoked_it() {
    let cluster = Cluster::new().await;
    let [first, second] = cluster.nodes(&["--roles=api"]).await;
    let new_key = json!({"name": "Backend", "scopes": ["publish"]});
    let key = first
        .operator
        .post("/v1/service-keys", new_key)
        .await
        .expect(201);
    let backend = second.operator.with_key(key["secret"].as_str());
    let event = json!({"account_id": "system", "type": "render.failed", "data": {}});
    let publish = async || backend.post("/v1/events", event.clone()).await;
    publish().await.expect(202);
    let path = format!("/v1/service-keys/{}", text(&key["id"]));
    // It keeps publishing meanwhile, so its cache is as fresh as it can be.
    let keep_publishing = async {
        loop {
            publish().await;
        }
    };
    tokio::select! {
        revoked = first.operator.delete(&path) => revoked.expect(200),
        () = keep_publishing => unreachable!(),
    };
    publish().await.expect_error(401, "unauthorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_and_a_resend_reach_the_lane_on_another_node() {
    let cluster = Cluster::new().await;
    let receiver = Receiver::start().await;
    let (api, _worker) = tokio::join!(
        cluster.node(&["--roles=api"]),
        cluster.node(&["--roles=deliver", "--probe-pause=15m"])
    );
    let account = api.new_account().await;
    let webhook = account.register(&receiver.url).await;
    let headers = json!({"headers": {"X-Key": "one"}});
    let settings = webhook.route("settings");
    account.patch(&settings, headers).await.expect(200);
    receiver.respond_with(|_| async {
        let status = axum::http::StatusCode::TOO_MANY_REQUESTS;
        (status, [("retry-after", "600")])
    });
    let event = account.publish(json!({})).await;
    account.wait_for_attempts(&event, &webhook, 1).await;

    // Nothing but the resend's own notification gets an event past that pause.
    receiver.respond(200);
    let resend = format!("/v1/events/{event}/resend");
    let to = json!({"webhook_id": webhook.id});
    account.post(&resend, to).await.expect(202);
    account.wait_for_state(&event, &webhook, "delivered").await;
    assert_eq!(receiver.received()[1].header("x-key"), "one");
}
