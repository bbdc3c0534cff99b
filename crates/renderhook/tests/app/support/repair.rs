//! Sending one event again, and sending everything.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_event_is_resent_at_once_with_the_same_bytes_in_every_state() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    let delivered = app.publish(json!({"n": 1})).await;
    app.wait_for_state(&delivered, &webhook, "delivered").await;
    receiver.respond(503);
    let failed = app.publish(json!({"n": 2})).await;
    for count in 1..=8 {
        app.wait_for_attempts(&failed, &webhook, count).await;
        app.skip(HOUR).await;
    }
    let waiting = app.publish(json!({"n": 3})).await;
    app.wait_for_attempts(&waiting, &webhook, 1).await;
    app.act(&webhook.route("disable")).await.expect(200);
    let never_queued = app.publish(json!({"n": 4})).await;
    let refused = resend(&app, &never_queued, &webhook).await;
    refused.expect_error(409, "webhook_disabled");
    app.act(&webhook.route("enable")).await.expect(200);

    receiver.respond(200);
    for event in [&delivered, &failed, &waiting, &never_queued] {
        let before = receiver.received();
        let queued = resend(&app, event, &webhook).await.expect(202);
        assert_eq!(queued, json!({"event_id": event, "webhook_id": webhook.id}));
        app.wait_for_state(event, &webhook, "delivered").await;
        let sent = &receiver.received()[before.len()..];
        assert_eq!(sent.len(), 1);
        sent[0].assert_signed_by(&[&webhook.secret]);
        assert_eq!(&sent[0].event_id(), event);
        let mut earlier = before.iter().filter(|it| &it.event_id() == event);
        assert!(earlier.all(|it| it.body == sent[0].body));
    }
    let foreign = app.new_account().await.register(&receiver.url).await;
    let refused = resend(&app, &delivered, &foreign).await;
    refused.expect_error(404, "not_found");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resend_goes_before_a_backlog_that_is_waiting_out_a_retry_after() {
    let (app, receiver, webhook) = TestApp::with_receiver(&DEFAULT_PACE).await;
    receiver.respond_with(|_| async {
        let status = axum::http::StatusCode::TOO_MANY_REQUESTS;
        (status, [("retry-after", "600")])
    });
    let first = app.publish(json!({})).await;
    app.wait_for_attempts(&first, &webhook, 1).await;
    let backlog = app.publish_many(40).await;
    let next_at = app.delivery(&backlog[20], &webhook).await["next_attempt_at"].take();
    assert!(app.clock.now().until(instant(&next_at)) > 5 * MINUTE);
    receiver.respond(200);
    resend(&app, &backlog[20], &webhook).await.expect(202);
    app.wait_for_state(&backlog[20], &webhook, "delivered")
        .await;
    assert_eq!(receiver.received().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resend_that_is_refused_is_one_attempt() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    receiver.respond(422);
    let event = app.publish(json!({})).await;
    for attempts in 1..=8 {
        app.wait_for_attempts(&event, &webhook, attempts).await;
        assert_eq!(receiver.received().len(), attempts);
        resend(&app, &event, &webhook).await.expect(202);
    }
}

async fn fail_until_disabled(app: &TestApp, webhook: &TestWebhook) {
    eventually("it is disabled", async || {
        app.skip(HOUR).await;
        let status = app.get(&webhook.path).await.expect(200)["status"].take();
        (status == "disabled").then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn repair_sends_everything_from_every_period_of_being_disabled_and_nothing_else() {
    let app = TestApp::with(&[HOURLY_RETRIES]).await;
    let receiver = Receiver::start().await;
    app.publish(json!({"is": "older than the destination"}))
        .await;
    let webhook = app.register(&receiver.url).await;
    let delivered = app.publish(json!({})).await;
    app.wait_for_state(&delivered, &webhook, "delivered").await;
    receiver.respond(503);
    let mut events = app.publish_many(20).await;
    fail_until_disabled(&app, &webhook).await;
    events.extend(app.publish_many(30).await);
    app.act(&webhook.route("enable")).await.expect(200);
    events.extend(app.publish_many(10).await);
    fail_until_disabled(&app, &webhook).await;
    events.extend(app.publish_many(4).await);

    receiver.respond(200);
    let before = receiver.received().len();
    let repair = webhook.route("repair");
    assert_eq!(app.act(&repair).await.expect(200), json!({"queued": 64}));
    for event in &events {
        app.wait_for_state(event, &webhook, "delivered").await;
    }
    assert_eq!(receiver.received().len(), before + 64);
    assert_eq!(
        app.get(&webhook.path).await.expect(200)["status"],
        "enabled"
    );
    assert_eq!(app.act(&repair).await.expect(200), json!({"queued": 0}));
    assert_eq!(app.site.count("skipped_ranges").await, 0);
    let unknown = app.post(&repair, json!({"since": "2000-01-01T00:00:00Z"}));
    unknown.await.expect_invalid("since", "unknown field");
}

#[tokio::test(flavor = "multi_thread")]
async fn repair_sends_now_what_waits_for_a_retry_even_one_that_is_in_flight() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    receiver.respond(503);
    let in_flight = app.publish(json!({})).await;
    app.wait_for_attempts(&in_flight, &webhook, 1).await;
    app.clock.advance(30 * MINUTE);
    let waiting = app.publish(json!({})).await;
    app.wait_for_attempts(&waiting, &webhook, 1).await;
    let gate = receiver.hold(503);
    app.skip(31 * MINUTE).await;
    receiver.wait_for(3).await;

    receiver.respond(200);
    let repaired = app.act(&webhook.route("repair")).await.expect(200);
    assert_eq!(repaired, json!({"queued": 2}));
    drop(gate);
    for event in [&waiting, &in_flight] {
        app.wait_for_state(event, &webhook, "delivered").await;
    }
}
