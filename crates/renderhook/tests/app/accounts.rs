//! Accounts, their keys, suspension and erasure.

use futures_util::future::join_all;
use reqwest::Method;

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_operator_creates_reads_and_changes_an_account() {
    let app = TestApp::start().await;
    let mut created = app
        .operator
        .post(
            "/v1/accounts",
            json!({"name": "Zoë's <shop>", "monthly_credits": 50}),
        )
        .await
        .expect(201);
    assert_fields(
        &created,
        "id external_id name status monthly_credits created_at api_key",
    );
    assert_hex(&created["id"], "acct_", 32);
    assert_hex(&created["api_key"], "thirds_sk_v1_", 64);
    let key = text(&created.as_object_mut().unwrap().remove("api_key").unwrap());
    let path = format!("/v1/accounts/{}", text(&created["id"]));
    assert_eq!(app.operator.get(&path).await.expect(200), created);
    let me = app.with_key(Some(&key)).get("/v1/me").await.expect(200);
    assert_eq!(
        (&me["account"], &me["csrf_token"]),
        (&created, &Value::Null)
    );

    for change in [
        json!({"name": "Shop"}),
        json!({"monthly_credits": 0}),
        json!({"monthly_credits": null}),
        json!({}),
    ] {
        created
            .as_object_mut()
            .unwrap()
            .extend(change.as_object().unwrap().clone());
        assert_eq!(app.operator.patch(&path, change).await.expect(200), created);
    }
    for (body, field) in [
        (json!({"name": " "}), "name"),
        (json!({"name": "a\0b"}), "name"),
        (json!({"name": "é".repeat(201)}), "name"),
        (
            json!({"name": "a", "monthly_credits": -1}),
            "monthly_credits",
        ),
    ] {
        app.operator
            .post("/v1/accounts", body.clone())
            .await
            .expect_invalid(field, "invalid value");
        app.operator
            .patch(&path, body)
            .await
            .expect_invalid(field, "invalid value");
    }
    app.operator
        .patch(&path, json!({"status": "deleted"}))
        .await
        .expect_invalid("status", "invalid value");
    app.operator
        .patch(&path, json!({"status": 1}))
        .await
        .expect_invalid("status", "wrong type");
    assert_eq!(app.operator.get(&path).await.expect(200), created);
}

