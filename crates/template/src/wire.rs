//! The protocol between the engine and a worker: frames of a little-endian `u32` length and that many bytes.
//!
//! A request is five frames (source, schema, data, brand, layouts), an absent part being empty, as JSON text never is.
//! A reply is two: a fault as JSON, and the HTML, one of them empty. Nothing is escaped, so nothing is scanned.

use std::io::{self, Read};

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{Fault, Request};

pub(crate) type Reply = Result<String, Fault>;

pub(crate) fn encode_request(request: Request) -> Vec<u8> {
    frames(
        &[
            Some(request.source),
            request.schema,
            request.data,
            request.brand,
            request.layouts,
        ]
        .map(Option::unwrap_or_default),
    )
}

/// Reads one request and passes it to `handle`.
pub(crate) fn read_request<T>(
    input: &mut impl Read,
    handle: impl FnOnce(Request) -> T,
) -> io::Result<T> {
    let mut frame = || {
        let mut length = [0; 4];
        input.read_exact(&mut length)?;
        let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
        input.read_exact(&mut bytes)?;
        String::from_utf8(bytes).map_err(io::Error::other)
    };
    let source = frame()?;
    let parts = [frame()?, frame()?, frame()?, frame()?];
    let [schema, data, brand, layouts] = parts
        .each_ref()
        .map(|part| Some(part.as_str()).filter(|part| !part.is_empty()));
    Ok(handle(Request {
        source: &source,
        schema,
        data,
        brand,
        layouts,
    }))
}

pub(crate) fn encode_reply(reply: &Reply) -> io::Result<Vec<u8>> {
    Ok(match reply {
        Ok(html) => frames(&["", html]),
        Err(fault) => frames(&[&serde_json::to_string(fault)?, ""]),
    })
}

pub(crate) async fn read_reply(output: &mut (impl AsyncRead + Unpin)) -> io::Result<Reply> {
    let fault = read_frame(output).await?;
    let html = read_frame(output).await?;
    Ok(if fault.is_empty() {
        Ok(html)
    } else {
        Err(serde_json::from_str(&fault)?)
    })
}

async fn read_frame(output: &mut (impl AsyncRead + Unpin)) -> io::Result<String> {
    let length = output.read_u32_le().await? as usize;
    if length > crate::MAX_OUTPUT_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; length];
    output.read_exact(&mut bytes).await?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

fn frames(parts: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(parts.iter().map(|part| 4 + part.len()).sum());
    for part in parts {
        bytes.extend_from_slice(&(part.len() as u32).to_le_bytes());
        bytes.extend_from_slice(part.as_bytes());
    }
    bytes
}
