//! Accepts connections, and bounds what they can cost.

use std::{
    io,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt, ReadBuf},
    net::{TcpListener, TcpStream, tcp::ReadHalf},
    sync::Semaphore,
    time::{Sleep, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(30);
/// The most that is buffered for one connection, and so the longest request head. It is above the limit in
/// `envelope.rs`, so that a request a little past that one still gets the error envelope.
const BUFFER_BYTES: usize = 40 << 10;
/// When connections run out, a client has this long to finish its request, or to send `PROGRESS_BYTES` more of it.
const CROWDED_GRACE: Duration = Duration::from_millis(500);
const PROGRESS_BYTES: usize = 16 << 10;
const LINGER: Duration = Duration::from_secs(2);
const MAX_LINGER_BYTES: u64 = 64 << 20;

/// Serves until `stop`, then finishes the requests that have begun.
pub async fn serve(
    listener: TcpListener,
    app: Router,
    max_connections: usize,
    stop: CancellationToken,
) {
    let slots = Arc::new(Semaphore::new(max_connections));
    let connections = TaskTracker::new();
    let accept = async {
        let mut wind_down = stop.child_token();
        loop {
            if slots.available_permits() == 0 {
                // Idle and half-sent connections must not lock others out: they close, and busy ones after their response.
                std::mem::replace(&mut wind_down, stop.child_token()).cancel();
            }
            let Ok(slot) = slots.clone().acquire_owned().await else {
                return;
            };
            match listener.accept().await {
                Ok((socket, _)) => {
                    let connection = serve_connection(
                        socket,
                        app.clone(),
                        wind_down.child_token(),
                        stop.clone(),
                    );
                    connections.spawn(async move {
                        connection.await;
                        drop(slot);
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(50)).await;
                }
            }
        }
    };
    stop.run_until_cancelled(accept).await;
    drop(listener);
    connections.close();
    timeout(SHUTDOWN_TIMEOUT, connections.wait()).await.ok();
}

async fn serve_connection(
    mut socket: TcpStream,
    app: Router,
    wind_down: CancellationToken,
    stop: CancellationToken,
) {
    socket.set_nodelay(true).ok();
    // A client that stops reading a response would otherwise keep its connection for ever.
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(&socket, 60_000).ok();
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT);
    builder.max_headers(256).max_buf_size(BUFFER_BYTES);
    // A request that has begun runs to its end even if the client goes, so no operation is left half done.
    builder.half_close(true);
    {
        let (reader, writer) = socket.split();
        let is_crowded = AtomicBool::new(false);
        let io = TokioIo::new(tokio::io::join(
            Input {
                reader,
                is_crowded: &is_crowded,
                grace: None,
            },
            writer,
        ));
        let mut connection = pin!(builder.serve_connection(io, TowerToHyperService::new(app)));
        if wind_down
            .run_until_cancelled(connection.as_mut())
            .await
            .is_none()
        {
            if !stop.is_cancelled() {
                is_crowded.store(true, Relaxed);
                // One that was accepted a moment ago has not had its chance yet.
                if timeout(CROWDED_GRACE, connection.as_mut()).await.is_ok() {
                    return;
                }
            }
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
            return;
        }
    }
    // The library does not do this after a timeout, and the client would send its next request to be discarded below.
    socket.shutdown().await.ok();
    // Closing with a refused body unread would reset the connection, and the client would lose the response that says why.
    timeout(
        LINGER,
        tokio::io::copy(&mut socket.take(MAX_LINGER_BYTES), &mut tokio::io::sink()),
    )
    .await
    .ok();
}

/// What the client sends. In a crowd it ends early if the client stalls, but never because the server was slow to read it.
struct Input<'a> {
    reader: ReadHalf<'a>,
    is_crowded: &'a AtomicBool,
    grace: Option<Grace>,
}

struct Grace {
    end: Pin<Box<Sleep>>,
    received_bytes: usize,
}

impl AsyncRead for Input<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let filled = buffer.filled().len();
        let read = Pin::new(&mut self.reader).poll_read(context, buffer);
        if !self.is_crowded.load(Relaxed) {
            return read;
        }
        let grace = self.grace.get_or_insert_with(|| Grace {
            end: Box::pin(sleep(CROWDED_GRACE)),
            received_bytes: 0,
        });
        if read.is_pending() {
            return grace.end.as_mut().poll(context).map(Ok);
        }
        grace.received_bytes += buffer.filled().len() - filled;
        if grace.received_bytes >= PROGRESS_BYTES {
            self.grace = None;
        }
        read
    }
}
