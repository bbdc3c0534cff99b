//! Saved templates, their versions, and previews.

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_template_gains_versions_that_never_change() {
    let mut app = TestApp::start().await;
    let first = json!({"source": "é\0 {{ a }}", "name": "Letter", "schema": {"required": ["a"]}, "tags": ["post"]});
    let created = app.post("/v1/templates", first.clone()).await.expect(201);
    let mut expected = first.clone();
    expected
        .as_object_mut()
        .unwrap()
        .extend(["id", "created_at"].map(|key| (key.into(), created[key].clone())));
    (expected["archived_at"], expected["latest_version"]) = (json!(null), json!(1));
    (expected["sizes"], expected["archive_history"]) = (json!([]), json!([]));
    (expected["slug"], expected["options"]) = (json!(null), json!(null));
    assert_eq!(created, expected);

    let path = format!("/v1/templates/{}", text(&created["id"]));
    let versions = format!("{path}/versions");
    let add = async |n| {
        app.post(&versions, json!({"source": format!("draft {n}")}))
            .await
            .expect(201)
    };
    let mut added = futures_util::future::join_all((0..5).map(add)).await;
    added.sort_by_key(|version| version["version"].as_i64());
    assert_eq!(each(&json!(added), "version"), json!([2, 3, 4, 5, 6]));

    app.restart(&[]).await;
    let latest = app.get(&path).await.expect(200);
    assert_eq!(
        (
            &latest["latest_version"],
            &latest["source"],
            &latest["schema"]
        ),
        (&json!(6), &added[4]["source"], &json!(null))
    );
    let oldest = app.get(&format!("{versions}/1")).await.expect(200);
    assert_eq!(
        (&oldest["source"], &oldest["schema"]),
        (&first["source"], &first["schema"])
    );
    assert_eq!(
        app.get(&format!("{versions}/3")).await.expect(200),
        added[1]
    );
    let page = app.get(&format!("{versions}?limit=4")).await.expect(200);
    assert_eq!(each(&page["items"], "version"), json!([6, 5, 4, 3]));
    let rest = app
        .get(&format!("{versions}?cursor={}", text(&page["next_cursor"])))
        .await
        .expect(200);
    assert_eq!(
        (each(&rest["items"], "version"), &rest["next_cursor"]),
        (json!([2, 1]), &json!(null))
    );
    for unknown in ["0", "7", "-1", "x", "99999999999999999999"] {
        app.get(&format!("{versions}/{unknown}"))
            .await
            .expect_error(404, "template_not_found");
    }
    app.patch(&path, json!({"source": "changed"}))
        .await
        .expect_error(400, "invalid_request");
}

