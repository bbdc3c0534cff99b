//! Opens a socket to addresses that the policy has already passed.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::{Proxy, Reason, Target, connection::Connection};

/// How long an address may stay silent before the next one is tried beside it (RFC 8305).
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

pub(crate) async fn dial(
    target: &Target,
    addresses: &[IpAddr],
    tls: &TlsConnector,
    proxy: Option<&Proxy>,
) -> Result<Connection, Reason> {
    let socket = first_to_connect(addresses, target.port(), proxy)
        .await
        .ok_or(Reason::Connect)?;
    socket.set_nodelay(true).map_err(|_| Reason::Connect)?;
    if !target.is_https() {
        return Connection::open(Box::new(socket)).await;
    }
    let name = match target.literal_address() {
        Some(address) => ServerName::from(address),
        None => ServerName::try_from(target.host().to_owned()).map_err(|_| Reason::Tls)?,
    };
    Connection::open(Box::new(
        tls.connect(name, socket).await.map_err(|_| Reason::Tls)?,
    ))
    .await
}

async fn first_to_connect(
    addresses: &[IpAddr],
    port: u16,
    proxy: Option<&Proxy>,
) -> Option<TcpStream> {
    let connect = |to: SocketAddr| async move {
        match proxy {
            Some(proxy) => proxy.tunnel(to).await,
            None => TcpStream::connect(to).await,
        }
    };
    let mut untried = addresses.iter();
    let mut dialling = FuturesUnordered::new();
    loop {
        dialling.extend(
            untried
                .next()
                .map(|address| connect((*address, port).into())),
        );
        tokio::select! {
            outcome = dialling.next() => if let Ok(socket) = outcome? {
                return Some(socket);
            },
            () = tokio::time::sleep(ATTEMPT_DELAY), if untried.len() > 0 => {}
        }
    }
}
