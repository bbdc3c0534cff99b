use std::time::Duration;

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

async fn until_files_are(site: &Site, count: usize) {
    eventually("the files have been removed", async || {
        (stored_files(site) == count).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn links_last_fifteen_minutes_and_files_thirty_days() {
    let app = TestApp::with(&["--event-retention=60d"]).await;
    let job = render(&app, "/v1/pdf", json!({"html": "kept"})).await;
    let link = text(&job["download"]["url"]);
    let forged = link.replacen("/downloads/", "/downloads/AAAA", 1);
    for url in [&forged, &link[..link.len() - 1], "/v1/downloads/x"] {
        app.anonymous()
            .get(url)
            .await
            .expect_error(404, "not_found");
    }
    app.clock.advance(MINUTE * 14);
    assert_eq!(download(&app, &job).await.status, 200);
    app.clock.advance(MINUTE);
    download(&app, &job)
        .await
        .expect_error(403, "download_expired");

    app.clock.advance(MINUTE * (30 * 24 * 60 - 20));
    let late = ended(&app, &job).await;
    assert_eq!(pdf_text(&app, &late).await, "kept");
    app.clock.advance(MINUTE * 6);
    download(&app, &late).await.expect_error(404, "not_found");
    let expired = app.delete(&path_of(&job)).await.expect(200);
    assert!(expired["artifact"]["removed_reason"] == "expired" && expired["download"].is_null());
    until_files_are(&app.site, 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn delete_removes_the_file_and_keeps_the_job() {
    let app = TestApp::start().await;
    let job = render(&app, "/v1/pdf", json!({"html": "x"})).await;
    assert_eq!(stored_files(&app.site), 1);
    let deleted = app.delete(&path_of(&job)).await.expect(200);
    assert!(deleted["status"] == "succeeded" && deleted["artifact"]["removed_reason"] == "deleted");
    assert_eq!(
        (stored_files(&app.site), &deleted["download"]),
        (0, &Value::Null)
    );
    download(&app, &job).await.expect_error(404, "not_found");
    assert_eq!(app.delete(&path_of(&job)).await.expect(200), deleted);
}

#[tokio::test(flavor = "multi_thread")]
async fn suspension_stops_links_but_not_jobs_and_erasing_takes_the_files() {
    let app = TestApp::with(&[ALLOW_ASSETS]).await;
    let gate = Gate::shut().await;
    let other = app.new_account().await;
    let account_path = format!("/v1/accounts/{}", app.id);
    let others = render(&other, "/v1/pdf", json!({"html": "not erased"})).await;
    let done = render(&app, "/v1/pdf", json!({"html": "x"})).await;
    app.post("/v1/pdf", gate.request("live")).await.expect(202);

    app.operator
        .patch(&account_path, json!({"status": "suspended"}))
        .await
        .expect(200);
    download(&app, &done)
        .await
        .expect_error(403, "account_suspended");
    gate.open();
    until_files_are(&app.site, 3).await;

    assert!(app.operator.delete(&account_path).await.status < 300);
    download(&app, &done).await.expect_error(404, "not_found");
    until_files_are(&app.site, 1).await;
    assert_eq!(pdf_text(&other, &others).await, "not erased");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_does_not_succeed_until_its_file_is_stored() {
    let site = Site::new().await;
    let aside = tempfile::tempdir().unwrap();
    let folder = aside.path().join("files");
    let mut server = ServerProcess::start(
        &site,
        &[&format!("--files-url=file://{}", folder.display())],
    )
    .await;
    let account = server.new_account().await;
    std::fs::rename(&folder, aside.path().join("away")).unwrap();
    std::fs::write(&folder, "not a folder").unwrap();
    let job = account
        .post("/v1/pdf", json!({"html": "patient", "wait": false}))
        .await
        .expect(202);
    server.wait_for_log("a job is held up").await;
    assert_eq!(
        account.get(&path_of(&job)).await.expect(200)["status"],
        "running"
    );
    std::fs::remove_file(&folder).unwrap();
    assert_eq!(
        pdf_text(&account, &ended(&account, &job).await).await,
        "patient"
    );
    server.terminate().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_jobs_input_is_unreadable_while_it_waits_and_gone_when_it_ends() {
    let app = TestApp::with(&[ALLOW_ASSETS]).await;
    let gate = Gate::shut().await;
    let mut request = gate.request("confidential-words");
    request["pdf"] = json!({"password": "confidential-password"});
    let job = app.post("/v1/pdf", request).await.expect(202);
    assert_eq!(app.site.count("job_inputs").await, 1);
    assert!(!app.site.holds("confidential").await);
    gate.open();
    assert_eq!(ended(&app, &job).await["status"], "succeeded");
    assert_eq!(app.site.count("job_inputs").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_ended_job_expires_after_both_retentions_and_never_before_its_file() {
    let mut app = TestApp::with(&["--event-retention=2h", "--file-retention=9h"]).await;
    let promised = render(&app, "/v1/pdf", json!({"html": "promised"})).await;
    app.restart(&["--file-retention=1h"]).await;
    let old = render(&app, "/v1/pdf", json!({"html": "old"})).await;
    app.clock.advance(MINUTE * 45);
    let young = render(&app, "/v1/pdf", json!({"html": "young"})).await;
    app.clock.advance(MINUTE * 90);
    let is_gone = async |job| (app.get(&path_of(job)).await.status == 404).then_some(());
    eventually("the old job has expired", async || is_gone(&old).await).await;
    assert_eq!(
        ended(&app, &young).await["artifact"]["removed_reason"],
        "expired"
    );
    assert_eq!(
        pdf_text(&app, &ended(&app, &promised).await).await,
        "promised"
    );

    app.clock.advance(MINUTE * 7 * 60);
    eventually("the last job has expired", async || {
        is_gone(&promised).await
    })
    .await;
    until_files_are(&app.site, 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_cannot_be_removed_delays_no_other_and_is_tried_again() {
    let folder = tempfile::tempdir().unwrap();
    let app = TestApp::with(&[&format!("--files-url=file://{}", folder.path().display())]).await;
    // Not even root can remove a folder as a file. There are more than one step of expiry takes.
    let mut sql = app.site.sql().await;
    for number in 0..102 {
        let path = folder.path().join(format!("due-{number}"));
        match number {
            ..=100 => std::fs::create_dir(path).unwrap(),
            _ => std::fs::write(path, "x").unwrap(),
        }
        sql.run(&format!("INSERT INTO files (name, account, remove_at) SELECT 'due-{number}', max(seq), {number} FROM accounts")).await;
    }
    let is_gone = async |name| (!folder.path().join(name).exists()).then_some(());
    eventually("the good file is removed", async || {
        is_gone("due-101").await
    })
    .await;

    std::fs::remove_dir(folder.path().join("due-0")).unwrap();
    std::fs::write(folder.path().join("due-0"), "x").unwrap();
    app.clock.advance(MINUTE * 11);
    eventually("the mended file is removed", async || {
        is_gone("due-0").await
    })
    .await;
}

/// Asks for each kind of range of the job's file.
pub async fn expect_ranges_to_work(account: &TestAccount, job: &Value) {
    let whole = download(account, job).await;
    assert_eq!(whole.header("accept-ranges"), "bytes");
    let size = whole.bytes.len();
    let get = async |range: &str| {
        send(
            account
                .request(reqwest::Method::GET, &text(&job["download"]["url"]))
                .header("range", range),
        )
        .await
    };
    for (range, start, end) in [
        ("bytes=0-0", 0, 1),
        ("bytes=10-2999", 10, 3000),
        ("Bytes=100-", 100, size),
        ("bytes=-7", size - 7, size),
        ("bytes=5-99999999", 5, size),
        ("bytes=-99999999", 0, size),
    ] {
        let part = get(range).await;
        assert_eq!(part.status, 206, "{range}");
        assert_eq!(
            part.header("content-range"),
            format!("bytes {start}-{}/{size}", end - 1)
        );
        assert_eq!(part.bytes, whole.bytes[start..end], "{range}");
    }
    for range in ["bytes=0-1,5-6", "bytes=9-3", "pages=1-2", "bytes=x-"] {
        let ignored = get(range).await;
        assert_eq!(
            (ignored.status, &ignored.bytes),
            (200, &whole.bytes),
            "{range}"
        );
    }
    let beyond = get(&format!("bytes={size}-")).await;
    assert_eq!(beyond.header("content-range"), format!("bytes */{size}"));
    beyond.expect_error(416, "range_not_satisfiable");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_download_can_be_resumed_with_a_range() {
    let app = TestApp::start().await;
    expect_ranges_to_work(
        &app,
        &render(&app, "/v1/pdf", json!({"html": "in parts"})).await,
    )
    .await;
}
