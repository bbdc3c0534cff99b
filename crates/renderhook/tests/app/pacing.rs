//! How hard a destination is pressed, and that one destination's trouble stays its own.

use std::time::Duration;

use axum::http::StatusCode;
use futures_util::{StreamExt, stream};

use crate::harness::*;

const DEFAULT_PACE: [&str; 2] = ["--retry-schedule=", "--probe-pause="];

#[tokio::test(flavor = "multi_thread")]
async fn a_destination_starts_with_a_few_attempts_and_earns_up_to_thirty_two() {
    let (app, receiver, _) = TestApp::with_receiver(&[]).await;
    let gate = receiver.hold(200);
    let events = app.publish_many(100).await;
    let in_flight = receiver.wait_for(2).await.len();
    assert!(in_flight <= 8, "{in_flight}");
    drop(gate);
    let before = receiver.wait_for_events(&events).await.len();

    let gate = receiver.hold(200);
    let events = app.publish_many(100).await;
    assert_eq!(receiver.wait_for(before + 32).await.len(), before + 32);
    drop(gate);
    let events = [events, app.publish_many(300).await].concat();
    let received = receiver.wait_for_events(&events).await;
    assert_eq!(received.len(), 500);
    assert!(
        received.iter().all(|request| request.connection < 32),
        "connections stay within the cap"
    );
}

/// How long it is until the destination may next be tried, going by an event that is due.
async fn pause_left(app: &TestApp, webhook: &TestWebhook) -> Duration {
    let delivery = app.delivery(&app.publish(json!({})).await, webhook).await;
    app.clock.now().until(instant(&delivery["next_attempt_at"]))
}

