//! A reused tab gives what a new one gives.

use axum::{Router, routing::get};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use renderhook_render::{Options, Rendered};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_reused_tab_gives_what_a_fresh_one_does() {
    let rig = Rig::new();
    let logo = data_url("image/png", &swatch(BLUE));
    let html = format!(
        "<!doctype html><style>h1 {{ color: red }}</style><style>p {{ font-family: Web }}</style>
        <h1>Title</h1><p>Text <q>直</q> <a href=x>link</a></p><img src='{logo}'><table><td>cell</table>"
    );
    let a6 = pdf(json!({"format": "A6"}));
    let fresh_page = Pdf::new(
        &rig.renderer
            .render("first", &html, &a6)
            .await
            .unwrap()
            .bytes,
    )
    .page(1);
    let fresh_picture = rig
        .renderer
        .render("second", &html, &small_png())
        .await
        .unwrap()
        .bytes;

    let font = data_url("font/ttf", &WEB_FONT.0);
    let clear = image(json!({"format": "webp", "width": 900, "height": 300, "transparent": true}));
    let earlier_jobs = [
        "<title>Old</title><html lang=ja dir=rtl style='color-scheme: dark; background: green; zoom: 2'>quirks",
        "<style>@page { size: A3 landscape; margin: 3cm; @top-left { content: 'old' } } * { color: lime }</style>x",
        &format!(
            "<style>@font-face {{ font-family: Web; src: url({font}) }} * {{ font-family: Web }}</style>x"
        ),
        "<meta http-equiv=refresh content='0; url=about:blank'>x",
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'\">x",
        "<meta http-equiv=content-language content=fr><meta name=color-scheme content=dark>x",
        "<meta name=viewport content='width=100, initial-scale=3'><meta charset=shift_jis>x",
        "<body link=lime><div style='height: 3000px'></div><input autofocus>x",
        "<dialog open>x</dialog><plaintext>never closed",
    ];
    for earlier in earlier_jobs {
        rig.render(earlier, &clear).await.unwrap();
        let file = rig.pdf(&html, &a6).await;
        assert!(
            file.page(1) == fresh_page && file.info("Title") != "Old",
            "after {earlier:.80}"
        );
        assert!(!rig.pdf(earlier, &a4()).await.text().is_empty());
        assert!(
            rig.render(&html, &small_png()).await.unwrap().bytes == fresh_picture,
            "after {earlier:.80}"
        );
    }
}

#[tokio::test]
async fn random_pairs_of_jobs_do_not_affect_each_other() {
    let routes = Router::new()
        .route("/red", get(async || swatch(RED)))
        .route("/blue", get(async || swatch(BLUE)));
    let Site { url, .. } = Site::serve(routes).await;
    let wide = "<td nowrap>A wide cell".repeat(17);
    let fragments = [
        "<h1>Title</h1><p>Some text <q>直</q>".to_owned(),
        format!("<style>@media print {{ body {{ background: url({url}/gone) }} }}</style>"),
        format!("<style>@media screen and (min-width: 600px) {{ body {{ background: url({url}/gone) }} }}</style>"),
        format!("<img src='{url}/red'>"),
        format!("<picture><source media='(min-width: 500px)' srcset='{url}/blue'><img src='{url}/red'></picture>"),
        format!("<img src='{}'>", data_url("image/png", &swatch(GREEN))),
        "<p style='background: url(data:image/png;base64,AAAA)'>broken".into(),
        format!("<table><tr>{wide}</table>"),
        "<style>@page { size: A6; margin: 0 } * { color: green }</style>".into(),
        "<html dir=rtl style='color-scheme: dark; zoom: 1.5'>".into(),
        "<p>\u{3FF00}".into(),
        "<iframe srcdoc='<p>Framed'></iframe>".into(),
        "<script>document.write(Object.keys(localStorage).length, window.seen); localStorage.a = window.seen = 1</script>".into(),
        "<p id=late></p><script>setTimeout(() => late.textContent = 'Late', 700); setInterval(() => {}, 50)</script>".into(),
    ];
    let outputs = [
        pdf(json!({"format": "A5"})),
        pdf(json!({"format": "A5", "landscape": true, "scale": 0.8})),
        pdf(json!({"header_template": "<p style='background: red'>Header"})),
        small_png(),
        image(json!({"format": "png", "width": 700, "height": 200, "transparent": true})),
    ];
    let mut random = StdRng::seed_from_u64(13);
    let mut next_job = || {
        let html: String = fragments
            .sample(&mut random, 2)
            .map(String::as_str)
            .collect();
        let options = outputs.choose(&mut random).unwrap().clone();
        (
            html,
            if random.random_ratio(1, 3) {
                with_scripts(options)
            } else {
                options
            },
        )
    };

    let rig = Rig::new();
    let outcome = async |account: &str, html: &str, options: &Options| {
        let picture = |file: Rendered| match file.bytes.starts_with(b"%PDF") {
            true => Pdf::new(&file.bytes).page(1),
            false => Picture::decode(&file.bytes),
        };
        rig.renderer
            .render(account, html, options)
            .await
            .map(picture)
            .map_err(|failure| (failure.code, failure.assets))
    };
    for pair in 0..25 {
        let (earlier, earlier_options) = next_job();
        let (html, options) = next_job();
        // Ignoring what is missing keeps the tab, which a failure would close.
        outcome("reused", &earlier, &ignoring_assets(earlier_options))
            .await
            .ok();
        let reused = outcome("reused", &html, &options).await;
        let new = outcome(&format!("new {pair}"), &html, &options).await;
        assert!(
            reused == new,
            "{html:.300} after {earlier:.300}: {:?} {:?}",
            reused.err(),
            new.err()
        );
    }
}

