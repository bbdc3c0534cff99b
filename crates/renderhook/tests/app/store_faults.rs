//! A store that is locked, overloaded or out of disk space.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::process::Command;

use crate::harness::*;

/// The id of an accepted event. A refusal must be the 503 that invites another try.
#[track_caller]
fn accepted(response: Answer) -> Option<String> {
    if response.status == 202 {
        return Some(text(&response.json["id"]));
    }
    let seconds: u64 = response.header("retry-after").parse().unwrap();
    assert!((1..=60).contains(&seconds));
    assert_eq!(
        response.expect_error(503, "overloaded")["retry"]["retry_after_seconds"],
        seconds
    );
    None
}

async fn wait_until_ready(client: &Client) {
    eventually("it is ready", async || {
        (client.get("/readyz").await.status == 200).then_some(())
    })
    .await;
}

/// The log and the receiver have these events, and no other.
async fn assert_exactly(account: &TestAccount, receiver: &Receiver, events: &[String]) {
    let wanted = BTreeSet::from_iter(events.iter().cloned());
    assert_eq!(BTreeSet::from_iter(account.logged_events().await), wanted);
    let received = receiver.wait_for_events(events).await;
    assert_eq!(
        BTreeSet::from_iter(
            received
                .iter()
                .map(|request| request.header("webhook-id").into())
        ),
        wanted
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_locked_store_shows_in_readyz_and_the_workers_carry_on_afterwards() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    let gate = receiver.hold(500);
    let mut events = vec![app.publish(json!({})).await];
    receiver.wait_for(1).await;
    app.anonymous().get("/readyz").await.expect(200);

    let lock = app.site.lock_store().await;
    receiver.answer(200);
    drop(gate);
    let (meanwhile, ()) = tokio::join!(app.publish_as("render.failed", json!({})), async {
        let not_ready = async || Some(app.get("/readyz").await).filter(|it| it.status != 200);
        eventually("the last check has run out", not_ready)
            .await
            .expect_error(503, "overloaded");
        app.anonymous().get("/healthz").await.expect(200);
        app.get(&webhook.path).await.expect(200);
        drop(lock);
    });
    events.extend(accepted(meanwhile));
    wait_until_ready(&app).await;
    events.push(app.publish(json!({})).await);
    app.wait_for_state(&events[0], &webhook, "delivered").await;
    assert_exactly(&app, &receiver, &events).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn publishers_beyond_the_queue_are_refused_and_nothing_is_half_stored() {
    let app = TestApp::start().await;
    let body = format!(
        r#"{{"account_id":"{}","type":"render.failed","data":{{"a":"{}"}}}}"#,
        app.id,
        "x".repeat(250_000)
    );
    let request = || {
        app.operator
            .request(reqwest::Method::POST, "/v1/events")
            .header("content-type", "application/json")
    };
    let body = bytes::Bytes::from(body);
    let mut lock = Some(app.site.lock_store().await);
    // More than the 64 MiB that may wait for the store.
    let mut flood: FuturesUnordered<_> = (0..300)
        .map(|_| send(request().body(body.clone())))
        .collect();
    let mut stored = 0;
    while let Some(response) = flood.next().await {
        let event = accepted(response);
        assert!(
            lock.take().is_none() || event.is_none(),
            "the first response is a refusal"
        );
        stored += event.iter().count();
    }
    wait_until_ready(&app).await;
    assert_eq!(app.site.count("events").await, stored);
    app.publish(json!({})).await;
}

/// The server's folder is on an 8 MB file system of its own, where the system lets a user mount one. Elsewhere the
/// kernel refuses its writes through a limit on file size. Says which.
async fn start_on_a_small_disk(site: &Site) -> (ServerProcess, bool) {
    let can_mount = Command::new("unshare")
        .args(["-rm", "true"])
        .output()
        .await
        .is_ok_and(|run| run.status.success());
    let mount = r#"mkdir data && mount -t tmpfs -o size=8m none data && head -c 4000000 /dev/zero >data/ballast && exec "$@""#;
    let wrapper: &[&str] = match can_mount {
        true => &["unshare", "-rm", "sh", "-c", mount, "sh"],
        false => &[
            "sh",
            "-c",
            r#"trap '' XFSZ && ulimit -f 8000 && exec "$@""#,
            "sh",
        ],
    };
    (
        ServerProcess::start_under(wrapper, site, &[]).await,
        can_mount,
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_gives_503_and_loses_nothing() {
    let site = Site::embedded();
    let receiver = Receiver::start().await;
    let (mut server, is_mounted) = start_on_a_small_disk(&site).await;
    let account = server.new_account().await;
    let webhook = account.register(&receiver.url).await;
    let gate = receiver.hold(200);
    let mut events = Vec::new();
    for bytes in [200_000, 10] {
        while let Some(event) = accepted(
            account
                .publish_as("render.failed", json!({"a": "x".repeat(bytes)}))
                .await,
        ) {
            events.push(event);
            assert!(events.len() < 1000, "the disk never filled");
        }
    }
    assert!(events.len() > 5);
    drop(gate);
    receiver.wait_for_events(&events).await;
    eventually("it is not ready", async || {
        (account.get("/readyz").await.status == 503).then_some(())
    })
    .await;
    // A smaller write may still fit in what a refused one left.
    let other_write = async || {
        Some(account.patch(&webhook.path, json!({})).await)
            .filter(|response| response.status != 200)
    };
    eventually("no write fits", other_write)
        .await
        .expect_error(503, "overloaded");
    assert_exactly(&account, &receiver, &events).await;

    if is_mounted {
        std::fs::remove_file(format!(
            "/proc/{}/cwd/data/ballast",
            server.pid.as_raw_nonzero()
        ))
        .unwrap();
    } else {
        server.kill().await;
        server = ServerProcess::start(&site, &[]).await;
    }
    let account = account.at(&server.url);
    wait_until_ready(&account).await;
    events.push(account.publish(json!({})).await);
    for event in &events {
        account.wait_for_state(event, &webhook, "delivered").await;
    }
    assert_exactly(&account, &receiver, &events).await;
}
