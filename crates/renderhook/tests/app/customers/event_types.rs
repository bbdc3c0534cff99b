//! Schemas, archiving and wildcards.

use crate::harness::*;

const PAID: &str = "/v1/event-types/invoice.paid";

async fn declare(app: &TestApp, name: &str) {
    app.operator
        .post("/v1/event-types", json!({"name": name}))
        .await
        .expect(201);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_schema_is_enforced_from_the_moment_that_it_is_set() {
    let app = TestApp::start().await;
    declare(&app, "invoice.paid").await;
    let publish = async |data| app.publish_as("invoice.paid", data).await;
    let patch = async |body| app.operator.patch(PAID, body).await;
    publish(json!({})).await.expect(202);
    let schema = json!({"required": ["total"], "properties": {"total": {"type": "integer"}}});
    assert_eq!(
        patch(json!({"schema": schema})).await.expect(200)["schema"],
        schema
    );
    publish(json!({}))
        .await
        .expect_invalid("data/total", "missing field");
    publish(json!({"total": "7"}))
        .await
        .expect_invalid("data/total", "wrong type");
    publish(json!({"total": 7})).await.expect(202);
    assert_eq!(app.logged_events().await.len(), 2);

    patch(json!({"example": {}}))
        .await
        .expect_invalid("example/total", "missing field");
    for unusable in [
        json!({"type": "nothing"}),
        json!({"$ref": "other.json"}),
        json!(7),
    ] {
        patch(json!({"schema": unusable}))
            .await
            .expect_error(400, "invalid_request");
    }
    declare(&app, "invoice.paid").await;
    publish(json!({})).await.expect(400);
    patch(json!({"schema": {"allOf": [{"$ref": "#"}]}})).await;
    assert!(
        publish(json!({})).await.status < 500,
        "a schema that refers to itself must end"
    );
    patch(json!({"schema": null})).await.expect(200);
    publish(json!({})).await.expect(202);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_archived_type_stays_with_its_destinations_and_a_named_one_cannot_be_deleted() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    declare(&app, "invoice.paid").await;
    let new = json!({"url": receiver.url, "events": ["invoice.paid"]});
    let id = text(&app.post("/v1/webhooks", new.clone()).await.expect(201)["id"]);
    let webhook = format!("/v1/webhooks/{id}");
    app.operator
        .patch(PAID, json!({"archived": true}))
        .await
        .expect(200);
    assert_eq!(
        app.get("/v1/event-types").await.json["data"][1]["name"],
        "render.cancelled"
    );
    let all = app
        .operator
        .get("/v1/event-types?include_archived=true")
        .await;
    assert_eq!(all.json["data"][1]["archived"], true);
    app.post("/v1/webhooks", new)
        .await
        .expect_invalid("events", "invalid value");
    app.patch(
        &webhook,
        json!({"events": ["invoice.paid", "render.failed"]}),
    )
    .await
    .expect(200);
    app.publish_as("invoice.paid", json!({})).await.expect(202);
    receiver.wait_for(1).await;

    app.operator.delete(PAID).await.expect_error(409, "in_use");
    app.patch(&webhook, json!({"events": ["invoice.*"]}))
        .await
        .expect(200);
    app.operator.delete(PAID).await.expect(204);
    app.operator.delete(PAID).await.expect(404);
    app.publish_as("invoice.paid", json!({}))
        .await
        .expect_invalid("type", "invalid value");
}

#[tokio::test(flavor = "multi_thread")]
async fn wildcards_cover_later_types_in_publishing_and_in_repair() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let register = async |events: &str, settings: Value, disabled: bool| {
        let new = json!({"url": receiver.url, "events": [events], "settings": settings, "disabled": disabled});
        text(&app.post("/v1/webhooks", new).await.expect(201)["id"])
    };
    let all = register("*", json!({}), false).await;
    let own = register("*", json!({"own_events_only": true}), false).await;
    let invoices = register("invoice.*", json!({}), false).await;
    let disabled = register("invoice.*", json!({}), true).await;
    declare(&app, "invoice.line.added").await;
    declare(&app, "invoices.closed").await;
    for (kind, mut expected) in [
        ("invoice.line.added", vec![&all, &own, &invoices]),
        ("invoices.closed", vec![&all, &own]),
        ("render.failed", vec![&all]),
    ] {
        let event = text(&app.publish_as(kind, json!({})).await.expect(202)["id"]);
        let view = app.get(&format!("/v1/events/{event}")).await.expect(200);
        let mut queued: Vec<String> =
            serde_json::from_value(column(&view["deliveries"], "webhook_id")).unwrap();
        queued.sort();
        expected.sort();
        assert_eq!(json!(queued), json!(expected), "{kind}");
    }
    let repair = app.act(&format!("/v1/webhooks/{disabled}/repair")).await;
    assert_eq!(repair.expect(200)["queued"], 1);
    receiver.wait_for(7).await;
    for wrong in ["invoice*", "*.paid", "invoice.*.paid", ".*", "!built-in"] {
        let response = app
            .post(
                "/v1/webhooks",
                json!({"url": receiver.url, "events": [wrong]}),
            )
            .await;
        response.expect_invalid("events", "invalid value");
    }
}
