//! What release 0.1.0 stored opens whole. Each test sets the clock to when the fixture was saved, so nothing in it
//! ever expires.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use reqwest::Method;
use sha2::{Digest, Sha256};

use crate::{
    harness::*,
    receiving::shell::{SECRET, Shell, post_signed},
};

/// Nothing changes by itself: the queued job stays queued, and no retry is due.
const FROZEN: [&str; 2] = [HOURLY_RETRIES, "--roles=api,deliver"];

struct Released {
    app: TestApp,
    folder: PathBuf,
    /// The fixture's `contents.json`.
    saved: Value,
}

impl Released {
    async fn open(flags: &[&str]) -> Self {
        let (site, folder) = Self::restore().await;
        Self::start(site, folder, flags).await
    }

    /// With the fixture's folder.
    async fn restore() -> (Site, PathBuf) {
        let site = Site::new().await;
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/0.1.0");
        let folder = if site.database_url.is_some() {
            let folder = fixtures.join("postgres");
            let dump = fs::read_to_string(folder.join("dump.sql")).unwrap();
            site.sql().await.run(&dump).await;
            copy_folder(&folder.join("files"), &site.folder.path().join("files"));
            folder
        } else {
            let folder = fixtures.join("sqlite");
            copy_folder(&folder, &site.data());
            folder
        };
        (site, folder)
    }

    async fn start(site: Site, folder: PathBuf, flags: &[&str]) -> Self {
        let saved: Value =
            serde_json::from_slice(&fs::read(folder.join("contents.json")).unwrap()).unwrap();
        let mut app = TestApp::start().await;
        app.stop().await;
        app.site = site;
        app.clock.set(instant(&saved["saved_at"]));
        app.restart(flags).await;
        Self { app, folder, saved }
    }

    fn with_key(&self, name: &str) -> Client {
        self.app.operator.with_key(self.saved[name].as_str())
    }

    fn account(&self) -> Client {
        self.with_key("api_key")
    }

    fn job_path(&self, name: &str) -> String {
        let job = &self.saved["jobs"][name];
        format!("{}/{}", text(&job["route"]), text(&job["id"]))
    }

    async fn get_with_cookie(&self, name: &str, path: &str) -> TestResponse {
        let request = self.app.anonymous().request(Method::GET, path);
        send(request.header("cookie", text(&self.saved["session_cookies"][name]))).await
    }

