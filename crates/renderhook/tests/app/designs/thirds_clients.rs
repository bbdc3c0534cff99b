//! The fields and routes that thirds.ai's clients use beyond our own.

use std::time::Duration;

use super::*;
use crate::renders::{download, render};

#[tokio::test(flavor = "multi_thread")]
async fn a_template_takes_and_gives_the_vendor_s_fields() {
    let app = TestApp::start().await;
    let request = json!({"source": "x", "name": "  ", "schema": true, "sizes": [], "input_mode": "blank",
        "tags": [" b ", "a", "b"]});
    let template = app.post("/v1/templates", request).await.expect(201);
    assert_fields(
        &template,
        "id name slug tags created_at archived_at latest_version source schema options sizes archive_history",
    );
    assert_eq!(
        json!([
            template["name"],
            template["schema"],
            template["sizes"],
            template["tags"]
        ]),
        json!([null, true, [], ["b", "a"]])
    );
    let page = app.get("/v1/templates?q=none").await.expect(200);
    assert_eq!(page["tag_options"], json!(["a", "b"]));

    let id = text(&template["id"]);
    let version = json!({"source": "y", "schema": {"required": ["a"]}, "sizes": []});
    let version = app
        .post(&format!("/v1/templates/{id}/versions"), version)
        .await;
    assert_fields(
        &version.expect(201),
        "version created_at source schema options sizes",
    );
    let plain = save(&app, json!({"source": "z"})).await;
    let schemas = format!("/v1/templates/schemas?template_id={id}&template_id={plain}&form=saved");
    assert_eq!(
        app.get(&schemas).await.expect(200)["items"],
        json!([{"template_id": id, "version": 2, "schema": {"required": ["a"]}},
            {"template_id": plain, "version": 1, "schema": null}])
    );
    let first = app.get(&format!("{schemas}&version=1")).await.expect(200);
    assert_eq!(each(&first["items"], "schema"), json!([true, null]));
    let foreign = app.new_account().await.get(&schemas).await;
    foreign.expect_error(404, "template_not_found");
}

