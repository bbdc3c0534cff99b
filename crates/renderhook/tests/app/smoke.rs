//! One event, from publishing to its log entry.

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_event_is_retried_delivered_and_logged() {
    let (mut app, receiver) = (TestApp::start().await, Receiver::start().await);
    app.resolver.set("receiver.test", &["127.0.0.1"]);
    let webhook = app.register(&format!("https://receiver.test:{}/in?a=1", receiver.port)).await;
    receiver.answer(500);
    let id = app.publish(json!({"n": 1})).await;
    let attempts = receiver.wait_for(8).await;
    assert!(attempts.iter().all(|attempt| attempt.event_id() == id && attempt.path == "/in?a=1"));
    let state =
        async |app: &TestApp| app.get(&format!("/v1/events/{id}")).await.expect(200)["deliveries"][0]["state"].clone();
    eventually("it has failed", async || (state(&app).await == "failed").then_some(())).await;

    app.restart(&[]).await;
    receiver.answer(200);
    assert_eq!(app.act(&format!("{}/replay", webhook.path)).await.expect(200), json!({"replayed": 1}));
    eventually("it has arrived", async || (state(&app).await == "delivered").then_some(())).await;
    let since = json!({"since": "2000-01-01T00:00:00Z"});
    assert_eq!(app.post(&format!("{}/recover", webhook.path), since).await.expect(200), json!({"recovered": 0}));
    assert_eq!(
        app.act(&format!("{}/test", webhook.path)).await.expect(200),
        json!({"status_code": 200, "delivered": true})
    );
    assert_eq!(
        app.get(&format!("{}/deliveries", webhook.path)).await.expect(200)["data"].as_array().unwrap().len(),
        10
    );
    assert_eq!(app.get("/v1/events").await.expect(200)["data"][0]["data"], json!({"n": 1}));
    app.operator.get("/metrics").await.expect(200);
    app.anonymous().get("/v1/openapi.json").await.expect(200);
    app.new_account().await.get(&webhook.path).await.expect_error(404, "not_found");
    app.delete(&webhook.path).await.expect(204);
}
