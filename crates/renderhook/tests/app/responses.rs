//! Which responses of a receiver count as success, and the reason that each other one is stored with.

use std::time::Duration;

use tokio::io::AsyncWriteExt;

use crate::harness::*;

/// The first attempt at a new destination at `url`.
async fn first_attempt(app: &TestApp, url: &str) -> Value {
    let account = app.new_account().await;
    let webhook = account.register(url).await;
    account
        .wait_for_attempts(&account.publish(json!({})).await, &webhook, 1)
        .await["attempts"][0]
        .take()
}

fn outcome(attempt: &Value) -> Value {
    json!([attempt["status_code"], attempt["reason"]])
}

/// A 200 of exactly this many bytes, headers included.
fn response_of_size(bytes: usize) -> String {
    let head = |length: usize| format!("HTTP/1.1 200 OK\r\nContent-Length: {length:07}\r\n\r\n");
    let length = bytes - head(0).len();
    head(length) + &"x".repeat(length)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_2xx_with_complete_headers_succeeds_whatever_its_body_does() {
    let app = TestApp::with(&[HOURLY_RETRIES]).await;
    let elsewhere = RawReceiver::silent().await;
    let empty = |status: u16, headers: &str| {
        format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: 0\r\n\r\n")
    };
    let chunked = |chunks| {
        format!(
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{}0\r\n\r\n",
            "1\r\nx\r\n".repeat(chunks)
        )
    };
    let location = format!("Location: {}\r\n", elsewhere.url);
    for (response, expected) in [
        (empty(200, ""), json!([200, null])),
        (empty(299, ""), json!([299, null])),
        (empty(200, &"A: b\r\n".repeat(300)), json!([200, null])),
        (
            format!("HTTP/1.1 100 Continue\r\n\r\n{}", empty(202, "")),
            json!([202, null]),
        ),
        (
            "HTTP/1.0 200 OK\r\n\r\nended by the close".into(),
            json!([200, null]),
        ),
        (chunked(10), json!([200, null])),
        (response_of_size(16 * 1024), json!([200, null])),
        (response_of_size(16 * 1024 + 1), json!([200, null])),
        (response_of_size(1 << 20), json!([200, null])),
        (chunked(20_000), json!([200, null])),
        (
            empty(200, &format!("A: {}\r\n", "b".repeat(17_000))),
            json!([null, "response_too_large"]),
        ),
        (empty(200, "X-A : b\r\n"), json!([200, null])),
        (
            empty(200, "X-A: b\r\n c\r\nno colon\r\n"),
            json!([200, null]),
        ),
        (empty(200, "Content-Length: abc\r\n"), json!([200, null])),
        (
            "HTTP/1.1 200 OK\r\nX-A: cut".into(),
            json!([null, "connect"]),
        ),
        (
            response_of_size(1 << 20).replace("200 OK", "500 No"),
            json!([500, "http_status"]),
        ),
        (empty(302, &location), json!([302, "redirect"])),
        (empty(307, &location), json!([307, "redirect"])),
        (empty(410, ""), json!([410, "http_status"])),
        (empty(599, ""), json!([599, "http_status"])),
        (empty(600, ""), json!([null, "http_status"])),
        (
            "HTTP/1.1 101 Switching Protocols\r\n\r\n".into(),
            json!([null, "http_status"]),
        ),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut".into(),
            json!([200, null]),
        ),
        ("220 not HTTP\r\n\r\n".into(), json!([null, "connect"])),
        (String::new(), json!([null, "connect"])),
    ] {
        let receiver = RawReceiver::responding(response.clone()).await;
        assert_eq!(
            outcome(&first_attempt(&app, &receiver.url).await),
            expected,
            "{response:.60}"
        );
        assert_eq!(*receiver.connections.borrow(), 1, "{response:.60}");
    }
    assert_eq!(*elsewhere.connections.borrow(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_certificate_must_be_trusted_and_name_the_host() {
    let mut app = TestApp::start().await;
    let receiver = Receiver::start().await;
    app.resolver.set("other.test", &["127.0.0.1"]);
    let wrong_name = format!("https://other.test:{}/", receiver.port);
    assert_eq!(
        outcome(&first_attempt(&app, &wrong_name).await),
        json!([null, "tls"])
    );
    app.restart(&["--egress-ca="]).await;
    assert_eq!(
        outcome(&first_attempt(&app, &receiver.url).await),
        json!([null, "tls"])
    );
    assert!(receiver.received().is_empty());
}

/// All that has to wait out the ten seconds does so here, at once.
#[tokio::test(flavor = "multi_thread")]
async fn an_attempt_ends_at_ten_seconds_wherever_it_is_stuck() {
    let app = TestApp::with(&[HOURLY_RETRIES]).await;
    let silent = RawReceiver::silent().await;
    let dripping = RawReceiver::start(|mut socket| async move {
        read_message(&mut socket).await;
        socket
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n")
            .await
            .unwrap();
        while socket.write_all(b"x").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    })
    .await;
    let handshake = silent.url.replace("http:", "https:");
    let test = app.register(&silent.url).await.route("test");
    let (no_handshake, no_response, no_end, tested) = tokio::join!(
        first_attempt(&app, &handshake),
        first_attempt(&app, &silent.url),
        first_attempt(&app, &dripping.url),
        app.act(&test),
    );
    assert_eq!(outcome(&no_end), json!([200, null]));
    for attempt in [no_handshake, no_response] {
        assert_eq!(outcome(&attempt), json!([null, "timeout"]));
        assert!(
            (10_000..15_000).contains(&attempt["duration_ms"].as_u64().unwrap()),
            "{attempt}"
        );
    }
    assert!(matches!(tested.status, 200 | 202));
    assert_eq!(
        tested.json,
        json!({"status_code": null, "delivered": false})
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kept_connection_that_closes_with_no_response_is_redialled_within_the_attempt() {
    let app = TestApp::with(&[HOURLY_RETRIES]).await;
    let receiver = RawReceiver::start(|mut socket| async move {
        read_message(&mut socket).await;
        socket
            .write_all(b"HTTP/1.1 204 No Content\r\n\r\n")
            .await
            .unwrap();
        read_message(&mut socket).await;
    })
    .await;
    for _ in 0..3 {
        assert_eq!(
            outcome(&first_attempt(&app, &receiver.url).await),
            json!([204, null])
        );
    }
    assert_eq!(*receiver.connections.borrow(), 3);
}
