//! Replacing the master key of one server. `cluster/master_key.rs` does it on several.

use std::fs;

use reqwest::Method;
use tokio::process::Command;

use crate::{
    backup::{self, file_of, serve_with_own_keys},
    batches,
    harness::*,
    receiving::shell::finish,
    renders::{self, ALLOW_ASSETS},
};

pub const NEW_KEY: &str = "4e554e554e554e554e554e554e554e554e554e554e554e554e554e554e554e55";
pub const CAN_GO: &str = "the previous master key can go";
const NO_RENDERS: &str = "--roles=api,deliver";

/// A server with the new key, and with the old one too if `with_old`.
pub fn with_new_key(site: &Site, with_old: bool, flags: &[&str]) -> Command {
    let mut command = ServerProcess::command(site, flags);
    command.env("RENDERHOOK_MASTER_KEY", NEW_KEY);
    command.envs(with_old.then_some(("RENDERHOOK_PREVIOUS_MASTER_KEY", MASTER_KEY)));
    command
}

pub async fn start(mut command: Command) -> ServerProcess {
    ServerProcess::spawn(&mut command).await.unwrap()
}

/// Every ciphertext starts with it.
pub async fn active_key_id(site: &Site) -> String {
    let sql = "SELECT value FROM settings WHERE name = 'master_key_id'";
    let id = site.sql().await.run(sql).await.remove(0);
    id.trim_start_matches("\\x").into()
}

