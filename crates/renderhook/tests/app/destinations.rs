//! Registering, reading, changing and deleting destinations.

use futures_util::future::join_all;

use crate::harness::*;

const FIELDS: &str = "id url events status disabled_reason display_prefix last_delivery_at failure_count created_at \
    previous_secret_expires_at";

#[tokio::test(flavor = "multi_thread")]
async fn a_new_destination_has_the_closed_shape_and_shows_its_secret_once() {
    let app = TestApp::start().await;
    let mut created = app
        .post("/v1/webhooks", json!({"url": UNUSED_URL}))
        .await
        .expect(201);
    assert_hex(&created["id"], "wh_", 32);
    assert_hex(&created["secret"], "thirds_whsec_", 64);
    assert!(instant(&created["created_at"]).until(app.clock.now()) < MINUTE);
    let secret = text(&created["secret"]);
    let prefix = text(&created["display_prefix"]);
    assert!(
        secret.starts_with(&prefix) && (14..=29).contains(&prefix.len()),
        "{prefix}"
    );
    created.as_object_mut().unwrap().remove("secret");
    let expected = json!({
        "id": created["id"], "url": UNUSED_URL, "events": ["render.cancelled", "render.failed", "render.succeeded"],
        "status": "enabled", "disabled_reason": null, "display_prefix": prefix, "last_delivery_at": null,
        "failure_count": 0, "created_at": created["created_at"], "previous_secret_expires_at": null,
    });
    assert_eq!(created, expected);

    let path = format!("/v1/webhooks/{}", text(&created["id"]));
    assert_eq!(app.get(&path).await.expect(200), expected);
    assert_eq!(
        app.get("/v1/webhooks").await.expect(200),
        json!({"data": [expected]})
    );
    assert_fields(&app.patch(&path, json!({})).await.expect(200), FIELDS);
    assert_fields(
        &app.act(&format!("{path}/rotate")).await.expect(200),
        &format!("{FIELDS} secret"),
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_list_is_newest_first_and_holds_only_the_accounts_own() {
    let app = TestApp::start().await;
    assert_eq!(
        app.get("/v1/webhooks").await.expect(200),
        json!({"data": []})
    );
    app.new_account().await.register(UNUSED_URL).await;
    let first = app.register(UNUSED_URL).await;
    let second = app.register(UNUSED_URL).await;
    assert_ne!(first.secret, second.secret);
    assert_eq!(
        column(&app.get("/v1/webhooks").await.expect(200)["data"], "id"),
        json!([second.id, first.id])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_is_the_cap_also_under_concurrent_creation() {
    let app = TestApp::start().await;
    let create = || app.post("/v1/webhooks", json!({"url": UNUSED_URL}));
    let responses = join_all((0..25).map(|_| create())).await;
    let (created, refused): (Vec<_>, Vec<_>) = responses
        .into_iter()
        .partition(|response| response.status == 201);
    assert_eq!(created.len(), 10);
    refused
        .into_iter()
        .for_each(|response| drop(response.expect_error(409, "webhook_limit_reached")));
    assert_eq!(
        app.get("/v1/webhooks").await.expect(200)["data"]
            .as_array()
            .unwrap()
            .len(),
        10
    );
    app.new_account().await.register(UNUSED_URL).await;

    let path = format!("/v1/webhooks/{}", text(&created[0].json["id"]));
    app.act(&format!("{path}/disable")).await.expect(200);
    create().await.expect_error(409, "webhook_limit_reached");
    app.delete(&path).await.expect(204);
    create().await.expect(201);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_body_names_its_field_and_stores_nothing() {
    let app = TestApp::start().await;
    let url = UNUSED_URL;
    let webhook = app.register(url).await;
    let before = app.get("/v1/webhooks").await.expect(200);
    let four = [
        "render.failed",
        "render.succeeded",
        "render.cancelled",
        "render.queued",
    ];
    for (body, field, reason) in [
        (json!({"url": url, "events": []}), "events", "invalid value"),
        (
            json!({"url": url, "events": ["render.failed", "render.failed"]}),
            "events",
            "invalid value",
        ),
        (
            json!({"url": url, "events": four}),
            "events",
            "invalid value",
        ),
        (
            json!({"url": url, "events": ["Render.Failed"]}),
            "events",
            "invalid value",
        ),
        (
            json!({"url": url, "events": ["render.failed\0"]}),
            "events",
            "invalid value",
        ),
        (
            json!({"url": url, "events": "render.failed"}),
            "events",
            "wrong type",
        ),
        (json!({"url": url, "events": null}), "events", "wrong type"),
        (
            json!({"url": url, "events": ["render.failed", 7]}),
            "events.1",
            "wrong type",
        ),
        (
            json!({"url": url, "signing_key": "mine"}),
            "signing_key",
            "unknown field",
        ),
        (json!({"url": 7}), "url", "wrong type"),
        (json!({"url": null}), "url", "wrong type"),
        (json!([url]), "body", "wrong type"),
    ] {
        app.post("/v1/webhooks", body.clone())
            .await
            .expect_invalid(field, reason);
        app.patch(&webhook.path, body)
            .await
            .expect_invalid(field, reason);
    }
    app.post("/v1/webhooks", json!({}))
        .await
        .expect_invalid("url", "missing field");
    assert_eq!(app.get("/v1/webhooks").await.expect(200), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_is_shown_as_written_unless_that_is_no_uri() {
    let app = TestApp::start().await;
    for (written, shown) in [
        ("/a/../%7e?b=c", "/a/../%7e?b=c"),
        ("/{é}|?^\"", "/%7B%C3%A9%7D%7C?%5E%22"),
    ] {
        let created = app
            .post(
                "/v1/webhooks",
                json!({"url": format!("https://127.0.0.1:9{written}")}),
            )
            .await;
        assert_eq!(
            created.expect(201)["url"],
            format!("https://127.0.0.1:9{shown}")
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_destination_gets_only_the_types_that_it_selected() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let request = json!({"url": receiver.url, "events": ["render.failed", "render.cancelled"]});
    let created = app.post("/v1/webhooks", request).await.expect(201);
    assert_eq!(
        created["events"],
        json!(["render.cancelled", "render.failed"])
    );
    let skipped = app.publish(json!({})).await;
    app.new_account()
        .await
        .publish_as("render.failed", json!({}))
        .await
        .expect(202);
    let taken = text(&app.publish_as("render.failed", json!({})).await.expect(202)["id"]);
    assert_eq!(receiver.wait_for_events(&[taken]).await.len(), 1);
    assert_eq!(
        app.get(&format!("/v1/events/{skipped}")).await.expect(200)["deliveries"],
        json!([])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn disabling_and_enabling_can_be_repeated() {
    let app = TestApp::start().await;
    let webhook = app.register(UNUSED_URL).await;
    for (action, status, reason) in [
        ("disable", "disabled", json!("owner_request")),
        ("enable", "enabled", json!(null)),
    ] {
        let response = app.act(&webhook.route(action)).await.expect(200);
        assert_fields(&response, FIELDS);
        assert_eq!(
            (&response["status"], &response["disabled_reason"]),
            (&json!(status), &reason)
        );
        assert_eq!(app.act(&webhook.route(action)).await.expect(200), response);
        assert_eq!(app.get(&webhook.path).await.expect(200), response);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn disabling_holds_what_waits_and_queues_nothing_new() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    receiver.respond(500);
    let waiting = app.publish(json!({})).await;
    app.wait_for_attempts(&waiting, &webhook, 1).await;
    app.act(&webhook.route("disable")).await.expect(200);
    receiver.respond(200);
    app.skip(2 * HOUR).await;
    let missed = app.publish(json!({})).await;
    // A test takes the same lane, so by its end the lane has seen all of the above.
    app.act(&webhook.route("test")).await.expect(200);
    assert_eq!(receiver.received().len(), 2);
    assert_eq!(app.delivery(&waiting, &webhook).await["state"], "held");

    assert_eq!(
        app.act(&webhook.route("enable")).await.expect(200)["failure_count"],
        0
    );
    app.wait_for_state(&waiting, &webhook, "delivered").await;
    assert_eq!(app.delivery(&missed, &webhook).await, Value::Null);
    assert_eq!(app.logged_events().await, [waiting, missed]);
}

#[tokio::test(flavor = "multi_thread")]
async fn deleting_stops_deliveries_immediately_and_drops_what_waits() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    let gate = receiver.hold(500);
    let events = app.publish_many(30).await;
    receiver.wait_for(1).await;
    let deleted = app.delete(&webhook.path).await;
    assert_eq!((deleted.status, deleted.bytes.len()), (204, 0));
    drop(gate);
    eventually("its queue is gone", async || {
        (app.site.count("deliveries").await == 0).then_some(())
    })
    .await;
    assert!(receiver.received().len() < 10, "only those in flight");
    assert_eq!(app.site.count("attempts").await, 0);
    assert_eq!(app.delivery(&events[0], &webhook).await, Value::Null);
    app.get(&webhook.path).await.expect_error(404, "not_found");
    app.delete(&webhook.path)
        .await
        .expect_error(404, "not_found");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_patch_keeps_the_secret_and_what_is_waiting() {
    let (app, old, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    let new = Receiver::start().await;
    old.respond(500);
    let waiting = app.publish(json!({})).await;
    app.wait_for_attempts(&waiting, &webhook, 1).await;
    assert_eq!(
        app.patch(&webhook.path, json!({"url": new.url}))
            .await
            .expect(200)["events"][2],
        "render.succeeded"
    );
    let changed = app
        .patch(&webhook.path, json!({"events": ["render.failed"]}))
        .await
        .expect(200);
    assert_eq!(
        (&changed["url"], &changed["events"]),
        (&json!(new.url), &json!(["render.failed"]))
    );
    assert_eq!(
        app.delivery(&app.publish(json!({})).await, &webhook).await,
        Value::Null
    );

    app.skip(HOUR).await;
    new.wait_for_events(&[waiting]).await[0].assert_signed_by(&[&webhook.secret]);
    assert_eq!(old.received().len(), 1);
}
