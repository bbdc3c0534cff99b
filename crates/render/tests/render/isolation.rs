use std::io::ErrorKind;

use axum::{Router, response::Redirect, routing::get};
use renderhook_render::Category;
use serde_json::json;

use crate::support::*;

/// Each way for a document to name `url`, with the options that make it try.
fn references(url: &str) -> Vec<(String, renderhook_render::Options)> {
    let header =
        json!({"display_header_footer": true, "header_template": format!("<img src='{url}'>")});
    vec![
        (format!("<img src='{url}'>"), a4()),
        (format!("<img src='{url}'>"), small_png()),
        (format!("<iframe src='{url}'></iframe>"), a4()),
        (
            format!("<iframe sandbox srcdoc='<img src=\"{url}\">'></iframe>"),
            a4(),
        ),
        (format!("<object data='{url}'></object>"), a4()),
        (format!("<link rel=stylesheet href='{url}'>"), a4()),
        (format!("<style>@import '{url}';</style>"), a4()),
        (format!("<p style='background: url({url})'>&nbsp;"), a4()),
        (String::new(), pdf(header)),
        (format!("<script src='{url}'></script>"), with_scripts(a4())),
        (
            format!("<script>fetch('{url}')</script>"),
            with_scripts(a4()),
        ),
        (
            format!("<script>x = new XMLHttpRequest; x.open('GET', '{url}'); x.send()</script>"),
            with_scripts(a4()),
        ),
    ]
}

async fn assert_refused(rig: &Rig, url: &str) {
    for (html, options) in references(url) {
        let failure = rig.failure(&html, &options).await;
        assert_eq!(
            failure.category,
            Category::UnsafeAsset,
            "{html}: {failure:?}"
        );
    }
}

#[tokio::test]
async fn a_local_file_is_never_read() {
    let rig = Rig::new();
    let path = rig.scratch.path().join("private.txt");
    std::fs::write(&path, "private words").unwrap();
    let url = format!("file://{}", path.display());
    assert_refused(&rig, &url).await;

    std::fs::write(path.with_extension("png"), swatch(RED)).unwrap();
    let html = format!(
        "<img src='{}'><iframe src='{url}'></iframe><embed src='{url}'>",
        url.replace(".txt", ".png")
    );
    let options = pdf(
        json!({"display_header_footer": true, "header_template": html, "margins": {"top": "8cm"}}),
    );
    let file = rig
        .pdf(
            &format!("{html}Text"),
            &ignoring_assets(with_scripts(options)),
        )
        .await;
    assert!(file.text() == "Text" && !file.page(1).has(RED));
}

#[tokio::test]
async fn a_refused_address_is_never_dialled() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let rig = Rig::trusting(&[], |_| {});
    assert_refused(&rig, &format!("http://{address}/a")).await;
    let failure = rig
        .failure(&format!("<img src='https://me:secret@{address}/a'>"), &a4())
        .await;
    assert_eq!(
        (failure.category, &*failure.assets[0].url),
        (Category::UnsafeAsset, &*format!("https://{address}/a"))
    );
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn each_redirect_is_checked() {
    let refused = Site::serve_on("[::1]:0", Router::new()).await;
    let rig = Rig::new();
    let local = format!("file://{}/private.png", rig.scratch.path().display());
    for next in [format!("{}/a", refused.url), local] {
        let site =
            Site::serve(Router::new().fallback(get(async move || Redirect::temporary(&next))))
                .await;
        let failure = rig
            .failure(&format!("<img src='{}/a'>", site.url), &a4())
            .await;
        assert_eq!(failure.category, Category::UnsafeAsset);
    }
    assert!(refused.requests.lock().is_empty());
}

#[tokio::test]
async fn what_interception_misses_has_no_network() {
    let tcp = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    tcp.set_nonblocking(true)
        .and(udp.set_nonblocking(true))
        .unwrap();
    let tcp_address = tcp.local_addr().unwrap();
    let udp_address = udp.local_addr().unwrap();
    let html = format!(
        r#"<html data-thirds-render-ready=no><link rel=preconnect href="http://{tcp_address}">
        <link rel=prefetch href="http://{tcp_address}/a"><script>
        open("http://{tcp_address}/b");
        navigator.sendBeacon("http://{tcp_address}/c");
        const socket = new Promise(done => new WebSocket("ws://{tcp_address}").onerror = done);
        const source = new Blob(["fetch('http://{tcp_address}/d').finally(() => postMessage(0))"]);
        const worker = new Promise(done => new Worker(URL.createObjectURL(source)).onmessage = done);
        const peer = new RTCPeerConnection({{ iceServers: [
            {{ urls: "stun:{udp_address}" }},
            {{ urls: "turn:{tcp_address}?transport=tcp", username: "a", credential: "b" }} ] }});
        const gathered = new Promise(done => {{
            peer.onicegatheringstatechange = () => peer.iceGatheringState == "complete" && done();
            setTimeout(done, 3000);
        }});
        peer.createDataChannel("");
        peer.setLocalDescription();
        Promise.all([socket, worker, gathered]).then(() => document.documentElement.dataset.thirdsRenderReady = true);
        </script>Tried"#
    );
    let rig = Rig::trusting(&[], |_| {});
    assert_eq!(
        rig.pdf(&html, &ignoring_assets(with_scripts(a4())))
            .await
            .text(),
        "Tried"
    );
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(
        udp.recv(&mut [0; 64]).unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
}

#[tokio::test]
async fn concurrent_jobs_of_more_accounts_than_tabs_each_get_their_own_file() {
    let rig = Rig::with(|config| config.warm_tabs = 2);
    let jobs = (0..3).map(async |worker| {
        for turn in 0..4 {
            let account = format!("account {}", turn % 3);
            let words = format!("Job {worker} {turn}");
            assert_eq!(
                Pdf::new(
                    &rig.renderer
                        .render(&account, &words, &a4())
                        .await
                        .unwrap()
                        .bytes
                )
                .text(),
                words
            );
        }
    });
    futures_util::future::join_all(jobs).await;
}
