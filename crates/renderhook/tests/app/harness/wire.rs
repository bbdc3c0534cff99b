//! HTTP written by hand, for what no well-behaved client or server would send.

use reqwest::header::{HeaderName, HeaderValue};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::timeout,
};

use super::*;

/// Opens a connection to the server at `url`, and sends these bytes.
pub async fn begin_request(url: &str, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut socket = TcpStream::connect(url.trim_start_matches("http://"))
        .await
        .unwrap();
    socket.write_all(bytes.as_ref()).await.unwrap();
    socket
}

/// The head and the body of one request or response. `None` if the peer closes first.
pub async fn read_message(socket: &mut TcpStream) -> Option<(String, Vec<u8>)> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(
            timeout(TIMEOUT, socket.read_u8())
                .await
                .expect("it neither responded nor closed")
                .ok()?,
        );
    }
    let head = String::from_utf8(head).unwrap();
    let length = head
        .to_lowercase()
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    socket.read_exact(&mut body).await.ok()?;
    Some((head, body))
}

pub async fn read_response(socket: &mut TcpStream) -> TestResponse {
    let (head, body) = read_message(socket)
        .await
        .expect("it closed without a response");
    let header = |(name, value): (&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
    let headers = head
        .lines()
        .filter_map(|line| line.split_once(": "))
        .map::<(HeaderName, HeaderValue), _>(header);
    let json = serde_json::from_slice(&body).unwrap_or_default();
    TestResponse {
        status: head[9..12].parse().unwrap(),
        headers: headers.collect(),
        json,
        bytes: body.into(),
    }
}

/// For a test that opens thousands of sockets.
pub fn allow_many_sockets() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: most.or(Some(10_240)),
            maximum: most,
        },
    )
    .unwrap();
}

/// A plain TCP server on loopback that hands each connection to the test.
pub struct RawReceiver {
    /// `http://127.0.0.1:PORT/hook`
    pub url: String,
    pub port: u16,
    /// How many it has accepted.
    pub connections: watch::Receiver<usize>,
    _tasks: JoinSet<()>,
}

impl RawReceiver {
    pub async fn start<Work>(serve: impl Fn(TcpStream) -> Work + Send + 'static) -> Self
    where
        Work: Future<Output = ()> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let mut tasks = JoinSet::new();
        let (count, connections) = watch::channel(0);
        tasks.spawn(async move {
            let mut serving = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                count.send_modify(|count| *count += 1);
                serving.spawn(serve(socket));
            }
        });
        Self {
            url: format!("http://127.0.0.1:{port}/hook"),
            port,
            connections,
            _tasks: tasks,
        }
    }

    /// Reads a request, sends these bytes and closes.
    pub async fn responding(response: impl Into<bytes::Bytes>) -> Self {
        let response = response.into();
        Self::start(move |mut socket| {
            let response = response.clone();
            async move {
                read_message(&mut socket).await;
                socket.write_all(&response).await.ok();
            }
        })
        .await
    }

    /// Reads whatever comes, and never responds.
    pub async fn silent() -> Self {
        Self::start(|mut socket| async move {
            drop(tokio::io::copy(&mut socket, &mut tokio::io::sink()).await)
        })
        .await
    }
}
