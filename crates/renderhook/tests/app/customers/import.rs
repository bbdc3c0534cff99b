//! `renderhook import svix`, and what an imported endpoint then receives.

use base64::prelude::*;
use reqwest::Method;

use super::svix_stub::{SvixStub, TOKEN};
use crate::{harness::*, receiving::shell::*};

fn secret(byte: u8, length: usize) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(vec![byte; length]))
}

async fn import(app: &TestApp, svix: &SvixStub, flags: &[&str]) -> (Option<i32>, Value) {
    let shell = Shell::of(app);
    let mut command = shell.command(env!("CARGO_BIN_EXE_renderhook"));
    command
        .args(["import", "svix", "--json", "--from", &svix.url])
        .args(flags);
    let ended = finish(command.env("SVIX_AUTH_TOKEN", TOKEN), b"").await;
    assert!(!ended.stdout.contains("whsec_"), "{ended:?}");
    let report = serde_json::from_str(&ended.stdout).unwrap_or_else(|_| panic!("{ended:?}"));
    (ended.code, report)
}

async fn read(app: &TestApp, account: &str, path: &str) -> Value {
    send(app.operator.acting(account, Method::GET, path))
        .await
        .expect(200)
}

/// Svix's own libraries must accept the request with this secret, by its `svix-` headers alone.
async fn expect_verified(request: &Received, secret: &str) {
    let headers = ["svix-id", "svix-timestamp", "svix-signature"]
        .map(|name| (name.into(), request.header(name).into()));
    let headers = serde_json::Map::from_iter(headers);
    let input = json!({"secret": secret, "headers": headers, "body": str::from_utf8(&request.body).unwrap()});
    let shell = Shell::new();
    for (program, script) in [
        ("node".into(), "svix-verify.mjs"),
        (repository(".venv/bin/python"), "svix_verify.py"),
    ] {
        let mut command = shell.command(program);
        command.arg(repository("sdk/tests").join(script));
        finish(&mut command, input.to_string().as_bytes())
            .await
            .says(&["verified"]);
    }
    assert_eq!(
        request.header("webhook-signature"),
        request.header("svix-signature")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_imported_endpoint_gets_the_same_bytes_and_verifies_with_its_old_secret() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let schemas = json!({"2": {"required": ["old"]}, "10": {"required": ["total"], "examples": [{"total": 1}]}});
    let types =
        json!([{"name": "invoice.paid", "description": "Paid\nin full", "schemas": schemas}]);
    let svix = SvixStub::start(
        types,
        json!([{"id": "app_1", "uid": "acme", "name": "Acme", "rateLimit": 50}]),
    )
    .await;
    // Longer than a secret here may be.
    let old_secret = secret(7, 75);
    let url = receiver.url.replace("://", "://me:p%40ss@");
    let parts = json!({"secret": {"key": old_secret}, "headers": {"headers": {"X-Tenant": "7"}, "sensitive": []}});
    svix.add_endpoint(
        "app_1",
        json!({"id": "ep_1", "url": url, "description": ""}),
        parts,
    );

    let (_, dry) = import(&app, &svix, &["--dry-run"]).await;
    app.operator.get("/v1/accounts/acme").await.expect(404);
    assert_eq!(app.site.count("event_types").await, 0);
    let (code, real) = import(&app, &svix, &[]).await;
    assert_eq!(
        (code, &real["endpoints"]["created"]),
        (Some(0), &json!(1)),
        "{real}"
    );
    assert_eq!(
        (&dry["endpoints"], &dry["problems"]),
        (&real["endpoints"], &real["problems"])
    );
    let kinds = read(&app, "acme", "/v1/event-types").await;
    let mut kinds = kinds["data"].as_array().unwrap().iter();
    let kind = kinds.find(|kind| kind["name"] == "invoice.paid").unwrap();
    assert_eq!(
        (&kind["description"], &kind["example"]),
        (&json!("Paid in full"), &json!({"total": 1}))
    );

    let data = r#"{ "total": 1.50, "data":"é\u00e9" }"#;
    let publish = async |kind: &str| {
        let body = format!(r#"{{"account_id": "acme", "type": "{kind}", "data": {data}}}"#);
        let request = app
            .operator
            .request(Method::POST, "/v1/events")
            .header("content-type", "application/json");
        text(&send(request.body(body)).await.expect(202)["id"])
    };
    let render = publish("render.succeeded").await;
    assert_eq!(
        read(&app, "acme", &format!("/v1/events/{render}")).await["deliveries"],
        json!([])
    );
    let event = publish("invoice.paid").await;
    let request = &receiver.wait_for(1).await[0];
    assert_eq!(
        (&request.body[..], request.header("svix-id")),
        (data.as_bytes(), &*event)
    );
    assert_eq!(
        (request.header("x-tenant"), request.header("authorization")),
        ("7", "Basic bWU6cEBzcw==")
    );
    expect_verified(request, &old_secret).await;

    let id = text(&read(&app, "acme", "/v1/webhooks").await["data"][0]["id"]);
    let settings = format!("/v1/webhooks/{id}/settings");
    assert_eq!(read(&app, "acme", &settings).await["rate_limit"], 50);
    send(
        app.operator
            .acting("acme", Method::PATCH, &settings)
            .json(&json!({"rate_limit": 9})),
    )
    .await
    .expect(200);
    assert_eq!(
        import(&app, &svix, &[]).await.1["endpoints"]["unchanged"],
        1
    );
    assert_eq!(
        read(&app, "acme", &settings).await["rate_limit"],
        9,
        "a change made here must stay"
    );

    let new_secret = secret(8, 24);
    svix.routes.lock()["app/app_1/endpoint/ep_1/secret"]["key"] = json!(new_secret);
    svix.routes.lock()["app/app_1/endpoint"][0]["url"] = json!(format!("{}/v2", receiver.url));
    assert_eq!(import(&app, &svix, &[]).await.1["endpoints"]["updated"], 1);
    publish("invoice.paid").await;
    let request = &receiver.wait_for(2).await[1];
    assert!(request.path == "/hook/v2" && !request.headers.contains_key("authorization"));
    expect_verified(request, &new_secret).await;

    let curl = read(
        &app,
        "acme",
        &format!("/v1/webhooks/{id}/events/{event}/curl"),
    )
    .await;
    let shell = Shell::new();
    let mut command = shell.command("sh");
    command
        .env("WEBHOOK_SECRET", &new_secret)
        .env("HEADER_X_TENANT", "7")
        .env("no_proxy", "*");
    command.env("CURL_CA_BUNDLE", app.site.folder.path().join("ca.pem"));
    finish(&mut command, text(&curl["command"]).as_bytes())
        .await
        .ok();
    expect_verified(&receiver.wait_for(3).await[2], &new_secret).await;

    svix.routes.lock()["app/app_1/endpoint"] = json!([]);
    import(&app, &svix, &[]).await;
    assert_eq!(
        column(&read(&app, "acme", "/v1/webhooks").await["data"], "status"),
        json!(["disabled"])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_be_carried_whole_is_listed_and_never_widened() {
    let app = TestApp::start().await;
    let types = json!([{"name": "a.b"}, {"name": "a.old", "archived": true}, {"name": "a..b"}]);
    let applications = json!([{"id": "app_1", "name": "No uid"}, {"id": "app_2", "uid": "system", "name": ""}, {"id": "app_3", "name": "C"}]);
    let svix = SvixStub::start(types, applications).await;
    for (id, mut endpoint, mut parts) in [
        ("channels", json!({"channels": ["eu"]}), json!({})),
        (
            "ed25519",
            json!({}),
            json!({"secret": {"key": "whpk_AAAA"}}),
        ),
        (
            "filtered",
            json!({"filterTypes": ["a.b", "a.old"]}),
            json!({}),
        ),
        (
            "hidden",
            json!({}),
            json!({"headers": {"headers": {}, "sensitive": ["Authorization"]}}),
        ),
        ("off", json!({"disabled": true}), json!({})),
        (
            "transformed",
            json!({}),
            json!({"transformation": {"enabled": true}}),
        ),
        ("unknown", json!({"filterTypes": ["a..b"]}), json!({})),
    ] {
        endpoint["id"] = id.into();
        endpoint["url"] = format!("{UNUSED_URL}/{id}").into();
        parts
            .as_object_mut()
            .unwrap()
            .entry("secret")
            .or_insert(json!({"key": secret(1, 24)}));
        svix.add_endpoint("app_1", endpoint, parts);
    }
    svix.add_endpoint(
        "app_2",
        json!({"id": "ep", "url": UNUSED_URL}),
        json!({"secret": {"key": secret(1, 64)}}),
    );
    let expected = [
        ("failed", "endpoint ed25519"),
        ("failed", "endpoint unknown"),
        ("failed", "type a..b"),
        ("disabled", "endpoint channels"),
        ("disabled", "endpoint hidden"),
        ("disabled", "endpoint transformed"),
        ("note", "application system"),
    ];
    for outcome in ["created", "unchanged"] {
        let (code, report) = import(&app, &svix, &[]).await;
        assert_eq!(
            (code, &report["applications"][outcome]),
            (Some(1), &json!(3)),
            "{report}"
        );
        let problems = report["problems"].as_array().unwrap();
        assert_eq!(problems.len(), expected.len(), "{report}");
        for (problem, (severity, subject)) in problems.iter().zip(expected) {
            assert!(
                problem["severity"] == severity && text(&problem["subject"]).ends_with(subject),
                "{report}"
            );
        }
        let webhooks = read(&app, "app_1", "/v1/webhooks").await["data"].take();
        let enabled: Value = webhooks
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["status"] == "enabled")
            .cloned()
            .collect();
        assert_eq!(webhooks.as_array().unwrap().len(), 5);
        assert_eq!(column(&enabled, "events"), json!([["a.b", "a.old"]]));
        assert_eq!(
            read(&app, "app_1", "/v1/event-types").await["data"][1]["name"],
            "batch.completed"
        );
    }
    assert_eq!(
        read(&app, "system", "/v1/webhooks").await["data"],
        json!([])
    );
    assert_eq!(
        read(&app, "app_2", "/v1/webhooks").await["data"][0]["events"],
        json!(["*"])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_given_secret_is_whsec_and_24_to_64_bytes() {
    let app = TestApp::start().await;
    for wrong in [
        secret(1, 23),
        secret(1, 65),
        "whsec_!".into(),
        secret(1, 24).replace("whsec_", ""),
    ] {
        let response = app
            .post("/v1/webhooks", json!({"url": UNUSED_URL, "secret": wrong}))
            .await;
        response.expect_invalid("secret", "invalid value");
    }
    app.post(
        "/v1/webhooks",
        json!({"url": UNUSED_URL, "secret": secret(1, 32)}),
    )
    .await
    .expect(201);
    assert!(!app.site.holds(&secret(1, 32)).await);
}
