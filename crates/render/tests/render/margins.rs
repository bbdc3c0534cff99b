//! Headers and footers look as the same HTML would in the body, and get the room that they need.

use axum::{Router, routing::get};
use serde_json::json;

use crate::support::*;

const BODY: &str =
    "<!doctype html><body style='margin: 0'><div style='height: 1500px; background: blue'></div>";

fn band(colour: &str) -> String {
    format!("<div style='width: 100%; height: 70px; background: {colour}'></div>")
}

#[tokio::test]
async fn a_margin_grows_to_hold_its_header_or_footer() {
    let rig = Rig::new();
    for (css, scale) in [
        ("", 1.0),
        ("", 0.7),
        ("<style>@page { size: A5; margin: 0 }</style>", 1.0),
    ] {
        let options = pdf(
            json!({"header_template": band("red"), "footer_template": band("lime"), "scale": scale}),
        );
        let page = rig.pdf(&format!("{BODY}{css}"), &options).await.page(1);
        let [header, body, footer] = [RED, BLUE, GREEN].map(|colour| page.bounds(colour).unwrap());
        let heights = [header, footer].map(|band| band[3] - band[1]);
        assert!(
            heights.iter().all(|height| (68..=70).contains(height)),
            "{css} {scale} {heights:?}"
        );
        assert!(
            (1..20).contains(&body[1].saturating_sub(header[3])),
            "{css} {scale} {header:?} {body:?}"
        );
        assert!(
            (1..20).contains(&footer[1].saturating_sub(body[3])),
            "{css} {scale} {body:?} {footer:?}"
        );
    }
    let numbered = rig
        .words("Text", &pdf(json!({"display_header_footer": true})))
        .await;
    assert_eq!(numbered.replace(' ', ""), "Text1/1");
    let bare = "Page <span class=pageNumber></span> of <span class=totalPages></span>";
    let options = pdf(json!({"footer_template": bare}));
    assert_eq!(rig.words("Text", &options).await, "Text Page 1 of 1");
}

#[tokio::test]
async fn a_margin_that_is_given_is_kept() {
    let rig = Rig::new();
    let given = pdf(json!({"header_template": band("red"), "margins": {"top": "200px"}}));
    let in_css = format!("{BODY}<style>@page {{ margin-top: 200px }}</style>");
    for page in [
        rig.pdf(BODY, &given).await.page(1),
        rig.pdf(&in_css, &pdf(json!({"header_template": band("red")})))
            .await
            .page(1),
    ] {
        let [_, top, _, bottom] = page.bounds(BLUE).unwrap();
        assert!(
            (199..=201).contains(&top) && bottom > 1115,
            "{top} {bottom}"
        );
    }
}

#[tokio::test]
async fn a_header_draws_its_assets_however_it_names_them() {
    let routes = Router::new()
        .route("/red", get(async || swatch(RED)))
        .route("/a%20b", get(async || swatch(RED)))
        .route(
            "/style.css",
            get(async || "p { background: red; padding: 9px }"),
        );
    let Site { url, .. } = Site::serve(routes).await;
    let rig = Rig::new();
    for header in [
        format!("<img loading=lazy src='{url}/red'>"),
        format!(
            "<img loading=lazy src='{}'>",
            data_url("image/png", &swatch(RED))
        ),
        format!("<picture><source srcset='{url}/red 1x'><img src=nothing></picture>"),
        format!("<img src='{url}/a b'>"),
        format!("<p style='padding: 9px; background: url({url}/red)'></p>"),
        format!("<link rel=stylesheet href='{url}/style.css'><p></p>"),
        format!("<svg width=40 height=40><image href='{url}/red' /></svg>"),
    ] {
        assert!(
            rig.pdf("Text", &pdf(json!({"header_template": header})))
                .await
                .page(1)
                .has(RED),
            "{header:.99}"
        );
    }
    for header in [
        "<iframe srcdoc=a></iframe>",
        "<p style='padding: 9px; background: url(data:image/png;base64,AAAA)'>",
    ] {
        let failure = rig
            .failure("Text", &pdf(json!({"header_template": header})))
            .await;
        assert_eq!(failure.code, "asset_unavailable", "{header}");
    }
}

#[tokio::test]
async fn a_header_is_legible_without_a_style_and_shows_no_made_up_address() {
    let rig = Rig::new();
    let options = pdf(
        json!({"header_template": "<b style='color: red'>████</b> <span class=title></span> <span class=url></span>"}),
    );
    let file = rig.pdf("Text", &options).await;
    let [_, top, _, bottom] = file.page(1).bounds(RED).unwrap();
    assert!(
        bottom - top > 6 && !file.text().contains("invalid"),
        "{}",
        file.text()
    );
    assert!(
        rig.words("<title>Invoice 17</title>Text", &options)
            .await
            .contains("Invoice 17")
    );
}
