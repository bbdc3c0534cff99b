//! What a sign-in link's session can reach, and how it ends. The browser's side is in the dashboard's tests.

use reqwest::Method;

use crate::harness::*;

async fn visit(app: &TestApp, cookie: &str, path: &str) -> Answer {
    let request = app.anonymous().request(Method::GET, path);
    send(
        request
            .header("cookie", cookie)
            .header("accept", "text/html"),
    )
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_links_visitor_gets_the_webhook_pages_and_cannot_touch_keys() {
    let app = TestApp::start().await;
    let cookie = app.link_session(json!({})).await;
    for path in ["/webhooks", "/events", "/event-types"] {
        assert_eq!(visit(&app, &cookie, path).await.status, 200, "{path}");
    }
    let closed = "/keys /renders /templates /gallery /brand-kits /reference /accounts /backlog /service-keys \
        /event-search /accounts/system/events";
    for path in closed.split(' ') {
        assert_eq!(visit(&app, &cookie, path).await.status, 403, "{path}");
    }
    let csrf_token = text(&visit(&app, &cookie, "/v1/me").await.json["csrf_token"]);
    let key = text(&app.get("/v1/keys").await.json["data"][0]["id"]);
    for path in ["/keys", &format!("/keys/{key}/revoke"), "/v1/keys"] {
        let request = app
            .anonymous()
            .request(Method::POST, path)
            .json(&json!({"name": "Mine"}));
        let request = request
            .header("cookie", &cookie)
            .header("x-csrf-token", &csrf_token);
        send(request).await.expect_error(403, "forbidden");
    }
    let whole = app.link_session(json!({"scope": "account"})).await;
    assert_eq!(visit(&app, &whole, "/keys").await.status, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn sessions_end_on_time_or_on_request_and_the_visitor_is_not_asked_for_a_key() {
    let app = TestApp::start().await;
    let short = app
        .link_session(json!({"session_seconds": 60, "read_only": true}))
        .await;
    let long = app.link_session(json!({})).await;
    let path = format!("/v1/accounts/{}/sessions", app.id);
    let listed = async || {
        column(
            &app.operator.get(&path).await.expect(200)["data"],
            "read_only",
        )
    };
    assert_eq!(listed().await, json!([false, true]));
    app.clock.advance(MINUTE);
    assert_eq!(
        visit(&app, &short, "/events").await.header("location"),
        "/portal"
    );
    assert_eq!(listed().await, json!([false]));

    let unused = app.operator.link_token(&app.id, json!({})).await;
    let others = app
        .operator
        .link_token(&app.new_account().await.id, json!({}))
        .await;
    app.operator.delete(&path).await.expect(204);
    visit(&app, &long, "/v1/me")
        .await
        .expect_error(401, "unauthorized");
    app.anonymous()
        .post("/v1/sign-in", unused)
        .await
        .expect_error(401, "unauthorized");
    app.anonymous()
        .post("/v1/sign-in", others)
        .await
        .expect(204);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_portal_may_be_framed_and_only_by_the_named_sites() {
    let app =
        TestApp::with(&["--portal-origins=https://app.example,https://b.example:8443/"]).await;
    let portal = app.link_session(json!({})).await;
    let whole = app.link_session(json!({"scope": "account"})).await;
    let sites = "https://app.example https://b.example:8443";
    for (cookie, path, ancestors) in [
        (&*portal, "/webhooks", sites),
        (&portal, "/keys", sites),
        ("", "/portal", sites),
        (&whole, "/webhooks", "'none'"),
        ("", "/sign-in", "'none'"),
    ] {
        let page = visit(&app, cookie, path).await;
        let policy = page.header("content-security-policy");
        assert!(
            policy.ends_with(&format!("frame-ancestors {ancestors}")),
            "{path}: {policy}"
        );
    }
}
