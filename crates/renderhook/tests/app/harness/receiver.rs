//! A TLS server on loopback that records each request and responds as the test directs.

use std::{
    convert::Infallible,
    sync::{Arc, LazyLock},
};

use axum::{
    body::Body,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{TIMEOUT, Value, text};

/// The certificate authority that test servers trust, and a certificate from it for `127.0.0.1` and `receiver.test`.
pub struct Authority {
    pub pem: String,
    pub acceptor: TlsAcceptor,
}

pub fn authority() -> &'static Authority {
    static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| {
        let mut root = CertificateParams::default();
        root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        root.distinguished_name
            .push(DnType::CommonName, "Test authority");
        let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
        let names = ["127.0.0.1".to_owned(), "receiver.test".to_owned()];
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(names)
            .unwrap()
            .signed_by(&key, &root)
            .unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let builder = ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        let config = builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key);
        Authority {
            pem: root.pem(),
            acceptor: Arc::new(config.unwrap()).into(),
        }
    });
    &AUTHORITY
}

#[derive(Debug, Clone)]
pub struct Received {
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Which connection it came on, counted from zero.
    pub connection: usize,
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn event_id(&self) -> String {
        text(&self.json()["id"])
    }
}

type Behaviour = Arc<dyn Fn(Received) -> BoxFuture<'static, Response> + Send + Sync>;

/// Returns 204 until a test changes that. Dropping it closes its port and its connections.
pub struct Receiver {
    /// `https://127.0.0.1:PORT/hook`
    pub url: String,
    pub port: u16,
    behaviour: Arc<Mutex<Behaviour>>,
    log: watch::Receiver<Vec<Received>>,
    _tasks: JoinSet<()>,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let accept: Behaviour =
            Arc::new(|_| async { StatusCode::NO_CONTENT.into_response() }.boxed());
        let behaviour = Arc::new(Mutex::new(accept));
        let (note, log) = watch::channel(Vec::new());
        let mut tasks = JoinSet::new();
        let shared = behaviour.clone();
        tasks.spawn(async move {
            let mut connections = JoinSet::new();
            for connection in 0.. {
                let (socket, _) = listener.accept().await.unwrap();
                connections.spawn(serve(socket, connection, shared.clone(), note.clone()));
            }
        });
        Self {
            url: format!("https://127.0.0.1:{port}/hook"),
            port,
            behaviour,
            log,
            _tasks: tasks,
        }
    }

    pub fn respond(&self, status: u16) {
        self.respond_with(move |_| async move { StatusCode::from_u16(status).unwrap() });
    }

    pub fn respond_with<
        TestResponse: IntoResponse + 'static,
        Later: Future<Output = TestResponse> + Send + 'static,
    >(
        &self,
        behaviour: impl Fn(Received) -> Later + Send + Sync + 'static,
    ) {
        *self.behaviour.lock() =
            Arc::new(move |request| behaviour(request).map(IntoResponse::into_response).boxed());
    }

    /// Every request so far, in order of arrival.
    pub fn received(&self) -> Vec<Received> {
        self.log.borrow().clone()
    }

    pub async fn wait_until(&self, done: impl Fn(&[Received]) -> bool) -> Vec<Received> {
        let mut log = self.log.clone();
        match tokio::time::timeout(TIMEOUT, log.wait_for(|received| done(received))).await {
            Ok(received) => received.unwrap().clone(),
            Err(_) => panic!(
                "gave up waiting, after {} requests",
                self.log.borrow().len()
            ),
        }
    }

    /// Waits until at least `count` requests have come.
    pub async fn wait_for(&self, count: usize) -> Vec<Received> {
        self.wait_until(|received| received.len() >= count).await
    }
}

async fn serve(
    socket: tokio::net::TcpStream,
    connection: usize,
    behaviour: Arc<Mutex<Behaviour>>,
    log: watch::Sender<Vec<Received>>,
) {
    socket.set_nodelay(true).ok();
    let Ok(socket) = authority().acceptor.accept(socket).await else {
        return;
    };
    let handle = async |request: hyper::Request<hyper::body::Incoming>| {
        let (head, body) = request.into_parts();
        let Ok(body) = axum::body::to_bytes(Body::new(body), usize::MAX).await else {
            return Ok::<_, Infallible>(StatusCode::BAD_REQUEST.into_response());
        };
        let received = Received {
            path: head.uri.to_string(),
            headers: head.headers,
            body,
            connection,
        };
        // Chosen before the request is announced, so a test that then changes the behaviour cannot affect it.
        let behaviour = behaviour.lock().clone();
        log.send_modify(|log| log.push(received.clone()));
        Ok(behaviour(received).await)
    };
    let service = hyper::service::service_fn(&handle);
    hyper::server::conn::http1::Builder::new()
        .serve_connection(TokioIo::new(socket), service)
        .await
        .ok();
}
