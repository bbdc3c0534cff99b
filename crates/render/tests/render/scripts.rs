use std::time::Duration;

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use renderhook_render::{Category, OnError, Output, Viewport};

use crate::support::*;

#[tokio::test]
async fn scripts_run_only_when_enabled() {
    let rig = Rig::new();
    let html = "<body onload=\"document.body.append('loaded')\"><script>document.write('ran ')</script>\
                <noscript>off</noscript>";
    assert_eq!(rig.pdf(html, &a4()).await.text(), "off");
    assert_eq!(
        rig.pdf(html, &with_scripts(a4())).await.text(),
        "ran loaded"
    );
}

#[tokio::test]
async fn capture_waits_for_the_ready_attribute() {
    let library = async || {
        (
            [(CONTENT_TYPE, "text/javascript")],
            "const paint = c => document.body.style.background = c",
        )
    };
    let routes = Router::new()
        .route("/library.js", get(library))
        .route("/colour", get(async || "lime"));
    let (rig, Site { url, .. }) = (Rig::new(), Site::serve(routes).await);
    let html = format!(
        "<html data-thirds-render-ready=false><script src='{url}/library.js'></script><body><script>
        setTimeout(async () => {{
            paint(await (await fetch('{url}/colour')).text());
            document.documentElement.setAttribute('data-thirds-render-ready', 'true');
        }}, 400)</script>"
    );
    assert_eq!(
        rig.picture(&html, &with_scripts(small_png()))
            .await
            .at(9, 9),
        GREEN
    );
    assert_eq!(
        rig.pdf(&html, &with_scripts(a4())).await.page(1).at(9, 9),
        GREEN
    );
    assert_eq!(rig.picture(&html, &small_png()).await.at(9, 9), WHITE);
}

#[tokio::test]
async fn an_uncaught_exception_fails_the_job_unless_the_page_declares_itself_ready() {
    let rig = Rig::new();
    let options = with_scripts(a4());
    let mut ignoring = options.clone();
    ignoring.javascript.on_error = OnError::Ignore;
    for html in [
        "<script>Chart.draw()</script><script>second()</script>",
        "<script>setTimeout(() => Chart.draw(), 2000)</script>",
        "<script>(async () => Chart.draw())()</script>",
        "<iframe srcdoc='<script>Chart.draw()</script>'></iframe>",
    ] {
        let failure = rig.failure(html, &options).await;
        assert_eq!(
            (failure.category, failure.code),
            (Category::InvalidInput, "script_error"),
            "{html}"
        );
        assert!(
            failure.message.contains("Chart is not defined"),
            "{failure}"
        );
        let reported = rig.render(html, &ignoring).await.unwrap().script_error;
        assert!(reported.unwrap().contains("Chart is not defined"));
    }
    let never_ready = "<html data-thirds-render-ready=false><script>Chart.draw()</script>";
    assert_eq!(
        rig.failure(never_ready, &options).await.code,
        "script_error"
    );

    let ready = "<html data-thirds-render-ready=false><script>throw 'harmless'</script><script>
        setTimeout(() => document.documentElement.dataset.thirdsRenderReady = true, 50)</script>";
    assert_eq!(
        rig.render(ready, &options)
            .await
            .unwrap()
            .script_error
            .as_deref(),
        Some("harmless")
    );
    let caught = "<script>try { draw() } catch {}
        const late = Promise.reject(1); setTimeout(() => late.catch(() => {}), 100)</script>";
    assert_eq!(
        rig.render(caught, &options).await.unwrap().script_error,
        None
    );
}

