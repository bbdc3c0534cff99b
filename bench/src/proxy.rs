//! A TCP proxy that puts a server on this machine some distance away, by delaying each chunk in both directions.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, oneshot};
use url::Url;

const CHUNK_BYTES: usize = 64 << 10;
const MAX_CHUNKS_IN_FLIGHT: usize = 256;

/// Dropping it closes its connections.
pub struct Proxy {
    /// The server's URL, with the proxy's address in it.
    pub url: Url,
    _stop: oneshot::Sender<()>,
}

impl Proxy {
    /// It has a thread of its own, so that the load generator cannot add to the delay.
    pub fn start(server: &Url, round_trip: Duration) -> Result<Self> {
        let upstream = server
            .socket_addrs(|| None)
            .with_context(|| format!("give the {} URL a host and a port", server.scheme()))?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let mut url = server.clone();
        url.set_host(Some("127.0.0.1"))?;
        url.set_port(Some(listener.local_addr()?.port()))
            .ok()
            .context("the URL cannot have a port")?;

        let accept = async move {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            loop {
                let (client, _) = listener.accept().await?;
                let server = TcpStream::connect(&upstream[..]).await?;
                tokio::spawn(forward(client, server, round_trip / 2));
            }
        };
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = stopped => {}
                    Err::<(), io::Error>(error) = accept => eprintln!("the proxy stopped: {error}"),
                }
            })
        });
        Ok(Self { url, _stop: stop })
    }
}

async fn forward(mut client: TcpStream, mut server: TcpStream, delay: Duration) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    tokio::try_join!(
        copy_delayed(from_client, to_server, delay),
        copy_delayed(from_server, to_client, delay)
    )?;
    Ok(())
}

/// It reads on while earlier chunks wait, so pipelined requests share one delay, as they do on a network.
async fn copy_delayed(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    delay: Duration,
) -> io::Result<()> {
    let (queue, mut in_flight) = mpsc::channel(MAX_CHUNKS_IN_FLIGHT);
    let read = async move {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let length @ 1.. = from.read(&mut buffer).await? {
            let chunk = (Instant::now() + delay, buffer[..length].to_vec());
            queue.send(chunk).await.map_err(io::Error::other)?;
        }
        Ok(())
    };
    let write = async {
        let timer = Timer::new()?;
        while let Some((due, chunk)) = in_flight.recv().await {
            timer.sleep_until(due).await?;
            to.write_all(&chunk).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}

/// Tokio's own timer rounds up to a whole millisecond.
#[cfg(target_os = "linux")]
struct Timer(tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>);

#[cfg(target_os = "linux")]
impl Timer {
    #[expect(deprecated, reason = "it is sound for an owned descriptor")]
    fn new() -> io::Result<Self> {
        use rustix::time::{TimerfdClockId, TimerfdFlags, timerfd_create};
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        tokio::io::unix::AsyncFd::with_interest(timer, tokio::io::Interest::READABLE).map(Self)
    }

    async fn sleep_until(&self, due: Instant) -> io::Result<()> {
        use rustix::time::{Itimerspec, TimerfdTimerFlags, timerfd_settime};
        let left = due.saturating_duration_since(Instant::now());
        if !left.is_zero() {
            let once = Itimerspec {
                it_interval: Default::default(),
                it_value: left.try_into().map_err(io::Error::other)?,
            };
            timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
            self.0.readable().await?.clear_ready();
        }
        Ok(())
    }
}

/// The benchmark runs only on Linux. This lets the workspace build elsewhere.
#[cfg(not(target_os = "linux"))]
struct Timer;

#[cfg(not(target_os = "linux"))]
impl Timer {
    fn new() -> io::Result<Self> {
        Ok(Self)
    }

    async fn sleep_until(&self, due: Instant) -> io::Result<()> {
        tokio::time::sleep_until(due.into()).await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn bytes_come_back_whole_and_no_sooner_than_a_round_trip() {
        let echo = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("echo://{}", echo.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut from, mut to) = echo.accept().await.unwrap().0.into_split();
            tokio::io::copy(&mut from, &mut to).await
        });
        let round_trip = Duration::from_millis(20);
        let proxy = Proxy::start(&url.parse().unwrap(), round_trip).unwrap();
        let mut client = TcpStream::connect(&proxy.url.socket_addrs(|| None).unwrap()[..])
            .await
            .unwrap();
        for message in [b"one", b"two"] {
            let started = Instant::now();
            client.write_all(message).await.unwrap();
            let mut echoed = [0; 3];
            client.read_exact(&mut echoed).await.unwrap();
            assert_eq!(&echoed, message);
            assert!(started.elapsed() >= round_trip);
        }
    }
}
