//! `POST /v1/webhooks/{id}/test`

use std::time::Duration;

use reqwest::Method;

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_test_is_a_signed_sample_that_is_logged_and_is_no_event() {
    let (app, receiver, webhook) =
        TestApp::with_receiver(&["--public-url=https://public.test"]).await;
    app.patch(&webhook.path, json!({"events": ["render.failed"]}))
        .await
        .expect(200);
    let request = app
        .request(Method::POST, &webhook.route("test"))
        .header("host", "forged.test");
    assert_eq!(
        send(request).await.expect(200),
        json!({"status_code": 204, "delivered": true})
    );

    let sample = receiver.received().remove(0);
    sample.assert_signed_by(&[&webhook.secret]);
    let body = sample.json();
    let job = format!("pdf_{:032}", 0);
    assert_fields(&body, "id type created_at data");
    assert_hex(&body["id"], "evt_", 32);
    let job = json!({"id": job, "state": "succeeded", "output": "pdf", "url": format!("https://public.test/v1/pdf/{job}")});
    assert_eq!(
        (&body["type"], &body["data"]),
        (&json!("render.succeeded"), &json!({"job": job}))
    );

    let log = app.attempt_log(&webhook).await;
    let id = &log[0]["id"];
    let created_at = &log[0]["created_at"];
    let entry = json!({"id": id, "event": "render.succeeded", "created_at": created_at, "status_code": 204, "is_test": true, "retry_count": 0});
    assert_eq!(log, json!([entry]));
    assert_eq!(
        &app.get(&webhook.path).await.expect(200)["last_delivery_at"],
        created_at
    );
    assert!(app.logged_events().await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_test_is_neither_retried_nor_replayed_and_no_test_moves_the_failure_count() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    receiver.respond(500);
    assert_eq!(
        app.act(&webhook.route("test")).await.expect(200),
        json!({"status_code": 500, "delivered": false})
    );
    assert_eq!(
        app.act(&webhook.route("replay")).await.expect(200),
        json!({"replayed": 0})
    );
    // Eight attempts at another event leave ample time for a retry of the test.
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "failed")
        .await;
    assert_eq!(receiver.received().len(), 9);

    receiver.respond(200);
    app.clock.advance(MINUTE);
    assert_eq!(
        app.act(&webhook.route("test")).await.expect(200)["delivered"],
        true
    );
    assert_eq!(app.get(&webhook.path).await.expect(200)["failure_count"], 8);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disabled_destination_can_be_tested_and_stays_disabled() {
    let (app, _receiver, webhook) = TestApp::with_receiver(&[]).await;
    app.act(&webhook.route("disable")).await.expect(200);
    assert_eq!(
        app.act(&webhook.route("test")).await.expect(200)["delivered"],
        true
    );
    assert_eq!(
        app.get(&webhook.path).await.expect(200)["status"],
        "disabled"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_test_waits_at_a_time_and_one_finishes_a_minute() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    let gate = receiver.hold(200);
    let test = webhook.route("test");
    let (first, ()) = tokio::join!(app.act(&test), async {
        receiver.wait_for(1).await;
        assert_eq!(
            app.act(&test).await.expect(202),
            json!({"status_code": null, "delivered": false})
        );
        drop(gate);
    });
    assert_eq!(
        first.expect(200),
        json!({"status_code": 200, "delivered": true})
    );

    app.clock.advance(Duration::from_secs(20));
    let refused = app.act(&test).await;
    let seconds: u64 = refused.header("retry-after").parse().unwrap();
    assert_eq!(
        refused.expect_error(429, "rate_limited")["retry"],
        json!({"retry_after_seconds": seconds})
    );
    assert!((1..=40).contains(&seconds), "{seconds}");
    assert_eq!(receiver.received().len(), 1);
    app.act(&app.register(&receiver.url).await.route("test"))
        .await
        .expect(200);
    app.clock.advance(Duration::from_secs(seconds));
    app.act(&test).await.expect(200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_a_crash_cut_off_is_sent_again_with_its_id() {
    let site = Site::new().await;
    let receiver = Receiver::start().await;
    let mut server = ServerProcess::start(&site, &[]).await;
    let account = server.new_account().await;
    let webhook = account.register(&receiver.url).await;
    let gate = receiver.hold(200);
    let _call = tokio::join!(
        account.request(Method::POST, &webhook.route("test")).send(),
        async {
            receiver.wait_for(1).await;
            server.kill().await;
        }
    );
    drop(gate);
    let _server = ServerProcess::start(&site, &[]).await;
    let attempts = receiver.wait_for(2).await;
    assert_eq!(attempts[0].body, attempts[1].body);
}
