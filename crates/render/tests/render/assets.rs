use std::{
    io::Write,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use axum::{
    Router,
    http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE},
    response::{Html, Redirect},
    routing::get,
};
use renderhook_render::Category;
use serde_json::json;

use crate::support::*;

fn zipped(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

async fn site() -> Site {
    let css = || [(CONTENT_TYPE, "text/css"), (CONTENT_ENCODING, "gzip")];
    let routes = Router::new()
        .route("/font", get(|| slowly(WEB_FONT.0.clone())))
        .route("/red", get(|| slowly(swatch(RED))))
        .route("/blue", get(|| slowly(swatch(BLUE))))
        .route("/moved", get(async || Redirect::temporary("/red")))
        .route(
            "/latest.css",
            get(async || Redirect::temporary("/v2/style.css")),
        )
        .route(
            "/v2/style.css",
            get(async move || (css(), zipped("p { background: url(green) }"))),
        )
        .route("/v2/green", get(|| slowly(swatch(GREEN))))
        .route("/circle", get(async || Redirect::temporary("/circle")))
        .route("/page", get(async || Html("<h1>Please sign in</h1>")))
        .route("/noise", get(async || vec![7; 3000]))
        .route(
            "/bomb.css",
            get(async move || (css(), zipped(&" ".repeat(100_000)))),
        )
        .route("/never", get(std::future::pending::<()>));
    Site::serve(routes).await
}

#[tokio::test]
async fn slow_lazy_and_print_only_assets_are_all_in_the_file() {
    let (rig, Site { url, .. }) = (Rig::new(), site().await);
    let html = format!(
        "<!doctype html><link rel=stylesheet href='{url}/latest.css'><style>
        @font-face {{ font-family: Web; src: url({url}/font); font-display: swap }}
        @media print {{ p {{ font-family: Web }} }} h1 {{ background: url({url}/moved) }}
        </style><h1>Title</h1><p>Text</p><div style='height: 9500px'></div><img loading=lazy src='{url}/blue'>"
    );
    for options in [a4(), a4(), with_scripts(a4())] {
        let file = rig.pdf(&html, &options).await;
        assert!(file.ask("pdffonts", &[]).contains(&WEB_FONT.1));
        let first = file.page(1);
        assert!(first.has(RED) && first.has(GREEN));
        assert!(file.page(file.info("Pages").parse().unwrap()).has(BLUE));
    }
    let picture = rig.picture(&html, &small_png()).await;
    assert!(picture.has(RED) && picture.has(GREEN));
}

#[tokio::test]
async fn assets_that_only_printing_reveals_are_in_the_file() {
    let (rig, Site { url, .. }) = (Rig::new(), site().await);
    for source in [format!("{url}/font"), data_url("font/ttf", &WEB_FONT.0)] {
        let html = format!(
            "<style>@font-face {{ font-family: Web; src: url({source}) }}
            @page {{ margin: 2cm; @top-left {{ content: 'In the margin'; font-family: Web }} }}</style>Text"
        );
        let file = rig.pdf(&html, &a4()).await;
        assert!(
            file.text().contains("In the margin")
                && file.ask("pdffonts", &[]).contains(&WEB_FONT.1)
        );
    }
    let unannounced = format!("<table background='{url}/red'><td>Text</table>");
    assert!(rig.pdf(&unannounced, &a4()).await.page(1).has(RED));
}

#[tokio::test]
async fn a_footer_gets_its_remote_font() {
    let (rig, Site { url, .. }) = (Rig::new(), site().await);
    for content in ["Words", "<span class=pageNumber></span>"] {
        let footer = format!(
            "<style>@font-face {{ font-family: W; src: url({url}/font) }}</style><p style='font: 9px W'>{content}"
        );
        let file = rig
            .pdf(
                "Text",
                &pdf(json!({"footer_template": footer, "margins": {"bottom": "3cm"}})),
            )
            .await;
        assert!(file.ask("pdffonts", &[]).contains(&WEB_FONT.1), "{content}");
    }
}

#[tokio::test]
async fn a_header_gets_its_remote_logo() {
    let (rig, Site { url, .. }) = (Rig::new(), site().await);
    let header = |path: &str| {
        let template = format!("<img src='{url}/{path}?a=1&amp;b=2'>");
        pdf(
            json!({"display_header_footer": true, "header_template": template, "margins": {"top": "3cm"}}),
        )
    };
    assert!(rig.pdf("Text", &header("moved")).await.page(1).has(RED));
    assert_eq!(
        rig.failure("Text", &header("missing")).await.code,
        "asset_unavailable"
    );
    assert_eq!(
        rig.pdf("Text", &ignoring_assets(header("missing")))
            .await
            .text(),
        "Text"
    );
}

#[tokio::test]
async fn an_asset_that_cannot_be_had_fails_the_job_and_is_named() {
    let (rig, Site { url, .. }) = (Rig::new(), site().await);
    let font = |path| {
        format!(
            "<style>@font-face {{ font-family: W; src: url({url}/{path}) }} * {{ font-family: W }}</style>"
        )
    };
    let cases = [
        (
            format!("<img src='{url}/missing?token=secret'>"),
            format!("{url}/missing"),
            "404",
        ),
        (
            format!("<img src='{url}/noise'>"),
            format!("{url}/noise"),
            "not an image",
        ),
        (
            format!("<body background='{url}/page'>"),
            format!("{url}/page"),
            "web page",
        ),
        (
            format!("<img src='{url}/circle'>"),
            format!("{url}/circle"),
            "blocked",
        ),
        (
            format!("<!doctype html><link rel=stylesheet href='{url}/page'>"),
            format!("{url}/page"),
            "web page",
        ),
        (font("missing"), format!("{url}/missing"), "404"),
        (font("noise"), format!("{url}/noise"), "not a font"),
        (
            "<img src='images/logo.png'>".into(),
            "images/logo.png".into(),
            "in full",
        ),
        (
            "<img src='data:image/png;base64,AAAA'>".into(),
            "data:image/png".into(),
            "not an image",
        ),
        (
            "<img src='https://nowhere.test/a'>".into(),
            "https://nowhere.test/a".into(),
            "does not resolve",
        ),
    ];
    for (html, asset, reason) in cases {
        let html = format!("{html}Text");
        // The tab that has just done without the asset must miss it again.
        let rendered = rig.render(&html, &ignoring_assets(a4())).await.unwrap();
        assert_eq!(Pdf::new(&rendered.bytes).text(), "Text");
        let failure = rig.failure(&html, &a4()).await;
        assert_eq!(
            (failure.category, failure.code),
            (Category::InvalidInput, "asset_unavailable"),
            "{html}"
        );
        assert_eq!(failure.assets, rendered.skipped_assets);
        assert!(
            matches!(&failure.assets[..], [only] if only.url == asset && only.reason.contains(reason)),
            "{failure:?}"
        );
    }
}

#[tokio::test]
async fn assets_are_bounded_in_count_size_and_time() {
    let site = site().await;
    let url = &site.url;
    let rig = Rig::with(|config| (config.limits.assets, config.limits.asset_bytes) = (5, 2000));
    let many: String = (0..30)
        .map(|number| format!("<img src='{url}/red?{number}'>"))
        .collect();
    assert_eq!(rig.failure(&many, &a4()).await.code, "asset_limit");
    assert_eq!(site.requests.lock().len(), 5);
    for html in [
        format!("<img src='{url}/noise'>"),
        format!("<link rel=stylesheet href='{url}/bomb.css'>"),
    ] {
        assert_eq!(
            rig.failure(&html, &a4()).await.category,
            Category::ResourceLimit
        );
    }

    let rig = Rig::with(|config| config.limits.asset_time = Duration::from_millis(200));
    let failure = rig
        .failure(&format!("<img src='{url}/never'>"), &a4())
        .await;
    assert!(failure.assets[0].reason.contains("in time"), "{failure:?}");
}

#[tokio::test]
async fn an_asset_that_has_changed_is_fetched_again() {
    static CHANGED: AtomicBool = AtomicBool::new(false);
    let logo = async || {
        (
            [(CACHE_CONTROL, "max-age=999")],
            swatch(if CHANGED.load(Ordering::SeqCst) {
                BLUE
            } else {
                RED
            }),
        )
    };
    let (rig, Site { url, .. }) = (
        Rig::new(),
        Site::serve(Router::new().route("/logo", get(logo))).await,
    );
    let html = format!(
        "<style>p {{ background: url({url}/logo) }}</style><p>Text</p><img src='{url}/logo'>"
    );
    assert!(rig.picture(&html, &small_png()).await.has(RED));
    CHANGED.store(true, Ordering::SeqCst);
    let second = rig.picture(&html, &small_png()).await;
    assert!(second.has(BLUE) && !second.has(RED));
}
