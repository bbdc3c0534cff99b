//! Stands between a command and the real server, notes each request, and spoils the responses that a test names.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::harness::*;

#[derive(Clone, Copy)]
pub enum Fault {
    /// This status, in place of the server's response.
    Status(u16),
    /// Half the body, and then the connection breaks.
    Cut,
    /// Half the body, and then nothing.
    Stall,
    ChangeOneByte,
    AddOneByte,
}

#[derive(Default)]
struct State {
    server: String,
    plan: Vec<(&'static str, Fault)>,
    /// Each path, and whether a key came with it.
    requests: Vec<(String, bool)>,
}

pub struct Relay {
    pub url: String,
    state: Arc<Mutex<State>>,
    _task: JoinSet<io::Result<()>>,
}

impl Relay {
    /// Each fault hits one request whose path has the prefix, in this order.
    pub async fn to(server: &str, plan: &[(&'static str, Fault)]) -> Relay {
        let state = Arc::new(Mutex::new(State {
            server: server.into(),
            plan: plan.into(),
            ..State::default()
        }));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = state.clone();
        let mut task = JoinSet::new();
        task.spawn(
            axum::serve(
                listener,
                axum::Router::new().fallback(|request| pass(shared, request)),
            )
            .into_future(),
        );
        Relay {
            url,
            state,
            _task: task,
        }
    }

    pub fn switch_to(&self, server: &str) {
        self.state.lock().server = server.into();
    }

    pub fn plan(&self, path: &'static str, fault: Fault) {
        self.state.lock().plan.push((path, fault));
    }

    pub fn requests(&self) -> Vec<(String, bool)> {
        self.state.lock().requests.clone()
    }
}

async fn pass(state: Arc<Mutex<State>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let (server, fault) = {
        let mut state = state.lock();
        state.requests.push((
            head.uri.path().to_owned(),
            head.headers.contains_key("authorization"),
        ));
        let planned = state
            .plan
            .iter()
            .position(|(path, _)| head.uri.to_string().starts_with(path));
        (
            state.server.clone(),
            planned.map(|index| state.plan.remove(index).1),
        )
    };
    if let Some(Fault::Status(status)) = fault {
        return (
            StatusCode::from_u16(status).unwrap(),
            [("retry-after", "1")],
        )
            .into_response();
    }
    let request = Client::new(&server, None)
        .request(head.method, &head.uri.to_string())
        .headers(head.headers);
    let Ok(response) = request
        .body(axum::body::to_bytes(body, usize::MAX).await.unwrap())
        .send()
        .await
    else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    let status = response.status();
    let mut bytes = Vec::from(response.bytes().await.unwrap_or_default());
    let half = stream::iter([Ok::<_, io::Error>(Bytes::copy_from_slice(
        &bytes[..bytes.len() / 2],
    ))]);
    match fault {
        Some(Fault::Cut) => {
            return Body::from_stream(half.chain(stream::iter([Err(io::Error::other("cut"))])))
                .into_response();
        }
        Some(Fault::Stall) => {
            return Body::from_stream(half.chain(stream::pending())).into_response();
        }
        Some(Fault::ChangeOneByte) => bytes[0] ^= 1,
        Some(Fault::AddOneByte) => bytes.push(0),
        _ => {}
    }
    (status, bytes).into_response()
}
