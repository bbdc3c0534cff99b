//! The audit log: what it records, whom it names, and who may read it.

use reqwest::Method;

use crate::{harness::*, oauth::Flow, receiving::shell::Shell};

/// Oldest first.
async fn entries(reader: &Client, query: &str) -> Vec<Value> {
    let path = format!("/v1/audit-log?limit=100&{query}");
    let page = reader.get(&path).await.expect(200);
    page["data"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .cloned()
        .collect()
}

/// Such as `webhook.updated url by api_key`.
fn summary(entry: &Value) -> String {
    let fields = entry["fields"].as_array().unwrap().iter().map(text);
    let what: Vec<_> = [text(&entry["action"])].into_iter().chain(fields).collect();
    let place = entry["actor"]["session_id"]
        .as_str()
        .map_or("", |_| " in a session");
    format!(
        "{} by {}{place}",
        what.join(" "),
        text(&entry["actor"]["type"])
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn each_change_is_recorded_once_with_its_actor_and_no_value() {
    let app = TestApp::start().await;
    let account_path = format!("/v1/accounts/{}", app.id);
    let (backend, backend_path) = app.service_key(&["accounts", "act"]).await;

    let key = app.post("/v1/keys", json!({"name": "private"})).await;
    let request_id = key.header("x-request-id").to_owned();
    let key_path = format!("/v1/keys/{}", text(&key.json["id"]));
    let webhook = app.register(UNUSED_URL).await;
    // A repeat changes nothing, and neither does a refusal.
    for _ in 0..2 {
        app.patch(&key_path, json!({"name": "private too"}))
            .await
            .expect(200);
        app.delete(&key_path).await.expect(200);
        app.patch(&webhook.path, json!({"url": "https://127.0.0.1/private"}))
            .await
            .expect(200);
        app.patch(&webhook.path, json!({"url": "private"}))
            .await
            .expect(400);
        app.act(&webhook.route("disable")).await.expect(200);
    }
    let settings = json!({"headers": {"authorization": "private"}, "description": "private"});
    app.patch(&webhook.route("settings"), settings)
        .await
        .expect(200);
    send(backend.acting(&app.id, Method::POST, &webhook.route("rotate")))
        .await
        .expect(200);

    let browser = app.anonymous();
    let token = backend.link_token(&app.id, json!({})).await;
    let cookie = browser.post("/v1/sign-in", token).await.cookie();
    let in_portal = |method, path: &str| browser.request(method, path).header("cookie", &cookie);
    let csrf_token = text(&send(in_portal(Method::GET, "/v1/me")).await.json["csrf_token"]);
    send(in_portal(Method::GET, "/v1/audit-log"))
        .await
        .expect_error(403, "forbidden");
    for path in [&*format!("/webhooks/{}/enable", webhook.id), "/v1/sign-out"] {
        let request = in_portal(Method::POST, path).header("x-csrf-token", &csrf_token);
        assert!(send(request).await.status < 300);
    }

    let tokens = Flow::of(&app).await.connect().await;
    let arguments = json!({"webhook_id": webhook.id, "rate_limit": 5});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
        "params": {"name": "update_webhook_settings", "arguments": arguments}});
    let request = app
        .with_key(tokens["access_token"].as_str())
        .request(Method::POST, "/mcp");
    send(
        request
            .header("accept", "application/json, text/event-stream")
            .json(&call),
    )
    .await
    .expect(200);
    let grant = text(&app.get("/v1/assistants").await.json["data"][0]["id"]);
    app.delete(&format!("/v1/assistants/{grant}"))
        .await
        .expect(204);

    app.delete(&webhook.path).await.expect(204);
    backend
        .delete(&format!("{account_path}/sessions"))
        .await
        .expect(204);
    let patch = json!({"name": "private", "monthly_credits": 5, "status": "suspended"});
    backend.patch(&account_path, patch).await.expect(200);
    app.set_status("active").await;

    let own = entries(&app, "").await;
    assert_eq!(
        Vec::from_iter(own.iter().map(summary)),
        [
            "account.created by operator",
            "api_key.created by operator",
            "api_key.created by api_key",
            "webhook.created by api_key",
            "api_key.updated name by api_key",
            "api_key.revoked by api_key",
            "webhook.updated url by api_key",
            "webhook.disabled by api_key",
            "webhook.updated headers settings by api_key",
            "webhook.secret_rotated by service_key",
            "sign_in_link.created by service_key",
            "session.started by sign_in_link",
            "webhook.enabled by sign_in_link in a session",
            "session.ended by sign_in_link in a session",
            "session.started by api_key",
            "assistant.connected by api_key in a session",
            "webhook.updated settings by assistant",
            "assistant.disconnected by api_key",
            "webhook.deleted by api_key",
            "account.sessions_ended by service_key",
            "account.updated name monthly_credits by service_key",
            "account.suspended by service_key",
            "account.reactivated by operator",
        ]
    );
    assert_eq!(own[2]["request_id"], request_id);
    // Each actor is the target of an earlier entry.
    for (actor, field, target) in [
        (2, "id", 1),
        (11, "id", 10),
        (12, "session_id", 11),
        (16, "id", 15),
    ] {
        assert_eq!(own[actor]["actor"][field], own[target]["target_id"]);
    }
    assert!(backend_path.ends_with(&text(&own[9]["actor"]["id"])));
    assert!(!json!(own).to_string().contains("private"));

    let other = app.new_account().await;
    let target = format!("target_id={}", webhook.id);
    assert_eq!(entries(&app, &target).await.len(), 8);
    assert_eq!(
        entries(&app, &format!("{target}&action=webhook.updated"))
            .await
            .len(),
        3
    );
    assert_eq!(entries(&other, &target).await.len(), 0);
    let of_account = format!("account_id={}", app.id);
    other
        .get(&format!("/v1/audit-log?{of_account}"))
        .await
        .expect(400);
    let shell = Shell::of(&app);
    assert_eq!(
        shell.json("audit-log --own --limit 21").await["data"][20],
        own[2]
    );
    let table = shell
        .run(&format!(
            "audit-log --account {} --action api_key.created",
            other.id
        ))
        .await
        .ok();
    assert!(
        table.lines().count() == 2 && table.contains(&other.id),
        "{table}"
    );

    app.set_status("suspended").await;
    app.operator.delete(&account_path).await.expect(204);
    app.operator.delete(&backend_path).await.expect(200);
    let erased = entries(&app.operator, &of_account).await;
    assert_eq!(erased[..own.len()], own);
    assert_eq!(
        summary(erased.last().unwrap()),
        "account.erased by operator"
    );
    let last = entries(&app.operator, "").await.pop().unwrap();
    assert_eq!(summary(&last), "service_key.revoked by operator");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_s_own_disabling_is_recorded_and_entries_last_a_year() {
    let (mut app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    receiver.respond(500);
    app.publish_many(8).await;
    app.wait_for_field(&webhook, "status", json!("disabled"))
        .await;
    let last = entries(&app, "").await.pop().unwrap();
    assert_eq!(summary(&last), "webhook.disabled by server");

    app.clock.advance(360 * DAY);
    app.act(&webhook.route("rotate")).await.expect(200);
    app.clock.advance(60 * DAY);
    app.restart(&[]).await;
    let is_expired = async || Some(entries(&app, "").await).filter(|left| left.len() == 1);
    let left = eventually("the old entries have gone", is_expired).await;
    assert_eq!(left[0]["action"], "webhook.secret_rotated");
}
