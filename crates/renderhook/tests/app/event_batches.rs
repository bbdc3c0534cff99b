//! `POST /v1/events/batch`, and its command.

use reqwest::{Method, RequestBuilder};

use crate::{harness::*, receiving::shell::Shell};

fn request(app: &TestApp, path: &str, body: String) -> RequestBuilder {
    let request = app.with_key(Some(PUBLISH_KEY)).request(Method::POST, path);
    request
        .header("content-type", "application/json")
        .body(body)
}

fn batch(app: &TestApp, events: &[String]) -> RequestBuilder {
    request(
        app,
        "/v1/events/batch",
        format!(r#"{{"events":[{}]}}"#, events.join(",")),
    )
}

/// `more` is further members, each after a comma.
fn event(account: &TestAccount, data: &str, more: &str) -> String {
    format!(
        r#"{{"account_id":"{}","type":"render.failed","data":{data}{more}}}"#,
        account.id
    )
}

async fn results(request: RequestBuilder) -> Vec<Value> {
    send(request).await.expect(200)["results"]
        .as_array()
        .unwrap()
        .clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_events_enter_their_logs_in_order_and_arrive_as_written() {
    let (app, receiver, _) = TestApp::with_receiver(&[]).await;
    let other = app.new_account().await;
    let data = |number| format!(r#"{{"z": {number}, "a": 1.10}}"#);
    let owner = |number: usize| {
        if number.is_multiple_of(10) {
            &app.account
        } else {
            &other
        }
    };
    let mut events: Vec<_> = (0..1000)
        .map(|number| event(owner(number), &data(number), ""))
        .collect();
    let results = results(batch(&app, &events)).await;
    assert!(results.len() == 1000 && results.iter().all(|result| result["status"] == 202));
    let ids = results.iter().map(|result| text(&result["event"]["id"]));
    let ids: Vec<_> = ids.step_by(10).collect();
    assert_eq!(app.logged_events().await, ids);
    for delivery in receiver.wait_for_events(&ids).await {
        let number = 10
            * ids
                .iter()
                .position(|id| *id == delivery.event_id())
                .unwrap();
        assert!(
            delivery
                .body
                .ends_with(format!("{}}}", data(number)).as_bytes())
        );
    }

    events.push(events[0].clone());
    send(batch(&app, &events))
        .await
        .expect_error(400, "invalid_request");
    let large = event(&app, &json!({"a": "x".repeat(250_000)}).to_string(), "");
    send(batch(&app, &vec![large; 34]))
        .await
        .expect_error(413, "request_too_large");
    let with_header = batch(&app, &events[..1]).header("idempotency-key", "all");
    send(with_header).await.expect_error(400, "invalid_request");
    assert_eq!(
        send(batch(&app, &[])).await.expect(200),
        json!({"results": []})
    );
    assert_eq!(app.site.count("events").await, 1000);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_result_is_what_the_single_route_gives() {
    let app = TestApp::start().await;
    let nested = |depth| format!(r#"{{"a":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    let events = [
        event(&app, "{}", r#","reference":"INV-1""#),
        event(&app, "[]", ""),
        event(&app, "{}", "").replace("render.failed", "never.declared"),
        event(&app, "{}", "").replace(&app.id, "acct_00000000000000000000000000000009"),
        event(&app, &json!({"a": "x".repeat(256 << 10)}).to_string(), ""),
        event(&app, &nested(62), ""),
        event(&app, &nested(63), ""),
        event(&app, &nested(100_000), ""),
        event(&app, "{}", r#","reference":"""#),
        "{}".into(),
        "7".into(),
    ];
    let results = results(batch(&app, &events)).await;
    let statuses: Vec<_> = results.iter().map(|result| &result["status"]).collect();
    assert_eq!(
        statuses,
        [202, 400, 400, 404, 413, 202, 400, 400, 400, 400, 400]
    );
    for (event, result) in events.into_iter().zip(&results) {
        let single = send(request(&app, "/v1/events", event)).await;
        assert_eq!(result["status"], single.status);
        for field in ["code", "message", "details"] {
            assert_eq!(result["error"][field], single.json["error"][field]);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn idempotency_keys_hold_within_a_batch_between_batches_and_with_the_single_route() {
    let app = TestApp::start().await;
    let keyed = |data| event(&app, data, r#","idempotency_key":"one""#);
    let events = [
        keyed(r#"{"n":1}"#),
        keyed(r#"{"n": 1}"#),
        keyed(r#"{"n":2}"#),
    ];
    let first = results(batch(&app, &events)).await;
    assert_eq!(first[0], first[1]);
    assert_eq!(first[2]["error"]["code"], "idempotency_conflict");
    assert_eq!(results(batch(&app, &events)).await[..2], first[..2]);
    let single = request(&app, "/v1/events", event(&app, r#"{"n":1}"#, ""));
    let single = send(single.header("idempotency-key", "one")).await;
    assert_eq!(single.expect(202), first[0]["event"]);
    assert_eq!(app.site.count("events").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_splits_a_long_file_and_names_the_events_that_were_refused() {
    let app = TestApp::start().await;
    let mut shell = Shell::of(&app);
    shell.set("PUBLISH_KEY", PUBLISH_KEY);
    let good = event(&app, "{}", "");
    let mut lines = vec![good.clone(); 1003];
    lines[1001] = event(&app, "{}", r#","colour":"red""#);
    shell.write(
        "events.jsonl",
        format!("\u{feff}{}\r\n\r\n", lines.join("\r\n")),
    );
    let ended = shell
        .run("events publish-batch events.jsonl")
        .await
        .fails("1 of 1003 events were refused");
    assert!(
        ended
            .stdout
            .lines()
            .any(|row| row.starts_with("1002 ") && row.contains(" colour ")),
        "{}",
        ended.stdout
    );
    assert_eq!(app.site.count("events").await, 1002);

    for file in [
        good.clone(),
        format!("[{good}]"),
        format!(r#"{{"events": [{good}]}}"#),
    ] {
        shell
            .pipe(file.as_bytes(), "events publish-batch")
            .await
            .says(&["Published 1 of 1"]);
    }
    let broken = format!("{good}\n{{oops");
    shell
        .pipe(broken.as_bytes(), "events publish-batch")
        .await
        .fails("line 2");
    assert_eq!(app.site.count("events").await, 1005);
}
