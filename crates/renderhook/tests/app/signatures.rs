//! What a delivery carries, and how its secrets rotate.

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn each_destination_gets_the_same_bytes_under_its_own_signature() {
    let (app, first, webhook) = TestApp::with_receiver(&[]).await;
    let second = Receiver::start().await;
    app.resolver.set("receiver.test", &["127.0.0.1"]);
    let other = app
        .register(&format!(
            "https://receiver.test:{}/in?a=1&b=%20#part",
            second.port
        ))
        .await;
    let accepted = app
        .publish_as("render.failed", json!({"to": "Zoë"}))
        .await
        .expect(202);
    let one = first.wait_for(1).await.remove(0);
    let two = second.wait_for(1).await.remove(0);

    let body = json!({"id": accepted["id"], "type": "render.failed", "created_at": accepted["created_at"], "data": {"to": "Zoë"}});
    assert_eq!((one.json(), &one.body), (body, &two.body));
    one.assert_signed_by(&[&webhook.secret]);
    two.assert_signed_by(&[&other.secret]);
    assert_eq!(
        (&*two.path, two.header("host")),
        ("/in?a=1&b=%20", &*format!("receiver.test:{}", second.port))
    );
    assert_eq!(one.header("content-type"), "application/json");
    assert!(one.header("user-agent").starts_with("Renderhook/"));
    assert!(
        app.clock.now().unix_seconds() - one.header("webhook-timestamp").parse::<u64>().unwrap()
            < 60
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_keeps_the_body_and_is_signed_afresh_with_the_secrets_of_its_time() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    receiver.respond(500);
    app.wait_for_attempts(&app.publish(json!({})).await, &webhook, 1)
        .await;
    let secret = text(&app.act(&webhook.route("rotate")).await.expect(200)["secret"]);
    app.skip(HOUR).await;
    let attempts = receiver.wait_for(2).await;
    let timestamp =
        |attempt: &Received| attempt.header("webhook-timestamp").parse::<u64>().unwrap();
    assert_eq!(attempts[0].body, attempts[1].body);
    assert!(timestamp(&attempts[1]) >= timestamp(&attempts[0]) + 3600);
    attempts[1].assert_signed_by(&[&secret, &webhook.secret]);
}

async fn next_delivery(app: &TestApp, receiver: &Receiver) -> Received {
    receiver
        .wait_for_events(&[app.publish(json!({})).await])
        .await
        .pop()
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_previous_secret_signs_second_for_twenty_four_hours() {
    let (mut app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    next_delivery(&app, &receiver)
        .await
        .assert_signed_by(&[&webhook.secret]);
    let rotated = app.act(&webhook.route("rotate")).await.expect(200);
    let secret = text(&rotated["secret"]);
    assert_hex(&rotated["secret"], "thirds_whsec_", 64);
    assert!(secret != webhook.secret && secret.starts_with(&text(&rotated["display_prefix"])));
    let left = app
        .clock
        .now()
        .until(instant(&rotated["previous_secret_expires_at"]));
    assert!((DAY - MINUTE..=DAY).contains(&left), "{left:?}");
    next_delivery(&app, &receiver)
        .await
        .assert_signed_by(&[&secret, &webhook.secret]);

    app.clock.advance(DAY - 5 * MINUTE);
    app.restart(&[]).await;
    next_delivery(&app, &receiver)
        .await
        .assert_signed_by(&[&secret, &webhook.secret]);
    app.clock.advance(5 * MINUTE);
    next_delivery(&app, &receiver)
        .await
        .assert_signed_by(&[&secret]);
    assert_eq!(
        app.get(&webhook.path).await.expect(200)["previous_secret_expires_at"],
        Value::Null
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_last_two_secrets_ever_sign() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    let second = text(&app.act(&webhook.route("rotate")).await.expect(200)["secret"]);
    app.clock.advance(20 * HOUR);
    let third = text(&app.act(&webhook.route("rotate")).await.expect(200)["secret"]);
    next_delivery(&app, &receiver)
        .await
        .assert_signed_by(&[&third, &second]);
    app.clock.advance(20 * HOUR);
    next_delivery(&app, &receiver)
        .await
        .assert_signed_by(&[&third, &second]);
}
