//! `/mcp`: the official client's way through every tool, and who may call.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_assistant_goes_from_a_brand_to_a_file_and_sees_no_secret() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let webhook = app
        .register(&format!("{}/s3cret?t=s3cret", receiver.url))
        .await;
    let given = json!({
        "url": app.url,
        "key": app.api_key,
        "webhook_id": webhook.id,
        "logo": BASE64_STANDARD.encode(files::logo([0; 3])),
        "foreign_template": save(&*app.new_account().await, json!({"source": "x"})).await,
    });
    let mut node = tokio::process::Command::new("node");
    node.arg("tests/app/designs/assistant.mjs")
        .env("GIVEN", given.to_string())
        .kill_on_drop(true);
    let output = tokio::time::timeout(2 * TIMEOUT, node.output())
        .await
        .unwrap()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let transcript = String::from_utf8(output.stdout).unwrap();
    assert!(
        transcript.contains(&webhook.id)
            && !transcript.contains(&webhook.secret)
            && !transcript.contains(&app.api_key)
            && !transcript.contains("s3cret")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn it_takes_an_account_s_key_at_the_public_host() {
    let app = TestApp::with(&["--public-url", "https://files.example.com"]).await;
    let list = async |client: &Client, host| {
        let request = client
            .request(Method::POST, "/mcp")
            .header("accept", "application/json, text/event-stream");
        send(
            request
                .header("host", host)
                .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})),
        )
        .await
    };
    for host in ["files.example.com", "localhost:8080"] {
        assert_eq!(
            list(&app, host).await.expect(200)["result"]["tools"][0]["name"],
            "create_brand_kit"
        );
    }
    list(&app, "other.example.com").await.expect(403);
    list(&app.anonymous(), "localhost")
        .await
        .expect_error(401, "unauthorized");
    list(&app.operator, "localhost")
        .await
        .expect_error(401, "unauthorized");
    app.get("/mcp")
        .await
        .expect_error(405, "method_not_allowed");
    app.operator
        .patch(
            &format!("/v1/accounts/{}", app.id),
            json!({"status": "suspended"}),
        )
        .await
        .expect(200);
    list(&app, "localhost")
        .await
        .expect_error(403, "account_suspended");
}

#[tokio::test(flavor = "multi_thread")]
async fn data_reaches_a_template_as_it_was_written() {
    let app = TestApp::start().await;
    let call = r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "preview_template", "arguments":
        {"source": "{% for name in rows %}{{ name }} {% endfor %}{{ total }}",
         "data": {"rows": {"tea": 1, "cake": 2}, "total": 90071992547409931.25}}}}"#;
    let request = app
        .request(Method::POST, "/mcp")
        .header("accept", "application/json, text/event-stream");
    let response = send(
        request
            .header("content-type", "application/json")
            .body(call),
    )
    .await
    .expect(200);
    assert_eq!(
        response["result"]["structuredContent"]["html"],
        "tea cake 90071992547409931.25"
    );
}
