//! Metrics and logs.

use reqwest::Method;

use crate::harness::*;

async fn metric(app: &TestApp, name: &str) -> f64 {
    let response = app.operator.get("/metrics").await;
    let page = String::from_utf8_lossy(&response.bytes);
    let prefix = format!("renderhook_{name} ");
    let value = page.lines().find_map(|line| line.strip_prefix(&prefix));
    value
        .unwrap_or_else(|| panic!("{name} is not in\n{page}"))
        .parse()
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn metrics_count_events_attempts_the_backlog_and_disabled_destinations() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    for name in [
        r#"attempts_total{outcome="success"}"#,
        r#"attempts_total{outcome="tls"}"#,
        r#"renders_total{output="image",outcome="renderer_failure"}"#,
        r#"http_requests_total{method="POST",route="/v1/events",status="5xx"}"#,
        "http_server_errors_total",
    ] {
        assert_eq!(metric(&app, name).await, 0.0, "{name}");
    }
    let odd_method = Method::from_bytes(b"MADEUP").unwrap();
    send(app.request(odd_method, "/made/up")).await.expect(404);
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "delivered")
        .await;
    receiver.respond(500);
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "failed")
        .await;
    let _gate = receiver.hold(200);
    app.publish_many(3).await;
    app.clock.advance(HOUR);
    let is_reported = async || (app.site.count("health_changes").await == 0).then_some(());
    eventually("the system account has its two events", is_reported).await;
    for (name, value) in [
        ("events_accepted_total", 7.0),
        (
            r#"http_requests_total{method="POST",route="/v1/events",status="2xx"}"#,
            5.0,
        ),
        (
            r#"http_request_duration_seconds_count{method="POST",route="/v1/events"}"#,
            5.0,
        ),
        (
            r#"http_requests_total{method="_OTHER",route="(none)",status="4xx"}"#,
            1.0,
        ),
        (r#"attempts_total{outcome="success"}"#, 1.0),
        (r#"attempts_total{outcome="http_status"}"#, 8.0),
        ("delivery_latency_seconds_count", 1.0),
        (r#"backlog{state="pending"}"#, 3.0),
        (r#"backlog{state="failed"}"#, 1.0),
        (r#"destinations_disabled{reason="owner_request"}"#, 0.0),
    ] {
        assert_eq!(metric(&app, name).await, value, "{name}");
    }
    assert!((3599.0..3700.0).contains(&metric(&app, "backlog_age_seconds").await));
    app.act(&webhook.route("disable")).await.expect(200);
    assert_eq!(metric(&app, r#"backlog{state="held"}"#).await, 3.0);
    assert_eq!(
        metric(&app, r#"destinations_disabled{reason="owner_request"}"#).await,
        1.0
    );
    assert_eq!(metric(&app, "backlog_age_seconds").await, 0.0);
}

/// Uses the server well and badly. Returns what no log may hold; all that a caller chose contains `private`.
async fn exercise(server: &ServerProcess) -> Vec<String> {
    let account = server.new_account().await;
    let receiver = Receiver::start().await;
    let anonymous = server.operator.with_key(None);
    let webhook = account
        .register(&format!("{}/private-path?private-query", receiver.url))
        .await;
    let rotated = account.act(&webhook.route("rotate")).await.expect(200);
    let key = account
        .post("/v1/keys", json!({"name": "private name"}))
        .await
        .expect(201);
    let link = server
        .operator
        .act(&format!("/v1/accounts/{}/sign-in-links", account.id))
        .await
        .expect(201);
    let token = text(&link["url"]).split_once('#').unwrap().1.to_owned();
    let signed_in = anonymous.post("/v1/sign-in", json!({"token": token})).await;
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    let me = send(
        anonymous
            .request(Method::GET, "/v1/me")
            .header("cookie", cookie),
    )
    .await
    .expect(200);

    receiver.respond_with(|_| async {
        (
            axum::http::StatusCode::FOUND,
            [("location", "/private-place")],
            "private response",
        )
    });
    let event = account.publish(json!({"private": "data"})).await;
    account.wait_for_state(&event, &webhook, "failed").await;
    receiver.respond(200);
    account.act(&webhook.route("replay")).await.expect(200);
    account.wait_for_state(&event, &webhook, "delivered").await;
    account.act(&webhook.route("test")).await.expect(200);
    let broken = RawReceiver::responding("private nonsense\r\n\r\n").await;
    for url in [
        format!("{}/private", broken.url),
        format!("https://127.0.0.1:{}/private", receiver.port),
    ] {
        account
            .act(&account.register(&url).await.route("test"))
            .await
            .expect(200);
    }

    let render = json!({"html": "{{ a }}", "data": {"a": "private"}, "reference": "private", "pdf": {"password": "private"}});
    let download = text(&account.post("/v1/pdf", render).await.expect(200)["download"]["url"]);
    anonymous.get(&download).await.expect(200);
    let with_asset = json!({"html": format!("<img src='{}/private'>", broken.url)});
    assert_eq!(
        account.post("/v1/pdf", with_asset).await.expect(200)["status"],
        "failed"
    );
    account
        .post("/v1/pdf", json!({"html": "{{ private }}", "data": {}}))
        .await
        .expect(400);

    account
        .post(
            "/v1/webhooks",
            json!({"url": "https://me:private@127.0.0.1/private"}),
        )
        .await
        .expect(400);
    account
        .post("/v1/webhooks", json!({"private": "private"}))
        .await
        .expect(400);
    account.get("/v1/events?cursor=private").await.expect(400);
    account.get("/v1/webhooks/private").await.expect(404);
    account.get("/v1/downloads/private").await.expect(404);
    account
        .with_key(Some("private"))
        .get("/v1/webhooks")
        .await
        .expect(401);
    anonymous
        .post("/v1/sign-in", json!({"api_key": "private"}))
        .await
        .expect(401);
    read_message(&mut begin_request(&server.url, "GET /private private\r\n\r\n").await).await;

    let mut secrets = [&rotated["secret"], &key["secret"], &me["csrf_token"]]
        .map(text)
        .to_vec();
    secrets.extend(
        [
            &*account.api_key,
            &webhook.secret,
            &token,
            &download,
            cookie,
            MASTER_KEY,
            OPERATOR_KEY,
            PUBLISH_KEY,
        ]
        .map(Into::into),
    );
    for request in receiver.received() {
        secrets.extend(
            ["thirds-signature", "webhook-signature"].map(|name| request.header(name).into()),
        );
    }
    secrets
        .iter()
        .map(|secret| secret[secret.len() - 24..].into())
        .chain(["private".into()])
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn logs_name_each_request_and_at_the_lowest_level_hold_nothing_secret() {
    for format in ["text", "json"] {
        let site = Site::new().await;
        let mut server = ServerProcess::start(
            &site,
            &["--log-level=trace", &format!("--log-format={format}")],
        )
        .await;
        let secrets = exercise(&server).await;
        let response = server.operator.get("/v1/accounts/nobody").await;
        let line = server.wait_for_log(response.header("x-request-id")).await;
        assert!(
            ["GET", "/v1/accounts/{account_id}", "404", "not_found"]
                .iter()
                .all(|part| line.contains(part)),
            "{line}"
        );
        server.terminate().await;

        // On macOS the temporary folder itself is under /private.
        let log = server.log().replace("/private/var/", "");
        assert!(
            log.contains("DEBUG") && log.contains("an attempt failed") && !log.contains('\u{1b}')
        );
        for about in [
            "an attempt failed",
            "rendered",
            "/v1/keys",
            "/v1/sign-in",
            "sign-in-links",
        ] {
            let line = log.lines().find(|line| line.contains(about)).unwrap();
            assert!(line.contains("acct_"), "{line}");
        }
        for line in log.lines() {
            assert!(
                !secrets.iter().any(|secret| line.contains(secret)),
                "{line}"
            );
            assert_eq!(
                serde_json::from_str::<Value>(line).is_ok(),
                format == "json",
                "{line}"
            );
        }
    }
}
