//! How many attempts a destination gets and when, and that its failures affect no other.

use std::time::Duration;

use axum::http::StatusCode;
use futures_util::{StreamExt, future::join_all, stream};
use renderhook_model::Time;
use tokio::io::AsyncWriteExt;

use crate::harness::*;

const DEFAULT_PACE: [&str; 2] = ["--retry-schedule=", "--probe-pause="];

#[tokio::test(flavor = "multi_thread")]
async fn a_destination_starts_with_four_attempts_in_flight_and_earns_up_to_thirty_two() {
    let (app, receiver, _) = TestApp::with_receiver(&[]).await;
    // Once the witness has a hundred events, the held destination has had the time to start all that it may.
    let witness = Receiver::start().await;
    app.register(&witness.url).await;
    for (round, in_flight) in [4, 32, 32].into_iter().enumerate() {
        let gate = receiver.hold(200);
        let events = app.publish_many(100).await;
        witness.wait_for_events(&events).await;
        let expected = 100 * round + in_flight;
        assert_eq!(receiver.wait_for(expected).await.len(), expected);
        drop(gate);
        wait_until_all_are_delivered(&app).await;
    }
    let received = receiver.received();
    assert_eq!(received.len(), 300);
    assert!(received.iter().all(|request| request.connection < 32));
}

async fn wait_until_all_are_delivered(app: &TestApp) {
    eventually("all have arrived", async || {
        (app.site.count("deliveries").await == 0).then_some(())
    })
    .await;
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

    let before_repair = receiver.received().len();
    receiver.respond(200);
    app.skip(HOUR).await;
    wait_until_all_are_delivered(&app).await;
    let received = receiver.received();
    let accepted = received[..50].iter().chain(&received[before_repair..]);
    let mut accepted: Vec<_> = accepted.map(Received::event_id).collect();
    accepted.sort();
    assert_eq!(accepted, app.logged_events().await);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_fifth_failure_starts_a_pause_of_a_second_that_doubles_up_to_the_flag() {
    let flags = ["--retry-schedule=1d,1d,1d,1d,1d,1d,1d", "--probe-pause=5s"];
    let (app, receiver, webhook) = TestApp::with_receiver(&flags).await;
    receiver.respond(503);
    for seconds in [0, 0, 0, 0, 1, 2, 4, 5, 5] {
        app.skip(MINUTE).await;
        let before = app.clock.now();
        let event = app.publish(json!({})).await;
        app.wait_for_attempts(&event, &webhook, 1).await;
        let after = app.clock.now();
        let mut sql = app.site.sql().await;
        let stored = sql.run("SELECT paused_until FROM webhooks").await;
        let paused_until = Time(stored.first().map_or(0, |time| time.parse().unwrap()));
        // The attempt ended between `before` and `after`.
        let possible = after.until(paused_until)..=before.until(paused_until);
        assert!(
            possible.contains(&Duration::from_secs(seconds)),
            "{seconds} s is not in {possible:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pause_outlives_a_restart_and_each_sign_of_repair_ends_it() {
    let (mut app, receiver, webhook) = TestApp::with_receiver(&DEFAULT_PACE).await;
    for repair in ["test", "enable", "replay", "recover", "patch"] {
        receiver.respond(503);
        app.publish_many(8).await;
        fail_until_paused_for(&app, &webhook, 4 * MINUTE).await;
        receiver.respond(200);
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
        let response = match repair {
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
        response.expect(200);
        app.wait_for_state(&waiting, &webhook, "delivered").await;
        app.skip(DAY).await;
        wait_until_all_are_delivered(&app).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn events_that_are_always_refused_hold_up_no_other() {
    let (app, receiver, webhook) = TestApp::with_receiver(&DEFAULT_PACE).await;
    receiver.respond_with(|request| async move {
        if request.json()["data"]["poison"] == true {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::OK
        }
    });
    for _ in 0..30 {
        app.publish(json!({"poison": true})).await;
    }
    // Scheduled probes go to refused events until the pause is far longer than this test waits.
    eventually("the pause is long", async || {
        app.skip(MINUTE).await;
        let mut sql = app.site.sql().await;
        let probes = sql.run("SELECT failed_probes FROM webhooks").await;
        (probes[0].parse::<i64>().unwrap() >= 10).then_some(())
    })
    .await;
    let next = app.publish(json!({})).await;
    app.wait_for_state(&next, &webhook, "delivered").await;

    let mut good = Vec::new();
    for n in 0..100 {
        app.publish(json!({"poison": true})).await;
        good.push(app.publish(json!({"n": n})).await);
    }
    receiver.wait_for_events(&good).await;
}

/// The lane's own tests have the rates that follow, on a simulated clock.
#[tokio::test(flavor = "multi_thread")]
async fn a_retry_after_holds_the_whole_destination_and_costs_the_others_no_attempt() {
    let (app, receiver, webhook) = TestApp::with_receiver(&DEFAULT_PACE).await;
    receiver
        .respond_with(|_| async { (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "300")]) });
    let first = app.publish(json!({})).await;
    app.wait_for_attempts(&first, &webhook, 1).await;
    receiver.respond(200);
    let events = app.publish_many(20).await;
    assert!(pause_left(&app, &webhook).await > 3 * MINUTE);
    assert_eq!(receiver.received().len(), 1);
    app.skip(5 * MINUTE).await;
    receiver.wait_for_events(&events).await;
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
    healthy.wait_for_events(&app.publish_many(100).await).await;
    let tried = *hung.connections.borrow();
    assert!(tried < 10_000, "the healthy events waited for the others");
}

#[tokio::test(flavor = "multi_thread")]
async fn slow_receivers_of_large_events_share_one_memory_budget_and_delay_no_small_event() {
    const BYTES: usize = 260_000;
    const FIT: usize = (96 << 20) / (BYTES + 200);
    allow_many_sockets();
    let (app, healthy, _) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    let (release, held) = tokio::sync::watch::channel(());
    let slow = RawReceiver::start(move |mut socket| {
        let mut held = held.clone();
        async move {
            read_message(&mut socket).await;
            held.changed().await.ok();
            socket.write_all(b"HTTP/1.0 204 OK\r\n\r\n").await.ok();
        }
    })
    .await;
    let mut accounts = Vec::new();
    for _ in 0..42 {
        let account = app.new_account().await;
        join_all((0..10).map(|_| account.register(&slow.url))).await;
        accounts.push(account);
    }
    let large = json!({"pad": "x".repeat(BYTES)});
    join_all(accounts.iter().map(|it| it.publish(large.clone()))).await;
    let started = || *slow.connections.borrow();
    eventually("the budget is used", async || {
        (started() >= FIT).then_some(())
    })
    .await;
    healthy.wait_for_events(&app.publish_many(50).await).await;
    // On a very busy machine some have timed out by now, and have made room.
    let started = started();
    let mut sql = app.site.sql().await;
    let timed_out = sql.run("SELECT count(reason) FROM attempts").await;
    assert!(started <= FIT + 1 || timed_out != ["0"], "{started}");

    drop(release);
    eventually("the rest have had their turn", async || {
        (*slow.connections.borrow() == 420).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lane_that_panics_starts_again_by_itself() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    app.resolver.set("receiver.test", &["127.0.0.1"]);
    app.register(&format!("https://receiver.test:{}/", receiver.port))
        .await;
    app.resolver.panic_once();
    let events = [app.publish(json!({})).await];
    // Sooner than the search for forgotten work, which runs once a minute.
    tokio::time::timeout(TIMEOUT / 2, receiver.wait_for_events(&events))
        .await
        .unwrap();
    app.anonymous().get("/readyz").await.expect(200);
}
