//! `--account-rate-limit` and `--account-storage`, and the erasing of deleted files.

use reqwest::Method;

use crate::{batches, designs::files::logo, harness::*};

#[tokio::test(flavor = "multi_thread")]
async fn the_rate_limit_binds_an_account_s_own_keys_and_sessions_alone() {
    let app = TestApp::with(&["--account-rate-limit=2"]).await;
    let other = app.new_account().await;
    let cookie = app.link_session(json!({})).await;
    let browser = app.anonymous();
    for by_key in [true, false] {
        let refusal = eventually("it is refused", async || {
            let response = send(match by_key {
                true => app.request(Method::GET, "/v1/me"),
                false => browser
                    .request(Method::GET, "/v1/me")
                    .header("cookie", &cookie),
            });
            Some(response.await).filter(|response| response.status != 200)
        });
        refusal.await.expect_error(429, "rate_limited");
    }
    let refusal = eventually("signing in is refused", async || {
        let response = browser.post("/v1/sign-in", json!({"api_key": app.api_key}));
        Some(response.await).filter(|response| response.status != 204)
    });
    refusal.await.expect_error(429, "rate_limited");
    other.get("/v1/me").await.expect(200);
    for _ in 0..10 {
        app.publish(json!({})).await;
        send(app.operator.acting(&app.id, Method::GET, "/v1/me"))
            .await
            .expect(200);
    }
    let is_served = async || (app.get("/v1/me").await.status == 200).then_some(());
    eventually("it is served again", is_served).await;
}

/// A PNG of this many KiB.
async fn upload(client: &Client, method: Method, path: &str, kib: usize) -> TestResponse {
    let mut file = logo([0; 3]);
    file.resize(kib << 10, 0);
    let request = client.request(method, path);
    send(request.header("content-type", "image/png").body(file)).await
}

async fn add(client: &Client, path: &str, kib: usize) -> String {
    let added = upload(client, Method::POST, path, kib).await.expect(201);
    format!("{path}/{}", text(&added["id"]))
}

async fn create_kit(client: &Client) -> String {
    let kit = client.post("/v1/brand-kits", json!({"name": "Kit"})).await;
    text(&kit.expect(201)["id"])
}

#[tokio::test(flavor = "multi_thread")]
async fn templates_and_assets_share_an_account_s_storage_and_deleting_makes_room() {
    let app = TestApp::with(&["--account-storage=1"]).await;
    let is_full = |response: TestResponse| {
        text(&response.expect_error(409, "storage_limit_reached")["message"])
    };
    let files = format!("/v1/brand-kits/{}/assets", create_kit(&app).await);
    let source = json!({"source": "x".repeat(300 << 10)});
    let template = app.post("/v1/templates", source.clone()).await.expect(201);
    let versions = format!("/v1/templates/{}/versions", text(&template["id"]));
    let logo = add(&app, &files, 300).await;
    // Room for one, however many come at once.
    let uploads = (0..4).map(|_| upload(&app, Method::POST, "/v1/image-assets", 300));
    let mut uploads = futures_util::future::join_all(uploads).await;
    uploads.sort_by_key(|response| response.status);
    assert_eq!(
        Vec::from_iter(uploads.iter().map(|it| it.status)),
        [201, 409, 409, 409]
    );
    is_full(app.post("/v1/templates", source.clone()).await);
    is_full(app.post(&versions, source.clone()).await);
    is_full(upload(&app, Method::POST, &files, 300).await);
    is_full(upload(&app, Method::PUT, &logo, 500).await);
    app.get(&logo).await.expect(200);
    add(&*app.new_account().await, "/v1/image-assets", 900).await;

    upload(&app, Method::PUT, &logo, 400).await.expect(201);
    let image = format!("/v1/image-assets/{}", text(&uploads[0].json["id"]));
    app.delete(&image).await.expect(204);
    // Deleted files stay for a day, so uploading and deleting has a bound too.
    for _ in 0..2 {
        app.delete(&add(&app, &files, 300).await).await.expect(204);
    }
    assert!(is_full(app.post(&versions, source).await).contains("deleted lately"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_account_full_of_templates_can_free_all_of_its_storage() {
    let app = TestApp::with(&["--account-storage=3"]).await;
    let mut content = json!({"source": "é".repeat(350 << 10), "schema": {"title": "é"}, "options": {"pdf": {"title": "é"}}});
    let versions = "/v1/templates/big/versions";
    let version = content.clone();
    let add_version = async || app.post(versions, version.clone()).await;
    content["slug"] = "big".into();
    app.post("/v1/templates", content.clone()).await.expect(201);
    for status in [201, 201, 201, 409] {
        add_version().await.expect(status);
    }
    for path in [&format!("{versions}/4"), versions] {
        app.delete(path).await.expect_error(409, "in_use");
    }
    for status in [204, 404] {
        app.delete(&format!("{versions}/2")).await.expect(status);
    }
    add_version().await.expect(201);
    let left = app.get(versions).await.expect(200);
    assert_eq!(column(&left["items"], "version"), json!([5, 4, 3, 1]));

    app.delete("/v1/templates/big").await.expect(200);
    app.delete(versions).await.expect(204);
    let sql = "SELECT sum(bytes) FROM storage_use";
    assert_eq!(app.site.sql().await.run(sql).await, ["0"]);
    app.post("/v1/templates", content).await.expect(201);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_left_its_kit_is_erased_once_no_batch_can_be_retried_with_it() {
    let mut app = TestApp::start().await;
    let idle = app.new_account().await;
    let mut kits = Vec::new();
    for account in [&app.account, &idle] {
        let kit = create_kit(account).await;
        let files = format!("/v1/brand-kits/{kit}/assets");
        let logos = [add(account, &files, 1).await, add(account, &files, 1).await];
        kits.push((kit, logos));
    }
    let row = json!({"number": "1", "client": {"name": "Ana"}, "total": 1, "css": "missing.css"});
    let mut request = batches::request(&app, [row]).await;
    request["brand_kit_id"] = kits[0].0.clone().into();
    let batch = app.post("/v1/batches", request).await.expect(201);
    let batch = batches::ended(&app, &format!("/v1/batches/{}", text(&batch["id"]))).await;
    assert_eq!(batch["state"], "failed");
    for (account, (_, [removed, replaced])) in [&app.account, &idle].into_iter().zip(&kits) {
        account.delete(removed).await.expect(204);
        upload(account, Method::PUT, replaced, 2).await.expect(201);
    }

    // Each account keeps its new logo. The batch keeps its account's two old ones, until it expires.
    for (days, files, deleted_bytes) in [(2, 4, "2048"), (30, 2, "0")] {
        app.clock.advance(days * DAY);
        app.restart(&[]).await;
        if days == 30 {
            let has_expired = async || (app.site.count("batches").await == 0).then_some(());
            eventually("the batch has expired", has_expired).await;
            app.restart(&[]).await;
        }
        let is_purged = async || (app.site.count("brand_assets").await == files).then_some(());
        eventually("the files are erased", is_purged).await;
        let sql = "SELECT sum(deleted_bytes) FROM storage_use";
        assert_eq!(app.site.sql().await.run(sql).await, [deleted_bytes]);
    }
}
