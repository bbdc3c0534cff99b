//! Starting the real binary: generated keys, permissions, and what stops it.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use tokio::process::Command;

use crate::harness::*;

const MASTER: &str = "RENDERHOOK_MASTER_KEY";
const OPERATOR: &str = "RENDERHOOK_OPERATOR_KEY";
const PUBLISH: &str = "RENDERHOOK_PUBLISH_KEY";

fn without_keys(site: &Site, flags: &[&str]) -> Command {
    let mut command = ServerProcess::command(site, flags);
    command
        .env_remove(MASTER)
        .env_remove(OPERATOR)
        .env_remove(PUBLISH);
    command
}

/// It must fail, with a message that contains `needle`.
async fn assert_refused(command: &mut Command, needle: &str) {
    let log = ServerProcess::spawn(command)
        .await
        .err()
        .unwrap_or_else(|| panic!("it started, despite {needle}"));
    assert!(
        log.contains(needle) && !log.contains("panicked") && !log.contains(MASTER_KEY),
        "{log}"
    );
}

/// The folder and everything under it, links apart.
fn tree(path: PathBuf) -> Vec<PathBuf> {
    let entries = fs::read_dir(&path)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    entries
        .filter(|entry| !entry.is_symlink())
        .flat_map(tree)
        .chain([path])
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_start_makes_private_keys_and_one_account_and_later_starts_keep_them() {
    let site = Site::embedded();
    let data = site.folder.path().join("renderhook-data");
    let read = |name: &str| {
        fs::read_to_string(data.join(name))
            .unwrap()
            .trim()
            .to_owned()
    };
    let keys = || ["api-key", "master-key", "operator-key", "publish-key"].map(read);
    let mut server = ServerProcess::spawn(&mut without_keys(&site, &["--data="]))
        .await
        .unwrap();
    server.wait_for_log("renderhook-data/api-key").await;
    let first_keys = keys();
    let [api_key, master_key, operator_key, publish_key] = &first_keys;
    assert_hex(&json!(master_key), "", 64);
    let me = server
        .operator
        .with_key(Some(api_key))
        .get("/v1/me")
        .await
        .expect(200);
    let event = json!({"account_id": me["account"]["id"], "type": "render.failed", "data": {}});
    server
        .operator
        .with_key(Some(publish_key))
        .post("/v1/events", event)
        .await
        .expect(202);
    for path in tree(data.clone()) {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
    server.terminate().await;
    assert!(first_keys.iter().all(|key| !server.log().contains(key)));

    // As an editor on another system would save it.
    fs::write(data.join("master-key"), format!("\u{feff}{master_key}\r\n")).unwrap();
    let mut server = ServerProcess::spawn(&mut without_keys(&site, &["--data="]))
        .await
        .unwrap();
    let accounts = server
        .operator
        .with_key(Some(operator_key))
        .get("/v1/accounts")
        .await
        .expect(200);
    assert_eq!(accounts["data"], json!([me["account"]]));
    assert_eq!(
        [0, 2, 3].map(|index| keys()[index].clone()),
        [api_key, operator_key, publish_key].map(String::clone)
    );
    assert_refused(
        &mut without_keys(&site, &["--data="]),
        "another Renderhook process",
    )
    .await;
    server.terminate().await;

    fs::remove_file(data.join("master-key")).unwrap();
    assert_refused(
        &mut without_keys(&site, &["--data="]),
        "master key is missing",
    )
    .await;
    assert!(!data.join("master-key").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_master_key_stops_the_start_and_harms_nothing() {
    let site = Site::new().await;
    let receiver = Receiver::start().await;
    let mut server = ServerProcess::start(&site, &[]).await;
    let account = server.new_account().await;
    let webhook = account.register(&receiver.url).await;
    server.terminate().await;
    assert_refused(
        ServerProcess::command(&site, &[]).env(MASTER, "ab".repeat(32)),
        MASTER,
    )
    .await;

    let file = site.folder.path().join("key.txt");
    fs::write(&file, format!("{MASTER_KEY}\n")).unwrap();
    let mut command = ServerProcess::command(&site, &[]);
    let server = ServerProcess::spawn(
        command
            .env_remove(MASTER)
            .env(format!("{MASTER}_FILE"), file),
    )
    .await
    .unwrap();
    account.at(&server.url).publish(json!({})).await;
    receiver.wait_for(1).await[0].assert_signed_by(&[&webhook.secret]);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_secret_is_stored_as_it_was_shown() {
    let mut app = TestApp::start().await;
    let webhook = app.register(UNUSED_URL).await;
    let rotated = text(&app.act(&webhook.route("rotate")).await.expect(200)["secret"]);
    let link = text(
        &app.operator
            .act(&format!("/v1/accounts/{}/sign-in-links", app.id))
            .await
            .expect(201)["url"],
    );
    let signed_in = app
        .anonymous()
        .post("/v1/sign-in", json!({"api_key": OPERATOR_KEY}))
        .await;
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    app.stop().await;
    assert!(app.site.holds(UNUSED_URL).await);
    for secret in [
        &*webhook.secret,
        &rotated,
        &app.api_key,
        &link,
        cookie,
        MASTER_KEY,
        OPERATOR_KEY,
        PUBLISH_KEY,
    ] {
        assert!(
            !app.site.holds(&secret[secret.len() - 32..]).await,
            "{secret}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_setting_is_named() {
    let site = Site::embedded();
    let taken = RawReceiver::silent().await;
    let port_in_use = format!("--listen=127.0.0.1:{}", taken.port);
    for (flag, needle) in [
        ("--listen=0.0.0.0:0", "--public-url"),
        (&port_in_use, "cannot listen"),
        ("--public-url=https://hooks.test/path", "no path"),
        ("--retry-schedule=1s,2s", "seven waits"),
        ("--probe-pause=15", "a number and a unit"),
        ("--allow-egress=localhost", "--allow-egress"),
        ("--egress-ca=missing.pem", "--egress-ca"),
        ("--data=ca.pem", "data folder"),
        ("--master-key=00", "--master-key"),
    ] {
        assert_refused(&mut ServerProcess::command(&site, &[flag]), needle).await;
    }
    for (name, value) in [
        (MASTER, "abc"),
        (MASTER, ""),
        (OPERATOR, &"k".repeat(31)),
        (PUBLISH, OPERATOR_KEY),
    ] {
        assert_refused(ServerProcess::command(&site, &[]).env(name, value), name).await;
    }
    let mut by_variable = ServerProcess::command(&site, &["--retry-schedule="]);
    assert_refused(
        by_variable.env("RENDERHOOK_RETRY_SCHEDULE", "1s"),
        "seven waits",
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_a_database_url_nothing_is_generated() {
    let site = Site::embedded();
    let database = RawReceiver::silent().await;
    let url = format!(
        "--database-url=postgres://me:hunter2@127.0.0.1:{}/db",
        database.port
    );
    assert_refused(&mut ServerProcess::command(&site, &[&url]), "--files-url").await;
    let files = format!("--files-url=file://{}/files", site.folder.path().display());
    for name in [MASTER, OPERATOR] {
        assert_refused(
            ServerProcess::command(&site, &[&url, &files]).env_remove(name),
            name,
        )
        .await;
    }
    assert!(!site.data().exists());
    assert_eq!(*database.connections.borrow(), 0);
}
