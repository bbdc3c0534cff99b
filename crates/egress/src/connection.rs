//! One HTTP/1.1 connection, driven by whoever is using it, with a cap on the bytes it may read.

use std::{
    io,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Instant,
};

use bytes::Bytes;
use futures_util::future::{Either, poll_immediate, select};
use http::StatusCode;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::{Reason, Response};

/// The byte cap is the real limit; hyper's default of 100 would fail responses that are within it.
const MAX_HEADERS: usize = 512;

pub(crate) trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

pub(crate) struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    /// `None` once the connection has closed.
    driver: Option<Box<http1::Connection<TokioIo<Metered>, Full<Bytes>>>>,
    bytes_left: Arc<AtomicI64>,
    pub(crate) opened_at: Instant,
}

pub(crate) enum Broken {
    /// Not one byte came back.
    NoResponse,
    Midway(Reason),
}

impl Connection {
    pub(crate) async fn open(socket: Box<dyn Socket>) -> Result<Self, Reason> {
        let bytes_left = Arc::new(AtomicI64::new(0));
        let io = TokioIo::new(Metered {
            socket,
            bytes_left: bytes_left.clone(),
        });
        let mut builder = http1::Builder::new();
        builder.max_headers(MAX_HEADERS).title_case_headers(true);
        let (sender, driver) = builder.handshake(io).await.map_err(|_| Reason::Connect)?;
        Ok(Self {
            sender,
            driver: Some(Box::new(driver)),
            bytes_left,
            opened_at: Instant::now(),
        })
    }

    /// False if the peer has closed it, or has sent bytes that no request asked for.
    pub(crate) async fn is_open(&mut self) -> bool {
        match &mut self.driver {
            Some(driver) => poll_immediate(driver).await.is_none(),
            None => false,
        }
    }

    /// `status` is set as soon as it is known, so that it outlives a timeout or an oversized body.
    pub(crate) async fn send(
        &mut self,
        request: http::Request<Full<Bytes>>,
        max_bytes: usize,
        status: &mut Option<StatusCode>,
    ) -> Result<Response, Broken> {
        let mut driver = self.driver.take().ok_or(Broken::NoResponse)?;
        let max_bytes = i64::try_from(max_bytes).unwrap_or(i64::MAX);
        self.bytes_left.store(max_bytes, Relaxed);
        let exchange = pin!(async {
            self.sender.ready().await?;
            let (head, body) = self.sender.send_request(request).await?.into_parts();
            *status = Some(head.status);
            let body = body.collect().await?.to_bytes();
            Ok::<_, hyper::Error>(Response {
                status: head.status,
                headers: head.headers,
                body,
            })
        });
        let outcome = match select(exchange, &mut driver).await {
            Either::Left((outcome, _)) => {
                self.driver = Some(driver);
                outcome
            }
            // What was read before the close is still to be collected; the drop fails anything else.
            Either::Right((_, exchange)) => {
                drop(driver);
                exchange.await
            }
        };
        match (outcome, self.bytes_left.load(Relaxed)) {
            (_, ..0) => Err(Broken::Midway(Reason::TooLarge)),
            (Ok(response), _) => Ok(response),
            (Err(_), left) if left == max_bytes => Err(Broken::NoResponse),
            (Err(_), _) => Err(Broken::Midway(Reason::Connect)),
        }
    }
}

/// Counts below the HTTP parser, so that headers, interim responses and chunk framing all count.
struct Metered {
    socket: Box<dyn Socket>,
    /// Negative once the peer has sent too much.
    bytes_left: Arc<AtomicI64>,
}

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Ok(allowed) = usize::try_from(self.bytes_left.load(Relaxed)) else {
            return Poll::Ready(Err(io::ErrorKind::FileTooLarge.into()));
        };
        let start = buffer.filled().len();
        match ready!(Pin::new(&mut self.socket).poll_read(cx, buffer)) {
            // Many servers close without TLS's close_notify. HTTP's own framing still catches a cut-off body.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
            other => other?,
        }
        let read = buffer.filled().len() - start;
        self.bytes_left.fetch_sub(read as i64, Relaxed);
        buffer.set_filled(start + read.min(allowed));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
