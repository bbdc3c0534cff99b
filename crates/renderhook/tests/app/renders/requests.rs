use futures_util::future::join_all;
use reqwest::Method;
use sha2::{Digest, Sha256};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn html_goes_in_and_a_receiver_can_collect_the_file_before_it_responds() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    app.register(&receiver.url).await;
    let account = app.account.clone();
    let (collect, mut collected) = tokio::sync::mpsc::unbounded_channel();
    receiver.respond_with(move |event| {
        let account = account.clone();
        let collect = collect.clone();
        async move {
            let job = account
                .get(&path_of(&event.json()["data"]["job"]))
                .await
                .expect(200);
            collect
                .send((download(&account, &job).await, job, event.json()))
                .unwrap();
        }
    });

    let request = json!({"html": "<h1>{{ not a template }} é</h1>", "reference": "Order \"7\"", "filename": "May 1.PNG"});
    let accepted = render(&app, "/v1/pdf", request).await;
    let (file, job, event) = collected.recv().await.unwrap();
    let id = text(&job["id"]);
    let url = format!("{}{}", app.url, path_of(&job));
    assert_eq!(event["type"], "render.succeeded");
    assert_eq!(
        event["data"],
        json!({"job": {"id": id, "state": "succeeded", "output": "pdf", "url": url, "reference": "Order \"7\""}})
    );
    let artifact = json!({"media_type": "application/pdf", "byte_size": file.bytes.len(), "removed_reason": null,
        "sha256": hex::encode(Sha256::digest(&file.bytes)), "expires_at": text(&job["artifact"]["expires_at"])});
    assert_eq!(
        job,
        json!({"id": accepted["id"], "status": "succeeded", "template": null, "credit": "none", "error": null,
            "created_at": text(&job["created_at"]), "finished_at": text(&job["finished_at"]), "reference": "Order \"7\"",
            "artifact": artifact, "download": job["download"]})
    );
    assert_ne!(job["download"]["url"], accepted["download"]["url"]);
    assert_eq!(file.header("content-type"), "application/pdf");
    assert_eq!(
        file.header("content-disposition"),
        "attachment; filename=\"May 1.pdf\""
    );
    assert_eq!(pdf_text(&app, &job).await, "{{ not a template }} é");

    let filled = render(
        &app,
        "/v1/pdf",
        json!({"html": "{{ name }}", "data": {"name": "<b>Ada"}}),
    )
    .await;
    assert_eq!(pdf_text(&app, &filled).await, "<b>Ada");
    for (format, extension, magic) in [
        ("png", "png", &b"\x89PNG"[..]),
        ("jpeg", "jpg", b"\xff\xd8"),
        ("webp", "webp", b"RIFF"),
    ] {
        let request =
            json!({"html": "x", "image": {"format": format, "width": 320, "height": 200}});
        let job = render(&app, "/v1/image", request).await;
        let file = download(&app, &job).await;
        assert!(
            file.bytes.starts_with(magic)
                && file.header("content-type") == format!("image/{format}")
        );
        assert!(
            file.header("content-disposition")
                .ends_with(&format!("{}.{extension}\"", text(&job["id"])))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_request_names_its_field_and_stores_nothing() {
    let app = TestApp::start().await;
    let cases = [
        ("pdf", json!({"html": null}), "html", "missing field"),
        ("pdf", json!({"html": 1}), "html", "wrong type"),
        (
            "pdf",
            json!({"image": {"format": "png"}}),
            "image",
            "unknown field",
        ),
        (
            "pdf",
            json!({"pdf": {"margins": {"up": 1}}}),
            "pdf.margins.up",
            "unknown field",
        ),
        (
            "pdf",
            json!({"pdf": {"margins": {"top": "2 furlongs"}}}),
            "pdf.margins.top",
            "invalid value",
        ),
        (
            "pdf",
            json!({"pdf": {"format": "B5"}}),
            "pdf.format",
            "invalid value",
        ),
        (
            "pdf",
            json!({"pdf": {"scale": 3}}),
            "pdf.scale",
            "invalid value",
        ),
        (
            "pdf",
            json!({"viewport": {"width": -1}}),
            "viewport.width",
            "invalid value",
        ),
        (
            "pdf",
            json!({"javascript": {"mode": "on"}}),
            "javascript.mode",
            "invalid value",
        ),
        ("pdf", json!({"pdf": []}), "pdf", "wrong type"),
        (
            "pdf",
            json!({"pdf": {"margins": ["1in"]}}),
            "pdf.margins",
            "wrong type",
        ),
        (
            "pdf",
            json!({"javascript": ["enabled"]}),
            "javascript",
            "wrong type",
        ),
        (
            "pdf",
            json!({"pdf": {"format": {"A4": null}}}),
            "pdf.format",
            "wrong type",
        ),
        ("pdf", json!({"wait": "yes"}), "wait", "wrong type"),
        (
            "pdf",
            json!({"reference": "a\u{0}b"}),
            "reference",
            "invalid value",
        ),
        (
            "pdf",
            json!({"reference": "é".repeat(201)}),
            "reference",
            "invalid value",
        ),
        (
            "pdf",
            json!({"filename": "../a\"\r\nb"}),
            "filename",
            "invalid value",
        ),
        ("pdf", json!({"filename": ""}), "filename", "invalid value"),
        ("image", json!({}), "image", "missing field"),
        (
            "image",
            json!({"image": {}}),
            "image.format",
            "missing field",
        ),
        (
            "image",
            json!({"image": {"format": "png"}, "viewport": {}}),
            "viewport",
            "unknown field",
        ),
        (
            "image",
            json!({"image": {"format": "png", "quality": 9}}),
            "image.quality",
            "invalid value",
        ),
    ];
    for (route, mut request, field, reason) in cases {
        request
            .as_object_mut()
            .unwrap()
            .entry("html")
            .or_insert("x".into());
        let error = app
            .post(&format!("/v1/{route}"), request.clone())
            .await
            .expect_error(400, "invalid_request");
        assert_eq!(
            error["details"],
            json!([{"field": field, "reason": reason}]),
            "{request}"
        );
    }
    app.post("/v1/pdf", json!({"html": "x".repeat((5 << 20) + 1)}))
        .await
        .expect_error(413, "request_too_large");
    app.post("/v1/pdf", json!({"html": "{{ gone }}", "data": {}}))
        .await
        .expect_error(400, "template_missing_data");
    app.anonymous()
        .post("/v1/pdf", json!({"html": "x"}))
        .await
        .expect_error(401, "unauthorized");
    for route in ["/v1/pdf", "/v1/image"] {
        assert_eq!(
            app.get(route).await.expect(200),
            json!({"items": [], "next_cursor": null})
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_same_key_and_request_give_the_same_job_even_concurrently() {
    let app = TestApp::start().await;
    let post = async |account: &TestAccount, route: &str, body: &str| {
        let request = account
            .request(Method::POST, route)
            .header("content-type", "application/json");
        send(
            request
                .header("idempotency-key", "order 7")
                .body(body.to_owned()),
        )
        .await
    };
    let first = r#"{"html": "{{ a }}", "data": {"a": 1, "b": 2}, "wait": false}"#;
    let responses = join_all((0..10).map(|_| post(&app, "/v1/pdf", first))).await;
    assert!(
        responses
            .iter()
            .all(|response| response.json["id"].is_string()
                && response.json["id"] == responses[0].json["id"])
    );
    assert_eq!(
        responses
            .iter()
            .filter(|response| response.headers.contains_key("idempotency-replayed"))
            .count(),
        9
    );

    let job = ended(&app, &responses[0].json).await;
    let again = post(
        &app,
        "/v1/pdf",
        r#"{"data": {"b": 2, "a": 1}, "html": "{{ a }}"}"#,
    )
    .await;
    assert_eq!(
        (
            again.status,
            again.header("idempotency-replayed"),
            &again.json["id"]
        ),
        (200, "true", &job["id"])
    );
    for other in [
        r#"{"html": "{{ a }}", "data": {"a": 2, "b": 2}}"#,
        r#"{"html": "{{ a }}", "data": {"a": 1, "b": 2}, "pdf": {"password": "p"}}"#,
    ] {
        post(&app, "/v1/pdf", other)
            .await
            .expect_error(409, "idempotency_conflict");
    }
    assert_eq!(events(&app).await.len(), 1);

    assert_ne!(
        post(&app.new_account().await, "/v1/pdf", first)
            .await
            .expect(202)["id"],
        job["id"]
    );
    post(
        &app,
        "/v1/image",
        r#"{"html": "x", "image": {"format": "png"}, "wait": false}"#,
    )
    .await
    .expect(202);
}

#[tokio::test(flavor = "multi_thread")]
async fn history_is_paged_searched_and_private() {
    let app = TestApp::start().await;
    let mut jobs = Vec::new();
    for reference in ["Über 100%", "a_b", "axb"] {
        jobs.push(
            render(
                &app,
                "/v1/pdf",
                json!({"html": "x", "reference": reference}),
            )
            .await,
        );
    }
    let image = render(
        &app,
        "/v1/image",
        json!({"html": "x", "reference": "axb", "image": {"format": "jpeg"}}),
    )
    .await;
    let list = async |query: &str| {
        let page = app.get(&format!("/v1/pdf?{query}")).await.expect(200);
        assert!(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .all(|job| job.get("download").is_none())
        );
        (
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|job| text(&job["reference"]))
                .collect::<Vec<_>>(),
            page,
        )
    };
    let (newest, page) = list("limit=2").await;
    assert_eq!(newest, ["axb", "a_b"]);
    let (rest, page) = list(&format!("limit=999&cursor={}", text(&page["next_cursor"]))).await;
    assert!(rest == ["Über 100%"] && page["next_cursor"].is_null());
    assert_eq!(list("limit=0").await.0, ["axb"]);
    for (query, found) in [
        ("q=A_B", "a_b"),
        ("q=%25", "Über 100%"),
        ("q=%C3%BCber", "Über 100%"),
    ] {
        assert_eq!(list(query).await.0, [found]);
    }
    app.get("/v1/pdf?cursor=nonsense")
        .await
        .expect_error(400, "invalid_cursor");
    app.get("/v1/pdf?q=a%00b")
        .await
        .expect_error(400, "invalid_request");

    let other = app.new_account().await;
    let image_id = text(&image["id"]);
    assert_eq!(other.get("/v1/pdf").await.expect(200)["items"], json!([]));
    let outsiders = [
        (&other, path_of(&jobs[0])),
        (&app.account, format!("/v1/pdf/{image_id}")),
        (
            &app.account,
            format!("/v1/pdf/{}", image_id.replace("image", "pdf")),
        ),
        (&app.account, format!("/v1/pdf/pdf_{}", "0".repeat(32))),
        (&app.account, "/v1/pdf/pdf_x".into()),
    ];
    for (account, path) in outsiders {
        let cancel = format!("{path}/cancel");
        let diagnostics = format!("{path}/diagnostics");
        for response in [
            account.get(&path).await,
            account.delete(&path).await,
            account.act(&cancel).await,
            account.get(&diagnostics).await,
        ] {
            response.expect_error(404, "not_found");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_browser_renders_are_refused_and_events_still_go_out() {
    let app = TestApp::with(&["--browser=/nonexistent/chromium"]).await;
    let receiver = Receiver::start().await;
    let error = app
        .post("/v1/pdf", json!({"html": "x"}))
        .await
        .expect_error(503, "overloaded");
    assert!(text(&error["message"]).contains("Install Chromium"));
    app.register(&receiver.url).await;
    let id = app.publish(json!({})).await;
    assert_eq!(receiver.wait_for(1).await[0].event_id(), id);
}