/// Lets every probe fail until the pause is over `length`. Returns the time that this skipped.
async fn fail_until_paused_for(app: &TestApp, webhook: &TestWebhook, length: Duration) -> Duration {
    let mut skipped = Duration::ZERO;
    loop {
        let pause = eventually("it is paused", async || {
            Some(pause_left(app, webhook).await).filter(|left| !left.is_zero())
        })
        .await;
        assert!(pause <= 15 * MINUTE, "{pause:?}");
        if pause > length {
            return skipped;
        }
        app.skip(pause + Duration::from_millis(1)).await;
        skipped += pause;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_hour_of_outage_at_full_speed_disables_nothing_and_loses_nothing() {
    let (app, receiver, webhook) = TestApp::with_receiver(&DEFAULT_PACE).await;
    receiver.wait_for_events(&app.publish_many(50).await).await;
    let gate = receiver.hold(503);
    app.publish_many(200).await;
    receiver.wait_for(50 + 32).await;
    drop(gate);
    let mut outage = fail_until_paused_for(&app, &webhook, 14 * MINUTE).await;
    while outage < HOUR {
        app.skip(15 * MINUTE).await;
        outage += 15 * MINUTE + fail_until_paused_for(&app, &webhook, 14 * MINUTE).await;
    }
    let after = app.get(&webhook.path).await.expect(200);
    assert_eq!(
        (&after["status"], &after["failure_count"]),
        (&json!("enabled"), &json!(receiver.received().len() - 50))
    );

    receiver.answer(200);
    app.skip(HOUR).await;
    eventually("all have arrived", async || {
        (app.site.count("deliveries").await == 0).then_some(())
    })
    .await;
    receiver.wait_for_events(&app.logged_events().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_fifth_failure_starts_a_pause_of_a_second_that_doubles_up_to_the_flag() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[
        "--retry-schedule=1ms,1ms,1ms,1ms,1ms,1ms,1ms",
        "--probe-pause=3s",
    ])
    .await;
    receiver.answer(500);
    let attempts = app
        .wait_for_attempts(&app.publish(json!({})).await, &webhook, 8)
        .await["attempts"]
        .take();
    // An attempt is stamped when it is stored, which can only add to the gap that ends with it.
    let since_fourth = |index: usize| {
        instant(&attempts[3]["created_at"]).until(instant(&attempts[index]["created_at"]))
    };
    for (index, seconds) in [(5, 1), (6, 1 + 2), (7, 1 + 2 + 3)] {
        assert!(
            since_fourth(index) >= Duration::from_secs(seconds),
            "{attempts}"
        );
    }
    assert!(pause_left(&app, &webhook).await <= Duration::from_secs(3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pause_outlives_a_restart_and_each_sign_of_repair_ends_it() {
    let (mut app, receiver, webhook) = TestApp::with_receiver(&DEFAULT_PACE).await;
    for repair in ["test", "enable", "replay", "recover", "patch"] {
        receiver.answer(500);
        app.publish_many(8).await;
        fail_until_paused_for(&app, &webhook, 4 * MINUTE).await;
        receiver.answer(200);
        if repair == "test" {
            app.restart(&DEFAULT_PACE).await;
        }
        let waiting = app.publish(json!({})).await;
        assert!(pause_left(&app, &webhook).await > 2 * MINUTE);
        assert_eq!(
            app.delivery(&waiting, &webhook).await["attempts"],
            json!([]),
            "waiting costs no attempt"
        );
        let answer = match repair {
            "patch" => app.patch(&webhook.path, json!({"url": receiver.url})).await,
            "recover" => {
                app.post(
                    &webhook.route(repair),
                    json!({"since": "2000-01-01T00:00:00Z"}),
                )
                .await
            }
            _ => app.act(&webhook.route(repair)).await,
        };
        answer.expect(200);
        app.wait_for_state(&waiting, &webhook, "delivered").await;
        app.skip(DAY).await;
        eventually("all have arrived", async || {
            (app.site.count("deliveries").await == 0).then_some(())
        })
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_that_is_always_refused_holds_up_no_other() {
    let (app, receiver, webhook) =
        TestApp::with_receiver(&[HOURLY_RETRIES, "--probe-pause="]).await;
    receiver.answer_with(|request| async move {
        if request.json()["data"]["poison"] == true {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::OK
        }
    });
    let poison = app.publish(json!({"poison": true})).await;
    for attempts in 1..=8 {
        app.wait_for_attempts(&poison, &webhook, attempts).await;
        receiver.wait_for_events(&app.publish_many(20).await).await;
        app.wait_for_field(&webhook, "failure_count", json!(0))
            .await;
        app.skip(HOUR).await;
    }
    assert_eq!(receiver.received().len(), 8 + 8 * 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_hung_receivers_do_not_hold_up_a_healthy_one() {
    allow_many_sockets();
    let (app, healthy, _) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    let hung = RawReceiver::silent().await;
    let crowd = stream::iter(0..100).map(async |_| {
        let account = app.new_account().await;
        for _ in 0..10 {
            account.register(&hung.url).await;
        }
        account
    });
    // Behind these 10,000 deliveries, at ten seconds each, a shared queue would take minutes.
    for account in crowd.buffered(8).collect::<Vec<_>>().await {
        account.publish_many(10).await;
    }
    eventually("a thousand hang", async || {
        (*hung.connections.borrow() >= 1000).then_some(())
    })
    .await;
    assert_eq!(
        healthy
            .wait_for_events(&app.publish_many(100).await)
            .await
            .len(),
        100
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lane_that_panics_starts_again_by_itself() {
    let (app, receiver) = (TestApp::start().await, Receiver::start().await);
    app.resolver.set("receiver.test", &["127.0.0.1"]);
    app.register(&format!("https://receiver.test:{}/", receiver.port))
        .await;
    app.resolver.panic_once();
    let events = [app.publish(json!({})).await];
    // Sooner than the search for forgotten work, which runs once a minute.
    tokio::time::timeout(PATIENCE / 2, receiver.wait_for_events(&events))
        .await
        .unwrap();
    app.anonymous().get("/readyz").await.expect(200);
}
