//! A store that is locked, overloaded or out of disk space, and what an erasure leaves in its files.

use std::{cell::Cell, collections::BTreeSet, process::Stdio};

use futures_util::{
    StreamExt,
    future::join_all,
    stream::{self, FuturesUnordered},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    process::Command,
};

use crate::harness::*;

/// The id of an accepted event. A refusal must be the 503 that invites another try.
#[track_caller]
fn accepted(response: TestResponse) -> Option<String> {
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
    receiver.respond(200);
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
    for bytes in [200_000, 10_000, 10] {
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
    // Those deliveries have freed some pages.
    let filler = json!({"a": "x".repeat(2000)});
    eventually("it is full again, and not ready", async || {
        while let Some(event) = accepted(account.publish_as("render.failed", filler.clone()).await)
        {
            events.push(event);
        }
        (account.get("/readyz").await.status == 503).then_some(())
    })
    .await;
    receiver.wait_for_events(&events).await;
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

#[tokio::test(flavor = "multi_thread")]
async fn a_disk_that_another_program_has_filled_recovers_by_expiry() {
    let site = Site::embedded();
    // Holds the file system, which lasts only as long as a process has it mounted.
    let mount = "mkdir data && mount -t tmpfs -o size=16m none data && echo && exec cat";
    let mut holder = Command::new("unshare");
    holder
        .args(["-rm", "sh", "-c", mount])
        .current_dir(site.folder.path())
        .kill_on_drop(true);
    let mut holder = holder
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    holder
        .stdout
        .take()
        .unwrap()
        .read_u8()
        .await
        .expect("this test needs user namespaces");
    let pid = holder.id().unwrap().to_string();
    let enter = ["nsenter", "-U", "-m", "--preserve-credentials", "-t", &pid];
    let fill_disk = || {
        let ballast = std::fs::File::options()
            .create(true)
            .append(true)
            .open(format!("/proc/{pid}/cwd/data/ballast"));
        std::io::copy(&mut std::io::repeat(0), &mut ballast.unwrap()).unwrap_err();
    };

    let mut server = ServerProcess::start_under(&enter, &site, &["--roles=api,deliver"]).await;
    let account = server.new_account().await;
    let data = json!({"a": "x".repeat(100_000)});
    for _ in 0..40 {
        account.publish(data.clone()).await;
    }
    server.terminate().await;
    fill_disk();

    let mut server = ServerProcess::start_under(&enter, &site, &["--roles=api,deliver"]).await;
    let account = account.at(&server.url);
    assert_eq!(
        accepted(account.publish_as("render.failed", data.clone()).await),
        None
    );
    account.get("/readyz").await.expect_error(503, "overloaded");
    server.terminate().await;

    let flags = ["--roles=api,deliver", "--event-retention=1s"];
    let server = ServerProcess::start_under(&enter, &site, &flags).await;
    let account = account.at(&server.url);
    eventually("the events have expired", async || {
        account.logged_events().await.is_empty().then_some(())
    })
    .await;
    wait_until_ready(&account).await;
    for _ in 0..20 {
        account.publish(data.clone()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_account_with_many_writes_waiting_keeps_others_waiting_for_few_of_them() {
    let app = TestApp::start().await;
    let other = app.new_account().await;
    let webhook = app.register(UNUSED_URL).await;
    let done = Cell::new(0);
    let patch = async |_| {
        let response = app.patch(&webhook.path, json!({})).await;
        done.set(done.get() + usize::from(response.status == 200));
    };
    let meanwhile = async {
        eventually("the queue has formed", async || {
            (done.get() >= 100).then_some(())
        })
        .await;
        let before = done.get();
        other.publish(json!({})).await;
        other.register(UNUSED_URL).await;
        done.get() - before
    };
    let (_, overtaken_by) = tokio::join!(join_all((0..600).map(patch)), meanwhile);
    assert!(overtaken_by < 250, "{overtaken_by}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_erased_account_leaves_no_copy_in_any_file() {
    let site = Site::embedded();
    let mut server = ServerProcess::start(&site, &["--roles=api,deliver"]).await;
    let accounts = join_all((0..4).map(|_| server.new_account())).await;
    let copies = |owner: usize| -> usize {
        let address = format!("owner{owner}@example.com");
        let files = std::fs::read_dir(site.data())
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let files = files.filter(|path| path.is_file() && !path.ends_with("renderhook.reserve"));
        let count = |path| {
            String::from_utf8_lossy(&std::fs::read(path).unwrap())
                .matches(&address)
                .count()
        };
        files.map(count).sum()
    };
    // Rows of all sizes, mixed, so that erasing one account moves the rows of the others.
    let publish = async |number: usize| {
        let owner = number % accounts.len();
        let data = json!({"text": "x".repeat(number * 7919 % 1500), "to": format!("owner{owner}@example.com")});
        accounts[owner].publish(data).await
    };
    stream::iter(0..1200)
        .map(publish)
        .buffered(16)
        .count()
        .await;
    let erase = async |account: &TestAccount| {
        let path = format!("/v1/accounts/{}", account.id);
        server
            .operator
            .patch(&path, json!({"status": "suspended"}))
            .await
            .expect(200);
        server.operator.delete(&path).await.expect(204);
    };

    erase(&accounts[0]).await;
    eventually("the log is emptied", async || {
        (copies(0) < 10).then_some(())
    })
    .await;
    erase(&accounts[1]).await;
    erase(&accounts[2]).await;
    server.terminate().await;
    assert_eq!([0, 1, 2].map(copies), [0; 3]);
    assert!(copies(3) >= 300);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_that_outlasts_its_account_stores_nothing() {
    let app = TestApp::start().await;
    let body = r#"{"source":"Dear erased"}"#;
    let head = format!(
        "POST /v1/templates HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\ncontent-type: application/json\r\n\
         expect: 100-continue\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        app.api_key,
        body.len()
    );
    let mut stream = TcpStream::connect(&app.url["http://".len()..])
        .await
        .unwrap();
    stream.write_all(head.as_bytes()).await.unwrap();
    // It is asked for the body once it has been authenticated.
    let mut go_on = [0; "HTTP/1.1 100 Continue\r\n\r\n".len()];
    stream.read_exact(&mut go_on).await.unwrap();
    assert!(go_on.starts_with(b"HTTP/1.1 100"));

    app.set_status("suspended").await;
    app.operator
        .delete(&format!("/v1/accounts/{}", app.id))
        .await
        .expect(204);
    stream.write_all(body.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 404"), "{response}");
    assert!(!app.site.holds("Dear erased").await);
}
