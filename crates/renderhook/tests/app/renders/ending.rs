use std::collections::HashMap;

use futures_util::future::join_all;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_job_of_either_output_says_why_and_sends_its_event() {
    // Loopback is trusted as a destination here, which must not make it a source of assets.
    let app = TestApp::with(&["--max-pages=1"]).await;
    let receiver = Receiver::start().await;
    let gate = Gate::shut().await;
    app.register(&receiver.url).await;
    let html = format!("<img src='{}/logo?key=secret'>Text", gate.url);
    let refused = render(
        &app,
        "/v1/image",
        json!({"html": html, "image": {"format": "png"}}),
    )
    .await;
    assert_eq!(
        refused["error"],
        json!({"category": "unsafe_asset", "code": "asset_refused"})
    );
    assert!(
        refused["status"] == "failed"
            && refused["artifact"].is_null()
            && refused["download"].is_null()
    );
    let long = render(
        &app,
        "/v1/pdf",
        json!({"html": "a<p style='break-before: page'>b"}),
    )
    .await;
    assert_eq!(
        long["error"],
        json!({"category": "resource_limit", "code": "page_limit"})
    );
    let ignored = render(
        &app,
        "/v1/pdf",
        json!({"html": html, "assets": {"on_error": "ignore"}}),
    )
    .await;
    assert_eq!(pdf_text(&app, &ignored).await, "Text");

    for job in [&refused, &ignored] {
        let diagnostics = app
            .get(&format!("{}/diagnostics", path_of(job)))
            .await
            .expect(200);
        assert_eq!(
            diagnostics["assets"][0]["url"],
            format!("{}/logo", gate.url)
        );
        assert!(
            diagnostics["error"] == job["error"]
                && text(&diagnostics["message"]).contains("what is listed")
        );
    }
    assert!(gate.reached_by(0).await.is_empty());
    let arrived = receiver.wait_for(3).await;
    let types: HashMap<_, _> = arrived
        .iter()
        .map(Received::json)
        .map(|e| (text(&e["data"]["job"]["id"]), text(&e["type"])))
        .collect();
    assert_eq!(
        [refused, long, ignored].map(|job| types[&text(&job["id"])].clone()),
        ["render.failed", "render.failed", "render.succeeded"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn cancel_ends_a_running_or_queued_job_and_frees_its_place() {
    let app = TestApp::with(&[ALLOW_ASSETS, "--render-concurrency=1"]).await;
    let gate = Gate::shut().await;
    let response = app.post("/v1/pdf", gate.request("running")).await;
    assert_eq!(
        [response.header("location"), response.header("retry-after")],
        [&path_of(&response.json), "1"]
    );
    let running = response.expect(202);
    gate.reached_by(1).await;
    let queued = app
        .post(
            "/v1/image",
            json!({"html": "x", "image": {"format": "png"}, "wait": false}),
        )
        .await
        .expect(202);

    for (job, status) in [(&queued, "queued"), (&running, "running")] {
        let path = path_of(job);
        assert_eq!(app.get(&path).await.expect(200)["status"], status);
        app.delete(&path)
            .await
            .expect_error(409, "job_not_finished");
        let cancelled = app.act(&format!("{path}/cancel")).await.expect(200);
        assert!(
            cancelled["status"] == "cancelled"
                && cancelled["finished_at"].is_string()
                && cancelled["error"].is_null()
        );
        assert_eq!(
            app.act(&format!("{path}/cancel")).await.expect(200),
            cancelled
        );
    }
    let next = render(&app, "/v1/pdf", json!({"html": "next"})).await;
    assert_eq!(
        app.act(&format!("{}/cancel", path_of(&next)))
            .await
            .expect(200)["status"],
        "succeeded"
    );
    let seen: Vec<_> = events(&app)
        .await
        .iter()
        .map(|event| json!([event["type"], event["data"]["job"]["output"]]))
        .collect();
    assert_eq!(
        json!(seen),
        json!([
            ["render.cancelled", "image"],
            ["render.cancelled", "pdf"],
            ["render.succeeded", "pdf"]
        ])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_that_races_the_finish_leaves_one_end_one_event_and_no_stray_file() {
    let app = TestApp::start().await;
    let account = TestAccount::create(
        &app.operator,
        json!({"name": "Metered", "monthly_credits": 100}),
    )
    .await;
    let request = || json!({"html": "x", "wait": false});
    let mut outcomes = vec![
        ended(
            &account,
            &account.post("/v1/pdf", request()).await.expect(202),
        )
        .await,
    ];
    // The delay hunts for the moment of finishing: longer after a cancel wins, shorter after it loses.
    let mut delay = std::time::Duration::from_millis(40);
    for _ in 0..24 {
        let cancel = format!(
            "{}/cancel",
            path_of(&account.post("/v1/pdf", request()).await.expect(202))
        );
        tokio::time::sleep(delay).await;
        let (first, second) = tokio::join!(account.act(&cancel), account.act(&cancel));
        assert_eq!(first.json["status"], second.json["status"]);
        delay = delay
            .mul_f32(if first.json["status"] == "cancelled" {
                1.3
            } else {
                0.6
            })
            .min(TIMEOUT / 100);
        outcomes.push(first.expect(200));
    }

    let notified: Vec<_> = events(&account)
        .await
        .iter()
        .map(|e| json!([e["data"]["job"]["id"], e["data"]["job"]["state"]]))
        .collect();
    let now = join_all(outcomes.iter().map(|job| ended(&account, job))).await;
    for jobs in [&outcomes, &now] {
        assert_eq!(
            notified,
            jobs.iter()
                .map(|job| json!([job["id"], job["status"]]))
                .collect::<Vec<_>>()
        );
    }
    let succeeded = outcomes
        .iter()
        .filter(|job| job["status"] == "succeeded")
        .count();
    assert_eq!(
        account.get("/v1/me").await.expect(200)["credits"]["used"],
        succeeded
    );
    eventually("only their files are left", async || {
        (stored_files(&app.site) == succeeded).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_of_slow_jobs_neither_starves_another_account_nor_grows_without_limit() {
    let app = TestApp::with(&[ALLOW_ASSETS, "--render-concurrency=2", "--max-live-jobs=12"]).await;
    let other = app.new_account().await;
    let gate = Gate::shut().await;
    render(&other, "/v1/pdf", json!({"html": "warm"})).await;
    let flood = join_all((0..16).map(|_| app.post("/v1/pdf", gate.request("flood")))).await;
    let (accepted, refused): (Vec<_>, Vec<_>) = flood
        .into_iter()
        .partition(|response| response.status == 202);
    assert_eq!(accepted.len(), 12);
    for response in refused {
        response.expect_error(429, "account_concurrency_limited");
    }
    gate.reached_by(2).await;
    for _ in 0..3 {
        assert_eq!(
            render(&other, "/v1/pdf", json!({"html": "x"})).await["status"],
            "succeeded"
        );
    }
    let history = app.get("/v1/pdf").await.expect(200);
    assert!(
        history["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|job| job["status"] == "queued")
            .count()
            >= 6
    );
    gate.open();
    eventually("the flood is through", async || {
        (events(&app).await.len() == 12).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_and_credits_survive_a_kill_and_a_stop_finishes_what_is_running() {
    let site = Site::new().await;
    let gate = Gate::shut().await;
    let flags = [ALLOW_ASSETS, "--render-concurrency=1"];
    let mut server = ServerProcess::start(&site, &flags).await;
    let account = TestAccount::create(
        &server.operator,
        json!({"name": "Metered", "monthly_credits": 3}),
    )
    .await;
    let mut jobs = Vec::new();
    for name in ["first", "second", "third"] {
        jobs.push((
            name,
            account
                .post("/v1/pdf", gate.request(name))
                .await
                .expect(202),
        ));
    }
    gate.reached_by(1).await;
    server.kill().await;

    let mut server = ServerProcess::start(&site, &flags).await;
    account
        .at(&server.url)
        .post("/v1/pdf", json!({"html": "x"}))
        .await
        .expect_error(402, "insufficient_credits");
    gate.reached_by(2).await;
    tokio::join!(server.terminate(), async { gate.open() });

    let mut server = ServerProcess::start(&site, &flags).await;
    let account = account.at(&server.url);
    for (name, job) in &jobs {
        let job = ended(&account, job).await;
        assert_eq!(
            [pdf_text(&account, &job).await, text(&job["credit"])],
            [*name, "settled"]
        );
    }
    let mut rendered = gate.reached_by(4).await;
    rendered.sort();
    assert_eq!(rendered, ["first", "first", "second", "third"]);
    assert_eq!(events(&account).await.len(), 3);
    assert_eq!(
        account.get("/v1/me").await.expect(200)["credits"]["used"],
        3
    );
    server.terminate().await;
}
