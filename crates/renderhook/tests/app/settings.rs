//! What one server remembers from one start to the next, and what it does not work out again for each request.

use std::time::Duration;

use crate::{clock::wait_for_expiry, harness::*};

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
async fn a_longer_retention_stops_a_deletion_in_progress() {
    let app = TestApp::start().await;
    app.publish(json!({})).await;
    // As if another node were given the flag just after the first step.
    let raise = |value| {
        format!("INSERT INTO settings VALUES ('event-retention', {value}) ON CONFLICT DO NOTHING")
    };
    let trigger = match app.site.database_url {
        None => format!("CREATE TRIGGER longer AFTER DELETE ON events BEGIN {}; END", raise("CAST('365d' AS BLOB)")),
        Some(_) => format!(
            "CREATE FUNCTION longer() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; RETURN NULL; END $$;
             CREATE TRIGGER longer AFTER DELETE ON events EXECUTE FUNCTION longer()",
            raise("'365d'")
        ),
    };
    let mut sql = app.site.sql().await;
    sql.run(&trigger).await;
    let old = (app.clock.now() - 100 * DAY).0;
    sql.run(&format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 3000)
         INSERT INTO events (seq, salt, account, type, body) SELECT {old} + n, 0, account, type, body FROM numbers, events"
    ))
    .await;
    wait_for_expiry(&app).await;
    assert!((2000..3000).contains(&app.site.count("events").await));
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