    async fn post_again(
        &self,
        client: &Client,
        path: &str,
        key: &str,
        body: &Value,
    ) -> TestResponse {
        let request = client.request(Method::POST, path).json(body);
        send(request.header("idempotency-key", key)).await
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// Later releases may add fields, and must keep every one that there was.
#[track_caller]
fn assert_includes(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (name, value) in then {
                let place = format!("{place}.{name}");
                let found = now.get(name).unwrap_or_else(|| panic!("{place} is gone"));
                match name.as_str() {
                    // A link is new on each read.
                    "download" => assert_eq!(found.is_null(), value.is_null(), "{place}"),
                    _ => assert_includes(found, value, &place),
                }
            }
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "{place}");
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_includes(now, then, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Accounts, keys, credits, event types, webhooks, deliveries in each state, attempts, events, cursors, jobs,
/// templates with their versions, and brand kits.
#[tokio::test(flavor = "multi_thread")]
async fn the_api_returns_what_it_returned_then() {
    let store = Released::open(&FROZEN).await;
    let callers = [
        ("account_responses", store.account()),
        ("operator_responses", store.app.operator.clone()),
    ];
    for (responses, client) in callers {
        for (path, then) in store.saved[responses].as_object().unwrap() {
            let mut now = client.get(path).await.expect(200);
            if path == "/v1/event-types" {
                // Later releases have more built-in types.
                let names = column(&then["data"], "name");
                let types = now["data"].as_array_mut().unwrap();
                types.retain(|kind| names.as_array().unwrap().contains(&kind["name"]));
            }
            assert_includes(&now, then, path);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_sessions_and_links_open_what_they_opened() {
    let store = Released::open(&FROZEN).await;
    let revoked = store.with_key("revoked_key").get("/v1/me").await;
    revoked.expect_error(401, "unauthorized");
    let suspended = store.with_key("suspended_key").get("/v1/me").await;
    suspended.expect_error(403, "account_suspended");

    for opened_with in ["key", "link"] {
        let me = store.get_with_cookie(opened_with, "/v1/me").await;
        assert_eq!(me.expect(200)["account"]["id"], store.saved["account_id"]);
    }
    let accounts = store.get_with_cookie("operator", "/accounts").await;
    assert!(String::from_utf8_lossy(&accounts.bytes).contains("Suspended Ltd"));
    let editor = format!("/templates/{}", text(&store.saved["template_id"]));
    let editor = store.get_with_cookie("key", &editor).await;
    assert!(String::from_utf8_lossy(&editor.bytes).contains("Saved in the editor"));

    let anonymous = store.app.anonymous();
    let token = json!({"token": store.saved["sign_in_token"]});
    anonymous.post("/v1/sign-in", token).await.expect(204);
    let file = anonymous.get(&text(&store.saved["download_url"])).await;
    let job = &store.saved["account_responses"][store.job_path("pdf")];
    assert_eq!(sha256(&file.bytes), job["artifact"]["sha256"]);
    let logo = &store.saved["logo"];
    let file = store.account().get(&text(&logo["path"])).await;
    assert_eq!(sha256(&file.bytes), logo["sha256"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn idempotency_keys_still_hold_and_the_queued_job_is_rendered() {
    let store = Released::open(&[HOURLY_RETRIES]).await;
    let account = store.account();
    for (key, job) in store.saved["jobs"].as_object().unwrap() {
        let route = text(&job["route"]);
        let repeat = store
            .post_again(&account, &route, key, &job["request"])
            .await;
        assert_eq!(repeat.json["id"], job["id"], "{}", repeat.json);
        assert_eq!(repeat.header("idempotency-replayed"), "true");
    }
    let mut event = json!({
        "account_id": store.saved["account_id"],
        "type": "invoice.paid",
        "data": {"invoice": 17, "customer": "Müller"},
    });
    let operator = &store.app.operator;
    let repeat = store.post_again(operator, "/v1/events", "invoice-17", &event);
    assert_eq!(repeat.await.json["id"], store.saved["events"]["delivered"]);
    event["data"]["invoice"] = json!(18);
    let other = store.post_again(operator, "/v1/events", "invoice-17", &event);
    other.await.expect_error(409, "idempotency_conflict");

    let job = eventually("the queued job has ended", async || {
        let job = account.get(&store.job_path("queued")).await.expect(200);
        Some(job).filter(|job| !job["finished_at"].is_null())
    })
    .await;
    assert_eq!(job["credit"], "settled", "{job}");
    let file = store.app.site.folder.path().join("queued.pdf");
    let download = account.get(&text(&job["download"]["url"])).await;
    fs::write(&file, download.bytes).unwrap();
    let mut pdftotext = std::process::Command::new("pdftotext");
    let printed = pdftotext.arg(file).arg("-").output().unwrap().stdout;
    assert!(String::from_utf8_lossy(&printed).contains("Dear Grace, from Acme"));
    let me = account.get("/v1/me").await.expect(200);
    assert_includes(&me, &store.saved["account_responses"]["/v1/me"], "me");
}

#[tokio::test(flavor = "multi_thread")]
async fn undelivered_events_arrive_signed_with_the_stored_secrets() {
    let store = Released::open(&FROZEN).await;
    let account = store.account();
    let receiver = Receiver::start().await;
    let route = |webhook: &str, action: &str| {
        format!(
            "/v1/webhooks/{}{action}",
            text(&store.saved["webhooks"][webhook])
        )
    };
    for webhook in ["healthy", "pending", "held", "failed"] {
        let change = json!({"url": receiver.url});
        account.patch(&route(webhook, ""), change).await.expect(200);
    }
    store.app.clock.advance(HOUR);
    account.act(&route("pending", "/enable")).await.expect(200);
    let repaired = account.act(&route("held", "/repair")).await;
    assert_eq!(repaired.expect(200), json!({"queued": 2}));
    account.act(&route("failed", "/replay")).await.expect(200);
    let event =
        json!({"account_id": store.saved["account_id"], "type": "invoice.paid", "data": {}});
    let new = store.app.operator.post("/v1/events", event).await;
    let new = new.expect(202)["id"].take();

    let received = receiver.wait_for(5).await;
    let events = &store.saved["events"];
    for (event, webhook) in [
        (&events["pending"], "pending"),
        (&events["held"], "held"),
        (&events["skipped"], "held"),
        (&events["failed"], "failed"),
        (&new, "healthy"),
    ] {
        let request = received.iter().find(|request| *event == request.event_id());
        let secrets = store.saved["secrets"][webhook].as_array().unwrap();
        let secrets: Vec<_> = secrets.iter().filter_map(Value::as_str).collect();
        request.unwrap().assert_signed_by(&secrets);
    }
    let log = &store.saved["account_responses"]["/v1/events?limit=100"];
    let after_cursor = format!("/v1/events?cursor={}", text(&log["next_cursor"]));
    let page = account.get(&after_cursor).await.expect(200);
    assert_eq!(column(&page["data"], "id"), json!([new]));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_inbox_keeps_its_events_and_collects_the_waiting_one() {
    let store = Released::open(&FROZEN).await;
    let mut shell = Shell::of(&store.app);
    shell.set("API_KEY", &text(&store.saved["api_key"]));
    shell.set("WEBHOOK_SECRET", SECRET);
    let inbox = fs::read(store.folder.join("inbox.sqlite")).unwrap();
    shell.write("renderhook-inbox/inbox.sqlite", inbox);
    let status = shell.json("receive status").await;
    assert_includes(&status, &store.saved["inbox"], "inbox");

    // The receiver reads the real clock.
    let (_receiver, url) = shell.receive("--remember 100years").await;
    let repeat = json!({"id": "evt_noted", "type": "invoice.paid", "data": {}});
    post_signed(&url, SECRET, repeat).await.expect(200);
    let status = shell.inbox_with(2, "collected").await;
    assert_includes(&status, &json!({"waiting": 0, "failed": 1, "noted": 1}), "");
    let file = format!("{}.pdf", text(&store.saved["jobs"]["pdf"]["id"]));
    assert_eq!(shell.files("received"), [file]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_migration_that_stops_half_way_changes_nothing_and_runs_again() {
    let (site, folder) = Released::restore().await;
    let mut sql = site.sql().await;
    let jobs = sql.run("SELECT * FROM jobs ORDER BY seq").await;
    // The migration needs this name once it has copied the accounts and the jobs.
    sql.run("CREATE TABLE old_deliveries (obstacle BIGINT)")
        .await;
    let refusal = ServerProcess::spawn(&mut ServerProcess::command(&site, &FROZEN)).await;
    assert!(
        refusal
            .err()
            .expect("it started")
            .contains("old_deliveries")
    );
    assert_eq!(sql.run("SELECT format FROM state").await, ["2"]);
    assert_eq!(sql.run("SELECT * FROM jobs ORDER BY seq").await, jobs);

    sql.run("DROP TABLE old_deliveries").await;
    let store = Released::start(site, folder, &FROZEN).await;
    let me = store.account().get("/v1/me").await.expect(200);
    assert_includes(&me, &store.saved["account_responses"]["/v1/me"], "me");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_migration_that_is_killed_half_way_changes_nothing_and_runs_again() {
    let (site, folder) = Released::restore().await;
    let mut sql = site.sql().await;
    let accounts = sql.run("SELECT * FROM accounts ORDER BY seq").await;
    // Each holds the migration up after it has copied the accounts. On SQLite, it first writes more than the cache
    // holds, so that the log has pages that were never committed.
    let (hold_up, release): (&[&str], &[&str]) = match sql {
        Sql::Sqlite(_) => (
            &[
                "INSERT INTO purges (owner, kind) VALUES (5, 'account')",
                "CREATE TRIGGER hold_up AFTER DELETE ON purges BEGIN
                 INSERT INTO settings VALUES ('filler', zeroblob(16000000));
                 SELECT count(*) FROM (
                     WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000000000)
                     SELECT n FROM numbers);
                 END",
            ],
            &["DROP TRIGGER hold_up", "DELETE FROM purges WHERE owner = 5"],
        ),
        Sql::Postgres(_) => (&["BEGIN; LOCK TABLE deliveries"], &["ROLLBACK"]),
    };
    for statement in hold_up {
        sql.run(statement).await;
    }

    let mut command = ServerProcess::command(&site, &FROZEN);
    let mut server = command
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    eventually("the migration is held up", async || {
        let is_held_up = match site.database_url {
            None => fs::metadata(site.data().join("renderhook.db-wal")).is_ok_and(|log| log.len() > 4_000_000),
            Some(_) => {
                let waiting = "pg_locks JOIN pg_database d ON d.oid = database
                               WHERE datname = current_database() AND relation IS NOT NULL AND NOT granted";
                site.count(waiting).await > 0
            }
        };
        is_held_up.then_some(())
    })
    .await;
    server.kill().await.unwrap();

    for statement in release {
        sql.run(statement).await;
    }
    assert_eq!(sql.run("SELECT format FROM state").await, ["2"]);
    assert_eq!(
        sql.run("SELECT * FROM accounts ORDER BY seq").await,
        accounts
    );
    let store = Released::start(site, folder, &FROZEN).await;
    let me = store.account().get("/v1/me").await.expect(200);
    assert_includes(&me, &store.saved["account_responses"]["/v1/me"], "me");
}