#[tokio::test]
async fn nothing_that_a_script_leaves_reaches_the_next_job() {
    let site = Site::serve(Router::new().fallback(get(async || "ok"))).await;
    let url = &site.url;
    let leave = format!(
        "<html data-thirds-render-ready=false><script>(async () => {{
        window.left = Array.prototype.left = localStorage.left = sessionStorage.left = name = 'behind';
        for (const domain of ['', location.hostname, 'invalid']) document.cookie = `left=behind; domain=${{domain}}`;
        history.pushState('behind', '');
        await new Promise(done => indexedDB.open('left').onsuccess = done);
        await caches.open('left');
        await (await navigator.storage.getDirectory()).getFileHandle('left', {{create: true}});
        navigator.locks.request('left', () => new Promise(() => {{}}));
        setInterval(() => {{ name = 'timer'; new BroadcastChannel('left').postMessage(0) }}, 5);
        onpagehide = () => {{ name = 'leaving'; fetch('{url}/leaving', {{keepalive: true}}) }};
        WORKER;
        document.documentElement.dataset.thirdsRenderReady = true }})()</script>"
    );
    let worker = format!(
        "new Worker(URL.createObjectURL(new Blob([`setInterval(() => new BroadcastChannel('left').postMessage(0), 5); setTimeout(() => fetch('{url}/worker'), 1500)`])))"
    );
    let look = "<html data-thirds-render-ready=false><body><script>(async () => {
        let messages = 0; new BroadcastChannel('left').onmessage = () => messages++;
        await new Promise(done => setTimeout(done, 50));
        const files = await Array.fromAsync((await navigator.storage.getDirectory()).keys());
        const found = [window.left, [].left, localStorage.length, sessionStorage.length, name, document.cookie, document.referrer,
            history.state, history.length - 1, messages, files.length, (await indexedDB.databases()).length,
            (await caches.keys()).length, (await navigator.locks.query()).held.length];
        document.body.append(found.some(Boolean) ? JSON.stringify(found) : 'nothing');
        document.documentElement.dataset.thirdsRenderReady = true })()</script>";
    let rig = Rig::new();
    for worker in ["", "", &worker] {
        rig.render(&leave.replace("WORKER", worker), &with_scripts(a4()))
            .await
            .unwrap();
        assert_eq!(rig.words(look, &with_scripts(a4())).await, "nothing");
    }
    assert!(!site.requests.lock().contains(&"/leaving".to_owned()));
}

#[tokio::test]
async fn time_that_one_job_skipped_is_not_in_the_next_ones_dates() {
    let rig = Rig::new();
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    rig.render(
        "<script>setInterval(() => {}, 1000)</script>",
        &with_scripts(a4()),
    )
    .await
    .unwrap();
    let before = now();
    let shown = rig
        .words(
            "<script>document.write(Date.now())</script>",
            &with_scripts(a4()),
        )
        .await;
    assert!((before - 5..=now() + 5).contains(&shown.parse().unwrap()));
}
