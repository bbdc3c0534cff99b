//! A clock that is wrong for a while, and a server that was off for a long time.

use renderhook_model::Time;
use reqwest::Method;

use crate::{harness::*, oauth::Flow};

/// Two events, and a job with its file.
async fn app_with_history() -> (TestApp, Vec<String>, String) {
    let (app, _receiver, webhook) = TestApp::with_receiver(&[]).await;
    let delivered = app.publish(json!({})).await;
    app.wait_for_state(&delivered, &webhook, "delivered").await;
    // Its receiver is about to go, and an event that is still being retried does not expire.
    app.delete(&webhook.path).await.expect(204);
    let job = app.post("/v1/pdf", json!({"html": "x"})).await.expect(200);
    let events = app.logged_events().await;
    (app, events, format!("/v1/pdf/{}", text(&job["id"])))
}

async fn restart_at(app: &mut TestApp, now: Time) {
    app.stop().await;
    app.clock.set(now);
    app.restart(&[]).await;
}

/// Maintenance has been through a whole round once it has removed two of these, one after the other.
pub async fn wait_for_expiry(app: &TestApp) {
    for _ in 0..2 {
        let mut sql = app.site.sql().await;
        sql.run("INSERT INTO events (seq, salt, account, type, body) SELECT 5, 0, account, type, body FROM events LIMIT 1").await;
        sql.run("INSERT INTO files (name, remove_at) VALUES ('none', 0)")
            .await;
        eventually("maintenance has run", async || {
            let left = app.site.count("events WHERE seq = 5").await
                + app.site.count("files WHERE name = 'none'").await;
            (left == 0).then_some(())
        })
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_start_with_the_clock_40_days_ahead_loses_nothing_and_later_times_are_right() {
    let (mut app, mut events, job) = app_with_history().await;
    let metered = json!({"monthly_credits": 5});
    app.operator
        .patch(&format!("/v1/accounts/{}", app.id), metered)
        .await
        .expect(200);
    let receiver = Receiver::start().await;
    let webhook = app.register(&receiver.url).await;
    let right = app.clock.now();

    app.stop().await;
    app.clock.set(right + 40 * DAY);
    app.restart(&[HOURLY_RETRIES]).await;
    receiver.respond(500);
    let misdated = app.publish(json!({})).await;
    app.wait_for_attempts(&misdated, &webhook, 1).await;
    wait_for_expiry(&app).await;
    let cursor = app.get("/v1/events").await.expect(200)["next_cursor"].take();

    receiver.respond(200);
    restart_at(&mut app, right + MINUTE).await;
    // Its retry was due in 40 days.
    app.wait_for_state(&misdated, &webhook, "delivered").await;
    events.push(misdated);
    assert_eq!(app.logged_events().await, events);
    let file = app.get(&job).await.expect(200)["download"]["url"].take();
    let file = reqwest::get(format!("{}{}", app.url, text(&file)))
        .await
        .unwrap();
    assert_eq!(file.status(), 200);

    let since = app.clock.now();
    let event = app.publish_as("render.failed", json!({})).await.expect(202);
    let attempt = app
        .wait_for_attempts(&text(&event["id"]), &webhook, 1)
        .await["attempts"][0]
        .take();
    for query in [
        format!("cursor={}", text(&cursor)),
        format!("since={since}"),
    ] {
        let page = app.get(&format!("/v1/events?{query}")).await.expect(200);
        assert_eq!(column(&page["data"], "id"), json!([event["id"]]), "{query}");
    }
    let new_job = app.post("/v1/pdf", json!({"html": "x"})).await.expect(200);
    let key = app
        .post("/v1/keys", json!({"name": "New"}))
        .await
        .expect(201);
    for made in [&event, &attempt, &new_job, &key] {
        assert!(
            (right..right + HOUR).contains(&instant(&made["created_at"])),
            "{made}"
        );
    }
    let destination = app.get(&webhook.path).await.expect(200);
    assert!((right..right + HOUR).contains(&instant(&destination["last_delivery_at"])));
    assert_eq!(app.get("/v1/me").await.expect(200)["credits"]["used"], 1);

    // Their keys are 40 days ahead, and still they expire on time.
    app.restart(&[]).await;
    app.clock.advance(30 * DAY + HOUR);
    eventually("all have expired", async || {
        (app.site.count("events").await == 0).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clock_that_was_ahead_prolongs_no_credential_and_silences_no_alert() {
    let (mut app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    let right = app.clock.now();
    restart_at(&mut app, right + 40 * DAY).await;
    Flow::of(&app).await.connect().await;
    app.operator.link_token(&app.id, json!({})).await;
    app.link_session(json!({"session_seconds": 60})).await;
    let rotation = app.request(Method::POST, &webhook.route("rotate"));
    send(rotation.header("idempotency-key", "once"))
        .await
        .expect(200);
    receiver.respond(502);
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "failed")
        .await;
    // The link, the short session and the access token run out before the clock is corrected.
    app.clock.advance(2 * HOUR);

    let now = right + 2 * HOUR;
    restart_at(&mut app, now).await;
    let mut too_late = Vec::new();
    for (table, column, lifetime) in [
        ("api_keys", "last_used_at", MINUTE),
        ("idempotent_requests", "created_at", MINUTE),
        ("oauth_grants", "access_expires_at", MINUTE),
        ("oauth_grants", "expires_at", 30 * DAY),
        ("sessions", "expires_at", 7 * DAY),
        ("sign_in_links", "expires_at", MINUTE),
        ("webhooks", "exhausted_at", MINUTE),
        ("webhooks", "failing_at", MINUTE),
    ] {
        let late = format!("{table} WHERE {column} > {}", (now + lifetime).0);
        if app.site.count(&late).await > 0 {
            too_late.push(format!("{table}.{column}"));
        }
    }
    assert_eq!(too_late, [""; 0]);
    // The dashboard's session and the grant have most of their time left.
    for (table, left) in [("sessions", 6 * DAY), ("oauth_grants", 29 * DAY)] {
        let live = format!("{table} WHERE expires_at > {}", (now + left).0);
        assert_eq!(app.site.count(&live).await, 1, "{table}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_start_in_1970_expires_nothing_that_was_written_then() {
    let mut app = TestApp::start().await;
    app.publish(json!({})).await;
    let receiver = Receiver::start().await;
    let webhook = app.register(&receiver.url).await;
    let rotated = app.act(&webhook.route("rotate")).await.expect(200);
    let right = app.clock.now();
    restart_at(&mut app, Time(0) + DAY).await;
    app.publish(json!({})).await;
    let job = app.post("/v1/pdf", json!({"html": "x"})).await.expect(200);
    let events = app.logged_events().await;
    assert_eq!(events.len(), 3);

    restart_at(&mut app, right).await;
    wait_for_expiry(&app).await;
    assert_eq!(app.logged_events().await, events);
    let job = app
        .get(&format!("/v1/pdf/{}", text(&job["id"])))
        .await
        .expect(200);
    let file = reqwest::get(format!("{}{}", app.url, text(&job["download"]["url"])));
    assert_eq!(file.await.unwrap().status(), 200);
    let event = [app.publish(json!({})).await];
    let request = receiver.wait_for_events(&event).await.pop().unwrap();
    request.assert_signed_by(&[&text(&rotated["secret"]), &webhook.secret]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_was_off_for_40_days_works_at_once_and_expires_a_day_later() {
    let (mut app, events, _) = app_with_history().await;
    let later = app.clock.now() + 40 * DAY;
    restart_at(&mut app, later).await;
    let event = app.publish_as("render.failed", json!({})).await.expect(202);
    assert!(instant(&event["created_at"]).until(later) < MINUTE);
    wait_for_expiry(&app).await;
    assert_eq!(app.logged_events().await.len(), events.len() + 1);

    app.clock.advance(DAY);
    eventually("the old events and the file have expired", async || {
        let is_done =
            app.logged_events().await == [text(&event["id"])] && app.site.count("files").await == 0;
        is_done.then_some(())
    })
    .await;
}