#[tokio::test]
async fn a_page_is_a_secure_context_and_may_send_its_own_headers() {
    let echo = async |headers: HeaderMap| {
        format!(
            "{:?} {:?}",
            headers.get("authorization"),
            headers.get("origin")
        )
    };
    let site = Site::serve(Router::new().route("/echo", get(echo))).await;
    let html = format!(
        "<body><script>document.write(crypto.randomUUID().length, ' ', new URL('//host/a', location).protocol, ' ');
        fetch('{}/echo', {{headers: {{Authorization: 'Bearer 1'}}, credentials: 'include'}})
            .then(response => response.text()).then(text => document.body.append(text))</script>",
        site.url
    );
    let words = Rig::new().words(&html, &with_scripts(a4())).await;
    assert_eq!(words, r#"36 https: Some("Bearer 1") None"#);
}

#[tokio::test]
async fn data_that_does_not_arrive_fails_the_job_unless_the_page_declares_itself_ready() {
    let site =
        Site::serve(Router::new().route("/down", get(async || StatusCode::BAD_GATEWAY))).await;
    let rig = Rig::new();
    let options = with_scripts(a4());
    let page = |request: &str| {
        format!("<script>fetch({request}).then(r => r.json()).catch(() => {{}})</script>")
    };
    for request in [
        format!("'{}/down'", site.url),
        format!("'{}/missing'", site.url),
        "'data.json'".into(),
        format!("'{}/a', {{method: 'PUT'}}", site.url),
    ] {
        assert_eq!(
            rig.failure(&page(&request), &options).await.code,
            "asset_unavailable"
        );
        let ready = format!("<html data-thirds-render-ready=true>{}", page(&request));
        rig.render(&ready, &options).await.unwrap();
    }
}

#[tokio::test]
async fn the_page_sees_its_viewport() {
    let viewport = Viewport {
        width: 500,
        height: 400,
        device_scale_factor: 2.0,
    };
    let options = with_scripts(
        Output::Pdf {
            pdf: Default::default(),
            viewport,
        }
        .into(),
    );
    let html = "<script>document.write([innerWidth, innerHeight, devicePixelRatio])</script>";
    assert_eq!(Rig::new().pdf(html, &options).await.text(), "500,400,2");
}

#[tokio::test]
async fn dialogs_and_navigation_do_not_derail_the_job() {
    let rig = Rig::new();
    let site = Site::serve(Router::new()).await;
    for script in [
        "alert(1); confirm(2); print()",
        &format!("location = '{}/away'", site.url),
        "location.reload()",
    ] {
        let html = format!("<p>Still here</p><script>{script}</script>");
        assert_eq!(
            rig.pdf(&html, &with_scripts(a4())).await.text(),
            "Still here",
            "{script}"
        );
    }
    assert!(site.requests.lock().is_empty());
}

#[tokio::test]
async fn an_endless_script_times_out_and_says_where() {
    let rig = Rig::with(|config| config.limits.time = Duration::from_secs(5));
    let options = with_scripts(a4());
    let endless = rig.failure("<script>for (;;);</script>", &options).await;
    assert_eq!(
        (endless.category, endless.code),
        (Category::Timeout, "render_timeout")
    );
    let never_ready = rig
        .failure("<html data-thirds-render-ready>", &options)
        .await;
    assert!(
        never_ready.message.contains("data-thirds-render-ready"),
        "{never_ready}"
    );
    assert_eq!(rig.pdf("next", &a4()).await.text(), "next");
}

#[tokio::test]
async fn a_memory_hog_fails_alone() {
    let rig = Rig::with(|config| config.limits.memory_bytes = 200 << 20);
    let heap = "for (const all = [];;) all.push(new Array(1e5).fill(0.5))";
    let buffers = "const all = []; while (all.length < 60) all.push(new Uint8Array(1e7).fill(1)); for (;;) all.length";
    for hog in [heap, buffers]
        .into_iter()
        .take(if cfg!(target_os = "linux") { 2 } else { 1 })
    {
        let failure = rig
            .failure(&format!("<script>{hog}</script>"), &with_scripts(a4()))
            .await;
        assert_eq!(
            (failure.category, failure.code),
            (Category::ResourceLimit, "memory_limit")
        );
    }
    assert_eq!(rig.pdf("next", &a4()).await.text(), "next");
}
