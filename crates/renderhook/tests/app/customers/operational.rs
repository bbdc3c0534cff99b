//! What the system account is told.

use reqwest::Method;

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_operator_hears_of_a_destination_that_fails_is_disabled_and_recovers() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    let account = format!("/v1/accounts/{}", app.id);
    app.operator
        .patch(&account, json!({"external_id": "acme"}))
        .await
        .expect(200);
    let subscribe = json!({"url": UNUSED_URL, "events": ["webhook.failing"]});
    app.post("/v1/webhooks", subscribe)
        .await
        .expect_invalid("events", "invalid value");
    app.publish_as("webhook.failing", json!({}))
        .await
        .expect_invalid("type", "invalid value");

    let alerts = Receiver::start().await;
    let broken = Receiver::start().await;
    broken.respond(502);
    let system = |method, path: &str| app.operator.acting("system", method, path);
    let mut ids = Vec::new();
    for url in [&alerts.url, &broken.url] {
        let new = json!({"url": url, "events": ["webhook.*", "delivery.exhausted"]});
        ids.push(text(
            &send(system(Method::POST, "/v1/webhooks").json(&new))
                .await
                .expect(201)["id"],
        ));
    }
    receiver.respond(502);
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "failed")
        .await;
    app.publish_many(8).await;
    app.wait_for_field(&webhook, "status", json!("disabled"))
        .await;
    eventually(
        "the system account's own destination has failed too",
        async || {
            let own = send(system(Method::GET, &format!("/v1/webhooks/{}", ids[1]))).await;
            (own.json["failure_count"].as_i64() >= Some(8)).then_some(())
        },
    )
    .await;
    receiver.respond(204);
    app.act(&webhook.route("repair")).await.expect(200);
    alerts
        .wait_until(|received| {
            received
                .iter()
                .any(|it| it.json()["type"] == "webhook.recovered")
        })
        .await;

    let log = send(system(Method::GET, "/v1/events")).await.expect(200);
    let expected = [
        "webhook.failing",
        "delivery.exhausted",
        "webhook.disabled",
        "webhook.recovered",
    ];
    assert_eq!(column(&log["data"], "type"), json!(expected));
    let data = json!({"account_id": app.id, "external_id": "acme", "webhook_id": webhook.id});
    assert_eq!(
        column(&log["data"], "data"),
        json!([data, data, data, data])
    );

    app.set_status("suspended").await;
    app.operator.delete(&account).await.expect(204);
    eventually("no event has its external id", async || {
        (app.site.count("events").await == 0).then_some(())
    })
    .await;
}
