//! What the dashboard reads from either database, and whom it lets in. Its flows are tested in a browser,
//! in `crates/dashboard/tests`.

use std::time::Duration;

use reqwest::Method;

use crate::harness::*;

struct Viewer {
    client: Client,
    cookie: String,
}

impl Viewer {
    async fn sign_in(app: &TestApp, key: &str) -> Self {
        let response = app
            .anonymous()
            .post("/v1/sign-in", json!({"api_key": key}))
            .await;
        Self {
            client: app.anonymous(),
            cookie: response
                .header("set-cookie")
                .split(';')
                .next()
                .unwrap()
                .into(),
        }
    }

    async fn get(&self, path: &str) -> TestResponse {
        send(
            self.client
                .request(Method::GET, path)
                .header("cookie", &self.cookie)
                .header("accept", "text/html"),
        )
        .await
    }

    async fn page(&self, path: &str) -> String {
        let response = self.get(path).await;
        assert_eq!(response.status, 200, "{path}");
        String::from_utf8(response.bytes.into()).unwrap()
    }

    async fn post_with(&self, path: &str, csrf_token: &str) -> TestResponse {
        let request = self.client.request(Method::POST, path).json(&json!({}));
        send(
            request
                .header("cookie", &self.cookie)
                .header("x-csrf-token", csrf_token),
        )
        .await
    }

    async fn post(&self, path: &str) -> TestResponse {
        self.post_with(
            path,
            between(&self.page("/reference").await, "data-csrf=\"", "\"")[0],
        )
        .await
    }

    /// The ids of the rows on this page and on each older one.
    async fn rows(&self, path: &str) -> Vec<Vec<String>> {
        let mut pages = Vec::new();
        let mut next = Some(path.to_owned());
        while let Some(address) = next {
            let page = self.page(&address).await;
            pages.push(
                between(&page, "<tr id=\"", "\"")
                    .into_iter()
                    .map(Into::into)
                    .collect(),
            );
            next = between(&page, "href=\"?cursor=", "\"")
                .first()
                .map(|cursor| format!("{path}&cursor={cursor}"));
        }
        pages
    }

    async fn figures(&self, path: &str) -> String {
        between(&self.page(path).await, "class=\"figure\">", "<").join(" ")
    }

    async fn chart(&self, webhook: &TestWebhook, range: &str) -> String {
        let page = self
            .page(&format!("/webhooks/{}?range={range}", webhook.id))
            .await;
        between(&page, "aria-label=\"Attempts: ", "\"").concat()
    }
}

fn between<'a>(page: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    page.split(start)
        .skip(1)
        .map(|rest| rest.split(end).next().unwrap())
        .collect()
}

