use super::*;

async fn save(client: &Client, template: Value) -> TestResponse {
    client.post("/v1/templates", template).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slug_names_one_template_of_its_account() {
    let app = TestApp::start().await;
    let first = save(&app, json!({"slug": "letter", "source": "One"}))
        .await
        .expect(201);
    assert_eq!(
        app.get("/v1/templates/letter").await.expect(200)["id"],
        first["id"]
    );
    save(&app, json!({"slug": "letter", "source": "Two"}))
        .await
        .expect_error(409, "in_use");
    for slug in ["", "Letter", "a/b", "preview", "tpl_1", "a\0"] {
        save(&app, json!({"slug": slug, "source": "x"}))
            .await
            .expect_error(400, "invalid_request");
    }
    let other = app.new_account().await;
    let request = json!({"template_id": "letter", "data": {}});
    other
        .post("/v1/pdf", request.clone())
        .await
        .expect_error(404, "template_not_found");
    save(&other, json!({"source": "{% include 'letter' %}"}))
        .await
        .expect_error(400, "template_evaluation_error");
    save(&other, json!({"slug": "letter", "source": "Theirs"}))
        .await
        .expect(201);
    assert_eq!(Pdf::render(&app, request).await.words(), "One");

    save(&app, json!({"slug": "memo", "source": "x"}))
        .await
        .expect(201);
    app.patch("/v1/templates/memo", json!({"slug": "letter"}))
        .await
        .expect_error(409, "in_use");
    assert_eq!(
        app.patch("/v1/templates/letter", json!({"slug": null}))
            .await
            .expect(200)["slug"],
        Value::Null
    );
    app.patch("/v1/templates/memo", json!({"slug": "letter"}))
        .await
        .expect(200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_has_the_layouts_that_were_the_latest_when_it_was_accepted() {
    let app = TestApp::start().await;
    save(
        &app,
        json!({"slug": "money", "source": "{% macro sum(a) %}{{ a + 0.2 }}{% endmacro %}"}),
    )
    .await
    .expect(201);
    save(
        &app,
        json!({"slug": "base", "source": "Old {% block body %}{% endblock %}"}),
    )
    .await
    .expect(201);
    let child =
        "{% extends 'base' %}{% import 'money' as m %}{% block body %}{{ m.sum(n) }}{% endblock %}";
    save(&app, json!({"slug": "child", "source": child}))
        .await
        .expect(201);

    let request = json!({"template_id": "child", "data": {"n": 0.1}, "wait": false});
    let job = app.post("/v1/pdf", request).await.expect(202);
    let newer = json!({"source": "New {% block body %}{% endblock %}"});
    app.post("/v1/templates/base/versions", newer)
        .await
        .expect(201);
    let job = crate::renders::ended(&app, &job).await;
    assert_eq!(
        Pdf::new(&crate::renders::download(&app, &job).await.bytes).words(),
        "Old 0.3"
    );
    assert_eq!(
        Pdf::render(&app, json!({"html": child, "data": {"n": 1}}))
            .await
            .words(),
        "New 1.2"
    );

    for source in [
        "{% extends 'child' %}",
        "{% include 'absent' %}",
        "{{ 1 | absent }}",
    ] {
        let saved = app
            .post("/v1/templates/base/versions", json!({"source": source}))
            .await;
        saved.expect_error(400, "template_evaluation_error");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_requests_own_fields_win_over_saved_options() {
    let app = TestApp::start().await;
    let options = json!({
        "pdf": {"format": "A5", "title": "Saved", "tagged": true, "footer_template": "Foot"},
        "image": {"format": "jpeg", "quality": 50, "width": 400, "height": 300},
        "javascript": {"mode": "enabled"},
    });
    let source = "<script>document.write('Ran')</script>";
    let saved = save(
        &app,
        json!({"slug": "t", "source": source, "options": options}),
    )
    .await
    .expect(201);
    assert_eq!(saved["options"], options);
    for (version, expected) in [
        (json!({"source": source}), &options),
        (json!({"source": source, "options": null}), &Value::Null),
        (json!({"source": source, "options": options}), &options),
    ] {
        let added = app.post("/v1/templates/t/versions", version).await;
        assert_eq!(&added.expect(201)["options"], expected);
    }

    let cases = [
        (json!({}), ["(A5)", "Saved", "Tagged: yes"], "Ran Foot"),
        (
            json!({"width": "4in", "height": "4in", "tagged": false, "footer_template": null}),
            ["288 x 288", "Saved", "Tagged: no"],
            "Ran",
        ),
    ];
    for (pdf, facts, words) in cases {
        let file = Pdf::render(&app, json!({"template_id": "t", "data": {}, "pdf": pdf})).await;
        let info = Vec::from_iter(run("pdfinfo", &[file.path()]).split_whitespace()).join(" ");
        assert!(facts.iter().all(|fact| info.contains(fact)), "{info}");
        assert_eq!(file.words(), words);
    }
    let job =
        crate::renders::render(&app, "/v1/image", json!({"template_id": "t", "data": {}})).await;
    assert_eq!(job["artifact"]["media_type"], "image/jpeg");
    let request =
        json!({"template_id": "t", "data": {}, "image": {"format": "png", "height": 200}});
    let job = crate::renders::render(&app, "/v1/image", request).await;
    assert_eq!(
        crate::renders::download(&app, &job).await.bytes[16..24],
        [0, 0, 1, 144, 0, 0, 0, 200]
    );

    for (options, field) in [
        (json!({"pdf": {"scale": 9}}), "options.pdf.scale"),
        (json!({"pdf": {"colour": 1}}), "options.pdf.colour"),
        (json!({"pdf": {"password": "p"}}), "options.pdf.password"),
        (
            json!({"pdf": {"factur_x": {"xml": "{{ a | absent }}"}}}),
            "options.pdf.factur_x.xml",
        ),
        (json!([]), "options"),
    ] {
        let response = save(&app, json!({"source": "x", "options": options})).await;
        assert_eq!(
            (
                response.status,
                &response.json["error"]["details"][0]["field"]
            ),
            (400, &json!(field))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_is_not_reused_for_a_request_that_turns_a_saved_option_off() {
    let app = TestApp::start().await;
    let options = json!({"pdf": {"title": "Saved", "tagged": true}, "javascript": {"mode": "enabled", "on_error": "ignore"}});
    let template = json!({"slug": "t", "source": "<script>throw 1</script>", "options": options});
    save(&app, template).await.expect(201);
    for (group, fields, status) in [
        ("pdf", json!({}), 200),
        ("pdf", json!({"title": null}), 409),
        ("pdf", json!({"tagged": false}), 409),
        ("javascript", json!({"mode": "disabled"}), 409),
        ("javascript", json!({}), 200),
    ] {
        let request = app
            .request(Method::POST, "/v1/pdf")
            .header("idempotency-key", "k");
        let body = json!({"template_id": "t", "data": {}, group: fields});
        send(request.json(&body)).await.expect(status);
    }
    let batch = json!({"template_id": "t", "format": "pdf", "rows": [{}], "javascript": {"on_error": "fail"}});
    let batch = app.post("/v1/batches", batch).await.expect(201);
    let batch = crate::batches::ended(&app, &format!("/v1/batches/{}", text(&batch["id"]))).await;
    assert_eq!(batch["state"], "failed");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_footer_gets_the_data_and_the_templates_default_brand_kit() {
    let app = TestApp::start().await;
    let mut kits = Vec::new();
    for name in ["Acme", "Other"] {
        let kit = text(
            &app.post("/v1/brand-kits", json!({"name": name}))
                .await
                .expect(201)["id"],
        );
        let upload = app.request(Method::POST, &format!("/v1/brand-kits/{kit}/assets"));
        let logo = crate::designs::files::logo([0; 3]);
        send(upload.header("content-type", "image/png").body(logo))
            .await
            .expect(201);
        kits.push(kit);
    }
    let source = format!(
        "<meta name=thirds-brand-kit content={}>{{{{ brand.name }}}}",
        kits[0]
    );
    let options = json!({"pdf": {
        "header_template": "<style>@media print{#header{color:red}}</style>",
        "footer_template": "<img src='{{ brand.logo }}'>{% include 'number' %}",
    }});
    save(
        &app,
        json!({"slug": "number", "source": "No. {{ number }}"}),
    )
    .await
    .expect(201);
    save(
        &app,
        json!({"slug": "t", "source": source, "options": options}),
    )
    .await
    .expect(201);

    let data = json!({"number": "<7>"});
    for (kit, words) in [(None, "Acme No. <7>"), (Some(&kits[1]), "Other No. <7>")] {
        let file = Pdf::render(
            &app,
            json!({"template_id": "t", "data": data, "brand_kit_id": kit}),
        )
        .await;
        assert_eq!(file.words(), words);
        assert!(run("pdfimages", &["-list", file.path()]).contains(" image "));
    }
    let batch = |row: &Value| json!({"template_id": "t", "format": "pdf", "rows": [row]});
    app.post("/v1/batches", batch(&json!({})))
        .await
        .expect_error(400, "template_missing_data");
    app.post("/v1/batches", batch(&data)).await.expect(201);
    let newest = app.get("/v1/pdf").await.expect(200)["items"][0].take();
    let job = crate::renders::ended(&app, &newest).await;
    assert_eq!(
        Pdf::new(&crate::renders::download(&app, &job).await.bytes).words(),
        "Acme No. <7>"
    );

    let foreign = json!({"html": source, "data": {}});
    let refused = app.new_account().await.post("/v1/pdf", foreign).await;
    assert!(text(&refused.expect_error(400, "invalid_request")["message"]).contains("meta tag"));
}
