//! Whatever a page asks for is in the file, or the job fails.

use std::io::Write;

use axum::{
    Router,
    http::header::{CONTENT_ENCODING, CONTENT_TYPE},
    response::Html,
    routing::get,
};
use renderhook_render::{Category, find_browser};
use serde_json::json;

use crate::support::*;

const HIDE: &[u8] = b"p{display:none}";
const SYMBOLS: &str = "<svg xmlns='http://www.w3.org/2000/svg'><rect id='a' width='40' height='40' fill='red'/></svg>";

/// A large image in many colours, of which only the first half has arrived.
fn cut_short() -> Vec<u8> {
    let mut file = Vec::new();
    let pixels: Vec<_> = (0..40_000_u32)
        .map(|number| (number.wrapping_mul(2_654_435_761) >> 13) as u8)
        .collect();
    png::Encoder::new(&mut file, 200, 200)
        .write_header()
        .unwrap()
        .write_image_data(&pixels)
        .unwrap();
    file.truncate(file.len() / 2);
    file
}

async fn site() -> Site {
    let encoded = |coding: &'static str, body: Vec<u8>| {
        get(async move || ([(CONTENT_ENCODING, coding)], body))
    };
    let mut deflate = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    deflate.write_all(HIDE).unwrap();
    // One uncompressed block of 15 bytes, then the last, empty one.
    let brotli = [&[0x0b, 0x07, 0x80], HIDE, &[0x03]].concat();
    let zstd = ruzstd::encoding::compress_to_vec(HIDE, ruzstd::encoding::CompressionLevel::Fastest);
    let routes = Router::new()
        .route("/br", encoded("BR", brotli))
        .route("/deflate", encoded("deflate", deflate.finish().unwrap()))
        .route("/zstd", encoded("zstd", zstd))
        .route("/not-gzip", encoded("gzip", HIDE.into()))
        .route("/red", get(async || swatch(RED)))
        .route("/red.html", get(async || Html("<img src=red>")))
        .route("/blue", get(async || swatch(BLUE)))
        .route("/font", get(|| slowly(WEB_FONT.0.clone())))
        .route("/noise", get(async || vec![7; 3000]))
        .route("/half", get(async || cut_short()))
        .route("/mislabelled", get(async || SYMBOLS))
        .route(
            "/nested",
            get(async || "<svg xmlns='http://www.w3.org/2000/svg'><image href='red'/></svg>"),
        )
        .route(
            "/frame",
            get(async || Html("<p style='background: url(/noise)'>a")),
        )
        .route(
            "/file.pdf",
            get(async || ([(CONTENT_TYPE, "application/pdf")], "%PDF-1.4")),
        );
    Site::serve(routes).await
}

#[tokio::test]
async fn a_style_sheet_applies_however_it_is_compressed() {
    let rig = Rig::new();
    let Site { url, .. } = site().await;
    for path in ["br", "deflate", "zstd"] {
        let html = format!("<link rel=stylesheet href='{url}/{path}'><p>Hidden</p>Shown");
        assert_eq!(rig.words(&html, &a4()).await, "Shown", "{path}");
    }
}

