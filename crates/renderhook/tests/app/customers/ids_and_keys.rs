//! External ids, service keys and the system account.

use futures_util::future::join_all;
use reqwest::Method;

use crate::{harness::*, receiving::shell::Shell};

fn event_for(account: &str) -> Value {
    json!({"account_id": account, "type": "render.failed", "data": {}})
}

#[tokio::test(flavor = "multi_thread")]
async fn an_external_id_makes_one_account_and_stands_for_its_id() {
    let app = TestApp::start().await;
    let (backend, _) = app.service_key(&["accounts", "publish", "read"]).await;
    let external_id = "org/7 #1?";
    let request = json!({"name": "Acme", "external_id": external_id, "api_key": false});
    let responses = join_all((0..8).map(|_| backend.post("/v1/accounts", request.clone()))).await;
    let mut statuses: Vec<_> = responses.iter().map(|response| response.status).collect();
    statuses.sort();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 200, 201]);
    let account = backend
        .get("/v1/accounts/org%2F7%20%231%3F")
        .await
        .expect(200);
    assert!(responses.iter().all(|response| response.json == account));
    let again = backend
        .post("/v1/accounts", json!({"external_id": external_id}))
        .await;
    assert_eq!(again.expect(200), account, "it must not get a key");

    let event = backend
        .post("/v1/events", event_for(external_id))
        .await
        .expect(202);
    let read = async |path| {
        send(backend.acting(external_id, Method::GET, path))
            .await
            .expect(200)
    };
    assert_eq!(
        column(&read("/v1/events").await["data"], "id"),
        json!([event["id"]])
    );
    assert_eq!(read("/v1/keys").await["data"], json!([]));
    for unknown in ["org/8", "ORG/7 #1?", "acct_1"] {
        backend
            .post("/v1/events", event_for(unknown))
            .await
            .expect_error(404, "not_found");
        send(backend.acting(unknown, Method::GET, "/v1/me"))
            .await
            .expect_error(404, "not_found");
    }
    for wrong in ["", "acct_1", "é", " a", "a\n", &"a".repeat(257)] {
        let response = backend
            .post("/v1/accounts", json!({"name": "A", "external_id": wrong}))
            .await;
        response.expect_invalid("external_id", "invalid value");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn events_follow_an_external_id_the_moment_that_it_moves() {
    let app = TestApp::start().await;
    let other = app.new_account().await;
    let set = async |account: &str, id: Value| {
        app.operator
            .patch(
                &format!("/v1/accounts/{account}"),
                json!({"external_id": id}),
            )
            .await
    };
    let publish = async || app.operator.post("/v1/events", event_for("acme")).await;
    set(&app.id, json!("acme")).await.expect(200);
    set(&other.id, json!("acme"))
        .await
        .expect_error(409, "in_use");
    publish().await.expect(202);
    set("acme", Value::Null).await.expect(200);
    publish().await.expect_error(404, "not_found");
    set(&other.id, json!("acme")).await.expect(200);
    let event = text(&publish().await.expect(202)["id"]);
    assert_eq!(other.logged_events().await, [event]);

    app.operator
        .patch("/v1/accounts/acme", json!({"status": "suspended"}))
        .await
        .expect(200);
    let acting = app.operator.acting("acme", Method::GET, "/v1/me");
    send(acting).await.expect_error(403, "account_suspended");
    app.operator.delete("/v1/accounts/acme").await.expect(204);
    let successor = TestAccount::create(&app.operator, json!({"external_id": "acme"})).await;
    let event = text(&publish().await.expect(202)["id"]);
    assert_eq!(successor.logged_events().await, [event]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revoked_service_key_stops_at_once_with_its_links_and_sessions() {
    let app = TestApp::start().await;
    let (backend, path) = app.service_key(&["accounts", "publish"]).await;
    let browser = app.anonymous();
    let sign_in = async |body| browser.post("/v1/sign-in", body).await;
    sign_in(json!({"api_key": backend.key}))
        .await
        .expect_error(403, "forbidden");
    let cookie = sign_in(backend.link_token(&app.id, json!({})).await)
        .await
        .cookie();
    let me = async || {
        send(
            browser
                .request(Method::GET, "/v1/me")
                .header("cookie", &cookie),
        )
        .await
    };
    me().await.expect(200);
    let unused = backend.link_token(&app.id, json!({})).await;
    backend
        .post("/v1/events", event_for(&app.id))
        .await
        .expect(202);

    let revoked = app.operator.delete(&path).await.expect(200);
    backend
        .post("/v1/events", event_for(&app.id))
        .await
        .expect_error(401, "unauthorized");
    me().await.expect_error(401, "unauthorized");
    sign_in(unused).await.expect_error(401, "unauthorized");
    assert_fields(&revoked, "id name scopes display_prefix status created_at");
    assert_eq!(
        app.operator.get("/v1/service-keys").await.expect(200)["data"],
        json!([revoked])
    );
    assert!(!app.site.holds(backend.key.as_ref().unwrap()).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_system_account_always_exists() {
    let app = TestApp::start().await;
    let path = "/v1/accounts/system";
    assert_eq!(
        app.operator.get(path).await.expect(200)["external_id"],
        "system"
    );
    let renamed = app
        .operator
        .patch(path, json!({"external_id": "other"}))
        .await;
    renamed.expect_invalid("external_id", "invalid value");
    app.operator
        .patch(path, json!({"status": "suspended"}))
        .await
        .expect(200);
    app.operator.delete(path).await.expect_error(409, "in_use");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reference_is_found_over_all_accounts() {
    let app = TestApp::start().await;
    let other = TestAccount::create(&app.operator, json!({"external_id": "acme"})).await;
    for (account, reference) in [(&*app.id, "INV-1"), ("acme", "INV-2"), ("acme", "INV-1")] {
        let mut event = event_for(account);
        event["reference"] = reference.into();
        app.operator.post("/v1/events", event).await.expect(202);
    }
    let keyed = app
        .operator
        .request(Method::POST, "/v1/events")
        .header("idempotency-key", "INV-1");
    send(keyed.json(&event_for(&app.id))).await.expect(202);
    let path = "/v1/event-search?reference=INV-1&limit=2";
    let first = app.operator.get(path).await.expect(200);
    assert_eq!(
        column(&first["data"], "account_id"),
        json!([app.id, other.id])
    );
    assert_eq!(first["data"][1]["external_id"], "acme");
    let rest = app
        .operator
        .get(&format!("{path}&cursor={}", text(&first["next_cursor"])))
        .await;
    assert_eq!(column(&rest.json["data"], "account_id"), json!([app.id]));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_line_acts_for_an_account_with_a_service_key() {
    let app = TestApp::start().await;
    let key = Shell::of(&app)
        .json("service-keys create Backend --scopes accounts,act,publish")
        .await;
    let mut shell = Shell::new();
    shell
        .set("API", &app.url)
        .set("SERVICE_KEY", &text(&key["secret"]));
    let account = shell
        .json("accounts create Acme --external-id acme --no-api-key")
        .await;
    assert!(account.get("api_key").is_none());
    shell
        .run(&format!(
            "webhooks create {UNUSED_URL} --events order.* --account acme"
        ))
        .await
        .ok();
    shell
        .run("webhooks list --account acme")
        .await
        .says(&[UNUSED_URL]);
    shell
        .pipe(
            b"{}",
            "events publish render.failed --account acme --reference R1",
        )
        .await
        .ok();
    shell
        .run("events find R1")
        .await
        .says(&["acme", "render.failed"]);
    shell
        .run("accounts sign-in-link acme --read-only")
        .await
        .says(&["/portal#"]);
    shell.run("accounts end-sessions acme").await.ok();
    shell.run("service-keys list").await.fails("403 forbidden");
}
