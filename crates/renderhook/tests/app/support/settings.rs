use std::time::{Duration, Instant};

use axum::http::StatusCode;

use super::*;

/// It has 64 hex digits, so the harness ends the run if a log line holds it.
const TOKEN: &str = "Bearer 5ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2e75ec2";

async fn next_request(app: &TestApp, receiver: &Receiver) -> Received {
    let event = [app.publish(json!({})).await];
    receiver.wait_for_events(&event).await.pop().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_have_defaults_and_a_patch_changes_only_what_it_names() {
    let app = TestApp::start().await;
    let webhook = app.register(UNUSED_URL).await;
    let mut expected = json!({"description": null, "headers": {}, "rate_limit": null, "keep_responses": false,
        "payload": "envelope", "svix_headers": false});
    let route = webhook.route("settings");
    assert_eq!(app.get(&route).await.expect(200), expected);
    for (field, value) in [
        ("description", json!("Billing")),
        ("rate_limit", json!(5)),
        ("keep_responses", json!(true)),
        ("payload", json!("data")),
        ("svix_headers", json!(true)),
        ("description", Value::Null),
        ("rate_limit", Value::Null),
    ] {
        expected[field] = value.clone();
        assert_eq!(set(&app, &webhook, json!({field: value})).await, expected);
    }
    let many: serde_json::Map<_, _> = (0..17).map(|n| (format!("X-{n}"), json!("v"))).collect();
    for (field, value) in [
        ("description", json!("d".repeat(201))),
        ("rate_limit", json!(0)),
        ("headers", json!(many)),
        ("headers", json!({"HOST": "example.com"})),
        ("headers", json!({"Transfer-Encoding": "chunked"})),
        ("headers", json!({"Thirds-Signature": "t=1"})),
        ("headers", json!({"X Y": "v"})),
        ("headers", json!({"X": "a\r\nHost: b"})),
        ("headers", json!({"X": ""})),
        ("headers", json!({"X": "a", "x": "b"})),
    ] {
        let patch = json!({field: value, "keep_responses": false});
        let refused = app.patch(&route, patch.clone()).await;
        refused.expect_invalid(field, "invalid value");
        let new = json!({"url": UNUSED_URL, "settings": patch});
        let refused = app.post("/v1/webhooks", new).await;
        refused.expect_invalid(&format!("settings.{field}"), "invalid value");
    }
    assert_eq!(app.get(&route).await.expect(200), expected);
    assert_eq!(app.site.count("webhooks").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn header_values_are_sent_but_never_shown_stored_plain_or_sent_to_another_origin() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let headers = json!({"Authorization": TOKEN, "X-Team": "one"});
    let new = json!({"url": receiver.url, "settings": {"headers": headers}});
    let created = app.post("/v1/webhooks", new).await.expect(201);
    assert!(created.get("settings").is_none());
    let path = format!("/v1/webhooks/{}", text(&created["id"]));
    let route = format!("{path}/settings");
    let names = async || app.get(&route).await.expect(200)["headers"].take();
    assert_eq!(
        names().await,
        json!({"Authorization": null, "X-Team": null})
    );
    assert_eq!(
        next_request(&app, &receiver).await.header("authorization"),
        TOKEN
    );
    assert!(!app.site.holds(&TOKEN[7..]).await);

    let patch = json!({"headers": {"x-team": null, "X-Region": "eu"}});
    app.patch(&route, patch).await.expect(200);
    let same_origin = json!({"url": format!("{}/other", receiver.url)});
    app.patch(&path, same_origin).await.expect(200);
    let request = next_request(&app, &receiver).await;
    assert_eq!(
        [request.header("authorization"), request.header("x-region")],
        [TOKEN, "eu"]
    );
    assert!(!request.headers.contains_key("x-team"));

    let elsewhere = Receiver::start().await;
    app.patch(&path, json!({"url": elsewhere.url}))
        .await
        .expect(200);
    assert_eq!(names().await, json!({}));
    let request = next_request(&app, &elsewhere).await;
    assert!(!request.headers.contains_key("authorization"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failures_response_is_kept_on_request_cut_short_and_without_header_values() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    let response_to = async |status: u16, body: String| {
        receiver.respond_with(move |_| {
            let body = body.clone();
            async move { (StatusCode::from_u16(status).unwrap(), body) }
        });
        let event = app.publish(json!({})).await;
        app.wait_for_attempts(&event, &webhook, 1).await["attempts"][0]["response"].take()
    };
    assert_eq!(response_to(422, "No".into()).await, Value::Null);
    let settings = json!({"keep_responses": true, "headers": {"Authorization": TOKEN}});
    set(&app, &webhook, settings).await;
    assert_eq!(response_to(200, "Thanks".into()).await, Value::Null);
    assert_eq!(response_to(422, "No\0".into()).await, "No\u{fffd}");
    assert_eq!(
        response_to(500, "x".repeat(100_000)).await,
        "x".repeat(2048)
    );
    let echo = format!("bad token {}", &TOKEN[7..]);
    assert_eq!(response_to(401, echo).await, "bad token [hidden]");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limit_spaces_requests_and_costs_no_attempt() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    set(&app, &webhook, json!({"rate_limit": 20})).await;
    let started = Instant::now();
    let events = app.publish_many(41).await;
    assert_eq!(receiver.wait_for_events(&events).await.len(), 41);
    assert!(started.elapsed() >= Duration::from_secs(2));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_sends_the_example_of_its_type_and_a_new_url_may_be_tested_at_once() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    for declared in [
        json!({"name": "invoice.paid", "example": {"invoice": 17}}),
        json!({"name": "invoice.paid", "description": "Paid."}),
        json!({"name": "invoice.sent"}),
    ] {
        let response = app.operator.post("/v1/event-types", declared).await;
        response.expect(201);
    }
    let test = webhook.route("test");
    let unknown = app.post(&test, json!({"type": "invoice.lost"})).await;
    unknown.expect_invalid("type", "invalid value");
    for (index, (kind, pointer, expected)) in [
        ("invoice.paid", "/data", json!({"invoice": 17})),
        ("invoice.sent", "/data", json!({})),
        ("render.failed", "/data/job/state", json!("failed")),
    ]
    .into_iter()
    .enumerate()
    {
        let result = app.post(&test, json!({"type": kind})).await.expect(200);
        assert_eq!(result, json!({"status_code": 204, "delivered": true}));
        let body = receiver.received()[index].json();
        assert_eq!(
            (&body["type"], body.pointer(pointer)),
            (&json!(kind), Some(&expected))
        );
        assert_eq!(app.attempt_log(&webhook).await[0]["event"], kind);
        app.act(&test).await.expect_error(429, "rate_limited");
        let change = json!({"url": format!("{}/{index}", receiver.url)});
        app.patch(&webhook.path, change).await.expect(200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn header_names_arrive_in_the_letter_case_that_the_receiver_knows() {
    let app = TestApp::start().await;
    let (sender, mut heads) = tokio::sync::mpsc::unbounded_channel();
    let receiver = RawReceiver::start(move |mut socket| {
        let sender = sender.clone();
        async move {
            sender.send(read_message(&mut socket).await.unwrap().0).ok();
        }
    })
    .await;
    let webhook = app.register(&receiver.url).await;
    for (settings, names) in [
        (
            json!({"headers": {"X-API-key": "k"}}),
            ["X-API-key", "Webhook-Id", "Content-Type", "Host"],
        ),
        (
            json!({"svix_headers": true}),
            [
                "X-API-key",
                "svix-id",
                "webhook-signature",
                "Thirds-Signature",
            ],
        ),
    ] {
        set(&app, &webhook, settings).await;
        let event = app.publish(json!({})).await;
        // Nothing responds, so the earlier event is retried meanwhile.
        let head = loop {
            let head = heads.recv().await.unwrap();
            if head.contains(&event) {
                break head;
            }
        };
        for name in names {
            assert!(head.contains(&format!("\r\n{name}: ")), "{name} in {head}");
        }
    }
}
