//! `renderhook listen`.

use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use renderhook_signature::{Key, verify};
use tokio::net::TcpSocket;
use tokio::sync::mpsc;

use super::relay::{Fault, Relay};
use super::shell::*;
use crate::harness::*;

/// A developer's server. Its port refuses connections until `open`.
struct Laptop {
    address: String,
    socket: Option<TcpSocket>,
    requests: Option<mpsc::UnboundedReceiver<(HeaderMap, Bytes)>>,
}

impl Laptop {
    fn closed() -> Laptop {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        Laptop {
            address: socket.local_addr().unwrap().to_string(),
            socket: Some(socket),
            requests: None,
        }
    }

    fn open(mut self, status: StatusCode) -> Laptop {
        let (note, requests) = mpsc::unbounded_channel();
        let handle = async move |headers: HeaderMap, body: Bytes| {
            note.send((headers, body)).unwrap();
            status
        };
        let listener = self.socket.take().unwrap().listen(16).unwrap();
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Laptop {
            requests: Some(requests),
            ..self
        }
    }

    /// Checks the next request's signature, and gives its event's id and its body.
    async fn next(&mut self, secret: &str) -> (String, Bytes) {
        let request = tokio::time::timeout(TIMEOUT, self.requests.as_mut().unwrap().recv()).await;
        let (headers, body) = request.expect("an event is forwarded").unwrap();
        verify(
            &body,
            &headers["thirds-signature"],
            &[Key::new(secret)],
            renderhook_receiver::unix_seconds(),
        )
        .unwrap();
        assert!(
            headers.contains_key("webhook-signature")
                && headers["content-type"] == "application/json"
        );
        (headers["webhook-id"].to_str().unwrap().to_owned(), body)
    }
}

async fn listen(shell: &Shell, laptop: &Laptop, flags: &str) -> (Running, String) {
    let mut listener =
        shell.start(format!("listen --forward-to {}/hook {flags}", laptop.address).trim());
    let secret = listener.line().await.rsplit(' ').next().unwrap().to_owned();
    (listener, secret)
}

#[tokio::test(flavor = "multi_thread")]
async fn new_events_are_forwarded_with_the_bytes_of_a_real_delivery() {
    let app = TestApp::start().await;
    let receiver = Receiver::start().await;
    let shell = Shell::of(&app);
    let mut laptop = Laptop::closed().open(StatusCode::IM_A_TEAPOT);
    let earlier = app.publish(json!({})).await;
    app.register(&receiver.url).await;
    let (mut listener, secret) = listen(&shell, &laptop, "").await;

    let data = "{ \"z\": 1.10,\n \"a\": [12345678901234567890123, \"é\\u00e9\"] }";
    shell
        .pipe(data.as_bytes(), "events publish render.failed")
        .await
        .ok();
    let (id, body) = laptop.next(&secret).await;
    assert_eq!(body, receiver.wait_for(1).await[0].body);
    assert!(String::from_utf8_lossy(&body).contains(data));
    assert!(
        listener
            .line()
            .await
            .contains(&format!("render.failed  {id}  418"))
    );
    listener.stop().await;

    let (_listener, same_secret) =
        listen(&shell, &laptop, "--since 1h --events render.succeeded").await;
    let later = app.publish(json!({})).await;
    assert_eq!(
        [
            laptop.next(&secret).await.0,
            laptop.next(&same_secret).await.0
        ],
        [earlier, later]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn no_event_is_skipped_or_repeated_when_either_side_drops_out() {
    let mut app = TestApp::start().await;
    let relay = Relay::to(&app.url, &[]).await;
    let laptop = Laptop::closed();
    let mut shell = Shell::of(&app);
    shell.set("API", &relay.url).set("WEBHOOK_SECRET", SECRET);
    let (mut listener, _) = listen(&shell, &laptop, "").await;

    // The developer's server is not up yet.
    let mut published = vec![app.publish(json!({})).await];
    listener.remark("Waiting").await;
    // The response that holds the next event breaks off.
    relay.plan("/v1/events", Fault::Cut);
    published.push(app.publish(json!({})).await);
    let mut laptop = laptop.open(StatusCode::OK);
    for id in published.drain(..) {
        assert_eq!(laptop.next(SECRET).await.0, id);
    }

    // The server restarts, and takes more than a page of events while it is out of reach.
    relay.switch_to("http://127.0.0.1:1");
    app.restart(&[]).await;
    for _ in 0..120 {
        published.push(app.publish(json!({})).await);
    }
    relay.switch_to(&app.url);
    for id in published {
        assert_eq!(laptop.next(SECRET).await.0, id);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_key_ends_it() {
    let app = TestApp::start().await;
    let ended = Shell::of(&app)
        .set("API_KEY", "revoked")
        .run("listen --forward-to 127.0.0.1:1")
        .await;
    assert_eq!(ended.fails("401 unauthorized").stdout, "");
}
