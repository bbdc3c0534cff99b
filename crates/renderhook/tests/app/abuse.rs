//! Requests that are slow, unfinished, deep, huge or too many, while an ordinary client goes on.

use std::time::Duration;

use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::harness::*;

const HALF_A_HEAD: &str = "GET /healthz HTTP/1.1\r\nHost: h\r\nX-More: ";

/// The head of a request that needs no key, and promises a body of this length.
fn promise(length: u64) -> String {
    format!(
        "POST /v1/sign-in HTTP/1.1\r\nHost: h\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
    )
}

/// Sends a byte now and then if it `drips`, until the server hangs up. Gives what the server said.
async fn until_closed(mut socket: TcpStream, drips: bool) -> String {
    let (mut reader, mut writer) = socket.split();
    let mut said = Vec::new();
    let drip = async {
        loop {
            sleep(Duration::from_millis(500)).await;
            writer.write_all(&b" "[..usize::from(drips)]).await.ok();
        }
    };
    tokio::select! {
        closed = timeout(TIMEOUT, reader.read_to_end(&mut said)) => drop(closed.expect("it was left open")),
        () = drip => {}
    }
    String::from_utf8(said).unwrap()
}

/// The client must learn of the close before the server starts to discard what it sends, and not after.
async fn idle_until_closed(url: &str) -> String {
    let mut socket = begin_request(url, format!("{HALF_A_HEAD}no\r\n\r\n")).await;
    let mut said = String::new();
    let closed = timeout(TIMEOUT, socket.read_to_string(&mut said)).await;
    closed.expect("it was left open").unwrap();
    // A socket that is gone resets the first write, which fails the second.
    for _ in 0..2 {
        socket.write_all(b" ").await.expect("it was told too late");
    }
    said
}

/// All that has to wait out the server's timeouts does so here, at once.
#[tokio::test(flavor = "multi_thread")]
async fn slow_idle_and_half_sent_requests_are_cut_off() {
    let (app, receiver, _) = TestApp::with_receiver(&[]).await;
    let stall =
        async |bytes: &str, drips| until_closed(begin_request(&app.url, bytes).await, drips).await;
    let body = promise(10_000) + "{";
    let (_, _, _, kept_alive, half_a_body, slow_body, _) = tokio::join!(
        stall("", false),
        stall(HALF_A_HEAD, false),
        stall(HALF_A_HEAD, true),
        idle_until_closed(&app.url),
        stall(&body, false),
        stall(&body, true),
        async { receiver.wait_for_events(&app.publish_many(20).await).await },
    );
    assert!(kept_alive.starts_with("HTTP/1.1 200"));
    for said in [half_a_body, slow_body] {
        assert!(
            said.starts_with("HTTP/1.1 400") && said.contains("too slowly"),
            "{said}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_body_that_is_cut_off_stores_nothing() {
    let app = TestApp::start().await;
    let body = json!({"name": "Cut off"}).to_string();
    let head = promise(100).replace("sign-in", "keys").replace(
        "Host: h",
        &format!("Host: h\r\nAuthorization: Bearer {}", app.api_key),
    );
    let mut socket = begin_request(&app.url, head + &body).await;
    socket.shutdown().await.unwrap();
    read_response(&mut socket)
        .await
        .expect_error(400, "invalid_request");
    assert!(!app.site.holds("Cut off").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_huge_body_is_refused_before_it_is_read() {
    let app = TestApp::start().await;
    read_response(&mut begin_request(&app.url, promise(1 << 40)).await)
        .await
        .expect_error(413, "request_too_large");
    let head = promise(0).replace("Content-Length: 0", "Transfer-Encoding: chunked");
    let unending = format!("{head}ffffffffff\r\n{}", " ".repeat(20_000));
    read_response(&mut begin_request(&app.url, unending).await)
        .await
        .expect_error(413, "request_too_large");
    // A client that sends it all before it listens still gets the error.
    let pushed = promise(20 << 20) + &" ".repeat(20 << 20);
    read_response(&mut begin_request(&app.url, pushed).await)
        .await
        .expect_error(413, "request_too_large");
}

#[tokio::test(flavor = "multi_thread")]
async fn json_may_nest_64_levels() {
    let app = TestApp::start().await;
    let publish = |open: &str, close: &str, levels: usize| {
        let nest = open.repeat(levels - 2) + "1" + &close.repeat(levels - 2);
        let body = format!(
            r#"{{"account_id":"{}","type":"render.failed","data":{{"a":{nest}}}}}"#,
            app.id
        );
        send(
            app.operator
                .request(Method::POST, "/v1/events")
                .header("content-type", "application/json")
                .body(body),
        )
    };
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
        publish(open, close, 64).await.expect(202);
        publish(open, close, 65)
            .await
            .expect_invalid("body", "invalid value");
        publish(open, "", 50_000)
            .await
            .expect_invalid("body", "invalid value");
    }
    assert_eq!(app.logged_events().await.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_stalled_connections_lock_nobody_out() {
    allow_many_sockets();
    let site = Site::new().await;
    let receiver = Receiver::start().await;
    // With so few descriptors, the crowd is several times what the server can hold.
    let server = ServerProcess::start_under(
        &["sh", "-c", r#"ulimit -n 1024 && exec "$@""#, "sh"],
        &site,
        &[],
    )
    .await;
    let account = server.new_account().await;
    account.register(&receiver.url).await;
    for opening in ["", HALF_A_HEAD, &promise(100)] {
        let crowd_then_client = async {
            let mut crowd = Vec::new();
            for _ in 0..3000 {
                crowd.push(begin_request(&server.url, opening).await);
            }
            let newcomer = TestAccount::create(
                &Client::new(&server.url, Some(OPERATOR_KEY)),
                json!({"name": "New"}),
            )
            .await;
            newcomer.get("/v1/webhooks").await.expect(200);
            receiver
                .wait_for_events(&account.publish_many(10).await)
                .await;
        };
        // Waiting for the crowd's own timeouts, one serverful after another, would take far longer.
        let outcome = timeout(TIMEOUT / 2, crowd_then_client).await;
        assert!(
            outcome.is_ok(),
            "locked out by connections that sent {opening:?}"
        );
    }
}
