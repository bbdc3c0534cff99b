//! The customers' servers. Each destination has a TLS port of its own, so that no sender can share
//! one connection among destinations that would be different hosts in real life.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::{Mutex, RwLock};
use renderhook_signature::Key;
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::ledger::Ledger;
use crate::wire::{Message, Wire};
use crate::{signatures, tls};

/// The state behind one destination's URL.
pub struct Inbox {
    pub key: Key,
    pub ledger: Arc<Ledger>,
    /// The destination's number in the ledger.
    pub destination: usize,
    /// The share of requests that it fails, half with a 500 and half by hanging up.
    pub failure_rate: f64,
    /// While this is true, requests are read and get no response.
    pub hung: watch::Receiver<bool>,
}

struct Shared {
    acceptor: TlsAcceptor,
    /// By the number in the URL's path.
    inboxes: RwLock<Vec<Option<Arc<Inbox>>>>,
    connections: Mutex<JoinSet<()>>,
}

pub struct Receiver {
    shared: Arc<Shared>,
    addresses: Vec<SocketAddr>,
    _listeners: JoinSet<()>,
}

impl Receiver {
    pub fn start(tls_folder: &Path, ports: usize) -> Result<Self> {
        let acceptor = tls::acceptor(tls_folder)?;
        let shared = Arc::new(Shared {
            acceptor,
            inboxes: RwLock::default(),
            connections: Mutex::default(),
        });
        let mut addresses = Vec::new();
        let mut listeners = JoinSet::new();
        for _ in 0..ports {
            let socket =
                TcpSocket::new_v4().context("too few open files allowed; see `ulimit -Hn`")?;
            socket.set_nodelay(true)?;
            socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
            let listener = socket.listen(1024)?;
            let shared = shared.clone();
            addresses.push(listener.local_addr()?);
            listeners.spawn(async move {
                loop {
                    match listener.accept().await {
                        Ok((stream, _)) => shared
                            .connections
                            .lock()
                            .spawn(shared.clone().serve(stream)),
                        Err(error) => return eprintln!("the receiver stopped accepting: {error}"),
                    };
                }
            });
        }
        Ok(Self {
            shared,
            addresses,
            _listeners: listeners,
        })
    }

    /// A new URL on the `port`th port, and the number under which to [`Receiver::open`] it once its secret is known.
    pub fn reserve(&self, port: usize) -> (String, usize) {
        let mut inboxes = self.shared.inboxes.write();
        let number = inboxes.len();
        inboxes.push(None);
        (format!("https://{}/{number}", self.addresses[port]), number)
    }

    pub fn open(&self, number: usize, inbox: Inbox) {
        self.shared.inboxes.write()[number] = Some(Arc::new(inbox));
    }

    /// Closes every connection, so that one sender's sockets don't count against the next one's trial.
    pub fn hang_up(&self) {
        *self.shared.connections.lock() = JoinSet::new();
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.hang_up();
    }
}

impl Shared {
    /// A connection that breaks is the sender's to retry: if it doesn't, the ledger shows the loss.
    async fn serve(self: Arc<Self>, stream: TcpStream) {
        let Ok(stream) = self.acceptor.accept(stream).await else {
            return;
        };
        let mut wire = Wire::new(stream);
        while let Ok(Some((inbox, is_taken))) = wire.receive(|request| self.take(request)).await {
            if *inbox.hung.borrow() {
                _ = inbox.hung.clone().wait_for(|hung| !hung).await;
            }
            let status = if is_taken {
                "200 OK"
            } else {
                "500 Internal Server Error"
            };
            if !is_taken && rand::random() || wire.respond(status, b"").await.is_err() {
                return;
            }
        }
    }

    fn take(&self, request: &Message) -> Result<(Arc<Inbox>, bool)> {
        let number: usize = request.subject.trim_start_matches('/').parse()?;
        let inbox = self
            .inboxes
            .read()
            .get(number)
            .cloned()
            .flatten()
            .context("unknown path")?;
        if inbox.failure_rate > 0.0 && rand::random_bool(inbox.failure_rate) {
            return Ok((inbox, false));
        }
        let outcome = signatures::check(&inbox.key, request)
            .and_then(|()| inbox.ledger.arrive(inbox.destination, request.body));
        if let Err(fault) = outcome {
            inbox.ledger.fail(fault);
        }
        Ok((inbox, true))
    }
}
