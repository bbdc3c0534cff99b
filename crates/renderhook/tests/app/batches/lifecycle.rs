//! Credits and fairness, across cancels, retries and crashes.

use super::*;
use crate::renders::{render, text_of_pdf};

const ONE_AT_A_TIME: &str = "--render-concurrency=1";

fn gated_rows(gate: &Gate, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|number| row_with_css(number, &format!("{}/{number}", gate.url)))
}

#[tokio::test(flavor = "multi_thread")]
async fn cancel_and_retry_charge_each_file_once_and_keep_the_version() {
    let app = TestApp::with(&[ALLOW_ASSETS, ONE_AT_A_TIME]).await;
    let account = metered(&app.operator, 5).await;
    let gate = Gate::shut().await;
    let request = request(&account, gated_rows(&gate, 4)).await;
    let template = format!("/v1/templates/{}", text(&request["template_id"]));
    let path = start(&account, request).await;
    assert_eq!(credits_used(&account).await, 4);
    gate.reached_by(1).await;

    let cancelled = account.act(&format!("{path}/cancel")).await.expect(200);
    assert_eq!(
        column(&cancelled["rows"], "state"),
        json!(["running", "cancelled", "cancelled", "cancelled"])
    );
    assert_eq!(credits_used(&account).await, 1);
    gate.open();
    assert_eq!(ended(&account, &path).await["state"], "partial");

    account
        .post(
            &format!("{template}/versions"),
            json!({"source": "Changed"}),
        )
        .await
        .expect(201);
    for _ in 0..2 {
        render(&account, "/v1/pdf", json!({"html": "x"})).await;
    }
    let retry = format!("{path}/retry");
    account
        .act(&retry)
        .await
        .expect_error(402, "insufficient_credits");
    let more = json!({"monthly_credits": 100});
    app.operator
        .patch(&format!("/v1/accounts/{}", account.id), more)
        .await
        .expect(200);
    let (first, second) = tokio::join!(account.act(&retry), account.act(&retry));
    assert_eq!([first.status, second.status], [200, 200]);
    let batch = ended(&account, &path).await;
    assert_eq!(batch["state"], "complete");
    assert_eq!(credits_used(&account).await, 6);
    let (folder, _) = unpack(&account, &batch).await;
    assert_eq!(
        text_of_pdf(&folder.path().join("004.pdf")),
        "Invoice 00003 for Ana: 1"
    );
    let events = account
        .get("/v1/events?type=batch.completed")
        .await
        .expect(200);
    let states: Vec<_> = events["data"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| &event["data"]["batch"]["state"])
        .collect();
    assert_eq!(states, ["partial", "complete"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_holds_up_neither_other_accounts_nor_its_own_single_renders() {
    let app = TestApp::with(&[ALLOW_ASSETS, ONE_AT_A_TIME, "--max-live-jobs=2"]).await;
    let gate = Gate::shut().await;
    let path = start(&app, request(&app, gated_rows(&gate, 600)).await).await;
    gate.reached_by(1).await;
    let other = render(&app.new_account().await, "/v1/pdf", json!({"html": "x"})).await;
    assert_eq!(other["status"], "succeeded");
    app.post("/v1/pdf", gate.request("single"))
        .await
        .expect(202);
    gate.open();
    assert_eq!(gate.reached_by(2).await[1], "single");
    app.act(&format!("{path}/cancel")).await.expect(200);
    assert_eq!(ended(&app, &path).await["rows"][599]["state"], "cancelled");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_server_finishes_the_batch_with_one_event_and_one_credit_a_row() {
    let site = Site::new().await;
    let mut server = ServerProcess::start(&site, &[ALLOW_ASSETS]).await;
    let account = metered(&server.operator, 100).await;
    let gate = Gate::shut().await;
    let rows = [row(0), row_with_css(1, BROKEN_CSS)]
        .into_iter()
        .chain(gated_rows(&gate, 6));
    let path = start(&account, request(&account, rows).await).await;
    gate.reached_by(1).await;
    server.kill().await;
    gate.open();

    let server = ServerProcess::start(&site, &[ALLOW_ASSETS]).await;
    let account = account.at(&server.url);
    assert_eq!(ended(&account, &path).await["state"], "partial");
    assert_eq!(credits_used(&account).await, 7);
    let events = account.get("/v1/events?limit=100").await.expect(200);
    assert_eq!(events["data"].as_array().unwrap().len(), 9);
}

#[tokio::test(flavor = "multi_thread")]
async fn waiting_rows_keep_the_layouts_and_saved_options_that_the_batch_started_with() {
    let app = TestApp::with(&[ALLOW_ASSETS, ONE_AT_A_TIME]).await;
    let gate = Gate::shut().await;
    let page = |footer| json!({"source": "{% include 'base' %}", "options": {"pdf": {"footer_template": footer}}});
    let mut first = page("Old footer");
    first["slug"] = "page".into();
    for template in [json!({"slug": "base", "source": SOURCE}), first] {
        app.post("/v1/templates", template).await.expect(201);
    }
    let rows = Value::from_iter(gated_rows(&gate, 2));
    let request = json!({"template_id": "page", "format": "pdf", "rows": rows});
    let path = start(&app, request).await;
    gate.reached_by(1).await;

    for (slug, version) in [
        ("base", json!({"source": "Changed"})),
        ("page", page("New footer")),
    ] {
        let versions = format!("/v1/templates/{slug}/versions");
        app.post(&versions, version).await.expect(201);
    }
    gate.open();
    let (folder, _) = unpack(&app, &ended(&app, &path).await).await;
    let words = text_of_pdf(&folder.path().join("002.pdf"));
    assert!(
        words.contains("Invoice 00001") && words.contains("Old footer"),
        "{words}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_assistant_that_follows_a_batch_gets_counts_that_agree_with_its_rows() {
    let app = TestApp::start().await;
    let path = start(&app, request(&app, (0..40).map(row)).await).await;
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
        "params": {"name": "get_status", "arguments": {"id": path.rsplit('/').next()}}});
    let is_complete = async || {
        let request = app
            .request(Method::POST, "/mcp")
            .header("accept", "application/json, text/event-stream");
        let response = send(request.json(&call)).await.expect(200);
        let batch = &response["result"]["structuredContent"];
        let rows = batch["rows"].as_array().unwrap();
        let succeeded = rows.iter().filter(|row| row["state"] == "succeeded");
        assert_eq!(batch["counts"]["succeeded"], succeeded.count());
        (batch["state"] == "complete").then_some(())
    };
    // Several at once, so that some read while a row ends.
    let followers = (0..8).map(|_| eventually("the batch is complete", is_complete));
    futures_util::future::join_all(followers).await;
}
