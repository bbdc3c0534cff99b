//! What `renderhook receive` accepts and refuses. None of these events has a job to collect.

use futures_util::{future::join_all, stream};
use reqwest::Method;

use super::shell::*;
use crate::harness::*;

fn shell() -> Shell {
    let mut shell = Shell::new();
    shell
        .set("API", "http://127.0.0.1:1")
        .set("API_KEY", "key")
        .set("WEBHOOK_SECRET", SECRET);
    shell
}

fn event(number: usize) -> Value {
    json!({"id": format!("evt_{number}"), "type": "invoice.paid", "data": {"note": "private words"}})
}

#[tokio::test(flavor = "multi_thread")]
async fn unsigned_and_oversized_requests_are_refused_and_not_stored() {
    let shell = shell();
    let (receiver, url) = shell.receive("--log-level trace --log-format json").await;
    let client = Client::new(&url, None);

    client.post("/", event(1)).await.expect(401);
    post_signed(&url, "another secret", event(2))
        .await
        .expect(401);
    let stale = shell.pipe(b"{}", "sign --timestamp 1000").await.ok();
    let response = send(
        client
            .request(Method::POST, "/")
            .header("thirds-signature", stale.trim())
            .body("{}"),
    )
    .await;
    assert!(
        response.status == 401 && response.bytes.starts_with(b"the timestamp is"),
        "{response:?}"
    );
    post_signed(&url, SECRET, "no JSON").await.expect(400);
    post_signed(
        &url,
        SECRET,
        json!({"id": "evt_3", "data": "x".repeat(4 << 20)}),
    )
    .await
    .expect(413);
    let of_unstated_length =
        stream::iter((0..1000).map(|_| Ok::<_, std::io::Error>(vec![b' '; 1000])));
    send(
        client
            .request(Method::POST, "/")
            .body(reqwest::Body::wrap_stream(of_unstated_length)),
    )
    .await
    .expect(413);
    assert_eq!(client.get("/").await.header("allow"), "POST");
    client.get("/healthz").await.expect(200);

    post_signed(&format!("{url}/any/hidden-path?x=1"), SECRET, event(4))
        .await
        .expect(200);
    post_signed(
        &url,
        SECRET,
        json!({"id": "evt_5", "data": "x".repeat(256 << 10)}),
    )
    .await
    .expect(200);
    let status = shell.json("receive status").await;
    assert_eq!(
        (&status["noted"], status["events"].as_array().unwrap().len()),
        (&json!(2), 2)
    );

    let log = receiver.stop().await;
    assert!(
        log.lines().count() > 5
            && log
                .lines()
                .all(|line| serde_json::from_str::<Value>(line).is_ok()),
        "{log}"
    );
    assert!(
        [SECRET, "private words", "hidden-path", "v1="]
            .iter()
            .all(|private| !log.contains(private)),
        "{log}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn what_was_acknowledged_survives_a_kill_and_is_not_taken_twice() {
    let shell = shell();
    for count in [50, 60] {
        let (receiver, url) = shell.receive("").await;
        let responses =
            join_all((0..count).map(|number| post_signed(&url, SECRET, event(number)))).await;
        receiver.kill().await;
        assert!(responses.iter().all(|response| response.status == 200));
        shell
            .run("receive status")
            .await
            .says(&[&format!("0 collected, 0 waiting, 0 failed, {count} noted")]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_secret_stops_start_up_and_a_pasted_one_is_trimmed() {
    let mut shell = shell();
    for empty in ["", " \n", ", ,"] {
        shell
            .set("WEBHOOK_SECRET", empty)
            .run("receive")
            .await
            .fails("RENDERHOOK_WEBHOOK_SECRET is empty");
    }
    Shell::new()
        .run("receive")
        .await
        .fails("set RENDERHOOK_WEBHOOK_SECRET");

    let (_receiver, url) = shell
        .set("WEBHOOK_SECRET", "new , old,\r\n")
        .receive("")
        .await;
    for (secret, status) in [("new", 200), ("old", 200), ("", 401)] {
        post_signed(&url, secret, event(1)).await.expect(status);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_set_up_shows_at_start_up() {
    let shell = shell();
    shell
        .run("receive status")
        .await
        .fails("no receiver has used this folder");
    shell
        .run("receive --exec ./missing")
        .await
        .fails("no such executable");
    shell.write("file", "");
    shell
        .run("receive --out file")
        .await
        .fails("cannot save files in file");
    let (_receiver, url) = shell.receive("").await;
    shell
        .run("receive --listen 127.0.0.1:0")
        .await
        .fails("another receiver is using this folder");
    shell
        .run(&format!(
            "receive --data other --listen {}",
            &url["http://".len()..]
        ))
        .await
        .fails("cannot listen on");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_shows_in_the_health_check() {
    let shell = shell();
    let limited = r#"trap '' XFSZ && ulimit -f 2000 && exec "$0" receive --listen 127.0.0.1:0"#;
    let mut receiver =
        Running::start(
            shell
                .command("sh")
                .args(["-c", limited, env!("CARGO_BIN_EXE_renderhook")]),
        );
    let url = url_in(&receiver.line().await);
    let client = Client::new(&url, None);
    client.get("/healthz").await.expect(200);
    for number in 0.. {
        assert!(number < 100, "the disk never filled");
        let large = json!({"id": format!("evt_{number}"), "data": "x".repeat(200_000)});
        if post_signed(&url, SECRET, large).await.status == 503 {
            break;
        }
    }
    // Long enough for a new check, which must not be satisfied with the few bytes that are left.
    let started = std::time::Instant::now();
    while started.elapsed().as_millis() < 1500 {
        client.get("/healthz").await.expect(503);
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}
