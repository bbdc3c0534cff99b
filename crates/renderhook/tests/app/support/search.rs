use super::*;

/// Follows `next_cursor` for as long as `has_more` says to.
async fn find(account: &TestAccount, query: &[(&str, &str)]) -> Vec<String> {
    #[derive(serde::Deserialize)]
    struct Page {
        data: Vec<Head>,
        next_cursor: Option<String>,
        has_more: bool,
    }
    #[derive(serde::Deserialize)]
    struct Head {
        id: String,
    }
    let mut ids = Vec::new();
    let mut cursor = None;
    loop {
        let request = account.request(Method::GET, "/v1/events").query(query);
        let response = send(request.query(&[("cursor", cursor)])).await;
        assert_eq!(response.status, 200, "{response:?}");
        let page: Page = serde_json::from_slice(&response.bytes).unwrap();
        ids.extend(page.data.into_iter().map(|event| event.id));
        if !page.has_more {
            let is_newest_first = query.contains(&("order", "desc"));
            assert_eq!(page.next_cursor.is_none(), is_newest_first);
            return ids;
        }
        cursor = Some(page.next_cursor.unwrap());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reference_or_an_idempotency_key_finds_its_events_and_is_not_delivered() {
    let (app, receiver, _) = TestApp::with_receiver(&[]).await;
    let first = publish_raw(&app, "{}", Some("INV-17")).await;
    publish_raw(&app, "{}", Some("INV-170")).await;
    let event = json!({"account_id": app.id, "type": "render.failed", "data": {}});
    let keyed = post_with_key(&app.operator, "/v1/events", "INV-17", event.clone()).await;
    let keyed = text(&keyed.expect(202)["id"]);
    let last = publish_raw(&app, "{}", Some("INV-17")).await;

    let by_reference = [("reference", "INV-17"), ("limit", "1")];
    assert_eq!(find(&app, &by_reference).await, [&*first, &keyed, &last]);
    let newest_first = [by_reference[0], by_reference[1], ("order", "desc")];
    assert_eq!(find(&app, &newest_first).await, [&*last, &keyed, &first]);
    let of_type = [by_reference[0], ("type", "render.failed")];
    assert_eq!(find(&app, &of_type).await, [keyed]);
    assert!(find(&app, &[("reference", "inv-17")]).await.is_empty());
    assert!(
        find(&app.new_account().await, &by_reference)
            .await
            .is_empty()
    );

    let shown = app.get(&format!("/v1/events/{first}")).await.expect(200);
    assert_eq!(shown["reference"], "INV-17");
    for request in receiver.wait_for(4).await {
        assert_fields(&request.json(), "id type created_at data");
    }
    let mut other = event;
    other["reference"] = json!("INV-18");
    let repeat = post_with_key(&app.operator, "/v1/events", "INV-17", other.clone()).await;
    repeat.expect_error(409, "idempotency_conflict");
    for reference in [String::new(), "r".repeat(201), "a\nb".into()] {
        other["reference"] = json!(reference);
        let refused = app.operator.post("/v1/events", other.clone()).await;
        refused.expect_invalid("reference", "invalid value");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_renders_event_has_the_jobs_reference() {
    let app = TestApp::start().await;
    let request = json!({"html": "Hello", "reference": "order-9"});
    crate::renders::render(&app, "/v1/pdf", request).await;
    assert_eq!(find(&app, &[("reference", "order-9")]).await.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn text_is_found_anywhere_in_the_data_of_a_long_log_in_either_order() {
    let app = TestApp::start().await;
    let first = publish_raw(&app, r#"{"to": "M\u00fcller", "x": "\ud83d"}"#, None).await;
    app.publish_many(1100).await;
    // More than is read at once.
    let large = json!({"pad": "x".repeat(250_000), "end": "100%_müller"}).to_string();
    let mut expected = vec![first];
    for _ in 0..20 {
        expected.push(publish_raw(&app, &large, None).await);
    }
    app.publish_many(5).await;

    assert_eq!(find(&app, &[("q", "MÜLLER")]).await, expected);
    assert_eq!(
        find(&app, &[("q", "0%_m"), ("limit", "7")]).await,
        expected[1..]
    );
    expected.reverse();
    assert_eq!(
        find(&app, &[("q", "müller"), ("order", "desc")]).await,
        expected
    );
    assert_eq!(find(&app, &[("q", r#""n":1099"#)]).await.len(), 1);
    assert!(find(&app, &[("q", "render.succeeded")]).await.is_empty());

    let mut all = find(&app, &[("order", "desc"), ("limit", "100")]).await;
    all.reverse();
    assert_eq!(all.len(), 1126);
    assert_eq!(all, find(&app, &[("limit", "100")]).await);
    let waiting = app.get("/v1/events?order=desc&wait=5").await;
    waiting.expect_invalid("wait", "invalid value");
}
