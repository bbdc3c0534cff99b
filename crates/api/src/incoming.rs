//! What a client sends, let through at a pace that bounds the HTTP library's buffer for it.
//!
//! That buffer grows with the reads that fill it, to 160 KiB, and stays so while the connection lasts. Thousands of
//! them would be a gigabyte, so only some connections at a time are wide. The others read a little at once.

use std::{
    io,
    pin::Pin,
    sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed},
    task::{Context, Poll, ready},
};

use futures_util::FutureExt;
use tokio::{
    io::{AsyncRead, AsyncReadExt, ReadBuf},
    net::tcp::ReadHalf,
    sync::{Semaphore, SemaphorePermit},
};

static WIDE_CONNECTIONS: Semaphore = Semaphore::const_new(256);
/// Less than the library's first buffer, which so never fills.
const NARROW_READ: usize = 8000;
/// While every wide connection is taken, headers that go on past this are cut off.
const NARROW_HEAD: isize = 16_000;

/// What the connection tells its reader.
#[derive(Default)]
pub(crate) struct Progress {
    is_cut_off: AtomicBool,
    /// Far below zero while a request is being served.
    head_bytes: AtomicIsize,
}

impl Progress {
    /// Declares the client's side at an end. A request that has arrived whole is still answered.
    pub(crate) fn cut_off(&self) {
        self.is_cut_off.store(true, Relaxed);
    }

    pub(crate) fn serving<Answer: Future>(
        &self,
        answer: Answer,
    ) -> impl Future<Output = Answer::Output> {
        self.head_bytes.store(isize::MIN, Relaxed);
        answer.inspect(|_| self.head_bytes.store(0, Relaxed))
    }
}

pub(crate) struct Incoming<'a> {
    reader: ReadHalf<'a>,
    progress: &'a Progress,
    wide: Option<SemaphorePermit<'static>>,
}

impl<'a> Incoming<'a> {
    pub(crate) fn new(reader: ReadHalf<'a>, progress: &'a Progress) -> Self {
        Self {
            reader,
            progress,
            wide: None,
        }
    }

    fn widen(&mut self) -> bool {
        self.wide = self
            .wide
            .take()
            .or_else(|| WIDE_CONNECTIONS.try_acquire().ok());
        self.wide.is_some()
    }
}

impl AsyncRead for Incoming<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Progress {
            is_cut_off,
            head_bytes,
        } = self.progress;
        if is_cut_off.load(Relaxed) || head_bytes.load(Relaxed) >= NARROW_HEAD && !self.widen() {
            return Poll::Ready(Ok(()));
        }
        let most = if self.wide.is_some() {
            u64::MAX
        } else {
            NARROW_READ as u64
        };
        let before = buffer.filled().len();
        ready!(Pin::new(&mut (&mut self.reader).take(most)).poll_read(cx, buffer))?;
        let read = buffer.filled().len() - before;
        if read == NARROW_READ {
            self.widen();
        }
        head_bytes.fetch_add(read as isize, Relaxed);
        Poll::Ready(Ok(()))
    }
}
