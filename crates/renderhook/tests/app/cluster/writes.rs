//! The write path: its locks, its round trips, and commits whose outcome is unknown.

use std::time::Duration;

use futures_util::future::join_all;
use renderhook_model::Clock;

use super::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_account_that_is_locked_keeps_no_other_account_waiting() {
    let cluster = Cluster::new().await;
    let node = cluster.node(&[NO_RENDERS]).await;
    let receiver = Receiver::start().await;
    let locked = node.new_account().await;
    let other = node.new_account().await;
    let admin = cluster.postgres.admin().await;
    let lock = format!(
        "BEGIN; SELECT FROM accounts WHERE id = '{}' FOR UPDATE",
        locked.id
    );
    admin.batch_execute(&lock).await.unwrap();

    let meanwhile = async {
        cluster
            .postgres
            .wait_until("EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
            .await;
        let webhook = other.register(&receiver.url).await;
        let event = other.publish(json!({})).await;
        other.wait_for_state(&event, &webhook, "delivered").await;
        assert!(locked.logged_events().await.is_empty());
        admin.batch_execute("COMMIT").await.unwrap();
    };
    let (event, _, ()) = tokio::join!(
        locked.publish(json!({})),
        locked.register(UNUSED_URL),
        meanwhile
    );
    assert_eq!(locked.logged_events().await, [event]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cursor_skips_nothing_and_limits_hold_while_near_and_far_nodes_write() {
    let cluster = Cluster::new().await;
    let link = Link::delayed(&cluster.postgres, Duration::from_millis(3)).await;
    let nodes = [
        cluster.node(&[NO_RENDERS]).await,
        cluster.node(&[NO_RENDERS, &link.flag]).await,
        cluster.node(&[NO_RENDERS, &link.flag]).await,
    ];
    let limits = json!({"name": "Metered", "monthly_credits": 7});
    let account = TestAccount::create(&nodes[0].operator, limits).await;
    let clients = nodes.each_ref().map(|node| account.at(&node.url));

    let follow = async {
        let mut seen = Vec::new();
        let mut cursor = String::new();
        loop {
            let page = account
                .get(&format!("/v1/events?limit=100&wait=1{cursor}"))
                .await
                .expect(200);
            for event in page["data"].as_array().unwrap() {
                seen.push(text(&event["id"]));
                if event["type"] == "render.failed" {
                    return seen;
                }
            }
            cursor = format!("&cursor={}", text(&page["next_cursor"]));
        }
    };
    let publish = async {
        join_all(clients.iter().map(|client| client.publish_many(150))).await;
        account
            .publish_as("render.failed", json!({}))
            .await
            .expect(202);
    };
    let (seen, ()) = tokio::join!(follow, publish);
    assert_eq!((seen.len(), &seen), (451, &account.logged_events().await));

    for (path, request, status, limit) in [
        ("/v1/webhooks", json!({"url": UNUSED_URL}), 201, 10),
        ("/v1/pdf", json!({"html": "x", "wait": false}), 202, 7),
    ] {
        let requests = clients
            .iter()
            .cycle()
            .take(24)
            .map(|client| client.post(path, request.clone()));
        let responses = join_all(requests).await;
        let accepted = responses
            .iter()
            .filter(|response| response.status == status);
        assert_eq!(accepted.count(), limit, "{path}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_publish_takes_two_round_trips() {
    let cluster = Cluster::new().await;
    let link = Link::delayed(&cluster.postgres, Duration::from_millis(10)).await;
    let node = cluster.node(&[NO_RENDERS, &link.flag]).await;
    let account = node.new_account().await;
    link.watch_for("a mark");
    // The first one prepares its statements.
    account.publish(json!({"text": "a mark"})).await;
    let before = link.round_trips();
    for _ in 0..20 {
        account.publish(json!({})).await;
    }
    // A busy machine may stop the node in the middle of a few.
    assert!(
        (40..55).contains(&(link.round_trips() - before)),
        "{}",
        link.round_trips() - before
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_whose_response_is_lost_happens_once() {
    let cluster = Cluster::new().await;
    let link = Link::to(&cluster.postgres).await;
    let node = cluster.node(&[&link.flag, HOURLY_RETRIES]).await;
    let receiver = Receiver::start().await;
    let limits = json!({"name": "Metered", "monthly_credits": 5});
    let account = TestAccount::create(&node.operator, limits).await;
    let webhook = account.register(&receiver.url).await;

    // An event. Its publisher is told to try again, and the key finds it.
    link.lose_commit_response_after("a mark");
    let event =
        json!({"account_id": account.id, "type": "render.failed", "data": {"text": "a mark"}});
    let publish = || {
        let request = node.operator.request(reqwest::Method::POST, "/v1/events");
        send(request.header("idempotency-key", "once").json(&event))
    };
    publish().await.expect_error(503, "overloaded");
    let id = receiver.wait_for(1).await[0].event_id();
    assert_eq!(publish().await.json["id"], id);
    account.wait_for_state(&id, &webhook, "delivered").await;

    // A job's end, with its credit and its event.
    link.lose_commit_response_after("application/pdf");
    let job = account
        .post("/v1/pdf", json!({"html": "x"}))
        .await
        .expect(200);
    assert_eq!(job["status"], "succeeded");
    receiver.wait_for(2).await;
    cluster.drain().await;
    assert_eq!(
        account.get("/v1/me").await.expect(200)["credits"]["used"],
        1
    );

    // An attempt's result.
    link.lose_commit_response_after("http_status");
    receiver.respond(500);
    let failed = account.publish(json!({})).await;
    account.wait_for_attempts(&failed, &webhook, 1).await;
    receiver.respond(200);
    assert_eq!(link.lost_responses(), 3);
    // Results are stored in order, so the one before this has been tried again.
    let last = account.publish(json!({})).await;
    account.wait_for_state(&last, &webhook, "delivered").await;
    assert_eq!(account.logged_events().await.len(), 4);
    assert_eq!(cluster.site.count("attempts").await, 4);
    assert_eq!(receiver.received().len(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn results_that_waited_out_an_outage_are_stored_together() {
    let cluster = Cluster::new().await;
    let link = Link::to(&cluster.postgres).await;
    let node = cluster.node(&[NO_RENDERS, &link.flag]).await;
    let receiver = Receiver::start().await;
    let account = node.new_account().await;
    account.register(&receiver.url).await;
    link.watch_for("render.succeeded");
    let gate = receiver.hold(200);
    let events = account.publish_many(400).await;

    let admin = cluster.postgres.admin().await;
    let refuse = "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
                  CREATE TRIGGER refuse BEFORE INSERT ON attempts EXECUTE FUNCTION refuse()";
    admin.batch_execute(refuse).await.unwrap();
    drop(gate);
    receiver.wait_for_events(&events).await;
    wait_for_readiness(&node, 503).await;

    let before = link.round_trips();
    admin
        .batch_execute("DROP TRIGGER refuse ON attempts")
        .await
        .unwrap();
    cluster.drain().await;
    assert!(
        link.round_trips() - before < 60,
        "{}",
        link.round_trips() - before
    );
    assert_eq!(cluster.site.count("attempts").await, 400);
    assert_eq!(receiver.received().len(), 400);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_whose_clock_is_off_goes_by_the_database() {
    let cluster = Cluster::new().await;
    let _delivering = cluster.node(&["--roles=deliver"]).await;
    let database = format!("--database-url={}", cluster.postgres.url());
    let files = format!(
        "--files-url=file://{}/files",
        cluster.site.folder.path().display()
    );
    let app = TestApp::with(&[&database, &files, "--roles=api"]).await;
    let receiver = Receiver::start().await;
    let webhook = app.register(&receiver.url).await;
    for seconds in [3600, -3600] {
        app.clock.skew(seconds);
        let event = app.publish_as("render.failed", json!({})).await.expect(202);
        app.wait_for_state(&text(&event["id"]), &webhook, "delivered")
            .await;
        let now = Clock::default().now();
        for time in [instant(&event["created_at"]), app.clock.now()] {
            assert!((now - MINUTE..now + MINUTE).contains(&time), "{seconds}");
        }
    }
}

/// A statement that scanned a table, or walked one account's or destination's part of an index, would touch
/// hundreds of pages each time.
#[tokio::test(flavor = "multi_thread")]
async fn the_hot_statements_touch_few_pages_of_large_tables() {
    const FILL: &str = "
        CREATE TEMP TABLE n AS SELECT w.seq AS webhook, account, w.seq - i AS seq FROM webhooks w, generate_series(1, 40000) i;
        INSERT INTO events (seq, salt, account, type, idempotency_key, body) SELECT seq, 0, account, 'x', seq, '' FROM n;
        INSERT INTO deliveries (event, webhook, retry_count, state) SELECT seq, webhook, 8, 'failed' FROM n;
        INSERT INTO attempts (seq, webhook, event, type, duration_ms, retry_count) SELECT seq, webhook, seq, 'x', 1, 0 FROM n;
        UPDATE webhooks SET counted_through = seq;
        INSERT INTO jobs (seq, salt, account, output, status, credit, search_text, created_at, finished_at, idempotency_key, request_hash)
            SELECT seq, 0, account, 'pdf', 'cancelled', 'none', '', seq, seq, seq, '' FROM n;
        SELECT pg_stat_force_next_flush()";
    const PAGES: &str = "SELECT CAST(heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read AS BIGINT)
        FROM pg_statio_user_tables WHERE relname IN ('attempts', 'deliveries', 'events', 'jobs') ORDER BY relname";
    const ROUNDS: i64 = 10;

    let cluster = Cluster::new().await;
    let admin = cluster.postgres.admin().await;
    admin
        .batch_execute("ALTER SYSTEM SET autovacuum = off")
        .await
        .unwrap();
    admin
        .batch_execute("SELECT pg_reload_conf()")
        .await
        .unwrap();
    let mut node = cluster.node(&[]).await;
    let receiver = Receiver::start().await;
    let account = node.new_account().await;
    let webhook = account.register(&receiver.url).await;
    // With statistics that say that the tables are empty, and then with true ones.
    for change in [
        &format!("ANALYZE; {FILL}"),
        "ANALYZE; SELECT pg_stat_force_next_flush()",
    ] {
        admin.batch_execute(change).await.unwrap();
        admin.batch_execute("SELECT 1").await.unwrap();
        let before = cluster.postgres.numbers(PAGES).await;
        let account = account.at(&node.url);
        for _ in 0..ROUNDS {
            let post = |client: &Client, path, body: Value| {
                let request = client.request(reqwest::Method::POST, path).json(&body);
                send(request.header("idempotency-key", rand::random::<u64>()))
            };
            receiver.respond(500);
            let event = json!({"account_id": account.id, "type": "render.failed", "data": {}});
            let event = text(&post(&node.operator, "/v1/events", event).await.expect(202)["id"]);
            receiver.wait_for_events(std::slice::from_ref(&event)).await;
            receiver.respond(200);
            post(&account, "/v1/pdf", json!({"html": "x"}))
                .await
                .expect(200);
            account.wait_for_state(&event, &webhook, "delivered").await;
        }
        // A session reports its counts at the latest when it ends.
        node.terminate().await;
        cluster
            .postgres
            .wait_until("NOT EXISTS (SELECT FROM pg_stat_activity WHERE usename = 'app')")
            .await;
        let after = cluster.postgres.numbers(PAGES).await;
        let pages: Vec<_> = after
            .iter()
            .zip(before)
            .map(|(after, before)| (after - before) / ROUNDS)
            .collect();
        assert!(
            pages.iter().all(|pages| (1..200).contains(pages)),
            "{pages:?}"
        );
        node = cluster.node(&[]).await;
    }
}
