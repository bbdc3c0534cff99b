use sha2::{Digest, Sha256};

use super::*;
use crate::{designs::files::logo, receiving::shell::Shell};

async fn act(backend: &Client, account: &str, path: &str, body: &Value) -> TestResponse {
    send(backend.acting(account, Method::POST, path).json(body)).await
}

/// Also declares `invoice.created`.
async fn backend(app: &TestApp) -> Client {
    let schema = json!({"type": "object", "required": ["number", "file"]});
    let declared =
        json!({"name": "invoice.created", "description": "An invoice", "schema": schema});
    app.operator
        .post("/v1/event-types", declared)
        .await
        .expect(201);
    app.service_key(&["act"]).await.0
}

#[tokio::test(flavor = "multi_thread")]
async fn data_becomes_a_file_and_a_signed_event_with_a_lasting_link() {
    let app = TestApp::start().await;
    let backend = backend(&app).await;
    let receiver = Receiver::start().await;
    let webhook = json!({"url": receiver.url, "events": ["invoice.created"]});
    let webhook = app.post("/v1/webhooks", webhook).await.expect(201);
    let customer = app.id.clone();
    act(
        &backend,
        "system",
        "/v1/templates",
        &json!({"slug": "invoice", "source": "Invoice {{ n }}"}),
    )
    .await
    .expect(201);

    let event = json!({"type": "invoice.created", "data": {"number": 7}});
    let failing = json!({"html": "<img src=absent.png>", "event": event});
    let failed = act(&backend, &customer, "/v1/pdf", &failing).await.json;
    assert_eq!(
        crate::renders::ended(&app, &failed).await["status"],
        "failed"
    );
    let request = json!({"template_id": "invoice", "data": {"n": 7}, "event": event, "filename": "7", "reference": "r7"});
    for _ in 0..2 {
        let call = backend.acting(&customer, Method::POST, "/v1/pdf");
        send(call.json(&request).header("idempotency-key", "7"))
            .await
            .expect(200);
    }

    let received = receiver.wait_for(1).await;
    received[0].assert_signed_by(&[&text(&webhook["secret"])]);
    let data = &received[0].json()["data"];
    assert_eq!(
        [&data["number"], &data["file"]["filename"]],
        [&json!(7), &json!("7.pdf")]
    );
    let logged = app.get("/v1/events?type=invoice.created").await.expect(200);
    assert_eq!(logged["data"].as_array().unwrap().len(), 1);
    assert_eq!(
        app.get("/v1/events?reference=r7").await.json["data"]
            .as_array()
            .unwrap()
            .len(),
        2
    );

    app.skip(DAY * 29).await;
    let link = text(&data["file"]["url"]);
    let file = app
        .anonymous()
        .get(&link[link.find("/v1/").unwrap()..])
        .await
        .bytes;
    assert_eq!(Pdf::new(&file).words(), "Invoice 7");
    assert_eq!(data["file"]["sha256"], hex::encode(Sha256::digest(&file)));
    assert_eq!(data["file"]["byte_size"], file.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_line_uses_a_system_template_for_a_customer() {
    let app = TestApp::start().await;
    let template = json!({"slug": "invoice", "source": "Invoice {{ number }}"});
    act(&backend(&app).await, "system", "/v1/templates", &template)
        .await
        .expect(201);
    let shell = Shell::of(&app);
    shell.write("data.jsonl", r#"{"number": 7}"#);
    let common = format!("--account {} --template invoice", app.id);
    let event = "--event invoice.created --event-data data.jsonl";
    shell
        .run(&format!(
            "render {common} --data data.jsonl {event} -o 7.pdf"
        ))
        .await
        .ok();
    let logged = app.get("/v1/events?type=invoice.created").await.expect(200);
    assert_eq!(
        logged["data"][0]["data"]["file"]["byte_size"],
        shell.read("7.pdf").len()
    );

    shell
        .run(&format!(
            "batch data.jsonl {common} -o out --filename {{{{number}}}}"
        ))
        .await
        .ok();
    assert_eq!(Pdf::new(&shell.read("out/7.pdf")).words(), "Invoice 7");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_that_could_not_be_published_makes_no_job() {
    let app = TestApp::start().await;
    let backend = backend(&app).await;
    let good = json!({"type": "invoice.created", "data": {"number": 1}});
    app.post("/v1/pdf", json!({"html": "x", "event": good}))
        .await
        .expect_error(403, "forbidden");
    for (event, status) in [
        (json!({"type": "invoice.undeclared"}), 400),
        (json!({"type": "render.succeeded"}), 400),
        (json!({"type": "invoice.created"}), 400),
        (json!({"type": "invoice.created", "data": [1]}), 400),
        (
            json!({"type": "invoice.created", "data": {"number": 1, "file": 2}}),
            400,
        ),
        (
            json!({"type": "invoice.created", "data": {"number": "x".repeat(255 << 10)}}),
            413,
        ),
    ] {
        act(
            &backend,
            &app.id,
            "/v1/pdf",
            &json!({"html": "x", "event": event}),
        )
        .await
        .expect(status);
    }
    assert_eq!(app.get("/v1/pdf").await.json["items"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_system_accounts_designs_are_for_the_operator_alone_and_cannot_be_shadowed() {
    let app = TestApp::start().await;
    let backend = backend(&app).await;
    let upload = backend.acting("system", Method::POST, "/v1/image-assets");
    let upload = send(
        upload
            .header("content-type", "image/png")
            .body(logo([9; 3])),
    )
    .await;
    let image = format!("<img src='asset://{}'>", text(&upload.expect(201)["id"]));
    let kit = act(
        &backend,
        "system",
        "/v1/brand-kits",
        &json!({"name": "Acme"}),
    )
    .await
    .expect(201);
    let mut id = Value::Null;
    for (slug, source) in [
        ("base", format!("{image}{{{{ brand.name }}}}")),
        ("invoice", "{% include 'base' %}".into()),
    ] {
        id = act(
            &backend,
            "system",
            "/v1/templates",
            &json!({"slug": slug, "source": source}),
        )
        .await
        .expect(201)["id"]
            .take();
        app.post("/v1/templates", json!({"slug": slug, "source": "Forged"}))
            .await
            .expect(201);
    }

    let request = json!({"template_id": "invoice", "data": {}, "brand_kit_id": kit["id"]});
    let job = act(&backend, &app.id, "/v1/pdf", &request).await.json;
    let job = crate::renders::ended(&app, &job).await;
    let file = Pdf::new(&crate::renders::download(&app, &job).await.bytes);
    assert_eq!(file.words(), "Acme");
    assert!(run("pdfimages", &["-list", file.path()]).contains(" 120 "));

    for own in [
        request,
        json!({"template_id": id, "data": {}}),
        json!({"html": image}),
    ] {
        app.post("/v1/pdf", own).await.expect(404);
    }
    let disguised = json!({"html": image.replace("asset://", "renderhook-asset:")});
    assert_ne!(request_pdf(&app, disguised).await.status, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_response_is_the_file_or_says_why_there_is_none() {
    let app = TestApp::start().await;
    let made = request_pdf(&app, json!({"html": "Hello", "filename": "hello"})).await;
    assert_eq!(made.header("content-type"), "application/pdf");
    assert!(made.header("content-disposition").contains("hello.pdf"));
    let job = app
        .get(&format!("/v1/pdf/{}", made.header("renderhook-job")))
        .await
        .expect(200);
    assert_eq!(
        job["artifact"]["sha256"],
        hex::encode(Sha256::digest(&made.bytes))
    );

    let failed = request_pdf(&app, json!({"html": "<img src=logo.png>"})).await;
    assert!(failed.header("renderhook-job").starts_with("pdf_"));
    assert_eq!(failed.json["error"]["details"][0]["field"], "logo.png");
    failed.expect_error(422, "asset_unavailable");
    request_pdf(&app, json!({"html": "Later", "wait": false}))
        .await
        .expect(202);

    let image = |accept| {
        let request = app
            .request(Method::POST, "/v1/image")
            .header("accept", accept);
        send(request.json(&json!({"html": "x", "image": {"format": "png"}})))
    };
    assert!(image("image/png").await.bytes.starts_with(b"\x89PNG"));
    image("image/jpeg")
        .await
        .expect_error(406, "not_acceptable");
}
