//! A render is right or it fails, and no account's jobs hold up another's.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn html_with_a_script_must_say_whether_to_run_it() {
    let app = TestApp::start().await;
    let html = "<body>shown <script>document.write('run')</script>";
    let templated = json!({"html": "{% if chart %}<script>draw()</script>{% endif %}", "data": {"chart": true}});
    for request in [
        json!({"html": html}),
        json!({"html": html, "javascript": {}}),
        templated,
    ] {
        app.post("/v1/pdf", request)
            .await
            .expect_error(400, "javascript_mode_required");
    }
    for (mode, expected) in [("enabled", "shown run"), ("disabled", "shown")] {
        let job = render(
            &app,
            "/v1/pdf",
            json!({"html": html, "javascript": {"mode": mode}}),
        )
        .await;
        assert_eq!(pdf_text(&app, &job).await.trim(), expected);
    }
    let data_block = json!({"html": "<script type='application/ld+json'>{}</script>shown"});
    assert_eq!(
        render(&app, "/v1/pdf", data_block).await["status"],
        "succeeded"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_wrong_file_is_a_failure_with_a_way_to_opt_out() {
    let app = TestApp::start().await;
    let scripts = |on_error| json!({"mode": "enabled", "on_error": on_error});
    let cases = [
        (
            "script_error",
            "<script>draw()</script>".to_owned(),
            "javascript",
            scripts("ignore"),
        ),
        (
            "content_too_wide",
            format!("<pre>{}", "wide ".repeat(99)),
            "pdf",
            json!({"overflow": "clip"}),
        ),
        (
            "font_missing",
            "\u{3FF00}".to_owned(),
            "assets",
            json!({"on_error": "ignore"}),
        ),
    ];
    for (code, html, field, opt_out) in cases {
        let mut request = json!({"html": html, "javascript": scripts("fail")});
        let job = render(&app, "/v1/pdf", request.clone()).await;
        assert_eq!(
            job["error"],
            json!({"category": "invalid_input", "code": code})
        );
        let diagnostics = app
            .get(&format!("{}/diagnostics", path_of(&job)))
            .await
            .expect(200);
        assert!(
            text(&diagnostics["message"]).contains(&format!("{field}.")),
            "{diagnostics}"
        );
        request[field] = opt_out;
        assert_eq!(
            render(&app, "/v1/pdf", request).await["status"],
            "succeeded"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_browser_that_cannot_have_its_sandbox_is_a_503_that_says_what_to_do() {
    let app = TestApp::with(&["--browser=false"]).await;
    let response = app.post("/v1/pdf", json!({"html": "x"})).await;
    assert_eq!(response.status, 503);
    assert!(text(&response.json["error"]["message"]).contains("--no-browser-sandbox"));
    assert_eq!(app.get("/v1/pdf").await.expect(200)["items"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn accounts_whose_pages_never_get_ready_hold_up_nobody_else() {
    let app = TestApp::with(&["--render-concurrency=1", "--render-timeout=1h"]).await;
    let never_ready = json!({"html": "<html data-thirds-render-ready=false>", "javascript": {"mode": "enabled"}, "wait": false});
    for _ in 0..3 {
        let account = app.new_account().await;
        let job = account
            .post("/v1/pdf", never_ready.clone())
            .await
            .expect(202);
        let is_running =
            async || (account.get(&path_of(&job)).await.json["status"] == "running").then_some(());
        eventually("the job is running", is_running).await;
    }
    assert_eq!(
        render(&app, "/v1/pdf", json!({"html": "x"})).await["status"],
        "succeeded"
    );
}