#[tokio::test]
async fn what_the_browser_would_discard_fails_the_job() {
    let rig = Rig::new();
    let Site { url, .. } = site().await;
    let half = data_url("image/png", &cut_short());
    let cases = [
        format!("<p style='background: url({url}/noise)'>a"),
        format!("<p style='background: url({url}/half)'>a"),
        format!("<img src='{url}/half'>"),
        format!("<img src='{half}'>"),
        format!("<style>p::before {{ content: url({half}) }}</style><p>a"),
        "<p style='background: url(data:image/png;base64,AAAA)'>a".into(),
        format!("<ul style='list-style-image: url({url}/noise)'><li>a"),
        format!("<svg><image href='{url}/noise' width=9 height=9 /></svg>"),
        format!("<svg><use href='{url}/mislabelled#a' /></svg>"),
        "<svg><use href='icons.svg#a' /></svg>".into(),
        format!("<p style='filter: url({url}/mislabelled#a)'>a"),
        format!("<img src='{url}/nested'>"),
        "<img src='http://[not an address'>".into(),
        format!("<link rel=stylesheet href='{url}/not-gzip'>"),
        format!("<link rel=stylesheet href='{url}/br' crossorigin integrity='sha256-{}='>", "A".repeat(43)),
        format!("<meta http-equiv=content-security-policy content=\"img-src 'none'\"><img src='{url}/red'>"),
        format!("<iframe src='{url}/gone'></iframe>"),
        format!("<iframe src='{url}/frame'></iframe>"),
        format!("<iframe src='{url}/file.pdf'></iframe>"),
        format!("<iframe sandbox srcdoc='<img src=\"{half}\">'></iframe>"),
        format!("<video src='{url}/film.mp4'></video>"),
        format!("<object data='{url}/file.pdf'></object>"),
        "<embed src='data:application/pdf,a'>".into(),
        "<style>@font-face { font-family: W; src: url(data:font/ttf;base64,AAAA) } p { font-family: W }</style><p>a".into(),
    ];
    for html in cases {
        for options in [a4(), small_png()] {
            let failure = rig.failure(&html, &options).await;
            assert_eq!(
                failure.code, "asset_unavailable",
                "{html:.150}: {failure:?}"
            );
        }
    }
}

#[tokio::test]
async fn what_a_browser_copes_with_is_drawn() {
    let rig = Rig::new();
    let Site { url, .. } = site().await;
    let symbols = data_url("image/svg+xml", SYMBOLS.as_bytes());
    let cases = [
        format!("<img src='{url}/red?{}'>", "a".repeat(5000)),
        format!("<img src='{url}/mislabelled'>"),
        format!("<img src='{symbols}'>"),
        format!(
            "<p style=\"background: url('data:image/svg+xml,{}')\">a",
            SYMBOLS.replace('\'', "%22")
        ),
        format!(
            "<picture><source media='(min-width: 992px)' srcset='{url}/blue'><img src='{url}/red'></picture>"
        ),
        format!(
            "<picture><source media='(min-resolution: 2dppx)' srcset='{url}/red?2'><img src='{url}/red'></picture>"
        ),
        format!("<picture><source media=print srcset='{url}/red'><img src='{url}/blue'></picture>"),
        format!(
            "<video src='{url}/film.mp4' poster='{url}/red'></video><link rel=icon href='{url}/gone'><img src=''>"
        ),
        format!(
            "<style>.unused {{ background: url(data:image/png;base64,AAAA) }}</style><iframe loading=lazy src='{url}/red.html'></iframe>"
        ),
    ];
    for html in cases {
        for options in [a4(), with_scripts(a4())] {
            let rendered = rig
                .render(&html, &options)
                .await
                .unwrap_or_else(|failure| panic!("{html:.150}: {failure:?}"));
            let page = Pdf::new(&rendered.bytes).page(1);
            assert!(
                page.has(RED) && !page.has(BLUE) && rendered.skipped_assets.is_empty(),
                "{html:.150}"
            );
        }
    }
}

#[tokio::test]
async fn a_web_font_is_used_however_it_is_declared() {
    let rig = Rig::new();
    let Site { url, .. } = site().await;
    let inline = data_url("font/ttf", &WEB_FONT.0);
    for source in [
        format!("url({url}/font); font-display: optional"),
        format!("url({inline}); font-display: optional"),
        format!("url({url}/missing.woff2), url({url}/noise), url(local.woff), url({url}/font)"),
    ] {
        let html = format!(
            "<style>@font-face {{ font-family: W; src: {source} }} p {{ font: 40px W }}</style><p>Text"
        );
        for options in [a4(), with_scripts(a4())] {
            assert!(
                rig.pdf(&html, &options)
                    .await
                    .ask("pdffonts", &[])
                    .contains(&WEB_FONT.1),
                "{source:.99}"
            );
        }
        let plain = html.replace("; font-display: optional", "");
        assert!(
            rig.picture(&html, &small_png()).await == rig.picture(&plain, &small_png()).await,
            "{source:.99}"
        );
    }
}