async fn create_destination(account: &TestAccount, url: &str) -> TestResponse {
    let body = json!({"url": url, "settings": {"headers": {"x-token": "private"}}});
    let request = account.request(Method::POST, "/v1/webhooks");
    send(request.header("idempotency-key", "first").json(&body)).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rotation_that_is_killed_again_and_again_loses_nothing_and_leaves_nothing_under_the_old_key()
 {
    let site = Site::new().await;
    let receiver = Receiver::start().await;
    let gate = renders::Gate::shut().await;
    let mut server = ServerProcess::start(&site, &[ALLOW_ASSETS, "--render-concurrency=1"]).await;
    let account = server.new_account().await;
    let created = create_destination(&account, &receiver.url)
        .await
        .expect(201);
    let path = format!("/v1/webhooks/{}", text(&created["id"]));
    let rotated = account.act(&format!("{path}/rotate")).await.expect(200);
    let links = [
        text(&backup::render(&account, "Before").await["download"]["url"]),
        text(&batches::finished_batch(&account).await["archive_url"]),
    ];
    let sign_in = json!({"api_key": account.api_key});
    let cookie = account.post("/v1/sign-in", sign_in).await.cookie();
    let as_browser = |server: &ServerProcess, method, path: &str| {
        let request = server.operator.with_key(None).request(method, path);
        request.header("cookie", &cookie)
    };
    let me = send(as_browser(&server, Method::GET, "/v1/me"))
        .await
        .expect(200);

    // The first job holds up the others. Each of the large ones takes a step of its own to re-encrypt.
    let mut jobs = vec![
        account
            .post("/v1/pdf", gate.request("first"))
            .await
            .expect(202),
    ];
    gate.reached_by(1).await;
    for _ in 0..3 {
        let mut request = gate.request("large");
        request["html"] =
            format!("{}<!--{}-->", text(&request["html"]), "x".repeat(600_000)).into();
        jobs.push(account.post("/v1/pdf", request).await.expect(202));
    }
    let row = json!({"number": "1", "client": {"name": "Ana"}, "total": 1, "css": format!("{}/row", gate.url)});
    let batch = batches::request(&account, [row.clone(), row]).await;
    let batch = account.post("/v1/batches", batch).await.expect(201);
    server.kill().await;
    let old_id = active_key_id(&site).await;

    let as_hex = if site.database_url.is_some() {
        "encode(substr(sealed, 1, 8), 'hex')"
    } else {
        "lower(hex(substr(sealed, 1, 8)))"
    };
    let old_inputs = format!("job_inputs WHERE {as_hex} = '{old_id}'");
    let mut left = site.count(&old_inputs).await;
    assert_eq!(left, 4);
    while left > 0 {
        let mut server = start(with_new_key(&site, true, &[NO_RENDERS])).await;
        let has_moved = async || Some(site.count(&old_inputs).await).filter(|now| *now < left);
        eventually("it has made progress", has_moved).await;
        server.kill().await;
        left = site.count(&old_inputs).await;
    }

    let mut server = start(with_new_key(&site, true, &[NO_RENDERS])).await;
    server.wait_for_log(CAN_GO).await;
    assert!(!site.holds(&old_id).await);
    for link in &links {
        server.operator.with_key(None).get(link).await.expect(200);
    }
    let enable = as_browser(
        &server,
        Method::POST,
        &format!("{}/enable", path.trim_start_matches("/v1")),
    );
    send(enable.header("x-csrf-token", text(&me["csrf_token"])))
        .await
        .expect(200);
    server.terminate().await;
    let refusal = ServerProcess::spawn(&mut ServerProcess::command(&site, &[])).await;
    assert!(
        refusal
            .err()
            .unwrap()
            .contains("the master key is not the one")
    );

    gate.open();
    let server = start(with_new_key(&site, false, &[ALLOW_ASSETS])).await;
    let account = account.at(&server.url);
    for job in &jobs {
        assert!(file_of(&account, job).await.is_some());
    }
    let batch = batches::ended(&account, &format!("/v1/batches/{}", text(&batch["id"]))).await;
    assert_eq!(batch["state"], "complete", "{batch}");
    let event = account.publish(json!({})).await;
    let delivered = receiver.wait_for_events(&[event]).await.pop().unwrap();
    delivered.assert_signed_by(&[&text(&rotated["secret"]), &text(&created["secret"])]);
    assert_eq!(delivered.header("x-token"), "private");
    let repeat = create_destination(&account, &receiver.url).await;
    assert_eq!(repeat.expect(201)["id"], created["id"]);
    create_destination(&account, UNUSED_URL)
        .await
        .expect_error(409, "idempotency_conflict");
    send(as_browser(&server, Method::GET, "/v1/me"))
        .await
        .expect(200);
    for link in &links {
        account.get(link).await.expect_error(404, "not_found");
    }
    let log = server
        .operator
        .get("/v1/audit-log?action=master_key.replaced")
        .await;
    assert_eq!(log.expect(200)["data"].as_array().unwrap().len(), 1);
}

/// As a node would, if it was cut off during a rotation and has not noticed yet.
#[tokio::test(flavor = "multi_thread")]
async fn a_secret_that_is_encrypted_with_a_retired_key_is_not_stored() {
    let (app, _receiver, webhook) = TestApp::with_receiver(&[]).await;
    let replace = "UPDATE settings SET value = substr(value, 2) WHERE name = 'master_key_id'";
    app.site.sql().await.run(replace).await;
    create_destination(&app, UNUSED_URL).await.expect(503);
    app.act(&webhook.route("rotate")).await.expect(503);
    let headers = json!({"headers": {"x-token": "private"}});
    app.patch(&webhook.route("settings"), headers)
        .await
        .expect(503);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_rotates_a_stopped_server_s_folder_and_resumes_where_it_was_cut_off() {
    let site = Site::embedded();
    let receiver = Receiver::start().await;
    let mut server = serve_with_own_keys(&site, &[NO_RENDERS]).await;
    let account = server.new_account().await;
    let webhook = account.register(&receiver.url).await;
    let command = || backup::command(&site, &["keys", "rotate-master", "--data=data"]);
    let [current, previous] =
        ["master-key", "previous-master-key"].map(|name| site.data().join(name));
    let read = |file| fs::read_to_string(file).unwrap();
    let first_key = read(&current);
    finish(&mut command(), b"").await.fails("stop it first");
    server.kill().await;
    let first_id = active_key_id(&site).await;

    // Cut off between writing the two files.
    fs::copy(&current, &previous).unwrap();
    let printed = finish(&mut command(), b"").await.ok();
    assert!(
        printed.contains("delete data/previous-master-key"),
        "{printed}"
    );
    assert!(read(&previous) == first_key && read(&current) != first_key);
    let database = fs::read(site.data().join("renderhook.db")).unwrap();
    assert!(!hex::encode(database).contains(&first_id));

    // Run again after it has finished, it keeps the key that links are signed with.
    finish(&mut command(), b"")
        .await
        .fails("first delete data/previous-master-key");
    assert_eq!(read(&previous), first_key);
    let mut server = serve_with_own_keys(&site, &[]).await;
    let job = backup::render(&account.at(&server.url), "Second key").await;
    let link = text(&job["download"]["url"]);
    server.kill().await;

    // Cut off after writing both: it finishes with that key, and makes no other.
    fs::copy(&current, &previous).unwrap();
    fs::write(&current, MASTER_KEY).unwrap();
    finish(&mut command(), b"").await.ok();
    assert_eq!(read(&current), MASTER_KEY);

    let mut given = command();
    given.env("RENDERHOOK_MASTER_KEY", NEW_KEY);
    finish(&mut given, b"")
        .await
        .fails("RENDERHOOK_PREVIOUS_MASTER_KEY to the old one");
    finish(given.env("RENDERHOOK_PREVIOUS_MASTER_KEY", MASTER_KEY), b"")
        .await
        .ok();

    // Both files in the folder are now retired.
    let backed_up = finish(
        &mut backup::command(&site, &["backup", "copy", "--data=data"]),
        b"",
    )
    .await;
    assert!(backed_up.stderr.contains("you need RENDERHOOK_MASTER_KEY"));
    assert!(!site.folder.path().join("copy/master-key").exists());
    let server = start(with_new_key(&site, false, &[NO_RENDERS])).await;
    server.operator.with_key(None).get(&link).await.expect(404);
    account.at(&server.url).publish(json!({})).await;
    receiver.wait_for(1).await[0].assert_signed_by(&[&webhook.secret]);
}
