//! Pages with scripts and no ready signal are captured once they have stopped changing.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use serde_json::json;

use crate::support::*;

const SHOW: &str = "<!doctype html><p id=out>waiting</p><script>const show = text => out.textContent = text</script>";

async fn site() -> Site {
    let script =
        |code: &'static str| get(move || slowly(([(CONTENT_TYPE, "text/javascript")], code)));
    let chart = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../node_modules/chart.js/dist/chart.umd.js"
    );
    let chart = std::fs::read_to_string(chart).expect("`make script-deps` installs Chart.js");
    let routes = Router::new()
        .route("/data", get(|| slowly(r#"{"text": "done"}"#)))
        .route("/blue", get(|| slowly(swatch(BLUE))))
        .route("/late.js", script("show('done')"))
        .route("/module.js", script("export default 'done'"))
        .route("/chart.js", get(async move || chart));
    Site::serve(routes).await
}

#[tokio::test]
async fn late_work_of_every_kind_is_waited_for() {
    let rig = Rig::new();
    let Site { url, .. } = site().await;
    let load = format!("fetch('{url}/data').then(response => response.json())");
    let scripts = [
        format!("{load}.then(data => show(data.text))"),
        format!("setTimeout(() => {load}.then(() => {load}).then(data => setTimeout(show, 900, data.text)), 1500)"),
        format!("const x = new XMLHttpRequest; x.onload = () => show(x.response.text); x.responseType = 'json'; x.open('GET', '{url}/data'); x.send()"),
        // The clock must not skip to the timeout while the request is in progress.
        format!("Promise.race([{load}, new Promise(end => setTimeout(end, 4900, {{text: 'timed out'}}))]).then(data => show(data.text))"),
        format!("onload = () => setTimeout(() => document.body.append(Object.assign(document.createElement('script'), {{src: '{url}/late.js'}})), 50)"),
        format!("import('{url}/module.js').then(module => show(module.default))"),
        format!("onload = () => Object.assign(new Image, {{onload: () => setTimeout(show, 500, 'done'), src: '{url}/blue'}})"),
        "setTimeout(show, 4000, 'done'); setTimeout(show, 60000, 'session expired')".into(),
        "setTimeout(() => requestAnimationFrame(() => setTimeout(show, 100, 'done')), 20000)".into(),
        "(async () => { for (let step = 0; step < 6; step++) await new Promise(end => setTimeout(end, 4000)); show('done') })()".into(),
        "let left = 100; const id = setInterval(() => --left || (clearInterval(id), show('done')), 20)".into(),
        "const start = Date.now(); (function frame() { new Date - start > 3000 ? show('done') : requestAnimationFrame(frame) })()".into(),
        "let count = 0; (function frame() { ++count > 250 ? show('done') : requestAnimationFrame(frame) })()".into(),
        "requestIdleCallback(() => new Blob(['done']).text().then(show))".into(),
        "let left = 50; const {port1, port2} = new MessageChannel; port1.onmessage = () => --left ? port2.postMessage(0) : show('done'); onload = () => port2.postMessage(0)".into(),
        "new Worker(URL.createObjectURL(new Blob(['setTimeout(() => postMessage(`done`), 200)']))).onmessage = event => show(event.data)".into(),
        "out.animate({opacity: [0, 1]}, 20000).finished.then(() => show('done'))".into(),
        "out.style.transition = 'margin 20s'; out.offsetTop; out.style.marginLeft = '9px'; out.ontransitionend = () => show('done')".into(),
    ];
    for script in scripts {
        let html = format!("{SHOW}<script>{script}</script>");
        assert_eq!(
            rig.words(&html, &with_scripts(a4())).await,
            "done",
            "{script}"
        );
    }
    let framed = format!(
        "<iframe srcdoc=\"{SHOW}<script>setTimeout(show, 3000, 'done')</script>\"></iframe><iframe sandbox srcdoc=''></iframe>"
    );
    assert_eq!(rig.words(&framed, &with_scripts(a4())).await, "done");
}

#[tokio::test]
async fn a_chart_is_whole_and_at_its_values() {
    let rig = Rig::new();
    let html = format!(
        "<!doctype html><canvas id=chart></canvas><script src='{}/chart.js'></script><script>
        new Chart(chart, {{type: 'bar', options: {{plugins: {{legend: false}}}},
            data: {{labels: ['a', 'b'], datasets: [{{data: [5, 9], backgroundColor: ['red', 'blue']}}]}}}})</script>",
        site().await.url
    );
    let printed = rig.pdf(&html, &with_scripts(a4())).await.page(1);
    let drawn = rig
        .picture(&html, &with_scripts(image(json!({"format": "png"}))))
        .await;
    for picture in [printed, drawn] {
        let size = |colour| {
            let [left, top, right, bottom] = picture.bounds(colour).unwrap();
            [(right - left) as f64, (bottom - top) as f64]
        };
        let [five, nine] = [RED, BLUE].map(size);
        assert!((five[0] - nine[0]).abs() < 3.0, "{five:?} {nine:?}");
        // The axis ends at 9, and the chart is twice as wide as it is high.
        assert!(nine[1] > f64::from(picture.size[0]) * 0.42, "{nine:?}");
        assert!(
            (five[1] / nine[1] - 5.0 / 9.0).abs() < 0.01,
            "{five:?} {nine:?}"
        );
    }
}

#[tokio::test]
async fn content_that_waits_to_be_scrolled_to_is_drawn() {
    let rig = Rig::new();
    let source = format!("{}/blue", site().await.url);
    for script in [
        format!("new IntersectionObserver(([entry]) => entry.isIntersecting && (lazy.src = '{source}')).observe(lazy)"),
        format!(
            "let timer; addEventListener('scroll', () => {{ clearTimeout(timer); timer = setTimeout(() => {{
                const {{top}} = lazy.getBoundingClientRect(); if (top >= 0 && top < innerHeight) lazy.src = '{source}' }}, 100) }})"
        ),
    ] {
        let html = format!("<!doctype html><div style='height: 1500px'></div><img id=lazy width=40 height=40><div style='height: 1500px'></div><script>{script}</script>");
        assert!(rig.pdf(&html, &with_scripts(a4())).await.page(2).has(BLUE), "{script}");
    }
}

