//! Brand kits, their files, and what a template sees of them.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

async fn branded(client: &Client, kit: &str, source: &str, data: Value) -> TestResponse {
    client
        .post(
            "/v1/templates/preview",
            json!({"source": source, "data": data, "brand_kit_id": kit}),
        )
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kit_is_made_changed_listed_and_archived() {
    let app = TestApp::start().await;
    let older = create_kit(&app, json!({"name": "Older"})).await;
    let id = create_kit(
        &app,
        json!({"name": "Acme", "colours": ["#112233"], "tone_guidance": "Warm.\nBrief."}),
    )
    .await;
    let path = format!("/v1/brand-kits/{id}");
    let logo = upload(&app, &id, "image/png", files::logo([1, 2, 3]))
        .await
        .expect(201);
    let font = upload(&app, &id, "font/woff2", files::font())
        .await
        .expect(201);
    assert_eq!(
        [&logo["kind"], &font["kind"], &font["media_type"]],
        ["logo", "font", "font/woff2"]
    );
    assert_eq!(logo["byte_size"], files::logo([1, 2, 3]).len());

    let mut kit = app
        .patch(&path, json!({"colours": ["#445566", "#AABBCC"]}))
        .await
        .expect(200);
    assert_eq!(
        [&kit["name"], &kit["tone_guidance"]],
        ["Acme", "Warm.\nBrief."]
    );
    assert_eq!(
        (&kit["colours"], &kit["assets"]),
        (&json!(["#445566", "#aabbcc"]), &json!([logo, font]))
    );
    let page = app.get("/v1/brand-kits?limit=1").await.expect(200);
    kit.as_object_mut().unwrap().remove("archive_history");
    assert_eq!(page["items"], json!([kit]));
    let rest = app
        .get(&format!(
            "/v1/brand-kits?cursor={}",
            text(&page["next_cursor"])
        ))
        .await
        .expect(200);
    assert_eq!(each(&rest["items"], "id"), json!([older]));
    assert_eq!(
        app.patch(&path, json!({"tone_guidance": null}))
            .await
            .expect(200)["tone_guidance"],
        json!(null)
    );

    let logo_path = format!("{path}/assets/{}", text(&logo["id"]));
    let file = app.get(&logo_path).await;
    assert_eq!(
        (file.header("content-type"), &file.bytes[..]),
        ("image/png", &files::logo([1, 2, 3])[..])
    );
    app.delete(&logo_path).await.expect(204);
    app.get(&logo_path).await.expect_error(404, "not_found");

    app.delete(&path).await.expect(204);
    assert!(app.get(&path).await.expect(200)["archived_at"].is_string());
    branded(&app, &id, "x", json!({}))
        .await
        .expect_error(404, "not_found");
    assert_eq!(
        each(&app.get("/v1/brand-kits").await.expect(200)["items"], "id"),
        json!([older])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_template_sees_the_kit_with_its_files_as_data_urls() {
    let app = TestApp::start().await;
    let kit = create_kit(
        &app,
        json!({"name": "A & B", "colours": ["#111111", "#222222"]}),
    )
    .await;
    let source = "{{ brand.name }} {{ brand.palette | join }} {{ brand.colours.secondary }} \
        {{ brand.colours.accent | default('none') }} {{ brand.logos | length }}|{{ brand.logo }}|\
        {% for font in brand.fonts %}{{ font.family }} {{ font.src }}{% endfor %}";
    let html = async || text(&branded(&app, &kit, source, json!({})).await.expect(200)["html"]);
    assert_eq!(html().await, "A &amp; B #111111#222222 #222222 none 0||");

    // A file's type comes from its bytes, whatever it was sent as.
    for file in [
        files::logo([1, 1, 1]),
        files::logo([2, 2, 2]),
        files::font(),
    ] {
        upload(&app, &kit, "image/jpeg", file).await.expect(201);
    }
    let [logo, font] =
        [files::logo([1, 1, 1]), files::font()].map(|file| BASE64_STANDARD.encode(file));
    assert!(html().await.ends_with(&format!(
        " 2|data:image/png;base64,{logo}|brand-font-1 data:font/woff2;base64,{font}"
    )));

    branded(&app, &kit, "x", json!({"brand": {}}))
        .await
        .expect_error(400, "brand_data_conflict");
    let greedy = "{% for a in range(1000) %}{{ brand.fonts[0].src }}{% endfor %}";
    branded(&app, &kit, greedy, json!({}))
        .await
        .expect_error(400, "template_output_limit");
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_colours_and_files_are_refused() {
    let app = TestApp::start().await;
    for colour in ["red", "#123", "#12345g", "#111111;}"] {
        let response = app
            .post(
                "/v1/brand-kits",
                json!({"name": "A", "colours": ["#111111", colour]}),
            )
            .await;
        assert_eq!(
            response.expect_error(400, "invalid_request")["details"][0]["field"],
            "colours.1"
        );
    }
    let kit = create_kit(&app, json!({"name": "A"})).await;
    let logo = files::logo([0; 3]);
    upload(&app, &kit, "image/gif", b"GIF89a".into())
        .await
        .expect_error(415, "unsupported_media_type");
    let overwritten = |mut file: Vec<u8>, at: usize| {
        file[at..at + 8].fill(0x55);
        file
    };
    for damaged in [
        &overwritten(logo.clone(), 50)[..],
        &overwritten(files::ttf(), 90_000),
        &overwritten(files::font(), 52),
        &files::ttf()[..90_000],
        b"<svg xmlns='http://www.w3.org/2000/svg'><g></svg>",
        b"<svg xmlns='http://www.w3.org/2000/svg'>&nbsp;</svg>",
        b"<svg/>",
        &[][..],
        &logo[..logo.len() - 20],
        &files::font()[..999],
    ] {
        upload(&app, &kit, "image/png", damaged.into())
            .await
            .expect_error(400, "invalid_request");
    }
    let mut largest = logo.clone();
    largest.resize(10 << 20, 0);
    upload(&app, &kit, "image/png", largest).await.expect(201);
    for _ in 1..20 {
        upload(&app, &kit, "image/png", logo.clone())
            .await
            .expect(201);
    }
    upload(&app, &kit, "image/png", logo)
        .await
        .expect_error(400, "invalid_request");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kit_and_its_files_are_their_account_s_alone() {
    let app = TestApp::start().await;
    let kit = create_kit(&app, json!({"name": "A"})).await;
    let other = app.new_account().await;
    let asset = text(
        &upload(&app, &kit, "image/png", files::logo([0; 3]))
            .await
            .expect(201)["id"],
    );
    let path = format!("/v1/brand-kits/{kit}");
    let own_kit = create_kit(&other, json!({"name": "B"})).await;
    for response in [
        other.get(&path).await,
        other.patch(&path, json!({"name": "Mine"})).await,
        other.delete(&path).await,
        other.get(&format!("{path}/assets/{asset}")).await,
        other
            .get(&format!("/v1/brand-kits/{own_kit}/assets/{asset}"))
            .await,
        other
            .delete(&format!("/v1/brand-kits/{own_kit}/assets/{asset}"))
            .await,
        upload(&other, &kit, "image/png", files::logo([0; 3])).await,
        branded(&other, &kit, "x", json!({})).await,
    ] {
        response.expect_error(404, "not_found");
    }
    let reference = format!("renderhook-asset:{asset}");
    assert_eq!(
        preview(&other, &reference, json!({})).await.expect(200)["html"],
        reference
    );
    assert!(
        text(&preview(&app, &reference, json!({})).await.expect(200)["html"])
            .starts_with("data:image/png")
    );
}
