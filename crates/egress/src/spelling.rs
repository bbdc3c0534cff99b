//! Header names in a chosen letter case. HTTP ignores case, but behind some gateways a receiver's code does not.

use std::{cell::Cell, convert::Infallible, future::pending};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Extensions, Request, Response};
use http_body_util::Empty;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;

/// The extensions with which hyper writes these header names as they are given. It keeps spellings in a private type,
/// for proxies to pass on, so the only way to get one is to have it parse a message.
pub(crate) fn extensions_that_spell<'a>(names: impl Iterator<Item = &'a str>) -> Extensions {
    let lines: String = names.map(|name| format!("{name}:\r\n")).collect();
    let message = format!("GET / HTTP/1.1\r\n{lines}\r\n");
    let extensions = Cell::new(Extensions::new());
    let capture = service_fn(|request: Request<Incoming>| {
        extensions.set(request.into_parts().0.extensions);
        pending::<Result<Response<Empty<Bytes>>, Infallible>>()
    });
    let in_memory = TokioIo::new(tokio::io::join(message.as_bytes(), Vec::new()));
    // The whole message is there, so one poll parses it.
    http1::Builder::new()
        .preserve_header_case(true)
        .serve_connection(in_memory, capture)
        .now_or_never();
    extensions.into_inner()
}
