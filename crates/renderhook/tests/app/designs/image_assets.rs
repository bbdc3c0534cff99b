//! Uploaded images, and `asset://` references to them.

use std::time::Duration;

use super::*;
use crate::renders::{download, render};

const SVG: &str = "\u{feff}<?xml version='1.0'?>\n<!-- drawn -->\n<svg xmlns='http://www.w3.org/2000/svg' \
    viewBox='0 0 1 1'><rect width='1' height='1' fill='#00ff00'/></svg>\n";

async fn upload_image(client: &Client, file: impl Into<reqwest::Body>) -> TestResponse {
    let request = client.request(Method::POST, "/v1/image-assets");
    send(request.header("content-type", "image/png").body(file)).await
}

async fn top_left_colour(app: &TestApp, mut request: Value) -> [u8; 3] {
    request["image"] = json!({"format": "png", "width": 320, "height": 200});
    let job = render(app, "/v1/image", request).await;
    assert_eq!(job["status"], "succeeded", "{job}");
    let file = std::io::Cursor::new(download(app, &job).await.bytes);
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    *reader
        .next_row()
        .unwrap()
        .unwrap()
        .data()
        .first_chunk()
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reference_is_drawn_from_html_css_and_data() {
    let app = TestApp::start().await;
    let red = upload_image(&app, files::logo([255, 0, 0]))
        .await
        .expect(201);
    assert_fields(&red, "id reference media_type byte_size width height");
    assert_eq!([&red["width"], &red["height"]], [120, 40]);
    let green = upload_image(&app, SVG).await.expect(201);
    assert_eq!(green["media_type"], "image/svg+xml");

    let reference = text(&red["reference"]);
    let html = format!("<body style='margin:0'><img src='{reference}'>");
    assert_eq!(
        top_left_colour(&app, json!({"html": html})).await,
        [255, 0, 0]
    );
    let html = "<style>html { background: url({{ photo }}) 0 0 / 400px 400px }</style>";
    let request = json!({"html": html, "data": {"photo": green["reference"]}});
    assert_eq!(top_left_colour(&app, request).await, [0, 255, 0]);

    let shown = preview(&app, "<p>{{ note }}", json!({"note": reference})).await;
    assert!(text(&shown.expect(200)["html"]).ends_with(&text(&red["id"])));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upload_is_its_account_s_alone_until_it_is_deleted() {
    let mut app = TestApp::start().await;
    let image = upload_image(&app, SVG).await.expect(201);
    let path = format!("/v1/image-assets/{}", text(&image["id"]));
    let content = app.get(&format!("{path}/content")).await;
    assert_eq!(content.bytes, SVG);
    assert_eq!(content.header("content-security-policy"), "sandbox");
    assert_eq!(
        app.get("/v1/image-assets").await.expect(200)["items"],
        json!([image])
    );

    let request = json!({"html": format!("<img src=\"{}\">", text(&image["reference"]))});
    let other = app.new_account().await;
    let refused = other.post("/v1/pdf", request.clone()).await;
    refused.expect_error(404, "image_asset_not_found");

    app.delete(&path).await.expect(204);
    for response in [
        app.post("/v1/pdf", request).await,
        app.get(&format!("{path}/content")).await,
        app.delete(&path).await,
    ] {
        response.expect_error(404, "image_asset_not_found");
    }
    assert_eq!(app.get("/v1/pdf").await.expect(200)["items"], json!([]));

    // Only a preview of a kit's kind of reference shows whether the bytes are still stored.
    let stored = format!("renderhook-asset:{}", text(&image["id"]));
    let is_stored =
        async |app: &TestApp| preview(app, &stored, json!({})).await.expect(200)["html"] != stored;
    assert!(is_stored(&app).await);
    app.clock.advance(Duration::from_secs(25 * 3600));
    app.restart(&[]).await;
    eventually("the bytes are erased", async || {
        (!is_stored(&app).await).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_photo_s_size_is_given_as_it_is_shown() {
    let app = TestApp::start().await;
    let image = json!({"format": "jpeg", "width": 400, "height": 200});
    let job = render(&app, "/v1/image", json!({"html": "x", "image": image})).await;
    let mut photo = download(&app, &job).await.bytes.to_vec();
    let turned =
        b"\xff\xe1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    photo.splice(2..2, *turned);
    let photo = upload_image(&app, photo).await.expect(201);
    assert_eq!(photo["media_type"], "image/jpeg");
    assert_eq!([&photo["width"], &photo["height"]], [200, 400]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_would_not_be_drawn_is_refused() {
    let app = TestApp::start().await;
    let logo = files::logo([0; 3]);
    let mut enormous = logo.clone();
    enormous[16..24].copy_from_slice(&[0, 1, 0, 0, 0, 1, 0, 0]);
    for (file, advice) in [
        (&logo[..logo.len() - 20], "cut short"),
        (&enormous, "Scale it down"),
        (b"%PDF-1.7 and no more", "cut short"),
        (&SVG.as_bytes()[..SVG.len() - 8], "cut short"),
        (b"<svg></svg>", "xmlns"),
    ] {
        let error = upload_image(&app, file.to_vec())
            .await
            .expect_invalid("body", "invalid value");
        assert!(text(&error["message"]).contains(advice), "{error}");
    }
    for file in ["", "GIF89a", "<html><svg></svg></html>"] {
        upload_image(&app, file)
            .await
            .expect_error(415, "unsupported_media_type");
    }
    let pdf = upload_image(&app, "%PDF-1.7\n%%EOF\n").await.expect(201);
    let html = format!("<img src={}>", text(&pdf["reference"]));
    let refused = app.post("/v1/pdf", json!({"html": html})).await;
    refused.expect_invalid("html", "invalid value");
}