/// Inserts a row for each `n` from 1 to `count`, which through the API would take minutes.
async fn fill(app: &TestApp, into: &str, count: usize, select: &str) {
    let numbers =
        format!("SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}");
    app.site
        .sql()
        .await
        .run(&format!(
            "INSERT INTO {into} WITH RECURSIVE numbers (n) AS ({numbers}) {select}"
        ))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chart_counts_each_attempt_once_before_and_after_it_is_rolled_up() {
    let (app, _receiver, webhook) = TestApp::with_receiver(&[]).await;
    let quiet = app.register(UNUSED_URL).await;
    let viewer = Viewer::sign_in(&app, &app.api_key).await;
    let history = async |count, age: Duration, step: Duration| {
        let start = (app.clock.now() - age).0;
        let step = step.as_micros();
        let select = format!(
            "SELECT {start} + n * {step}, seq, 'x', CASE WHEN n % 4 = 0 THEN 'timeout' END, 1, 0
             FROM numbers, webhooks WHERE id = '{}'",
            webhook.id
        );
        fill(
            &app,
            "attempts (seq, webhook, type, reason, duration_ms, retry_count)",
            count,
            &select,
        )
        .await;
    };
    let rolled_up = async |expected: &str| {
        let sql = "SELECT coalesce(sum(succeeded + failed), 0) FROM attempt_counts WHERE span = 3600000000";
        let is_done = async || (app.site.sql().await.run(sql).await == [expected]).then_some(());
        eventually("the attempts are rolled up", is_done).await;
    };
    history(6000, 72 * HOUR, Duration::from_secs(10)).await;
    rolled_up("6000").await;
    history(400, 30 * MINUTE, Duration::from_millis(10)).await;
    assert_eq!(
        viewer.chart(&webhook, "1h").await,
        "300 succeeded, 100 failed"
    );
    history(400, 20 * MINUTE, Duration::from_millis(10)).await;
    rolled_up("6800").await;
    app.wait_for_state(&app.publish(json!({})).await, &webhook, "delivered")
        .await;
    for (range, expected) in [
        ("1h", "601 succeeded, 200 failed"),
        ("24h", "601 succeeded, 200 failed"),
    ] {
        assert_eq!(viewer.chart(&webhook, range).await, expected);
    }
    for range in ["7d", "30d"] {
        assert_eq!(
            viewer.chart(&webhook, range).await,
            "5,101 succeeded, 1,700 failed"
        );
        assert!(!viewer.chart(&quiet, range).await.contains("5,101"));
    }

    app.clock.advance(28 * 24 * HOUR);
    rolled_up("800").await;
    assert_eq!(
        app.site
            .count("attempt_counts WHERE span < 3600000000")
            .await,
        0
    );
    app.delete(&webhook.path).await.expect(204);
    rolled_up("0").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_stop_at_a_cap_and_a_search_reaches_a_rare_event_range_by_range() {
    let app = TestApp::start().await;
    let rare = text(&app.publish_as("render.failed", json!({})).await.expect(202)["id"]);
    let webhook = app.register(UNUSED_URL).await;
    app.act(&webhook.route("disable")).await.expect(200);
    let copies = "SELECT seq + n, n, account, 'render.succeeded', body FROM numbers, events WHERE type = 'render.failed'";
    fill(
        &app,
        "events (seq, salt, account, type, body)",
        20_000,
        copies,
    )
    .await;
    let queued = "SELECT e.seq + n, w.seq, 1, CASE WHEN n <= 30 THEN 'failed' ELSE 'pending' END, CASE WHEN n > 30 THEN n END
                  FROM numbers, events e, webhooks w WHERE e.type = 'render.failed'";
    fill(
        &app,
        "deliveries (event, webhook, retry_count, state, due_at)",
        10_031,
        queued,
    )
    .await;

    let viewer = Viewer::sign_in(&app, &app.api_key).await;
    let page = format!("/webhooks/{}", webhook.id);
    assert_eq!(
        viewer.rows("/events?type=render.failed").await,
        [vec![], vec![rare]]
    );
    assert!(viewer.page("/webhooks").await.contains("1,000+ waiting"));
    assert_eq!(viewer.figures(&page).await, "– 10,000+ 30");
    assert_eq!(
        Viewer::sign_in(&app, OPERATOR_KEY)
            .await
            .figures("/backlog")
            .await,
        "0 10,000+ 30"
    );

    // The copies' ids end in their number.
    let numbers = |pages: Vec<Vec<String>>| -> Vec<_> {
        pages
            .concat()
            .iter()
            .map(|id| u32::from_str_radix(&id[28..], 16).unwrap())
            .collect()
    };
    assert_eq!(
        numbers(viewer.rows(&format!("{page}?list=failed")).await),
        Vec::from_iter((1..=30).rev())
    );
    assert_eq!(
        numbers(viewer.rows(&format!("{page}?list=waiting")).await),
        Vec::from_iter(31..=55)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_event_list_skips_nothing_and_shows_each_delivery_state() {
    let (app, receiver, webhook) = TestApp::with_receiver(&[HOURLY_RETRIES]).await;
    let mut events = app.publish_many(25).await;
    for event in &events {
        app.wait_for_state(event, &webhook, "delivered").await;
    }
    receiver.respond(500);
    events.push(app.publish(json!({"long": "é".repeat(1000)})).await);
    app.wait_for_attempts(&events[25], &webhook, 1).await;
    events.sort_by(|a, b| b.cmp(a));

    let viewer = Viewer::sign_in(&app, &app.api_key).await;
    for path in ["/events?", "/events?type=render.succeeded"] {
        assert_eq!(viewer.rows(path).await, [&events[..25], &events[25..]]);
    }
    let page = viewer.page("/events").await;
    assert_eq!(
        (
            page.matches("1 waiting").count(),
            page.matches("1 delivered").count()
        ),
        (1, 24)
    );
    let page = viewer.page(&format!("/webhooks/{}", webhook.id)).await;
    let sequels = between(&page, "data-label=\"Next:\">", "</td>");
    assert!(
        sequels[0].contains(">in ") && sequels[1..].concat().is_empty(),
        "{sequels:?}"
    );

    let operator = Viewer::sign_in(&app, OPERATOR_KEY).await;
    assert_eq!(operator.rows("/backlog?").await, [[&*webhook.id]]);
    assert_eq!(operator.figures("/backlog").await, "1 0 0");
    for (search, is_found) in [
        ("TES", true),
        ("T%C3%9Cs", false),
        (&app.id, true),
        ("T_st", false),
    ] {
        assert_eq!(
            operator
                .page(&format!("/accounts?q={search}"))
                .await
                .contains("<code class=\"muted clip\">acct_"),
            is_found
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repair_sends_what_the_outage_cost_and_nothing_older() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let older = app.publish(json!({})).await;
    let webhook = app.register(&receiver.url).await;
    receiver.respond(500);
    let mut events = app.publish_many(7).await;
    app.wait_for_field(&webhook, "status", json!("disabled"))
        .await;
    events.push(app.publish(json!({})).await);
    app.act(&webhook.route("test")).await.expect(200);

    receiver.respond(200);
    app.clock.advance(5 * MINUTE);
    let viewer = Viewer::sign_in(&app, &app.api_key).await;
    viewer
        .post(&format!("/webhooks/{}/repair", webhook.id))
        .await
        .expect(200);
    for event in &events {
        app.wait_for_state(event, &webhook, "delivered").await;
    }
    assert_eq!(
        app.get(&format!("/v1/events/{older}")).await.expect(200)["deliveries"],
        json!([])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn pages_and_writes_are_for_their_owner_alone() {
    let app = TestApp::start().await;
    let event = app.publish(json!({})).await;
    let webhook = app.register(UNUSED_URL).await;
    let owner = Viewer::sign_in(&app, &app.api_key).await;
    let other = Viewer::sign_in(&app, &app.new_account().await.api_key).await;
    let page = format!("/webhooks/{}", webhook.id);
    let account = format!("/accounts/{}", app.id);

    for action in [
        "rotate", "disable", "enable", "delete", "settings", "test", "replay", "repair",
    ] {
        owner
            .post_with(&format!("{page}/{action}"), "")
            .await
            .expect_error(403, "csrf_rejected");
        other
            .post(&format!("{page}/{action}"))
            .await
            .expect_error(404, "not_found");
    }
    for action in [
        "",
        "/suspend",
        "/activate",
        "/erase",
        "/keys",
        "/sign-in-links",
    ] {
        owner
            .post(&format!("{account}{action}"))
            .await
            .expect_error(403, "unauthorized");
    }
    for path in [
        &page,
        &format!("{page}/settings"),
        &format!("/events/{event}"),
    ] {
        assert!(
            owner
                .get(path)
                .await
                .header("content-security-policy")
                .starts_with("default-src 'none'")
        );
        assert_eq!(other.get(path).await.status, 404);
    }
    for path in ["/backlog", "/accounts", &account] {
        assert_eq!(owner.get(path).await.status, 403);
    }
    owner
        .get("/v1/nothing")
        .await
        .expect_error(404, "not_found");
}
