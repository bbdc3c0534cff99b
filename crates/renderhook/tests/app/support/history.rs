//! What really happened to an event, and its erasure.

use axum::http::StatusCode;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn attempts_show_their_event_and_url_and_can_be_filtered_and_paged() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    let delivered = app.publish(json!({})).await;
    app.wait_for_state(&delivered, &webhook, "delivered").await;
    let gate = receiver.hold(422);
    let refused = app.publish(json!({})).await;
    receiver.wait_for(2).await;
    // While the second attempt is in flight.
    let new_url = format!("{}/new", receiver.url);
    let change = json!({"url": new_url});
    app.patch(&webhook.path, change).await.expect(200);
    drop(gate);
    app.wait_for_attempts(&refused, &webhook, 1).await;
    app.skip(HOUR).await;
    let waiting = app.wait_for_attempts(&refused, &webhook, 2).await;
    assert_eq!(waiting["url"], new_url);
    assert_eq!(
        app.delivery(&delivered, &webhook).await["url"],
        receiver.url
    );

    let all = attempts(&app, &webhook, "").await;
    assert_fields(
        &all["data"][0],
        "id event_id type is_test url status_code reason duration_ms response retry_count created_at",
    );
    let urls = json!([new_url, receiver.url, receiver.url]);
    assert_eq!(column(&all["data"], "url"), urls);
    let events = json!([refused, refused, delivered]);
    assert_eq!(column(&all["data"], "event_id"), events);
    let succeeded = attempts(&app, &webhook, "outcome=succeeded").await;
    assert_eq!(succeeded["data"], json!([all["data"][2]]));
    let page = attempts(&app, &webhook, "outcome=failed&limit=1").await;
    assert_eq!(page["data"], json!([all["data"][0]]));
    let query = format!("outcome=failed&cursor={}", text(&page["next_cursor"]));
    let rest = attempts(&app, &webhook, &query).await;
    assert_eq!(rest, json!({"data": [all["data"][1]], "next_cursor": null}));
}

#[tokio::test(flavor = "multi_thread")]
async fn attempts_outlive_their_destination_but_not_their_account_or_the_retention() {
    for ends_with_account in [true, false] {
        let (mut app, receiver, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
        let delivered = app.publish(json!({})).await;
        app.wait_for_state(&delivered, &webhook, "delivered").await;
        receiver.respond(500);
        let dropped = app.publish(json!({})).await;
        app.wait_for_attempts(&dropped, &webhook, 1).await;
        app.delete(&webhook.path).await.expect(204);
        eventually("its backlog is gone", async || {
            (app.site.count("purges").await == 0).then_some(())
        })
        .await;
        for (event, state) in [(&delivered, "delivered"), (&dropped, "failed")] {
            let delivery = app.delivery(event, &webhook).await;
            let shown = ["state", "url", "webhook_deleted"].map(|field| delivery[field].clone());
            assert_eq!(shown, [json!(state), json!(receiver.url), json!(true)]);
        }

        if ends_with_account {
            app.set_status("suspended").await;
            let account = format!("/v1/accounts/{}", app.id);
            app.operator.delete(&account).await.expect(204);
        } else {
            app.clock.advance(2 * HOUR);
            app.restart(&["--event-retention=1h"]).await;
        }
        eventually("nothing of it is left", async || {
            let is_gone = app.site.count("attempts").await == 0;
            (is_gone && !app.site.holds(&receiver.url).await).then_some(())
        })
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn erasing_an_event_removes_its_data_its_responses_and_what_is_waiting() {
    const ADDRESS: &str = "ada@example.com";
    let (app, receiver, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    set(&app, &webhook, json!({"keep_responses": true})).await;
    let (release, held) = tokio::sync::watch::channel(());
    receiver.respond_with(move |request| {
        let mut held = held.clone();
        async move {
            if request.json()["data"]["is_slow"] == true {
                held.changed().await.ok();
            }
            (StatusCode::BAD_REQUEST, request.body)
        }
    });
    let refused = app.publish(json!({"to": ADDRESS})).await;
    app.wait_for_attempts(&refused, &webhook, 1).await;
    // Three fill its concurrency, and the fourth waits in the lane's memory.
    let mut events = vec![refused];
    for _ in 0..4 {
        events.push(app.publish(json!({"to": ADDRESS, "is_slow": true})).await);
    }
    receiver.wait_for(4).await;
    assert!(app.site.holds(ADDRESS).await);

    for event in &events {
        let path = format!("/v1/events/{event}");
        app.delete(&path).await.expect(204);
        app.get(&path).await.expect_error(404, "not_found");
        app.delete(&path).await.expect_error(404, "not_found");
    }
    receiver.respond(200);
    drop(release);
    let next = app.publish(json!({})).await;
    app.wait_for_state(&next, &webhook, "delivered").await;
    let log = eventually("the attempts in flight are recorded", async || {
        let log = attempts(&app, &webhook, "outcome=failed").await["data"].take();
        log.get(3).is_some().then_some(log)
    })
    .await;
    assert_eq!(column(&log, "event_id"), json!([null, null, null, null]));
    assert_eq!(receiver.received().len(), 5);
    assert_eq!(app.site.count("deliveries").await, 0);
    assert!(!app.site.holds(ADDRESS).await);
}
