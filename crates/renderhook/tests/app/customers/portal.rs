//! What a sign-in link's session can reach, and how it ends. The browser's side is in the dashboard's tests.

use reqwest::Method;

use crate::harness::*;

async fn visit(app: &TestApp, cookie: &str, path: &str) -> TestResponse {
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

#[tokio::test(flavor = "multi_thread")]
async fn a_link_to_the_whole_account_needs_the_act_scope() {
    let app = TestApp::start().await;
    let (backend, _) = app.service_key(&["accounts"]).await;
    let path = format!("/v1/accounts/{}/sign-in-links", app.id);
    backend.post(&path, json!({})).await.expect(201);
    backend
        .post(&path, json!({"scope": "account"}))
        .await
        .expect_error(403, "forbidden");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_visitor_cannot_erase_events_or_reach_what_the_portal_hides() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    app.operator
        .post("/v1/event-types", json!({"name": "invoice.paid"}))
        .await
        .expect(201);
    let account = format!("/v1/accounts/{}", app.id);
    app.operator
        .patch(&account, json!({"monthly_credits": 60}))
        .await
        .expect(200);
    let own = text(&app.publish_as("invoice.paid", json!({})).await.expect(202)["id"]);
    let hidden = app.publish(json!({})).await;
    let cookie = app.link_session(json!({})).await;
    let me = visit(&app, &cookie, "/v1/me").await.expect(200);
    assert_eq!(
        [&me["account"]["monthly_credits"], &me["credits"]],
        [&Value::Null; 2]
    );
    let write = async |method, path: &str, body: Value| {
        let request = app.anonymous().request(method, path).json(&body);
        send(
            request
                .header("cookie", &cookie)
                .header("x-csrf-token", text(&me["csrf_token"])),
        )
        .await
        .status
    };
    let post = async |path: &str, body| write(Method::POST, path, body).await;
    let page = async |path: &str| {
        let response = visit(&app, &cookie, path).await;
        assert_eq!(response.status, 200, "{path}");
        String::from_utf8(response.bytes.to_vec()).unwrap()
    };

    assert_eq!(post(&format!("/events/{own}/erase"), json!({})).await, 403);
    assert_eq!(
        write(Method::DELETE, &format!("/v1/events/{own}"), json!({})).await,
        403
    );
    assert!(!page(&format!("/events/{own}")).await.contains("/erase"));

    let new = json!({"url": receiver.url, "events": ["invoice.paid"]});
    let id = text(&app.post("/v1/webhooks", new).await.expect(201)["id"]);
    let settings = format!("/webhooks/{id}/settings");
    assert_eq!(post("/webhooks", json!({"url": receiver.url})).await, 403);
    for events in ["render.*", "render.failed", "batch.*"] {
        let body = json!({"url": receiver.url, "events": [events]});
        assert_eq!(post("/webhooks", body.clone()).await, 403, "{events}");
        assert_eq!(
            post(&settings, json!({"changes": body})).await,
            403,
            "{events}"
        );
    }
    let all = json!({"url": receiver.url, "events": ["*"], "settings": {"own_events_only": false}});
    assert_eq!(post("/webhooks", all).await, 200);
    assert_eq!(
        post(&settings, json!({"changes": {"events": ["*"]}})).await,
        200
    );
    assert_eq!(
        post(
            &format!("/webhooks/{id}/options"),
            json!({"changes": {"own_events_only": false}})
        )
        .await,
        403
    );
    for action in ["resend", "curl"] {
        assert_eq!(
            post(&format!("/events/{hidden}/{action}/{id}"), json!({})).await,
            404
        );
    }
    let by_id = format!("/events/{hidden}");
    assert_eq!(visit(&app, &cookie, &by_id).await.status, 404);
    let list = page("/events").await;
    assert!(list.contains(&own) && !list.contains(&hidden));
    app.publish_many(60).await;
    assert!(page("/events").await.contains(&own));
    let test = json!({"type": "render.succeeded"});
    post(&format!("/webhooks/{id}/test"), test).await;
    let attempts = app.get(&format!("/v1/webhooks/{id}/attempts")).await;
    assert_eq!(attempts.expect(200)["data"], json!([]));

    let taken = json!({"events": ["render.succeeded"]});
    app.patch(&format!("/v1/webhooks/{id}"), taken)
        .await
        .expect(200);
    assert!(page(&by_id).await.contains(&hidden));
}
