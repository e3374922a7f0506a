//! One kept-alive HTTP/1.1 connection, at one write and usually one read a request.

use std::io::Write;
use std::net::Ipv4Addr;
use std::ops::Range;

use anyhow::{Context, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Where an agent takes JSON-RPC. It has no host, because load only ever goes to loopback.
pub struct Endpoint {
    pub port: u16,
    pub path: &'static str,
}

pub struct Connection {
    stream: TcpStream,
    /// Every request's head, up to the value of `content-length`.
    head: String,
    buffer: Vec<u8>,
}

impl Connection {
    pub async fn open(&Endpoint { port, path }: &Endpoint) -> anyhow::Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        stream.set_nodelay(true)?;
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\na2a-version: 1.0\r\n\
             content-type: application/json\r\ncontent-length: "
        );
        let buffer = Vec::with_capacity(4096);
        Ok(Self {
            stream,
            head,
            buffer,
        })
    }

    /// Posts `body`, and returns the body of a 200 reply.
    pub async fn post(&mut self, body: &[u8]) -> anyhow::Result<&[u8]> {
        self.buffer.clear();
        Write::write_fmt(
            &mut self.buffer,
            format_args!("{}{}\r\n\r\n", self.head, body.len()),
        )?;
        self.buffer.extend_from_slice(body);
        self.stream.write_all(&self.buffer).await?;

        self.buffer.clear();
        loop {
            let read = self.stream.read_buf(&mut self.buffer).await?;
            ensure!(read > 0, "the server closed the connection");
            if let Some(body) = whole_body(&self.buffer)? {
                return Ok(&self.buffer[body]);
            }
        }
    }
}

/// Where the body lies in `reply`, once all of it is there.
fn whole_body(reply: &[u8]) -> anyhow::Result<Option<Range<usize>>> {
    let mut headers = [httparse::EMPTY_HEADER; 24];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = head.parse(reply)? else {
        return Ok(None);
    };
    ensure!(
        head.code == Some(200),
        "the server answered {:?}",
        String::from_utf8_lossy(reply)
    );
    let length = head
        .headers
        .iter()
        .find(|header| header.name.eq_ignore_ascii_case("content-length"))
        .context("the reply has no content-length")?;
    let end = start + str::from_utf8(length.value)?.parse::<usize>()?;
    Ok((reply.len() >= end).then_some(start..end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_counts_only_when_it_is_whole_and_a_success() {
        let reply = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}";
        for cut in 0..reply.len() {
            assert_eq!(whole_body(&reply[..cut]).unwrap(), None);
        }
        assert_eq!(&reply[whole_body(reply).unwrap().unwrap()], b"{}");
        assert!(whole_body(b"HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n").is_err());
    }
}
