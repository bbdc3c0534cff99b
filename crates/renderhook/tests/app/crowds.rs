//! One caller's many connections, which must neither use up memory nor stop another account.

use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Method;
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};

use crate::{designs::files::logo, harness::*};

const MANY_SOCKETS: &str = r#"exec "$@""#;
const FEW_SOCKETS: &str = r#"ulimit -n 1024 && exec "$@""#;

struct Crowded {
    server: ServerProcess,
    greedy: TestAccount,
    megabytes_at_start: u64,
    _site: Site,
}

impl Crowded {
    async fn start(limits: &str) -> Self {
        allow_many_sockets();
        let site = Site::new().await;
        let server = ServerProcess::start_under(&["sh", "-c", limits, "sh"], &site, &[]).await;
        Self {
            greedy: server.new_account().await,
            megabytes_at_start: server.peak_megabytes(),
            server,
            _site: site,
        }
    }

    fn expect_growth_under(&self, megabytes: u64) {
        let growth = self.server.peak_megabytes() - self.megabytes_at_start;
        assert!(growth < megabytes, "the server grew by {growth} MB");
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
    let crowded = Crowded::start(MANY_SOCKETS).await;
    let head = format!("GET /healthz HTTP/1.1\r\nX-More: {}", "x".repeat(39_000));
    let _crowd = crowded.crowd(4000, head.as_bytes()).await;
    crowded.expect_others_to_go_on().await;
    crowded.expect_growth_under(300);
}

#[tokio::test(flavor = "multi_thread")]
async fn large_bodies_wait_unread_and_are_then_refused() {
    let crowded = Crowded::start(MANY_SOCKETS).await;
    let head = crowded.head(
        "POST /v1/pdf",
        "Content-Type: application/json\r\nContent-Length: 17000000\r\n",
    );
    let mut crowd = crowded
        .crowd(50, (head + &" ".repeat(16_000_000)).as_bytes())
        .await;
    crowded.expect_others_to_go_on().await;
    let responses = crowd
        .iter_mut()
        .map(|socket| Box::pin(read_response(socket)));
    futures_util::future::select_all(responses)
        .await
        .0
        .expect_error(503, "overloaded");
    crowded.expect_growth_under(150);
}

#[tokio::test(flavor = "multi_thread")]
async fn large_responses_that_nobody_reads_stop_at_the_account_s_share() {
    let crowded = Crowded::start(MANY_SOCKETS).await;
    let kit = crowded
        .greedy
        .post("/v1/brand-kits", json!({"name": "Large"}))
        .await
        .expect(201);
    let assets = format!("/v1/brand-kits/{}/assets", text(&kit["id"]));
    let mut file = logo([0; 3]);
    file.resize(10_400_000, 0);
    let asset = send(
        crowded
            .greedy
            .request(Method::POST, &assets)
            .body(file.clone()),
    )
    .await
    .expect(201);
    let path = format!("{assets}/{}", text(&asset["id"]));

    let crowd = crowded
        .crowd(80, crowded.head(&format!("GET {path}"), "").as_bytes())
        .await;
    for socket in &crowd {
        socket.readable().await.unwrap();
    }
    crowded
        .greedy
        .get(&path)
        .await
        .expect_error(503, "overloaded");
    let source = "{% for _ in range(250) %}{{ text }}{% endfor %}";
    let data = json!({"text": "x".repeat(20_000)});
    let growing = json!({"source": source, "data": data});
    crowded
        .greedy
        .post("/v1/templates/preview", growing)
        .await
        .expect_error(503, "overloaded");
    crowded.greedy.get("/v1/me").await.expect(200);
    crowded.expect_others_to_go_on().await;

    drop(crowd);
    let download =
        async || Some(crowded.greedy.get(&path).await).filter(|response| response.status == 200);
    assert_eq!(
        eventually("the memory is released", download).await.bytes,
        file
    );
    crowded.expect_growth_under(230);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_account_s_waiting_requests_leave_connections_for_others() {
    let crowded = Crowded::start(FEW_SOCKETS).await;
    let mut crowd = crowded
        .crowd(1000, crowded.head("GET /v1/events?wait=25", "").as_bytes())
        .await;
    // The polls would hold every connection for 25 s, one serverful after another.
    timeout(TIMEOUT / 3, crowded.expect_others_to_go_on())
        .await
        .expect("it was locked out");
    read_response(&mut crowd[999])
        .await
        .expect_error(503, "overloaded");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crowd_does_not_cut_off_a_body_that_is_arriving() {
    let crowded = Crowded::start(FEW_SOCKETS).await;
    let body = json!({"source": "x".repeat(500_000), "data": {}}).to_string();
    let head = crowded.head(
        "POST /v1/templates/preview",
        &format!(
            "Content-Type: application/json\r\nContent-Length: {}\r\n",
            body.len()
        ),
    );
    let mut upload = begin_request(&crowded.server.url, head).await;
    let mut parts = body.as_bytes().chunks(20_000);
    upload.write_all(parts.next().unwrap()).await.unwrap();
    let idle_crowd = crowded.crowd(500, b"");
    // A slow link, for several times as long as a stalled client is given.
    let send_the_rest = async {
        let mut ticks = tokio::time::interval(Duration::from_millis(80));
        for part in parts {
            ticks.tick().await;
            upload.write_all(part).await.unwrap();
        }
    };
    let (mut idle_crowd, ()) = tokio::join!(idle_crowd, send_the_rest);
    read_response(&mut upload).await.expect(200);
    assert!(read_message(&mut idle_crowd[0]).await.is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn hundreds_of_readers_of_large_event_pages_wait_before_any_is_loaded() {
    let crowded = Crowded::start(MANY_SOCKETS).await;
    for _ in 0..99 {
        crowded
            .greedy
            .publish(json!({"a": "x".repeat(255 << 10)}))
            .await;
    }
    // The search for a hundredth goes on through these.
    let small = json!({"account_id": crowded.greedy.id, "type": "render.failed", "data": {}});
    for _ in 0..2 {
        crowded
            .server
            .operator
            .post("/v1/events/batch", json!({"events": vec![&small; 1000]}))
            .await
            .expect(200);
    }
    let path = "/v1/events?type=render.succeeded&limit=100";
    let crowd = crowded
        .crowd(200, crowded.head(&format!("GET {path}"), "").as_bytes())
        .await;
    crowded.expect_others_to_go_on().await;
    for socket in &crowd {
        socket.readable().await.unwrap();
    }
    drop(crowd);
    let read = async || Some(crowded.greedy.get(path).await).filter(|page| page.status == 200);
    let page = eventually("a page is served", read).await;
    assert_eq!(page.json["data"].as_array().unwrap().len(), 99);
    crowded.expect_growth_under(300);
}
