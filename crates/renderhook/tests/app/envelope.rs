//! What every route shares: the error envelope, request ids, and the limits on headers and bodies.

use reqwest::Method;

use crate::harness::*;

async fn post_raw(
    app: &TestApp,
    content_type: Option<&str>,
    body: impl Into<Vec<u8>>,
) -> TestResponse {
    let request = app.request(Method::POST, "/v1/webhooks").body(body.into());
    send(content_type.into_iter().fold(request, |request, value| {
        request.header("content-type", value)
    }))
    .await
}

const JSON: Option<&str> = Some("application/json");

#[tokio::test(flavor = "multi_thread")]
async fn every_response_has_an_id_of_its_own_and_an_unknown_path_has_the_envelope() {
    let app = TestApp::start().await;
    let chosen = send(
        app.request(Method::GET, "/v1/webhooks")
            .header("x-request-id", "mine"),
    )
    .await;
    let id = chosen.header("x-request-id");
    let other = app.get("/healthz").await;
    assert_eq!(
        id.split('-').map(str::len).collect::<Vec<_>>(),
        [8, 4, 4, 4, 12]
    );
    assert_ne!(id, other.header("x-request-id"));
    for path in [
        "/v1/nothing",
        "/v1/webhooks/",
        "/v1/webhooks/%ff",
        "/v1/webhooks/%00/deliveries",
        "/v2",
    ] {
        let response = app.get(path).await;
        assert_eq!(response.header("content-type"), "application/json");
        assert_fields(&response.json, "error");
        assert_fields(
            &response.expect_error(404, "not_found"),
            "code message request_id",
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_bearer_header_with_an_active_key_gets_in() {
    let app = TestApp::start().await;
    let with = |value: String| {
        send(
            app.anonymous()
                .request(Method::GET, "/v1/webhooks")
                .header("authorization", value),
        )
    };
    with(format!("bearer {}", app.api_key)).await.expect(200);
    let key = &app.api_key;
    let unknown = format!("Bearer thirds_sk_v1_{:064}", 0);
    for value in [
        key.clone(),
        format!("Basic {key}"),
        format!("Bearer {key}0"),
        "Bearer".into(),
        "Bearer a b".into(),
        unknown,
    ] {
        let response = with(value).await;
        assert_eq!(response.header("www-authenticate"), "Bearer");
        response.expect_error(401, "unauthorized");
    }
    app.anonymous()
        .get(&format!("/v1/webhooks?api_key={key}"))
        .await
        .expect_error(401, "unauthorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_body_must_say_that_it_is_json() {
    let app = TestApp::start().await;
    let body = json!({"url": UNUSED_URL}).to_string();
    for content_type in [
        None,
        Some("text/plain"),
        Some("application/x-www-form-urlencoded"),
        Some("application/jsonp"),
    ] {
        post_raw(&app, content_type, body.clone())
            .await
            .expect_error(415, "unsupported_media_type");
    }
    post_raw(
        &app,
        Some("Application/JSON; charset=utf-8"),
        format!("\u{feff}{body}\r\n"),
    )
    .await
    .expect(201);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_body_of_16_kib_is_the_largest_however_it_is_framed() {
    let app = TestApp::start().await;
    let padded = |bytes: usize| format!("{:<bytes$}", json!({"url": UNUSED_URL}).to_string());
    post_raw(&app, JSON, padded(16 * 1024)).await.expect(201);
    post_raw(&app, JSON, padded(16 * 1024 + 1))
        .await
        .expect_error(413, "request_too_large");
    for (bytes, status) in [(16 * 1024, 201), (16 * 1024 + 1, 413)] {
        let chunks: Vec<std::io::Result<_>> = padded(bytes)
            .as_bytes()
            .chunks(1000)
            .map(|chunk| Ok(chunk.to_vec()))
            .collect();
        let request = app
            .request(Method::POST, "/v1/webhooks")
            .header("content-type", "application/json");
        send(
            request.body(reqwest::Body::wrap_stream(futures_util::stream::iter(
                chunks,
            ))),
        )
        .await
        .expect(status);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn broken_json_is_located_and_no_error_repeats_a_value() {
    let app = TestApp::start().await;
    let error = post_raw(&app, JSON, "{\n  \"url\": private\n}")
        .await
        .expect_invalid("body", "malformed JSON");
    assert_eq!(
        (&error["details"][0]["line"], &error["details"][0]["column"]),
        (&json!(2), &json!(10))
    );
    for body in [
        &b""[..],
        b"{",
        b"{} {}",
        b"{\"url\":\"\xff\"}",
        b"{\"url\":\"\\ud800\"}",
        b"\xff\xfe{\0}\0",
    ] {
        post_raw(&app, JSON, body)
            .await
            .expect_invalid("body", "malformed JSON");
    }
    post_raw(&app, JSON, r#"{"url":"a","url":"b"}"#)
        .await
        .expect_invalid("url", "invalid value");

    let huge = app
        .operator
        .request(Method::POST, "/v1/accounts")
        .body(r#"{"name":"a","monthly_credits":1e999}"#);
    send(huge.header("content-type", "application/json"))
        .await
        .expect_invalid("monthly_credits", "invalid value");

    let account = format!("/v1/accounts/{}", app.id);
    let value = "private`, expected private at line 1";
    for response in [
        app.post("/v1/webhooks", json!({"url": value})).await,
        app.post("/v1/webhooks", json!({"url": UNUSED_URL, "events": value}))
            .await,
        app.post(
            "/v1/webhooks",
            json!({"url": UNUSED_URL, "events": [value]}),
        )
        .await,
        app.operator.patch(&account, json!({"status": value})).await,
        app.operator
            .patch(&account, json!({"monthly_credits": value}))
            .await,
        app.get(&format!("/v1/events?limit={value}")).await,
        app.get(&format!("/v1/events?since={value}")).await,
    ] {
        let error = response.expect_error(400, "invalid_request").to_string();
        assert!(!error.contains("private"), "{error}");
    }
}

/// Two of its headers are `Host: h` and `Pad`, which fills the names and values up to `bytes`.
async fn with_headers(app: &TestApp, count: usize, bytes: usize) -> TestResponse {
    let pad = "p".repeat(bytes - "HosthPad".len() - 2 * (count - 2));
    let request = format!(
        "GET /healthz HTTP/1.1\r\nHost: h\r\n{}Pad: {pad}\r\n\r\n",
        "a: b\r\n".repeat(count - 2)
    );
    read_response(&mut begin_request(&app.url, request).await).await
}

#[tokio::test(flavor = "multi_thread")]
async fn headers_are_limited_to_64_and_32_kib() {
    let app = TestApp::start().await;
    with_headers(&app, 64, 32 * 1024).await.expect(200);
    for (count, bytes) in [(65, 1000), (2, 32 * 1024 + 1), (256, 36 * 1024)] {
        with_headers(&app, count, bytes)
            .await
            .expect_error(431, "request_headers_too_large");
    }
    for (count, bytes) in [(1000, 5000), (2, 128 * 1024)] {
        assert_eq!(with_headers(&app, count, bytes).await.status, 431);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_says_that_the_connection_closes_only_if_the_body_was_left_unread() {
    let app = TestApp::start().await;
    let unread = post_raw(&app, Some("application/json"), " ".repeat(100_000)).await;
    assert_eq!((unread.status, unread.header("connection")), (413, "close"));
    let read = post_raw(&app, Some("application/json"), "{}").await;
    assert!(read.status == 400 && !read.headers.contains_key("connection"));
}
