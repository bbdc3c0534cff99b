//! An HTTP proxy that every connection is tunnelled through.
//!
//! It is asked for the address that the policy passed, never for a name, so its own lookups cannot lead elsewhere.

use std::{net::SocketAddr, str::FromStr};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use url::Url;

use crate::connection::status_in;

const MAX_RESPONSE_HEAD: usize = 8192;

/// It may hold a password, so there is no `Debug`.
#[derive(Clone)]
pub struct Proxy {
    host_and_port: String,
    /// A whole header line, or nothing.
    authorization: String,
}

#[derive(Debug, thiserror::Error)]
#[error("write it as http://HOST:PORT, or http://USER:PASSWORD@HOST:PORT")]
pub struct MalformedProxy;

impl FromStr for Proxy {
    type Err = MalformedProxy;

    fn from_str(text: &str) -> Result<Self, MalformedProxy> {
        let url = Url::parse(text.trim()).map_err(|_| MalformedProxy)?;
        let ("http", Some(host), "/", None) =
            (url.scheme(), url.host_str(), url.path(), url.query())
        else {
            return Err(MalformedProxy);
        };
        let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let encoded = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&credentials)));
        Ok(Self {
            host_and_port: format!("{host}:{}", url.port().unwrap_or(80)),
            authorization: match &*credentials {
                ":" => String::new(),
                _ => format!("Proxy-Authorization: Basic {encoded}\r\n"),
            },
        })
    }
}

impl Proxy {
    /// The cause of a failure is logged, since the attempt says only that no connection was made.
    pub(crate) async fn tunnel(&self, to: SocketAddr) -> std::io::Result<TcpStream> {
        let tunnel = self.request_tunnel(to).await;
        tunnel.inspect_err(|error| tracing::warn!(%error, %to, "the egress proxy opened no tunnel"))
    }

    async fn request_tunnel(&self, to: SocketAddr) -> std::io::Result<TcpStream> {
        let mut socket = TcpStream::connect(&self.host_and_port).await?;
        let request = format!(
            "CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{}\r\n",
            self.authorization
        );
        socket.write_all(request.as_bytes()).await?;
        // In TLS and in HTTP the client speaks first, so nothing follows the head.
        let mut head = Vec::with_capacity(256);
        while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") {
            if socket.read_buf(&mut head).await? == 0 || head.len() > MAX_RESPONSE_HEAD {
                return Err(std::io::Error::other("its response is not HTTP"));
            }
            if let Some(status) = status_in(&head).filter(|status| !(200..300).contains(status)) {
                return Err(std::io::Error::other(format!("it responded {status}")));
            }
        }
        status_in(&head)
            .map(|_| socket)
            .ok_or_else(|| std::io::Error::other("its response is not HTTP"))
    }
}
