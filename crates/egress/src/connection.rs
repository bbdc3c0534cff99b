//! One HTTP/1.1 connection, driven by whoever is using it, with a cap on the bytes it may read.

use std::{
    io,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU16, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::future::{Either, poll_immediate, select};
use http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::Reason;

/// The byte cap is the real limit; hyper's default of 100 would fail responses that are within it.
const MAX_HEADERS: usize = 512;

pub(crate) trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

pub(crate) struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    /// `None` once the connection has closed.
    driver: Option<Box<http1::Connection<TokioIo<Metered>, Full<Bytes>>>>,
    meter: Arc<Meter>,
    pub(crate) opened_at: Instant,
}

/// As much of a response as has arrived. It outlives a timeout or a broken body.
#[derive(Default)]
pub(crate) struct Received {
    pub(crate) status: Option<StatusCode>,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

/// The limits on reading one response.
#[derive(Clone, Copy)]
pub(crate) struct ReadLimits {
    pub(crate) max_bytes: usize,
    /// From the end of the headers.
    pub(crate) body_timeout: Duration,
}

pub(crate) enum Broken {
    /// Not one byte came back.
    NoResponse,
    Midway(Reason),
}

impl Connection {
    pub(crate) async fn open(socket: Box<dyn Socket>) -> Result<Self, Reason> {
        let meter = Arc::<Meter>::default();
        let io = TokioIo::new(Metered {
            socket,
            meter: meter.clone(),
        });
        let mut builder = http1::Builder::new();
        builder.max_headers(MAX_HEADERS).title_case_headers(true);
        // As lenient as a browser: a sloppy header does not change what the server meant.
        builder
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true);
        let (sender, driver) = builder.handshake(io).await.map_err(|_| Reason::Connect)?;
        Ok(Self {
            sender,
            driver: Some(Box::new(driver)),
            meter,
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

    pub(crate) async fn send(
        &mut self,
        request: http::Request<Full<Bytes>>,
        limits: ReadLimits,
        received: &mut Received,
    ) -> Result<(), Broken> {
        let mut driver = self.driver.take().ok_or(Broken::NoResponse)?;
        let max_bytes = i64::try_from(limits.max_bytes).unwrap_or(i64::MAX);
        self.meter.bytes_left.store(max_bytes, Relaxed);
        self.meter.first_status.store(UNREAD, Relaxed);
        let exchange = pin!(exchange(
            &mut self.sender,
            &self.meter,
            request,
            limits,
            received
        ));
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
        match (outcome, self.meter.bytes_left.load(Relaxed)) {
            (_, ..0) => Err(Broken::Midway(Reason::TooLarge)),
            (Ok(()), _) => Ok(()),
            (Err(_), left) if left == max_bytes => Err(Broken::NoResponse),
            (Err(reason), _) => Err(Broken::Midway(reason)),
        }
    }
}

async fn exchange(
    sender: &mut http1::SendRequest<Full<Bytes>>,
    meter: &Meter,
    request: http::Request<Full<Bytes>>,
    limits: ReadLimits,
    received: &mut Received,
) -> Result<(), Reason> {
    sender.ready().await.map_err(|_| Reason::Connect)?;
    let response = sender.send_request(request).await.map_err(|error| {
        // The headers are whole, but do not say where the body ends: `Content-Length: abc`, for one.
        if error.is_parse() && !error.is_parse_too_large() {
            let status = StatusCode::from_u16(meter.first_status.load(Relaxed));
            received.status = status.ok().filter(|status| !status.is_informational());
        }
        Reason::Connect
    })?;
    let (head, mut body) = response.into_parts();
    received.status = Some(head.status);
    received.headers = head.headers;
    let read_body = async {
        while let Some(frame) = body.frame().await {
            if let Some(data) = frame.map_err(|_| Reason::Connect)?.data_ref() {
                received.body.extend_from_slice(data);
            }
        }
        Ok(())
    };
    let read = tokio::time::timeout(limits.body_timeout, read_body).await;
    read.unwrap_or(Err(Reason::Timeout))
}

/// The value of `first_status` before the response's first byte.
const UNREAD: u16 = 1;

#[derive(Default)]
struct Meter {
    /// Negative once the peer has sent too much.
    bytes_left: AtomicI64,
    /// From the response's first line, or zero if that is no status line. The parser drops it on an error.
    first_status: AtomicU16,
}

pub(crate) fn status_in(start: &[u8]) -> Option<u16> {
    let digits = start.strip_prefix(b"HTTP/1.")?.get(2..5)?;
    Some(StatusCode::from_bytes(digits).ok()?.as_u16())
}

/// Counts below the HTTP parser, so that headers, interim responses and chunk framing all count.
struct Metered {
    socket: Box<dyn Socket>,
    meter: Arc<Meter>,
}

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Ok(allowed) = usize::try_from(self.meter.bytes_left.load(Relaxed)) else {
            return Poll::Ready(Err(io::ErrorKind::FileTooLarge.into()));
        };
        let start = buffer.filled().len();
        match ready!(Pin::new(&mut self.socket).poll_read(cx, buffer)) {
            // Many servers close without TLS's close_notify. HTTP's own framing still catches a cut-off body.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
            other => other?,
        }
        let read = buffer.filled().len() - start;
        self.meter.bytes_left.fetch_sub(read as i64, Relaxed);
        if self.meter.first_status.load(Relaxed) == UNREAD {
            let status = status_in(&buffer.filled()[start..]).unwrap_or(0);
            self.meter.first_status.store(status, Relaxed);
        }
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
