//! What one server remembers from one start to the next, and what it does not work out again for each request.

use std::time::Duration;

use crate::harness::*;

const DAY: Duration = Duration::from_secs(24 * 3600);

#[tokio::test(flavor = "multi_thread")]
async fn a_start_without_the_retention_flag_deletes_nothing_that_it_retained() {
    let mut app = TestApp::with(&["--event-retention=365d"]).await;
    let expired = app.publish(json!({})).await;
    app.clock.advance(300 * DAY);
    let retained = app.publish(json!({})).await;
    app.restart(&[]).await;
    app.clock.advance(100 * DAY);
    let is_gone = async |app: &TestApp, event| {
        (app.get(&format!("/v1/events/{event}")).await.status == 404).then_some(())
    };
    eventually("the old event has expired", async || {
        is_gone(&app, &expired).await
    })
    .await;
    assert_eq!(app.logged_events().await, [&*retained]);

    app.restart(&["--event-retention=30d"]).await;
    eventually("the new retention holds", async || {
        is_gone(&app, &retained).await
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn readiness_is_checked_at_most_once_a_second() {
    let app = TestApp::start().await;
    let started = std::time::Instant::now();
    app.get("/readyz").await.expect(200);
    let _lock = app.site.lock_store().await;
    // Only the remembered check can succeed now. On a busy machine it may have run out already.
    let is_recent = started.elapsed() < Duration::from_millis(300);
    assert!(app.get("/readyz").await.status == 200 || !is_recent);
    let is_not_ready = async || (app.get("/readyz").await.status == 503).then_some(());
    eventually("a new check finds the store locked", is_not_ready).await;
}
