//! A team's own events: their data, their types and their idempotency keys.

use futures_util::future::join_all;
use reqwest::Method;

use crate::harness::*;

/// `data` goes into the request as it is written.
async fn publish(
    account: &TestAccount,
    key: Option<&[u8]>,
    kind: &str,
    data: &str,
) -> TestResponse {
    let body = format!(
        r#"{{"data": {data}, "type": "{kind}", "account_id": "{}"}}"#,
        account.id
    );
    let request = account
        .with_key(Some(OPERATOR_KEY))
        .request(Method::POST, "/v1/events")
        .body(body);
    let request = key.into_iter().fold(request, |request, key| {
        request.header("idempotency-key", key)
    });
    send(request.header("content-type", "application/json")).await
}

const FAILED: &str = "render.failed";

#[tokio::test(flavor = "multi_thread")]
async fn data_arrives_and_is_logged_byte_for_byte() {
    let (app, receiver, _) = TestApp::with_receiver(&[]).await;
    let data = "{ \"z\" : 1.10,\r\n\t\"a\":[100000000000000000000001, 1e999, \"\\u00e9é\\u0000\\ud800\"], \"z\":null }";
    let accepted = publish(&app, None, FAILED, data).await.expect(202);
    assert_fields(&accepted, "id type created_at");
    assert_hex(&accepted["id"], "evt_", 32);
    assert!(instant(&accepted["created_at"]).until(app.clock.now()) < MINUTE);
    let id = &accepted["id"];
    let created_at = &accepted["created_at"];
    let body =
        format!(r#"{{"id":{id},"type":"{FAILED}","created_at":{created_at},"data":{data}}}"#);
    assert_eq!(receiver.wait_for(1).await[0].body, body);
    assert!(String::from_utf8_lossy(&app.get("/v1/events").await.bytes).contains(&body));
}

#[tokio::test(flavor = "multi_thread")]
async fn data_is_an_object_of_up_to_256_kib() {
    let (app, receiver, _) = TestApp::with_receiver(&[]).await;
    let sized = |bytes: usize| format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes - 8));
    publish(&app, None, FAILED, &sized(256 * 1024 + 1))
        .await
        .expect_error(413, "request_too_large");
    for data in ["[]", "null", "\"{}\"", "1"] {
        publish(&app, None, FAILED, data)
            .await
            .expect_invalid("data", "wrong type");
    }
    for account in [format!("acct_{:032}", 0), "shop".into()] {
        let event = json!({"account_id": account, "type": FAILED, "data": {}});
        app.operator
            .post("/v1/events", event)
            .await
            .expect_error(404, "not_found");
    }
    app.operator
        .post("/v1/events", json!({"account_id": app.id, "type": FAILED}))
        .await
        .expect_invalid("data", "missing field");
    assert_eq!(app.site.count("events").await, 0);
    publish(&app, None, FAILED, &sized(256 * 1024))
        .await
        .expect(202);
    assert_eq!(
        text(&receiver.wait_for(1).await[0].json()["data"]["a"]).len(),
        256 * 1024 - 8
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_declared_type_goes_only_to_destinations_that_name_it() {
    let (app, receiver, by_default) = TestApp::with_receiver(&[]).await;
    let types = [
        "batch.completed",
        "invoice.paid",
        "render.cancelled",
        "render.failed",
        "render.succeeded",
    ];
    let opt_in = json!({"url": receiver.url, "events": types});
    app.publish_as("invoice.paid", json!({}))
        .await
        .expect_invalid("type", "invalid value");
    app.post("/v1/webhooks", opt_in.clone())
        .await
        .expect_invalid("events", "invalid value");
    for name in [
        "",
        "invoice paid",
        "invoice..paid",
        "a\"b",
        "é",
        FAILED,
        &"a".repeat(101),
    ] {
        app.operator
            .post("/v1/event-types", json!({"name": name}))
            .await
            .expect_invalid("name", "invalid value");
    }
    for request in [
        json!({"name": "invoice.paid", "description": null, "example": null}),
        json!({"name": "invoice.paid", "description": "Paid.", "example": {"n": 1}}),
    ] {
        let mut declared = request.clone();
        declared["schema"] = Value::Null;
        declared["archived"] = json!(false);
        assert_eq!(
            app.operator
                .post("/v1/event-types", request)
                .await
                .expect(201),
            declared
        );
        let listed = app.get("/v1/event-types").await.expect(200)["data"].take();
        assert_eq!(
            (column(&listed, "name"), &listed[1]),
            (json!(types), &declared)
        );
    }

    let again = app
        .operator
        .post("/v1/event-types", json!({"name": "invoice.paid"}))
        .await
        .expect(201);
    assert_eq!(again["description"], "Paid.");

    assert_eq!(
        app.post("/v1/webhooks", opt_in).await.expect(201)["events"],
        json!(types)
    );
    let event = text(&app.publish_as("invoice.paid", json!({})).await.expect(202)["id"]);
    assert_eq!(receiver.wait_for(1).await[0].json()["type"], "invoice.paid");
    assert_eq!(app.delivery(&event, &by_default).await, Value::Null);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idempotency_key_gives_one_event_for_one_request_of_one_account() {
    let mut app = TestApp::start().await;
    let key = Some(&b"order 1"[..]);
    let first = publish(&app, key, FAILED, r#"{"a":1,"b":{"c":[1,2],"d":"é"}}"#).await;
    assert!(!first.headers.contains_key("idempotency-replayed"));
    app.restart(&[]).await;
    let again = publish(
        &app,
        key,
        FAILED,
        r#"{ "b": {"d": "\u00e9", "c": [1, 2]}, "a": 1 }"#,
    )
    .await;
    assert_eq!(again.header("idempotency-replayed"), "true");
    assert_eq!(again.expect(202), first.json);
    for (kind, data) in [
        (FAILED, r#"{"a":1,"b":{"c":[2,1],"d":"é"}}"#),
        ("render.cancelled", r#"{"a":1,"b":{"c":[1,2],"d":"é"}}"#),
    ] {
        publish(&app, key, kind, data)
            .await
            .expect_error(409, "idempotency_conflict");
    }
    assert_ne!(
        publish(&app.new_account().await, key, FAILED, "{}")
            .await
            .expect(202)["id"],
        first.json["id"]
    );
    assert_eq!(app.logged_events().await.len(), 1);

    for bad in [&b""[..], &[b'k'; 256], "é".as_bytes(), b"a\tb"] {
        publish(&app, Some(bad), FAILED, "{}")
            .await
            .expect_invalid("Idempotency-Key", "invalid value");
    }
    // A refused request does not use its key up.
    publish(&app, Some(&[b'k'; 255]), "undeclared", "{}")
        .await
        .expect(400);
    publish(&app, Some(&[b'k'; 255]), FAILED, "{}")
        .await
        .expect(202);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_requests_with_one_key_make_one_event_and_spoil_no_other() {
    let (app, receiver, _) = TestApp::with_receiver(&[]).await;
    let rivals = [r#"{"n":1}"#, r#"{"n":2}"#].into_iter().cycle().take(40);
    let rivals = join_all(rivals.map(|data| publish(&app, Some(b"one"), FAILED, data)));
    let refused = join_all((0..10).map(|_| publish(&app, None, "undeclared", "{}")));
    let (responses, refused, others) = tokio::join!(rivals, refused, app.publish_many(20));
    assert!(refused.iter().all(|response| response.status == 400));
    let (accepted, conflicts): (Vec<_>, Vec<_>) = responses
        .into_iter()
        .partition(|response| response.status == 202);
    assert!(conflicts.len() == 20 && conflicts.iter().all(|response| response.status == 409));
    assert!(
        accepted
            .iter()
            .all(|response| response.json == accepted[0].json)
    );
    assert_eq!(
        accepted
            .iter()
            .filter(|response| !response.headers.contains_key("idempotency-replayed"))
            .count(),
        1
    );
    let events = [others, vec![text(&accepted[0].json["id"])]].concat();
    assert_eq!(
        (
            receiver.wait_for_events(&events).await.len(),
            app.logged_events().await.len()
        ),
        (21, 21)
    );
}
