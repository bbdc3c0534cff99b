//! The URL policy, at registration and on each connection. Only loopback appears here: the egress crate judges
//! every other kind of address without a socket.

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_url_gets_its_policy_code_at_registration_and_in_a_patch() {
    let mut app = TestApp::start().await;
    let longest = format!("{UNUSED_URL:a<2048}");
    let webhook = app.register(&longest).await;
    app.restart(&["--allow-egress="]).await;
    app.resolver.set("inside.test", &["127.0.0.1"]);
    app.resolver.set("inside6.test", &["::1"]);
    for (reason, urls) in [
        (
            "url_malformed",
            &[
                "",
                "inside.test/in",
                "https://",
                "https:inside.test",
                " https://inside.test/",
                "https://a b/",
            ][..],
        ),
        (
            "url_malformed",
            &[
                "https://inside.test/a\r\nHost: b",
                "https://inside.test/\0",
                "https://inside.test:99999/",
            ],
        ),
        ("url_too_long", &[&format!("{longest}a")]),
        (
            "scheme_not_https",
            &[
                "http://inside.test/",
                "http://inside.test:443/",
                "ftp://inside.test/",
            ],
        ),
        (
            "port_not_443",
            &["https://inside.test:8443/", "https://inside.test:80/"],
        ),
        (
            "url_has_credentials",
            &[
                "https://me:word@inside.test/",
                "https://me@inside.test/",
                "https://:word@inside.test/",
            ],
        ),
        ("host_unresolved", &["https://unknown.test/"]),
        (
            "address_not_public",
            &[
                "https://inside.test/",
                "https://INSIDE.test:443/",
                "https://inside6.test/",
            ],
        ),
        (
            "address_not_public",
            &[
                "https://127.0.0.1/",
                "https://2130706433/",
                "https://0x7f.1/",
                "https://0177.0.0.1/",
            ],
        ),
        (
            "address_not_public",
            &["https://[::1]/", "https://[::ffff:127.0.0.1]/"],
        ),
    ] {
        for url in urls {
            let error = app
                .post("/v1/webhooks", json!({"url": url}))
                .await
                .expect_invalid("url", reason);
            assert_eq!(
                error["details"],
                json!([{"field": "url", "reason": reason}])
            );
            assert!(!error.to_string().contains(".test"), "{error}");
            app.patch(&webhook.path, json!({"url": url}))
                .await
                .expect_invalid("url", reason);
        }
    }
    assert_eq!(
        column(&app.get("/v1/webhooks").await.expect(200)["data"], "url"),
        json!([longest])
    );
}

/// Keeps `127.0.0.2:port` ours and closed, on systems that have that address.
fn closed_port_beside(port: u16) -> tokio::net::TcpSocket {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 2], port).into()).ok();
    socket
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_that_gains_a_refused_address_is_not_dialled() {
    let app = TestApp::with(&["--allow-egress=127.0.0.2/32"]).await;
    let inside = RawReceiver::silent().await;
    let _closed = closed_port_beside(inside.port);
    app.resolver.set("receiver.test", &["127.0.0.2"]);
    let webhook = app
        .register(&format!("https://receiver.test:{}/", inside.port))
        .await;
    for addresses in [&["127.0.0.1"][..], &["127.0.0.2", "127.0.0.1"]] {
        app.resolver.set("receiver.test", addresses);
        let failed = app
            .wait_for_state(&app.publish(json!({})).await, &webhook, "failed")
            .await;
        // Outside the trusted network, the port is the first rule that this URL breaks.
        assert_eq!(
            column(&failed["attempts"], "reason"),
            json!(vec!["port_not_443"; 8])
        );
    }
    assert_eq!(
        app.act(&webhook.route("test")).await.expect(200),
        json!({"status_code": null, "delivered": false})
    );
    assert_eq!(*inside.connections.borrow(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_lookup_is_retried_and_a_closed_address_gives_way_to_the_next() {
    let app = TestApp::with(&[HOURLY_RETRIES]).await;
    let receiver = Receiver::start().await;
    let _closed = closed_port_beside(receiver.port);
    app.resolver.set("receiver.test", &["127.0.0.1"]);
    let webhook = app
        .register(&format!("https://receiver.test:{}/", receiver.port))
        .await;
    app.resolver.set("receiver.test", &[]);
    let event = app.publish(json!({})).await;
    app.wait_for_attempts(&event, &webhook, 1).await;
    app.resolver
        .set("receiver.test", &["127.0.0.2", "127.0.0.1"]);
    app.skip(HOUR).await;
    let delivered = app.wait_for_attempts(&event, &webhook, 2).await;
    assert_eq!(
        column(&delivered["attempts"], "reason"),
        json!(["host_unresolved", null])
    );
    assert_eq!(
        column(&app.attempt_log(&webhook).await, "status_code"),
        json!([204, null])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn proxy_variables_are_ignored() {
    let site = Site::new().await;
    let receiver = Receiver::start().await;
    let proxy = RawReceiver::silent().await;
    let mut command = ServerProcess::command(&site, &[]);
    for name in ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"] {
        command.env(name, format!("http://127.0.0.1:{}", proxy.port));
    }
    let server = ServerProcess::spawn(command.env_remove("NO_PROXY").env_remove("no_proxy"))
        .await
        .unwrap();
    let account = server.new_account().await;
    let webhook = account.register(&receiver.url).await;
    assert_eq!(
        account.act(&webhook.route("test")).await.expect(200)["delivered"],
        true
    );
    assert_eq!(*proxy.connections.borrow(), 0);
}