#[tokio::test(flavor = "multi_thread")]
async fn templates_are_found_by_name_tag_and_status() {
    let app = TestApp::start().await;
    save(
        &app,
        json!({"source": "x", "name": "Études 100%", "tags": ["Post", "a b"]}),
    )
    .await;
    save(&app, json!({"source": "x"})).await;
    let path = format!(
        "/v1/templates/{}",
        save(
            &app,
            json!({"source": "x", "name": "Old", "tags": ["poster"]})
        )
        .await
    );
    let names = async |query| {
        each(
            &app.get(&format!("/v1/templates?{query}")).await.expect(200)["items"],
            "name",
        )
    };
    assert_eq!(names("").await, json!(["Old", null, "Études 100%"]));
    for query in ["q=éTU", "q=%25", "tag=Post", "tag=a+b"] {
        assert_eq!(names(query).await, json!(["Études 100%"]), "{query}");
    }
    for query in ["q=_", "tag=post", "status=archived"] {
        assert_eq!(names(query).await, json!([]), "{query}");
    }
    app.get("/v1/templates?q=%00")
        .await
        .expect_error(400, "invalid_request");

    let renamed = app.patch(&path, json!({"name": "Older"})).await.expect(200);
    assert_eq!(
        (&renamed["name"], &renamed["tags"]),
        (&json!("Older"), &json!(["poster"]))
    );
    let archived = app.delete(&path).await.expect(200);
    assert!(archived["archived_at"].is_string());
    assert_eq!(app.delete(&path).await.expect(200), archived);
    assert_eq!(names("").await, json!([null, "Études 100%"]));
    assert_eq!(names("status=archived&q=older").await, json!(["Older"]));
    assert_eq!(names("status=all&limit=2").await, json!(["Older", null]));
    app.post(&format!("{path}/versions"), json!({"source": "y"}))
        .await
        .expect_error(404, "template_not_found");

    let restored = app
        .patch(&path, json!({"archived": false, "name": null, "tags": []}))
        .await
        .expect(200);
    assert_eq!(
        [
            &restored["archived_at"],
            &restored["name"],
            &restored["tags"]
        ],
        [&json!(null), &json!(null), &json!([])]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_template_is_its_account_s_alone() {
    let app = TestApp::start().await;
    let id = save(&app, json!({"source": "x"})).await;
    let other = app.new_account().await;
    for id in [&*id, "tpl_00000000000000000000000000000000", "nonsense"] {
        let path = format!("/v1/templates/{id}");
        for response in [
            other.get(&path).await,
            other.patch(&path, json!({"name": "Mine"})).await,
            other.delete(&path).await,
            other.get(&format!("{path}/versions")).await,
            other.get(&format!("{path}/versions/1")).await,
            other
                .post(&format!("{path}/versions"), json!({"source": "y"}))
                .await,
        ] {
            response.expect_error(404, "template_not_found");
        }
    }
    assert_eq!(
        other.get("/v1/templates?status=all").await.expect(200),
        json!({"items": [], "next_cursor": null, "tag_options": []})
    );
    app.anonymous()
        .get("/v1/templates")
        .await
        .expect_error(401, "unauthorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_template_is_not_saved() {
    let app = TestApp::start().await;
    for (template, code, field) in [
        (
            json!({"source": "<p>\n  {% if %}"}),
            "template_syntax_error",
            "source",
        ),
        (json!({"source": ""}), "invalid_request", "source"),
        (
            json!({"source": "x", "schema": {"type": "text"}}),
            "invalid_request",
            "schema/type",
        ),
        (
            json!({"source": "x", "schema": 1}),
            "invalid_request",
            "schema",
        ),
        (
            json!({"source": "x", "tags": ["a\nb"]}),
            "invalid_request",
            "tags.0",
        ),
        (
            json!({"source": "x", "name": "a\nb"}),
            "invalid_request",
            "name",
        ),
    ] {
        assert_eq!(
            app.post("/v1/templates", template)
                .await
                .expect_error(400, code)["details"][0]["field"],
            field
        );
    }
    let too_long = json!({"source": "x".repeat((1 << 20) + 1)});
    app.post("/v1/templates", too_long)
        .await
        .expect_error(400, "template_source_limit");
    assert_eq!(
        app.get("/v1/templates").await.expect(200)["items"],
        json!([])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_preview_gives_the_html_or_the_place_of_the_fault() {
    let app = TestApp::start().await;
    let source = "<p>\n  {{ who }} owes {{ sum | currency }}";
    let html = preview(&app, source, json!({"who": "<A>", "sum": 1.005}))
        .await
        .expect(200);
    assert_eq!(html, json!({"html": "<p>\n  &lt;A&gt; owes $1.01"}));
    let error = preview(&app, source, json!({}))
        .await
        .expect_error(400, "template_missing_data");
    assert_eq!(
        error["details"],
        json!([{"field": "source", "reason": "`who` is undefined", "line": 2, "column": 6}])
    );
    preview(&app, source, json!({"who": "A", "sum": "much"}))
        .await
        .expect_error(400, "template_invalid_filter_input");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_schema_s_references_are_never_fetched() {
    let app = TestApp::start().await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let schema = json!({"$ref": format!("http://{}/schema.json", listener.local_addr().unwrap())});
    app.post("/v1/templates", json!({"source": "x", "schema": schema}))
        .await
        .expect_error(400, "invalid_request");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
