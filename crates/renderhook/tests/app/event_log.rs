//! Following the event log, the view of one event, and expiry.

use std::time::{Duration, Instant};

use axum::http::StatusCode;

use crate::harness::*;

async fn ids(app: &TestApp, query: &str) -> Value {
    column(
        &app.get(&format!("/v1/events?{query}")).await.expect(200)["data"],
        "id",
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_is_oldest_first_and_can_be_narrowed() {
    let app = TestApp::start().await;
    let first = app.publish(json!({"n": 1})).await;
    app.new_account().await.publish(json!({})).await;
    app.clock.advance(MINUTE);
    let second = app.publish_as("render.failed", json!({})).await.expect(202);
    let third = app.publish(json!({})).await;
    let page = app.get("/v1/events?limit=1").await.expect(200);
    assert_fields(&page, "data next_cursor has_more");
    assert_fields(&page["data"][0], "id type created_at data");
    let cursor = text(&page["next_cursor"]);

    assert_eq!(ids(&app, "").await, json!([first, second["id"], third]));
    assert_eq!(
        ids(&app, &format!("cursor={cursor}")).await,
        json!([second["id"], third])
    );
    assert_eq!(
        ids(&app, &format!("since={}", text(&second["created_at"]))).await,
        json!([second["id"], third])
    );
    assert_eq!(
        ids(&app, &format!("type=render.succeeded&cursor={cursor}")).await,
        json!([third])
    );
    assert_eq!(
        ids(&app, "limit=-5&since=1900-01-01T00:00:00Z").await,
        json!([first])
    );
    assert_eq!(ids(&app, "since=9999-01-01T00:00:00Z").await, json!([]));
    app.publish_many(110).await;
    for (query, length) in [("", 20), ("limit=1000", 100)] {
        assert_eq!(ids(&app, query).await.as_array().unwrap().len(), length);
    }

    for cursor in [
        "",
        "c",
        "1",
        "cffffffffffffffff",
        "c-000000000000001",
        "%00",
        &format!("{cursor}0"),
    ] {
        app.get(&format!("/v1/events?cursor={cursor}"))
            .await
            .expect_error(400, "invalid_cursor");
    }
    for (field, value) in [
        ("since", "2027"),
        ("limit", "many"),
        ("wait", "-1"),
        ("type", "%00"),
    ] {
        app.get(&format!("/v1/events?{field}={value}"))
            .await
            .expect_invalid(field, "invalid value");
    }
    app.get("/v1/events?after=1")
        .await
        .expect_invalid("after", "unknown field");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_skips_and_repeats_nothing_beside_concurrent_publishers() {
    let app = TestApp::start().await;
    let mut cursor = text(&app.get("/v1/events").await.expect(200)["next_cursor"]);
    let follow = async {
        let mut seen = Vec::new();
        while seen.len() < 300 {
            let page = app
                .get(&format!("/v1/events?wait=25&limit=7&cursor={cursor}"))
                .await
                .expect(200);
            let events = page["data"].as_array().unwrap();
            assert!(
                !events.is_empty(),
                "the wait ended with {} seen",
                seen.len()
            );
            seen.extend(events.iter().map(|event| text(&event["id"])));
            cursor = text(&page["next_cursor"]);
        }
        seen
    };
    let (mut seen, mut published) = tokio::join!(follow, app.publish_many(300));
    assert_eq!(seen, app.logged_events().await);
    seen.sort();
    published.sort();
    assert_eq!(seen, published);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rare_type_is_found_all_through_a_long_log() {
    let app = TestApp::start().await;
    let mut rare = Vec::new();
    // The third and fourth lie either side of the end of the search's first range.
    for others in [0, 500, 498, 0, 100] {
        app.publish_many(others).await;
        rare.push(app.publish_as("render.failed", json!({})).await.expect(202)["id"].take());
    }
    assert_eq!(ids(&app, "type=render.failed").await, json!(rare));
    let page = app
        .get("/v1/events?type=render.failed&limit=4")
        .await
        .expect(200);
    assert_eq!(column(&page["data"], "id"), json!(rare[..4]));
    assert_eq!(
        ids(
            &app,
            &format!("type=render.failed&cursor={}", text(&page["next_cursor"]))
        )
        .await,
        json!(rare[4..])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wait_outlasts_other_events_and_ends_with_its_own_its_time_or_the_server() {
    let mut app = TestApp::start().await;
    let request = |query: &str| {
        format!(
            "GET /v1/events?{query} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {}\r\n\r\n",
            app.api_key
        )
    };
    let mut for_failures = begin_request(&app.url, request("wait=25&type=render.failed")).await;
    let mut for_nothing = begin_request(&app.url, request("wait=25&type=render.cancelled")).await;
    let started = Instant::now();
    assert_eq!(ids(&app, "wait=1").await, json!([]));
    assert!(started.elapsed() >= Duration::from_secs(1));
    app.publish(json!({})).await;
    let failure = app.publish_as("render.failed", json!({})).await.expect(202);
    assert_eq!(
        column(
            &read_response(&mut for_failures).await.expect(200)["data"],
            "id"
        ),
        json!([failure["id"]])
    );
    app.stop().await;
    assert_eq!(
        read_response(&mut for_nothing).await.expect(200)["data"],
        json!([])
    );
    assert!(started.elapsed() < Duration::from_secs(25));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wait_gives_nothing_to_a_key_that_was_revoked_meanwhile() {
    let app = TestApp::start().await;
    let key = app
        .post("/v1/keys", json!({"name": "Follower"}))
        .await
        .expect(201);
    let request = format!(
        "GET /v1/events?wait=25 HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {}\r\n\r\n",
        text(&key["secret"])
    );
    let mut waiting = begin_request(&app.url, request).await;
    app.delete(&format!("/v1/keys/{}", text(&key["id"])))
        .await
        .expect(200);
    app.publish(json!({})).await;
    read_response(&mut waiting)
        .await
        .expect_error(401, "unauthorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_shows_its_delivery_state_at_each_destination() {
    let (app, _healthy, delivered) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    let broken = Receiver::start().await;
    broken.respond(502);
    let retried = app.register(&broken.url).await;
    let event = app.publish(json!({"n": 1})).await;
    app.register(UNUSED_URL).await;
    let done = app.wait_for_state(&event, &delivered, "delivered").await;
    let waiting = app.wait_for_attempts(&event, &retried, 1).await;
    let view = app.get(&format!("/v1/events/{event}")).await.expect(200);
    assert_fields(&view, "id type created_at data reference deliveries");
    assert_eq!(
        (&view["data"], &view["deliveries"]),
        (&json!({"n": 1}), &json!([waiting, done]))
    );

    assert_fields(
        &waiting,
        "webhook_id webhook_deleted url state next_attempt_at attempts",
    );
    assert_eq!(
        (&waiting["state"], &done["next_attempt_at"]),
        (&json!("pending"), &Value::Null)
    );
    let attempt = &waiting["attempts"][0];
    assert_fields(
        attempt,
        "id event_id type is_test url created_at status_code reason duration_ms retry_count response",
    );
    assert_eq!(
        (&attempt["status_code"], &attempt["reason"]),
        (&json!(502), &json!("http_status"))
    );
    assert_eq!(attempt["id"], app.attempt_log(&retried).await[0]["id"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn events_and_attempts_go_after_thirty_days_unless_a_retry_is_due() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "delivered")
        .await;
    receiver.respond(500);
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "failed")
        .await;
    receiver
        .respond_with(|_| async { (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "3600")]) });
    let held = app.publish(json!({})).await;
    app.wait_for_attempts(&held, &webhook, 1).await;
    app.act(&webhook.route("disable")).await.expect(200);
    let neighbour = app.new_account().await;
    let retrying = neighbour.register(&receiver.url).await;
    let retried = neighbour.publish(json!({})).await;
    neighbour.wait_for_attempts(&retried, &retrying, 1).await;
    let keyed = async || {
        let event = json!({"account_id": app.id, "type": "render.failed", "data": {}});
        let request = app
            .operator
            .request(reqwest::Method::POST, "/v1/events")
            .header("idempotency-key", "k");
        text(&send(request.json(&event)).await.expect(202)["id"])
    };
    let first_with_key = keyed().await;
    app.clock.advance(HOUR / 2);
    let younger = app.publish(json!({})).await;

    app.clock.advance(30 * DAY - HOUR / 4);
    assert_eq!(app.attempt_log(&webhook).await, json!([]));
    eventually("the old ones are gone", async || {
        (app.logged_events().await == [&*younger]).then_some(())
    })
    .await;
    app.get(&format!("/v1/events/{held}"))
        .await
        .expect_error(404, "not_found");
    assert_eq!(
        app.act(&webhook.route("replay")).await.expect(200),
        json!({"replayed": 0})
    );
    assert_eq!(app.site.count("deliveries").await, 1);
    assert_ne!(
        keyed().await,
        first_with_key,
        "a key lasts as long as its event"
    );
    assert_eq!(neighbour.logged_events().await, [&*retried]);
    receiver.respond(200);
    neighbour.act(&retrying.route("enable")).await.expect(200);
    eventually("it has arrived, and gone", async || {
        neighbour.logged_events().await.is_empty().then_some(())
    })
    .await;
    assert_eq!(
        receiver
            .received()
            .iter()
            .filter(|request| request.event_id() == retried)
            .count(),
        2
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backlog_of_old_attempts_expires_while_events_flow() {
    let (app, receiver, _) = TestApp::with_receiver(&[]).await;
    let heap =
        "WITH RECURSIVE old (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM old WHERE n < 20000)
                INSERT INTO attempts (seq, webhook, type, duration_ms, retry_count)
                SELECT n, seq, 'render.failed', 1, 0 FROM old, webhooks";
    app.site.sql().await.run(heap).await;
    let mut events = Vec::new();
    let has_gone = async || {
        events.extend(app.publish_many(4).await);
        (app.site.count("attempts WHERE seq <= 20000").await == 0).then_some(())
    };
    eventually("the heap is gone", has_gone).await;
    assert_eq!(receiver.wait_for_events(&events).await.len(), events.len());
}
