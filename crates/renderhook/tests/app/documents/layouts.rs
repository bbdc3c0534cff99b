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