#[tokio::test(flavor = "multi_thread")]
async fn accounts_are_listed_newest_first_in_pages() {
    let app = TestApp::start().await;
    let second = app.new_account().await;
    let third = app.new_account().await;
    let page = app.operator.get("/v1/accounts?limit=2").await.expect(200);
    assert_fields(&page, "data next_cursor");
    assert_eq!(column(&page["data"], "id"), json!([third.id, second.id]));
    app.new_account().await;
    let rest = app
        .operator
        .get(&format!(
            "/v1/accounts?cursor={}",
            text(&page["next_cursor"])
        ))
        .await
        .expect(200);
    assert_eq!(
        (&rest["data"][0]["id"], &rest["next_cursor"]),
        (&json!(app.id), &Value::Null)
    );
    app.operator
        .get("/v1/accounts?cursor=2")
        .await
        .expect_error(400, "invalid_cursor");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_shows_once_and_stops_working_when_it_is_revoked() {
    let app = TestApp::start().await;
    let mut key = app
        .post("/v1/keys", json!({"name": "Deploy"}))
        .await
        .expect(201);
    assert_fields(&key, "id name secret display_prefix status created_at");
    assert_hex(&key["id"], "key_", 32);
    assert_hex(&key["secret"], "thirds_sk_v1_", 64);
    let secret = text(&key.as_object_mut().unwrap().remove("secret").unwrap());
    assert!(secret.starts_with(&text(&key["display_prefix"])) && key["status"] == "active");
    let holder = app.with_key(Some(&secret));
    let listed = holder.get("/v1/keys").await.expect(200)["data"][0].take();
    assert!(
        key.as_object()
            .unwrap()
            .iter()
            .all(|(name, value)| listed[name] == *value)
    );

    let path = format!("/v1/keys/{}", text(&key["id"]));
    let key = holder.delete(&path).await.expect(200);
    assert_eq!(key["status"], "revoked");
    holder
        .get("/v1/keys")
        .await
        .expect_error(401, "unauthorized");
    assert_eq!(app.delete(&path).await.expect(200), key);

    let issued = app
        .operator
        .post(
            &format!("/v1/accounts/{}/keys", app.id),
            json!({"name": "Lost"}),
        )
        .await
        .expect(201);
    let keys = app
        .with_key(issued["secret"].as_str())
        .get("/v1/keys")
        .await
        .expect(200);
    assert_eq!(
        column(&keys["data"], "status"),
        json!(["active", "revoked", "active"])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_keys_are_active_at_most_also_under_concurrent_creation() {
    let app = TestApp::start().await;
    let create = || app.post("/v1/keys", json!({"name": "Key"}));
    let responses = join_all((0..20).map(|_| create())).await;
    let (created, refused): (Vec<_>, Vec<_>) = responses
        .into_iter()
        .partition(|response| response.status == 201);
    assert_eq!(created.len(), 9, "beside the first");
    refused
        .into_iter()
        .for_each(|response| drop(response.expect_error(409, "key_limit_reached")));
    app.delete(&format!("/v1/keys/{}", text(&created[0].json["id"])))
        .await
        .expect(200);
    create().await.expect(201);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_suspended_accounts_events_are_accepted_and_held() {
    let (mut app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "delivered")
        .await;
    app.set_status("suspended").await;
    let held = app.publish_many(3).await;
    app.restart(&[]).await;
    let neighbour = app.new_account().await;
    neighbour.register(&receiver.url).await;
    assert_eq!(
        receiver
            .wait_for_events(&[neighbour.publish(json!({})).await])
            .await
            .len(),
        2
    );
    app.set_status("active").await;
    assert_eq!(receiver.wait_for_events(&held).await.len(), 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn erasing_takes_a_suspended_account_and_leaves_none_of_its_rows() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[]).await;
    receiver.respond(500);
    app.wait_for_state(
        &app.publish(json!({"of": "the erased"})).await,
        &webhook,
        "failed",
    )
    .await;
    app.act(&webhook.route("disable")).await.expect(200);
    app.publish_many(250).await;
    app.post("/v1/keys", json!({"name": "of the erased"}))
        .await
        .expect(201);
    app.anonymous()
        .post("/v1/sign-in", json!({"api_key": app.api_key}))
        .await
        .expect(204);
    let path = format!("/v1/accounts/{}", app.id);
    let neighbour = app.new_account().await;
    app.operator
        .act(&format!("{path}/sign-in-links"))
        .await
        .expect(201);
    let kept = neighbour.publish(json!({})).await;
    app.operator
        .delete(&path)
        .await
        .expect_error(409, "invalid_request");
    assert!(app.site.holds("the erased").await);
    // What the system account was told about it is the operator's own, and is erased like any event.
    eventually("its failures are reported", async || {
        (app.site.count("health_changes").await == 0).then_some(())
    })
    .await;
    let system = |method, path: &str| send(app.operator.acting("system", method, path));
    let reports = system(Method::GET, "/v1/events").await.expect(200);
    for report in reports["data"].as_array().unwrap() {
        system(
            Method::DELETE,
            &format!("/v1/events/{}", text(&report["id"])),
        )
        .await
        .expect(204);
    }

    app.set_status("suspended").await;
    app.operator.delete(&path).await.expect(204);
    app.operator.get(&path).await.expect_error(404, "not_found");
    app.get("/v1/webhooks")
        .await
        .expect_error(401, "unauthorized");
    app.publish_as("render.failed", json!({}))
        .await
        .expect_error(404, "not_found");
    eventually("the purge is over", async || {
        (app.site.count("accounts WHERE status = 'erased'").await == 0).then_some(())
    })
    .await;
    for table in [
        "webhooks",
        "deliveries",
        "attempts",
        "sessions",
        "sign_in_links",
    ] {
        assert_eq!(app.site.count(table).await, 0, "{table}");
    }
    assert!(!app.site.holds("the erased").await);
    // Only the audit log still knows its id.
    app.site.sql().await.run("DELETE FROM audit_log").await;
    assert!(!app.site.holds(&app.id).await);
    assert_eq!(
        (
            app.site.count("events").await,
            neighbour.logged_events().await
        ),
        (1, vec![kept])
    );
}
