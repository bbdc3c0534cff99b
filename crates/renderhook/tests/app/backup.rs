//! `renderhook backup`, and the lived-in store that it and `renderhook move` are tried on.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use bytes::Bytes;
use tokio::process::Command;

use crate::{
    harness::*,
    receiving::shell::{Ended, finish},
    renders::{self, ended, path_of},
};

/// The binary, in the site's folder.
pub fn command(site: &Site, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_renderhook"));
    command.args(arguments).current_dir(site.folder.path());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

async fn backup(site: &Site, arguments: &[&str]) -> Ended {
    finish(
        command(site, &["backup", "--data=data"]).args(arguments),
        b"",
    )
    .await
}

/// A server on SQLite that keeps its keys in its data folder.
pub async fn serve_with_own_keys(site: &Site, flags: &[&str]) -> ServerProcess {
    let mut command = ServerProcess::command(site, flags);
    command.env_remove("RENDERHOOK_MASTER_KEY");
    ServerProcess::spawn(&mut command).await.unwrap()
}

pub async fn render(account: &TestAccount, html: &str) -> Value {
    renders::render(account, "/v1/pdf", json!({"html": html})).await
}

/// Waits for the job to succeed. `None` if it no longer offers its file.
pub async fn file_of(account: &TestAccount, job: &Value) -> Option<Bytes> {
    let job = ended(account, job).await;
    assert_eq!(job["status"], "succeeded", "{job}");
    job["download"].as_object()?;
    let file = renders::download(account, &job).await;
    assert_eq!(file.status, 200);
    Some(file.bytes)
}

/// A running server with a template, files, and deliveries that wait for a receiver that is down.
pub struct LivedIn {
    pub site: Site,
    pub server: ServerProcess,
    pub account: TestAccount,
    receiver: Receiver,
    webhook: TestWebhook,
    /// Returns that a copy must give too, by path.
    responses: Vec<(String, Value)>,
    pub files: Vec<(Value, Bytes)>,
}

impl LivedIn {
    pub async fn start() -> Self {
        let site = Site::embedded();
        let receiver = Receiver::start().await;
        let server = serve_with_own_keys(&site, &["--retry-schedule=1h,1h,1h,1h,1h,1h,1h"]).await;
        let account = server.new_account().await;
        let webhook = account.register(&receiver.url).await;
        receiver.respond(503);
        let mut files = Vec::new();
        for html in ["<h1>Première</h1>", "<h1>Second</h1>"] {
            let job = render(&account, html).await;
            files.push((job.clone(), file_of(&account, &job).await.unwrap()));
        }
        account
            .delete(&path_of(&render(&account, "<h1>Deleted</h1>").await))
            .await
            .expect(200);
        let event = account.publish(json!({"name": "Zoë \u{0} 🧾"})).await;
        let template = account
            .post(
                "/v1/templates",
                json!({"source": "<p>Voilà {{ name }}</p>", "tags": ["a"]}),
            )
            .await;
        let log = format!("{}/deliveries", webhook.path);
        eventually("each has failed once", async || {
            account.get(&log).await.json["data"].get(3).map(drop)
        })
        .await;

        let template = format!("/v1/templates/{}", text(&template.expect(201)["id"]));
        let mut responses = Vec::new();
        for path in [
            &log,
            &template,
            &webhook.path,
            &format!("/v1/events/{event}"),
            "/v1/keys",
            "/v1/events",
            "/v1/pdf",
        ] {
            responses.push((path.to_owned(), account.get(path).await.expect(200)));
        }
        Self {
            site,
            server,
            account,
            receiver,
            webhook,
            responses,
            files,
        }
    }

    /// Checks that `copy` holds all of it, and delivers what was waiting. `make_due` ends the hour's wait.
    pub async fn expect_in<Later: Future<Output = ServerProcess>>(
        &self,
        copy: ServerProcess,
        make_due: impl FnOnce(ServerProcess) -> Later,
    ) {
        let account = self.account.at(&copy.url);
        for (path, response) in &self.responses {
            assert_eq!(&account.get(path).await.expect(200), response, "{path}");
        }
        for (job, bytes) in &self.files {
            assert_eq!(file_of(&account, job).await.as_ref(), Some(bytes));
        }
        self.receiver.respond(204);
        let _copy = make_due(copy).await;
        let received = self.receiver.wait_for(8).await;
        let (failed, retried) = received.split_at(4);
        retried
            .iter()
            .for_each(|request| request.assert_signed_by(&[&self.webhook.secret]));
        assert!(
            failed
                .iter()
                .all(|first| retried.iter().any(|retry| retry.body == first.body))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_of_a_live_store_is_restored_on_an_empty_folder() {
    let original = LivedIn::start().await;
    let restored = Site::embedded();
    let printed = backup(&original.site, &["backups/1 é"]).await.ok();
    assert_eq!(printed, "Backed up the store and 2 files to backups/1 é\n");
    backup(&original.site, &["backups/1 é"])
        .await
        .fails("not an empty folder");

    fs::rename(
        original.site.folder.path().join("backups/1 é"),
        restored.data(),
    )
    .unwrap();
    let entries = fs::read_dir(restored.data()).unwrap().map(Result::unwrap);
    let mut names = Vec::new();
    for entry in entries {
        assert_eq!(
            entry.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{entry:?} is not private"
        );
        names.push(entry.file_name());
    }
    names.sort();
    assert_eq!(names, ["api-key", "files", "master-key", "renderhook.db"]);
    let make_due = async |mut copy: ServerProcess| {
        copy.terminate().await;
        restored
            .sql()
            .await
            .run("UPDATE deliveries SET due_at = 0 WHERE state = 'pending'")
            .await;
        serve_with_own_keys(&restored, &[]).await
    };
    original
        .expect_in(serve_with_own_keys(&restored, &[]).await, make_due)
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_is_whole_while_events_come_and_files_go() {
    let site = Site::embedded();
    let server = ServerProcess::start(&site, &[]).await;
    let account = server.new_account().await;
    let mut jobs = Vec::new();
    let mut accepted = Vec::new();
    for _ in 0..6 {
        jobs.push(render(&account, "<p>Soon deleted</p>").await);
    }
    accepted.push(account.publish(json!({})).await);
    let change = async {
        for job in &jobs {
            account.delete(&path_of(job)).await.expect(200);
            accepted.push(account.publish(json!({})).await);
        }
    };
    let (printed, ()) = tokio::join!(backup(&site, &["copy"]), change);
    assert!(
        printed
            .stderr
            .contains("you need RENDERHOOK_MASTER_KEY too")
    );
    printed.ok();

    let copy = ServerProcess::start(&site, &["--data=copy"]).await;
    let account = account.at(&copy.url);
    let events = account.get("/v1/events?limit=100").await.expect(200);
    let published = events["data"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["data"] == json!({}));
    let published: Vec<_> = published.map(|event| text(&event["id"])).collect();
    assert!(!published.is_empty() && accepted.starts_with(&published));
    for job in &jobs {
        let is_deleted =
            account.get(&path_of(job)).await.json["artifact"]["removed_reason"] == "deleted";
        assert_eq!(file_of(&account, job).await.is_none(), is_deleted);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_that_lacks_files_reports_them() {
    let site = Site::embedded();
    let elsewhere = format!(
        "--files-url=file://{}/elsewhere",
        site.folder.path().display()
    );
    let server = ServerProcess::start(&site, &[&elsewhere]).await;
    let account = server.new_account().await;
    let job = render(&account, "<p>Kept apart</p>").await;
    backup(&site, &["without"])
        .await
        .fails("1 of 1 rendered files are missing");
    backup(&site, &[&elsewhere, "with"]).await.ok();
    let copy = ServerProcess::start(&site, &["--data=with"]).await;
    assert_eq!(
        file_of(&account.at(&copy.url), &job).await,
        file_of(&account, &job).await
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_is_missing_damaged_or_from_a_newer_release_is_refused_untouched() {
    let site = Site::embedded();
    let refused = async |needle: &str| {
        backup(&site, &["copy"]).await.fails(needle);
        // The source is judged before any connection is made.
        let target = format!(
            "--to=postgres://app@/hooks?host={}",
            site.folder.path().display()
        );
        let files = format!("--files-url=file://{}/copy", site.folder.path().display());
        finish(
            &mut command(&site, &["move", "--data=data", &target, &files]),
            b"",
        )
        .await
        .fails(needle);
        assert!(!site.folder.path().join("copy").exists());
    };
    refused("there is no embedded store in data").await;
    assert!(!site.data().exists());

    ServerProcess::start(&site, &[]).await.terminate().await;
    site.sql().await.run("UPDATE state SET format = 99").await;
    let database = site.data().join("renderhook.db");
    let before = fs::read(&database).unwrap();
    refused("run a newer release").await;
    let log = ServerProcess::spawn(&mut ServerProcess::command(&site, &[]))
        .await
        .err()
        .unwrap();
    assert!(log.contains("run a newer release"), "{log}");
    assert!(fs::read(&database).unwrap() == before);

    fs::write(
        &database,
        "not a database, but long enough to hold its header".repeat(9),
    )
    .unwrap();
    refused("cannot read data/renderhook.db").await;
}
