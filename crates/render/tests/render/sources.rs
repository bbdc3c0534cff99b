//! A document's `files`, and a page that is loaded from its `url`.

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    response::{Html, Redirect},
    routing::get,
};
use renderhook_render::{FileContent, Options};
use serde_json::json;

use crate::support::*;

fn with_files(mut options: Options, files: &[(&str, &[u8])]) -> Options {
    let files = files
        .iter()
        .map(|(path, bytes)| (path.to_string(), FileContent(bytes.to_vec().into())));
    options.source.files = files.collect();
    options
}

fn at(url: String, mut options: Options) -> Options {
    options.source.url = Some(url);
    options.source.url_headers = [("X-Token".into(), "secret".into())].into();
    options
}

#[tokio::test]
async fn relative_urls_lead_to_the_jobs_own_files() {
    let rig = Rig::new();
    let html = "<link rel=stylesheet href='/css/site.css?v=2'><img src='my logo é.png'><div></div>";
    let css =
        b"body { margin: 0; display: flex; align-items: start } div { width: 40px; height: 40px; background: url(../img/b.png) }";
    let sprite = "<body style='margin: 0'><svg><use href='icons.svg#a'/></svg>";
    // The same paths each time, so that a file left over from the job before would show.
    for colour in [RED, GREEN] {
        let files: [(&str, &[u8]); _] = [
            ("css/site.css", &css[..]),
            ("my logo é.png", &swatch(colour)),
            ("./img/b.png", &swatch(BLUE)),
        ];
        let picture = rig.picture(html, &with_files(small_png(), &files)).await;
        assert_eq!([picture.at(20, 20), picture.at(60, 20)], [colour, BLUE]);
    }
    for (colour, name) in [(RED, "#f00"), (GREEN, "#0f0")] {
        let icons = format!(
            "<svg xmlns='http://www.w3.org/2000/svg'><path id='a' d='M0 0h40v40H0' fill='{name}'/></svg>"
        );
        let file = rig
            .pdf(
                sprite,
                &with_files(a4(), &[("icons.svg", icons.as_bytes())]),
            )
            .await;
        assert_eq!(file.page(1).at(20, 20), colour);
    }
    for html in [html, sprite] {
        assert_eq!(rig.failure(html, &a4()).await.code, "asset_unavailable");
    }
    let broken = with_files(a4(), &[("a.png", b"not an image")]);
    assert_eq!(
        rig.failure("<img src=a.png>", &broken).await.assets[0].url,
        "a.png"
    );
}

#[tokio::test]
async fn files_serve_fonts_scripts_frames_and_headers() {
    let rig = Rig::new();
    let html = "<style>@font-face { font-family: F; src: url(f.ttf) } body { font-family: F, serif }</style>
        <iframe src=frame.html></iframe><p></p><script type=module src=js/main.js></script>";
    let main = b"import { word } from './word.js'; document.querySelector('p').append(word, await (await fetch('d.json')).json())";
    let files: [(&str, &[u8]); _] = [
        ("f.ttf", &WEB_FONT.0[..]),
        ("frame.html", b"Framed"),
        ("js/main.js", main),
        ("js/word.js", "export const word = 'é'".as_bytes()),
        ("d.json", b"7"),
        ("a.png", &swatch(RED)),
        ("b.png", &swatch(BLUE)),
    ];
    let header =
        "<img src=a.png><div style=\"width: 40px; height: 40px; background: url('b.png')\"></div>";
    let file = rig
        .pdf(
            html,
            &with_files(
                with_scripts(pdf(json!({"header_template": header}))),
                &files,
            ),
        )
        .await;
    assert!(
        file.text().contains("Framed") && file.text().contains("é7"),
        "{}",
        file.text()
    );
    assert!(file.ask("pdffonts", &[]).contains(&WEB_FONT.1));
    assert!(file.page(1).has(RED) && file.page(1).has(BLUE));
}

#[tokio::test]
async fn a_page_is_loaded_at_its_address_and_its_headers_go_to_that_origin_alone() {
    let echo = get(async |headers: HeaderMap| {
        let token = headers
            .get("x-token")
            .map_or("none", |token| token.to_str().unwrap());
        Html(format!("<p>token:{token}"))
    });
    let other = Site::serve(Router::new().route("/echo", echo.clone())).await;
    let away = format!("{}/echo", other.url);
    let page = format!("<iframe src=echo></iframe><iframe src={away}></iframe><a href=next>Caf")
        .into_bytes();
    let page = (
        [("content-type", "text/html; charset=iso-8859-1")],
        [page, vec![0xe9]].concat(),
    );
    let visits = "<script>document.write(location.pathname, location.hash, ' ', localStorage.seen ?? 'new'); localStorage.seen = 1</script>";
    let routes = Router::new()
        .route("/start", get(Redirect::to("/app/page")))
        .route("/away", get(Redirect::to(&away)))
        .route("/app/page", get(page))
        .route("/app/echo", echo)
        .route("/visits", get(Html(visits)));
    let site = Site::serve(routes).await;
    let rig = Rig::new();

    let file = rig
        .pdf("", &at(format!("{}/start?key=hidden", site.url), a4()))
        .await;
    for part in ["token:secret", "token:none", "Café"] {
        assert!(file.text().contains(part), "{}", file.text());
    }
    assert!(
        file.ask("pdfinfo", &["-url"])
            .contains(&format!("{}/app/next", site.url))
    );
    assert_eq!(file.info("Title"), "");
    assert_eq!(
        rig.words("", &at(format!("{}/away", site.url), a4())).await,
        "token:none"
    );

    let visit = at(format!("{}/visits#top", site.url), a4());
    assert_eq!(
        rig.failure("", &visit).await.code,
        "javascript_mode_required"
    );
    for _ in 0..2 {
        assert_eq!(
            rig.words("", &with_scripts(visit.clone())).await,
            "/visits#top new"
        );
    }
}

#[tokio::test]
async fn a_page_that_cannot_be_had_fails_its_job() {
    let forbidden = Site::serve_on("127.0.0.2:0", Router::new().route("/", get("secret"))).await;
    let routes = Router::new()
        .route("/inward", get(Redirect::to(&forbidden.url)))
        .route("/loop", get(Redirect::to("/loop")))
        .route("/error", get((StatusCode::UNAUTHORIZED, Html("Sign in"))))
        .route("/data", get(axum::Json(1)))
        .route(
            "/refresh",
            get(Html("<meta http-equiv=refresh content='0; url=/error'>")),
        )
        .route("/leaves", get(Html("<script>location = '/error'</script>")));
    let site = Site::serve(routes).await;
    let rig = Rig::new();
    let options = |path: &str| at(format!("{}/{path}?key=hidden", site.url), a4());
    let cases = [
        (ignoring_assets(options("inward")), "asset_refused"),
        (ignoring_assets(options("error")), "asset_unavailable"),
        (options("loop"), "asset_unavailable"),
        (options("data"), "asset_unavailable"),
        (options("refresh"), "asset_unavailable"),
        (with_scripts(options("leaves")), "asset_unavailable"),
    ];
    for (options, code) in cases {
        let failure = rig
            .render("", &options)
            .await
            .map(drop)
            .expect_err(options.source.url.as_ref().unwrap());
        assert!(
            failure.code == code && !format!("{failure:?}").contains("hidden"),
            "{failure:?}"
        );
    }
    assert!(forbidden.requests.lock().is_empty());
}
