//! One caller's many connections, against a server whose memory is capped, while another account goes on.

use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Method;
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};

use crate::{designs::files::logo, harness::*};

/// Each crowd below would need about twice this if nothing bounded it. The allocator would reserve a gigabyte at once.
const CAP: &str = r#"ulimit -d 400000 && MIMALLOC_ARENA_RESERVE=32MiB exec "$@""#;

struct Capped {
    server: ServerProcess,
    greedy: TestAccount,
    _site: Site,
}

impl Capped {
    async fn start(limits: &str) -> Self {
        allow_many_sockets();
        let site = Site::new().await;
        let server = ServerProcess::start_under(&["sh", "-c", limits, "sh"], &site, &[]).await;
        Self {
            greedy: server.new_account().await,
            server,
            _site: site,
        }
    }

    fn head(&self, request: &str, more: &str) -> String {
        format!(
            "{request} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {}\r\n{more}\r\n",
            self.greedy.api_key
        )
    }

    /// Connections that have each sent as much of `bytes` as the server would take.
    async fn crowd(&self, size: usize, bytes: &[u8]) -> Vec<TcpStream> {
        let send = async |_| {
            let mut socket = begin_request(&self.server.url, "").await;
            timeout(Duration::from_secs(4), socket.write_all(bytes))
                .await
                .ok();
            socket
        };
        join_all((0..size).map(send)).await
    }

    /// A newcomer sends a large body, gets a large response, and has an event delivered.
    async fn expect_others_to_go_on(&self) {
        let operator = Client::new(&self.server.url, Some(OPERATOR_KEY));
        let other = TestAccount::create(&operator, json!({"name": "Other"})).await;
        let receiver = Receiver::start().await;
        let source = "x".repeat(500_000);
        let preview = other
            .post(
                "/v1/templates/preview",
                json!({"source": source, "data": {}}),
            )
            .await
            .expect(200);
        assert_eq!(preview["html"], source);
        other.register(&receiver.url).await;
        receiver.wait_for_events(&other.publish_many(3).await).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_the_longest_unfinished_headers_fit() {
    let capped = Capped::start(CAP).await;
    let head = format!("GET /healthz HTTP/1.1\r\nX-More: {}", "x".repeat(39_000));
    let _crowd = capped.crowd(4000, head.as_bytes()).await;
    capped.expect_others_to_go_on().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn large_bodies_wait_unread_and_are_then_refused() {
    let capped = Capped::start(CAP).await;
    let head = capped.head(
        "POST /v1/pdf",
        "Content-Type: application/json\r\nContent-Length: 17000000\r\n",
    );
    let mut crowd = capped
        .crowd(50, (head + &" ".repeat(16_000_000)).as_bytes())
        .await;
    capped.expect_others_to_go_on().await;
    let responses = crowd
        .iter_mut()
        .map(|socket| Box::pin(read_response(socket)));
    futures_util::future::select_all(responses)
        .await
        .0
        .expect_error(503, "overloaded");
}

#[tokio::test(flavor = "multi_thread")]
async fn large_responses_that_nobody_reads_stop_at_the_account_s_share() {
    let capped = Capped::start(CAP).await;
    let kit = capped
        .greedy
        .post("/v1/brand-kits", json!({"name": "Large"}))
        .await
        .expect(201);
    let assets = format!("/v1/brand-kits/{}/assets", text(&kit["id"]));
    let mut file = logo([0; 3]);
    file.resize(10_400_000, 0);
    let asset = send(
        capped
            .greedy
            .request(Method::POST, &assets)
            .body(file.clone()),
    )
    .await
    .expect(201);
    let path = format!("{assets}/{}", text(&asset["id"]));

    let crowd = capped
        .crowd(80, capped.head(&format!("GET {path}"), "").as_bytes())
        .await;
    for socket in &crowd {
        socket.readable().await.unwrap();
    }
    capped
        .greedy
        .get(&path)
        .await
        .expect_error(503, "overloaded");
    let source = "{% for _ in range(250) %}{{ text }}{% endfor %}";
    let data = json!({"text": "x".repeat(20_000)});
    let growing = json!({"source": source, "data": data});
    capped
        .greedy
        .post("/v1/templates/preview", growing)
        .await
        .expect_error(503, "overloaded");
    capped.greedy.get("/v1/me").await.expect(200);
    capped.expect_others_to_go_on().await;

    drop(crowd);
    let download =
        async || Some(capped.greedy.get(&path).await).filter(|response| response.status == 200);
    assert_eq!(
        eventually("the memory is released", download).await.bytes,
        file
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_account_s_waiting_requests_leave_connections_for_others() {
    let capped = Capped::start(r#"ulimit -n 1024 && exec "$@""#).await;
    let mut crowd = capped
        .crowd(1000, capped.head("GET /v1/events?wait=25", "").as_bytes())
        .await;
    // The polls would hold every connection for 25 s, one serverful after another.
    timeout(TIMEOUT / 3, capped.expect_others_to_go_on())
        .await
        .expect("it was locked out");
    read_response(&mut crowd[999])
        .await
        .expect_error(503, "overloaded");
}

#[tokio::test(flavor = "multi_thread")]
async fn hundreds_of_readers_of_large_event_pages_wait_before_any_is_loaded() {
    let capped = Capped::start(CAP).await;
    for _ in 0..99 {
        capped
            .greedy
            .publish(json!({"a": "x".repeat(255 << 10)}))
            .await;
    }
    // The search for a hundredth goes on through these.
    let small = json!({"account_id": capped.greedy.id, "type": "render.failed", "data": {}});
    for _ in 0..2 {
        capped
            .server
            .operator
            .post("/v1/events/batch", json!({"events": vec![&small; 1000]}))
            .await
            .expect(200);
    }
    let path = "/v1/events?type=render.succeeded&limit=100";
    let crowd = capped
        .crowd(200, capped.head(&format!("GET {path}"), "").as_bytes())
        .await;
    capped.expect_others_to_go_on().await;
    for socket in &crowd {
        socket.readable().await.unwrap();
    }
    drop(crowd);
    let read = async || Some(capped.greedy.get(path).await).filter(|page| page.status == 200);
    let page = eventually("a page is served", read).await;
    assert_eq!(page.json["data"].as_array().unwrap().len(), 99);
}
