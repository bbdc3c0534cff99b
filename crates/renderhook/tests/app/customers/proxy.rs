//! Deliveries through `--egress-proxy`.

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

use crate::harness::*;

/// Tunnels to `port` on loopback and refuses anything else. Gives its address, and each request's head.
async fn start_proxy(port: u16) -> (String, mpsc::UnboundedReceiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (sender, heads) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        loop {
            let mut client = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while client.read_line(&mut head).await.unwrap() > 2 {}
            let is_allowed = head.starts_with(&format!("CONNECT 127.0.0.1:{port} "));
            sender.send(head).ok();
            if !is_allowed {
                client
                    .write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n")
                    .await
                    .ok();
                continue;
            }
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut client, &mut server).await },
            );
        }
    });
    (address, heads)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_proxy_is_asked_for_the_checked_address_and_never_bypassed() {
    let receiver = Receiver::start().await;
    let refused = Receiver::start().await;
    let (proxy, mut heads) = start_proxy(receiver.port).await;
    let flag = format!("--egress-proxy=http://me:p%40ss@{proxy}");
    let app = TestApp::with(&[&flag, "--allow-egress=127.0.0.1/32", HOURLY_RETRIES]).await;
    app.resolver.set("receiver.test", &["127.0.0.1"]);
    let by_name = |receiver: &Receiver| format!("https://receiver.test:{}/hook", receiver.port);
    let webhook = app.register(&by_name(&receiver)).await;
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "delivered")
        .await;
    assert!(
        heads
            .recv()
            .await
            .unwrap()
            .contains("Proxy-Authorization: Basic bWU6cEBzcw==\r\n")
    );
    assert!(
        !receiver.received()[0]
            .headers
            .contains_key("proxy-authorization")
    );

    app.patch(&webhook.path, json!({"url": by_name(&refused)}))
        .await
        .expect(200);
    let next_reason = async || {
        let delivery = app
            .wait_for_attempts(&app.publish(json!({})).await, &webhook, 1)
            .await;
        text(&delivery["attempts"][0]["reason"])
    };
    assert_eq!(next_reason().await, "connect");
    heads.recv().await.unwrap();
    app.resolver.set("receiver.test", &["127.0.0.2"]);
    assert_eq!(next_reason().await, "port_not_443");
    assert!(heads.is_empty() && refused.received().is_empty());
}
