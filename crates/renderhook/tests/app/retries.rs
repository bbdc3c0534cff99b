//! Eight attempts, the log of them, fifty failures, replay and recover.

use std::time::Duration;

use axum::http::StatusCode;

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_event_gets_eight_attempts_and_eight_more_for_each_replay() {
    let (mut app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    assert_eq!(
        app.get(&webhook.route("deliveries")).await.expect(200),
        json!({"data": []})
    );
    receiver.respond(403);
    let event = app.publish(json!({})).await;
    assert_eq!(
        app.wait_for_state(&event, &webhook, "failed").await["next_attempt_at"],
        Value::Null
    );
    let log = app.attempt_log(&webhook).await;
    assert_eq!(column(&log, "retry_count"), json!([7, 6, 5, 4, 3, 2, 1, 0]));
    assert_eq!(
        (column(&log, "status_code"), column(&log, "is_test")),
        (json!(vec![403; 8]), json!(vec![false; 8]))
    );

    // Neither time, a restart nor an enable revives it.
    app.clock.advance(2 * DAY);
    app.restart(&[]).await;
    app.act(&webhook.route("enable")).await.expect(200);
    assert_eq!(
        app.act(&webhook.route("replay")).await.expect(200),
        json!({"replayed": 1})
    );
    app.wait_for_state(&event, &webhook, "failed").await;
    assert_eq!(receiver.received().len(), 16);

    receiver.respond(200);
    assert_eq!(
        app.act(&webhook.route("replay")).await.expect(200),
        json!({"replayed": 1})
    );
    app.wait_for_state(&event, &webhook, "delivered").await;
    assert_eq!(
        app.act(&webhook.route("replay")).await.expect(200),
        json!({"replayed": 0})
    );
    assert_eq!(app.attempt_log(&webhook).await[0]["retry_count"], 0);
    assert_eq!(app.get(&webhook.path).await.expect(200)["failure_count"], 0);
    let attempts = receiver.received();
    assert!(
        attempts.len() == 17
            && attempts
                .iter()
                .all(|attempt| attempt.body == attempts[0].body)
    );
    attempts[16].assert_signed_by(&[&webhook.secret]);
}

/// The wait that follows the delivery's last attempt is `expected`, or up to a tenth less.
#[track_caller]
fn assert_wait(delivery: &Value, expected: Duration) {
    let last = delivery["attempts"].as_array().unwrap().last().unwrap();
    let wait = instant(&last["created_at"]).until(instant(&delivery["next_attempt_at"]));
    // An attempt is stamped when it is stored, a moment after its wait began.
    let shortest = expected.mul_f64(0.9) - Duration::from_secs(5);
    let longest = expected + Duration::from_secs(1);
    assert!(
        (shortest..=longest).contains(&wait),
        "{wait:?} for {expected:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_default_waits_grow_to_eight_hours_and_span_about_a_day() {
    let (app, receiver, webhook) = TestApp::with_receiver(&["--retry-schedule="]).await;
    receiver.respond(500);
    let event = app.publish(json!({})).await;
    let waits = [
        MINUTE / 6,
        2 * MINUTE,
        30 * MINUTE,
        3 * HOUR,
        5 * HOUR,
        7 * HOUR,
        8 * HOUR,
    ];
    for (attempts, wait) in (1..).zip(waits) {
        assert_wait(
            &app.wait_for_attempts(&event, &webhook, attempts).await,
            wait,
        );
        assert_eq!(receiver.received().len(), attempts);
        app.skip(wait).await;
    }
    app.wait_for_state(&event, &webhook, "failed").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn retry_after_on_a_429_or_503_lengthens_a_wait_up_to_eight_hours() {
    let app = TestApp::with(&[HOURLY_RETRIES]).await;
    let receiver = Receiver::start().await;
    for (status, header, wait) in [
        (429, "7200", 2 * HOUR),
        (503, "7200", 2 * HOUR),
        (503, "999999", 8 * HOUR),
        (429, "Fri, 01 Jan 2100 00:00:00 GMT", 8 * HOUR),
        (429, "Thursday, 01-Jan-60 00:00:00 GMT", 8 * HOUR),
        (503, "Fri Jan  1 00:00:00 2100", 8 * HOUR),
        (429, "1", HOUR),
        (429, "soon", HOUR),
        (500, "7200", HOUR),
    ] {
        receiver.respond_with(move |_| async move {
            (
                StatusCode::from_u16(status).unwrap(),
                [("retry-after", header)],
            )
        });
        let account = app.new_account().await;
        let webhook = account.register(&receiver.url).await;
        assert_wait(
            &account
                .wait_for_attempts(&account.publish(json!({})).await, &webhook, 1)
                .await,
            wait,
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_failures_in_a_row_disable_until_an_enable_and_a_replay_bring_everything() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    receiver.respond(500);
    let mut events = Vec::new();
    for _ in 0..6 {
        events.push(app.publish(json!({})).await);
        app.wait_for_state(events.last().unwrap(), &webhook, "failed")
            .await;
    }
    let before = app.get(&webhook.path).await.expect(200);
    assert_eq!(
        (&before["status"], &before["failure_count"]),
        (&json!("enabled"), &json!(48))
    );
    events.push(app.publish(json!({})).await);
    let after = app
        .wait_for_field(&webhook, "status", json!("disabled"))
        .await;
    assert_eq!(
        (&after["disabled_reason"], &after["failure_count"]),
        (&json!("delivery_failure"), &json!(50))
    );
    assert_eq!(app.delivery(&events[6], &webhook).await["state"], "held");
    assert_eq!(
        app.delivery(&app.publish(json!({})).await, &webhook).await,
        Value::Null
    );
    assert_eq!(receiver.received().len(), 50);

    receiver.respond(200);
    let enabled = app.act(&webhook.route("enable")).await.expect(200);
    assert_eq!(
        (&enabled["disabled_reason"], &enabled["failure_count"]),
        (&Value::Null, &json!(0))
    );
    assert_eq!(
        app.act(&webhook.route("replay")).await.expect(200),
        json!({"replayed": 6})
    );
    for event in &events {
        app.wait_for_state(event, &webhook, "delivered").await;
    }
    assert_eq!(receiver.received().len(), 57);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_is_the_newest_twenty_attempts_and_no_response_is_stored() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    for status in 200..225 {
        receiver.respond_with(move |_| async move {
            (StatusCode::from_u16(status).unwrap(), "private response")
        });
        let event = text(
            &app.publish_as("render.cancelled", json!({}))
                .await
                .expect(202)["id"],
        );
        app.wait_for_state(&event, &webhook, "delivered").await;
    }
    let page = app.get(&webhook.route("deliveries")).await.expect(200);
    assert_fields(&page, "data");
    assert_eq!(
        column(&page["data"], "status_code"),
        (205..225).rev().collect::<Value>()
    );
    let entries = page["data"].as_array().unwrap();
    assert!(entries.is_sorted_by(
        |a, b| instant(&a["created_at"]) >= instant(&b["created_at"]) && a["id"] != b["id"]
    ));
    assert_fields(
        &entries[0],
        "id event created_at status_code is_test retry_count",
    );
    assert_hex(&entries[0]["id"], "wa_", 32);
    assert_eq!(entries[0]["event"], "render.cancelled");
    assert_eq!(
        app.get(&webhook.path).await.expect(200)["last_delivery_at"],
        entries[0]["created_at"]
    );
    assert!(!app.site.holds("private response").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn recover_queues_what_was_neither_received_nor_is_waiting() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    app.patch(&webhook.path, json!({"events": ["render.succeeded"]}))
        .await
        .expect(200);
    app.act(&webhook.route("disable")).await.expect(200);
    let too_early = app.publish(json!({})).await;
    app.clock.advance(MINUTE);
    let first_missed = app
        .publish_as("render.succeeded", json!({}))
        .await
        .expect(202);
    let missed = app.publish_many(250).await;
    app.publish_as("render.failed", json!({})).await.expect(202);
    app.new_account().await.publish(json!({})).await;
    app.act(&webhook.route("enable")).await.expect(200);
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "delivered")
        .await;
    receiver.respond(500);
    let failed = app.publish(json!({})).await;
    app.wait_for_state(&failed, &webhook, "failed").await;
    receiver.respond_with(|_| async { (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3600")]) });
    app.wait_for_attempts(&app.publish(json!({})).await, &webhook, 1)
        .await;

    receiver.respond(200);
    let recover = webhook.route("recover");
    let since = json!({"since": first_missed["created_at"]});
    assert_eq!(
        app.post(&recover, since.clone()).await.expect(200),
        json!({"recovered": 252})
    );
    assert_eq!(
        app.post(&recover, since).await.expect(200),
        json!({"recovered": 0})
    );
    app.wait_for_state(&failed, &webhook, "delivered").await;
    receiver.wait_for_events(&missed).await;
    assert_eq!(
        receiver
            .wait_for_events(&[text(&first_missed["id"])])
            .await
            .len(),
        1 + 8 + 1 + 252
    );
    assert_eq!(app.delivery(&too_early, &webhook).await, Value::Null);

    app.post(&recover, json!({}))
        .await
        .expect_invalid("since", "missing field");
    app.post(&recover, json!({"since": "yesterday"}))
        .await
        .expect_invalid("since", "invalid value");
    assert_eq!(
        app.post(&recover, json!({"since": "9999-01-01T00:00:00Z"}))
            .await
            .expect(200)["recovered"],
        0
    );
    assert_eq!(
        app.post(&recover, json!({"since": "0001-01-01T00:00:00+02:00"}))
            .await
            .expect(200)["recovered"],
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn recover_finds_a_few_missed_events_among_thousands_of_other_types() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    app.act(&webhook.route("disable")).await.expect(200);
    let mut missed = Vec::new();
    // The second type is a part of the names that the destination takes.
    for (kind, count) in [("other", 11_000), ("render", 450), ("other", 199)] {
        missed.push(app.publish(json!({})).await);
        app.clock.advance(MINUTE);
        let fill = format!(
            "WITH RECURSIVE n (i) AS (SELECT 1000 UNION ALL SELECT i + 1000 FROM n WHERE i < {count}000)
             INSERT INTO events (seq, salt, account, type, body)
             SELECT seq + i, salt, account, '{kind}', body FROM n, events WHERE seq = (SELECT max(seq) FROM events)"
        );
        app.site.sql().await.run(&fill).await;
    }
    missed.push(app.publish(json!({})).await);
    app.act(&webhook.route("enable")).await.expect(200);

    let recovered = app
        .post(
            &webhook.route("recover"),
            json!({"since": "2000-01-01T00:00:00Z"}),
        )
        .await
        .expect(200);
    assert_eq!(recovered, json!({"recovered": 4}));
    receiver.wait_for_events(&missed).await;
    assert_eq!(
        column(
            &app.get("/v1/events?type=render.succeeded")
                .await
                .expect(200)["data"],
            "id"
        ),
        json!(missed)
    );
}
