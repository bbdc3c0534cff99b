//! The minimum of HTTP/1.1 that the hot paths need: kept-alive messages with a `Content-Length`.
//!
//! The load shares its cores with the sender, so what a full HTTP library spends would come off every figure.

use std::io::Write;
use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use httparse::{Header, Status};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

pub struct Wire<S> {
    stream: S,
    input: Vec<u8>,
    output: Vec<u8>,
}

pub struct Message<'a> {
    /// A request's path, or a response's status.
    pub subject: &'a str,
    pub headers: &'a [Header<'a>],
    pub body: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn header(&self, name: &str) -> Option<&'a str> {
        let header = self
            .headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name))?;
        str::from_utf8(header.value).ok()
    }
}

pub async fn connect(address: SocketAddr) -> Result<TcpStream> {
    let stream = TcpStream::connect(address)
        .await
        .with_context(|| format!("connecting to {address}"))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

impl<S: AsyncRead + AsyncWrite + Unpin> Wire<S> {
    pub fn new(stream: S) -> Self {
        Self {
            stream,
            input: Vec::with_capacity(2048),
            output: Vec::new(),
        }
    }

    /// Reads one message and hands it to `read`. `None` means that the peer closed the connection.
    pub async fn receive<T>(
        &mut self,
        mut read: impl FnMut(&Message) -> Result<T>,
    ) -> Result<Option<T>> {
        self.input.clear();
        loop {
            if !matches!(self.stream.read_buf(&mut self.input).await, Ok(1..)) {
                return Ok(None);
            }
            if let Some(value) = parse(&self.input, &mut read)? {
                return Ok(Some(value));
            }
        }
    }

    /// Posts JSON. Each of `headers` ends with CRLF.
    pub async fn post(&mut self, path: &str, headers: &[&str], body: &[&[u8]]) -> Result<()> {
        write!(self.output, "POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\n")?;
        self.output
            .extend(headers.iter().flat_map(|header| header.as_bytes()));
        self.send(body).await
    }

    pub async fn respond(&mut self, status: &str, body: &[u8]) -> Result<()> {
        write!(self.output, "HTTP/1.1 {status}\r\n")?;
        self.send(&[body]).await
    }

    /// Reads a response, which must be a success or ask for a later try (`false`).
    pub async fn accepted(&mut self) -> Result<bool> {
        let judge = |response: &Message| match response.subject.as_bytes() {
            [b'2', ..] => Ok(true),
            b"429" | b"503" => Ok(false),
            _ => bail!(
                "the response was {}: {}",
                response.subject,
                String::from_utf8_lossy(response.body)
            ),
        };
        self.receive(judge)
            .await?
            .context("the connection closed before its response")
    }

    async fn send(&mut self, body: &[&[u8]]) -> Result<()> {
        let length: usize = body.iter().map(|part| part.len()).sum();
        write!(
            self.output,
            "content-type: application/json\r\ncontent-length: {length}\r\n\r\n"
        )?;
        body.iter()
            .for_each(|part| self.output.extend_from_slice(part));
        self.stream.write_all(&self.output).await?;
        self.output.clear();
        Ok(self.stream.flush().await?)
    }
}

/// `None` until `input` holds a whole message.
fn parse<T>(input: &[u8], read: impl FnOnce(&Message) -> Result<T>) -> Result<Option<T>> {
    let Some(line_end) = input.iter().position(|&byte| byte == b'\n') else {
        return Ok(None);
    };
    let (line, rest) = input.split_at(line_end + 1);
    let subject = str::from_utf8(line)?
        .split_ascii_whitespace()
        .nth(1)
        .context("not HTTP")?;
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let Status::Complete((head_length, headers)) = httparse::parse_headers(rest, &mut headers)?
    else {
        return Ok(None);
    };
    let message = Message {
        subject,
        headers,
        body: &rest[head_length..],
    };
    ensure!(
        message.header("transfer-encoding").is_none(),
        "a chunked message, which the benchmark does not read"
    );
    let length = message.header("content-length").map_or(Ok(0), str::parse)?;
    if message.body.len() < length {
        Ok(None)
    } else {
        read(&message).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_message_is_read_only_once_it_is_whole() {
        let request = b"POST /7 HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}";
        let read = |input| {
            parse(input, |message| {
                Ok((message.subject.to_owned(), message.body.to_vec()))
            })
            .unwrap()
        };
        assert!((0..request.len()).all(|cut| read(&request[..cut]).is_none()));
        assert_eq!(read(request), Some(("/7".to_owned(), b"{}".to_vec())));
    }
}