#[tokio::test(flavor = "multi_thread")]
async fn templates_and_kits_are_restored_and_remember_when_they_were_archived() {
    let app = TestApp::start().await;
    for (list, id) in [
        ("/v1/templates", save(&app, json!({"source": "x"})).await),
        (
            "/v1/brand-kits",
            create_kit(&app, json!({"name": "A"})).await,
        ),
    ] {
        let path = format!("{list}/{id}");
        let listed = async |status| {
            let page = app
                .get(&format!("{list}?status={status}"))
                .await
                .expect(200);
            page["items"].as_array().unwrap().len()
        };
        for _ in 0..2 {
            assert!(app.delete(&path).await.status < 300);
        }
        assert_eq!(
            [
                listed("active").await,
                listed("archived").await,
                listed("all").await
            ],
            [0, 1, 1]
        );
        let dated = app
            .patch(&path, json!({"archived_at": "2027-01-01T00:00:00Z"}))
            .await;
        dated.expect_invalid("archived_at", "invalid value");

        let restored = app
            .patch(&path, json!({"archived_at": null}))
            .await
            .expect(200);
        assert!(restored["archived_at"].is_null());
        app.delete(&path).await;
        let again = app.get(&path).await.expect(200);
        let history = again["archive_history"].as_array().unwrap();
        assert_eq!(history[0], restored["archive_history"][0]);
        assert!(instant(&history[0]["restored_at"]) >= instant(&history[0]["archived_at"]));
        assert_eq!(
            history[1..],
            [json!({"archived_at": again["archived_at"], "restored_at": null})]
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replaced_logo_keeps_its_place_and_stays_readable() {
    let app = TestApp::start().await;
    let kit = create_kit(&app, json!({"name": "A"})).await;
    let first = upload(&app, &kit, "image/png", files::logo([1; 3]))
        .await
        .expect(201);
    let second = upload(&app, &kit, "image/png", files::logo([2; 3]))
        .await
        .expect(201);
    let path = format!("/v1/brand-kits/{kit}/assets/{}", text(&first["id"]));
    let replace = |file| send(app.request(Method::PUT, &path).body(file));
    replace(files::font())
        .await
        .expect_invalid("body", "invalid value");
    app.clock.advance(Duration::from_secs(1));
    let third = replace(files::logo([3; 3])).await.expect(201);
    let now = app.get(&format!("/v1/brand-kits/{kit}")).await.expect(200);
    assert_eq!(now["assets"], json!([third, second]));
    assert!(instant(&now["updated_at"]) > instant(&now["created_at"]));
    assert_eq!(app.get(&path).await.bytes, files::logo([1; 3]));
    replace(files::logo([4; 3]))
        .await
        .expect_error(404, "not_found");
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_not_built_says_so() {
    let app = TestApp::start().await;
    for response in [
        app.post("/v1/template-builds", json!({})).await,
        app.get("/v1/image-packs/pack_1").await,
        app.act("/v1/carousels/carousel_1/retry").await,
        app.post("/v1/templates/adapt", json!({})).await,
        app.post("/v1/pdf", json!({"html": "x", "pages": ["cover"]}))
            .await,
        app.post(
            "/v1/image",
            json!({"html": "x", "image": {"format": "png"}, "size_id": "story"}),
        )
        .await,
        app.post(
            "/v1/templates",
            json!({"source": "x", "sizes": [{"id": "story"}]}),
        )
        .await,
    ] {
        assert!(matches!(response.status, 400 | 404));
        let message = text(&response.json["error"]["message"]);
        assert!(
            message.starts_with("Renderhook does not support"),
            "{message}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_image_has_the_size_of_its_canvas_unless_the_request_gives_one() {
    let app = TestApp::start().await;
    let request = |width: u32, image: Value| {
        let html = "<div data-thirds=canvas style='width:{{ width }}px;height:250px;background:red'></div>";
        json!({"html": html, "data": {"width": width}, "image": image, "size_id": null})
    };
    for (image, size, corner) in [
        (json!({"format": "png"}), (400, 250), [255, 0, 0]),
        (
            json!({"format": "png", "width": 1280}),
            (1280, 250),
            [255; 3],
        ),
    ] {
        let job = render(&app, "/v1/image", request(400, image)).await;
        let file = std::io::Cursor::new(download(&app, &job).await.bytes);
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        assert_eq!(reader.info().size(), size);
        assert_eq!(reader.next_row().unwrap().unwrap().data()[..3], corner);
    }
    let too_narrow = app
        .post("/v1/image", request(10, json!({"format": "png"})))
        .await;
    too_narrow.expect_invalid("image.width", "invalid value");
}

#[tokio::test(flavor = "multi_thread")]
async fn retention_days_shortens_a_file_s_life_and_never_lengthens_it() {
    let app = TestApp::start().await;
    for (days, kept) in [(2, 2), (u32::MAX, 30)] {
        let job = render(
            &app,
            "/v1/pdf",
            json!({"html": "x", "retention_days": days}),
        )
        .await;
        let life = instant(&job["created_at"]).until(instant(&job["artifact"]["expires_at"]));
        assert_eq!(life.as_secs() / (24 * 3600), kept);
    }
    let none = app
        .post("/v1/pdf", json!({"html": "x", "retention_days": 0}))
        .await;
    none.expect_invalid("retention_days", "invalid value");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_is_renamed_and_says_when_it_was_used_and_revoked() {
    let app = TestApp::start().await;
    let created = app
        .post("/v1/keys", json!({"name": "Old"}))
        .await
        .expect(201);
    let path = format!("/v1/keys/{}", text(&created["id"]));
    let key = app
        .patch(&path, json!({"name": "New", "monthly_overage_cap": null}))
        .await
        .expect(200);
    assert_fields(
        &key,
        "id name display_prefix status created_at revoked_at last_used_at monthly_overage_cap",
    );
    assert_eq!(
        json!([key["name"], key["last_used_at"], key["revoked_at"]]),
        json!(["New", null, null])
    );
    let capped = app.patch(&path, json!({"monthly_overage_cap": 5})).await;
    capped.expect_invalid("monthly_overage_cap", "invalid value");

    let holder = app.with_key(created["secret"].as_str());
    let is_recorded = async || {
        holder.get("/v1/keys").await.expect(200)["data"][0]["last_used_at"]
            .as_str()
            .map(drop)
    };
    eventually("its use is recorded", is_recorded).await;
    let revoked = app.delete(&path).await.expect(200);
    assert!(instant(&revoked["revoked_at"]) >= instant(&revoked["last_used_at"]));
    app.clock.advance(Duration::from_secs(5));
    assert_eq!(app.delete(&path).await.expect(200), revoked);
}