#[tokio::test]
async fn a_page_that_never_settles_is_still_captured() {
    let rig = Rig::new();
    let site = site().await;
    let poll = format!(
        "fetch('{}/data').then(response => response.json()).then(data => show(data.text))",
        site.url
    );
    for script in [
        "setInterval(show, 1000, 'done')".to_owned(),
        "(function again() { show('done'); setTimeout(again) })()".into(),
        "(function again() { show('done'); setTimeout(again, 6000) })()".into(),
        "(function frame() { show('done'); requestAnimationFrame(frame) })()".into(),
        "show('done'); out.animate({color: ['red', 'blue']}, {duration: 500, iterations: Infinity})".into(),
        "const {port1, port2} = new MessageChannel; (port1.onmessage = () => (show('done'), port2.postMessage(0)))()".into(),
        format!("setInterval(() => {poll}, 100)"),
        format!("(function again() {{ {poll}.then(() => setTimeout(again, 100)) }})()"),
    ] {
        let html = format!("{SHOW}<script>{script}</script>");
        assert_eq!(rig.words(&html, &with_scripts(a4())).await, "done", "{script}");
    }
    assert!(site.requests.lock().len() < 70);
}

#[tokio::test]
async fn the_ready_attribute_overrides_settling() {
    let html = format!(
        "<html data-thirds-render-ready=true>{SHOW}<script>setTimeout(show, 4900, 'too late')</script>"
    );
    assert_eq!(
        Rig::new().words(&html, &with_scripts(a4())).await,
        "waiting"
    );
}

#[tokio::test]
async fn animations_without_scripts_are_shown_at_their_end() {
    let rig = Rig::new();
    for html in [
        "<svg><rect width=0 height=50 fill=red><animate attributeName=width to=50 begin=9s dur=9s fill=freeze /></rect></svg>",
        "<iframe srcdoc='<style>@keyframes in { from { opacity: 0 } } p { animation: in 99s both; background: red }</style><p>a'></iframe>",
    ] {
        assert!(rig.pdf(html, &a4()).await.page(1).has(RED), "{html}");
        assert!(rig.picture(html, &small_png()).await.has(RED), "{html}");
    }
}
