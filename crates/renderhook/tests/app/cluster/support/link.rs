//! The network between one node and PostgreSQL.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::Postgres;

pub struct Link {
    /// Makes a node connect through this link.
    pub flag: String,
    is_up: watch::Sender<bool>,
    tap: Arc<Mutex<Tap>>,
    _tasks: JoinSet<()>,
}

/// What a test wants done with the connections on which the node sends some text.
#[derive(Default)]
struct Tap {
    watched_text: Option<&'static str>,
    round_trips: usize,
    doomed_text: Option<&'static str>,
    lost_responses: usize,
}

#[derive(Default)]
struct Connection {
    is_watched: bool,
    is_doomed: bool,
    awaits_response: bool,
}

impl Link {
    pub async fn to(postgres: &Postgres) -> Self {
        Self::delayed(postgres, Duration::ZERO).await
    }

    /// Each way.
    pub async fn delayed(postgres: &Postgres, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = Postgres::url_at("127.0.0.1", listener.local_addr().unwrap().port());
        let (is_up, state) = watch::channel(true);
        let tap = Arc::<Mutex<Tap>>::default();
        let shared_tap = tap.clone();
        let server_port = postgres.port;
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((node, _)) = listener.accept().await {
                connections.spawn(carry(
                    node,
                    server_port,
                    delay,
                    state.clone(),
                    shared_tap.clone(),
                ));
            }
        });
        Self {
            flag: format!("--database-url={url}"),
            is_up,
            tap,
            _tasks: tasks,
        }
    }

    /// Nothing passes, and neither end sees an error.
    pub fn cut(&self) {
        self.is_up.send_replace(false);
    }

    /// The connections that it cut are closed, and new ones work.
    pub fn mend(&self) {
        self.is_up.send_replace(true);
    }

    /// From now on, counts the round trips of each connection on which the node has sent `text`.
    pub fn watch_for(&self, text: &'static str) {
        self.tap.lock().unwrap().watched_text = Some(text);
    }

    pub fn round_trips(&self) -> usize {
        self.tap.lock().unwrap().round_trips
    }

    /// The next transaction that sends `text` commits, but its connection closes before the node learns of that.
    pub fn lose_commit_response_after(&self, text: &'static str) {
        self.tap.lock().unwrap().doomed_text = Some(text);
    }

    pub fn lost_responses(&self) -> usize {
        self.tap.lock().unwrap().lost_responses
    }
}

async fn carry(
    mut node: TcpStream,
    server_port: u16,
    delay: Duration,
    mut is_up: watch::Receiver<bool>,
    tap: Arc<Mutex<Tap>>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", server_port)).await?;
    node.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let connection = Mutex::new(Connection::default());
    let has = |chunk: &[u8], text: &str| {
        chunk
            .windows(text.len())
            .any(|part| part == text.as_bytes())
    };
    let on_request = |chunk: &[u8]| {
        let mut tap = tap.lock().unwrap();
        let mut connection = connection.lock().unwrap();
        connection.is_watched |= tap.watched_text.is_some_and(|text| has(chunk, text));
        connection.is_doomed |= tap.doomed_text.take_if(|text| has(chunk, text)).is_some();
        connection.awaits_response = true;
        true
    };
    let on_response = |chunk: &[u8]| {
        let mut tap = tap.lock().unwrap();
        let mut connection = connection.lock().unwrap();
        tap.round_trips +=
            usize::from(std::mem::take(&mut connection.awaits_response) && connection.is_watched);
        let is_lost = connection.is_doomed && has(chunk, "COMMIT\0");
        tap.lost_responses += usize::from(is_lost);
        !is_lost
    };
    let (from_node, to_node) = node.split();
    let (from_server, to_server) = server.split();
    tokio::select! {
        biased;
        _ = is_up.wait_for(|is_up| !is_up) => {}
        () = forward(from_node, to_server, delay, on_request) => return Ok(()),
        () = forward(from_server, to_node, delay, on_response) => return Ok(()),
    }
    is_up.wait_for(|is_up| *is_up).await.ok();
    Ok(())
}

/// Until an end closes, or `passes` refuses a chunk.
async fn forward(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    delay: Duration,
    passes: impl Fn(&[u8]) -> bool,
) {
    let (sender, mut in_transit) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            sender
                .send((Instant::now() + delay, buffer[..length].to_vec()))
                .ok();
        }
        drop(sender);
        std::future::pending().await
    };
    let write = async {
        while let Some((arrival, chunk)) = in_transit.recv().await {
            if !delay.is_zero() {
                sleep_until(arrival).await;
            }
            if !passes(&chunk) || to.write_all(&chunk).await.is_err() {
                return;
            }
        }
    };
    tokio::select! {
        () = read => {}
        () = write => {}
    }
}