#[tokio::test]
async fn a_visible_character_that_no_font_has_fails_the_job() {
    // Unassigned, so no font will have it.
    const MISSING: char = '\u{3FF00}';
    let rig = Rig::new();
    let cases = [
        (format!("Name: {MISSING}"), a4()),
        (format!("Name: {MISSING}"), small_png()),
        ("<p style='font: bold 9px monospace'>&#x3FF00;".into(), a4()),
        (
            r"<style>p::before { content: '\3FF00' }</style><p>a".into(),
            a4(),
        ),
        (format!("<img src='{}'>", data_url("image/svg+xml", format!("<svg xmlns='http://www.w3.org/2000/svg'><text y='20'>{MISSING}</text></svg>").as_bytes())), a4()),
        (format!("<input value={MISSING}>"), a4()),
        (format!("<svg><text y=20>{MISSING}</text></svg>"), a4()),
        (format!("<iframe srcdoc={MISSING}></iframe>"), a4()),
        (
            format!("<div><template shadowrootmode=open><p>{MISSING}</template></div>"),
            a4(),
        ),
        (
            format!(
                "<style>@page {{ margin: 2cm; @top-left {{ content: '{MISSING}' }} }}</style>a"
            ),
            a4(),
        ),
        (
            "a".into(),
            pdf(json!({"footer_template": format!("<p>{MISSING}")})),
        ),
        (
            format!(
                "<canvas id=c></canvas><script>c.getContext('2d').fillText('{MISSING}', 9, 9)</script>"
            ),
            with_scripts(a4()),
        ),
    ];
    for (html, options) in cases {
        let failure = rig.failure(&html, &options).await;
        assert_eq!(
            (failure.category, failure.code),
            (Category::InvalidInput, "font_missing"),
            "{html}"
        );
        assert!(
            failure.assets[0].url == "U+3FF00" && failure.assets[0].reason.contains("fonts-"),
            "{failure:?}"
        );
        let rendered = rig.render(&html, &ignoring_assets(options)).await.unwrap();
        assert_eq!(rendered.skipped_assets, failure.assets);
    }
    let unseen = format!(
        "<title>{MISSING}</title><p hidden>{MISSING}</p><p style='visibility: hidden'>{MISSING}</p><!-- {MISSING} -->
        <style>@media print {{ b {{ display: none }} }} .icon::before {{ content: '\\f101' }}</style><b>{MISSING}</b>
        <details><summary>a</summary>{MISSING}</details><select><option>a<option>{MISSING}</select>
        <input type=hidden value={MISSING}> a\u{200b}\u{ad}\u{2060}\u{202f}\u{fe0f}\u{2028}b e\u{301} 👩‍👩‍👧 🇫🇷 € → ✓ □ क्षि"
    );
    assert!(
        rig.render(&unseen, &a4())
            .await
            .unwrap()
            .skipped_assets
            .is_empty()
    );
}

#[tokio::test]
async fn no_made_up_address_is_in_the_file_in_either_browser() {
    let html = "<a href='/terms'>Terms</a> <a href='#end'>End</a> <a href='#none'>None</a> <a href='https://example.com/a'>Site</a><p id=end>";
    let full_browser = ["chromium", "chromium-browser", "google-chrome"]
        .iter()
        .find_map(|name| find_browser(Some(name.as_ref())));
    for rig in [
        Rig::new(),
        Rig::with(|config| config.browser = full_browser.expect("`make tools` installs it")),
    ] {
        for options in [a4(), with_scripts(a4())] {
            let file = rig.pdf(html, &options).await;
            let plain = run("qpdf", &["--qdf", file.path(), "-"]);
            let plain = String::from_utf8_lossy(&plain);
            assert!(!plain.contains("invalid") && !file.info("Title").contains("invalid"));
            assert!(plain.contains("https://example.com/a") && plain.contains("/Dest /end"));
            assert_eq!(file.text(), "Terms End None Site");
        }
    }
}
