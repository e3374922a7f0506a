//! One kept-alive HTTP/1.1 connection, at one write and usually one read a request.

use std::io::Write;
use std::net::Ipv4Addr;
use std::ops::Range;

use anyhow::{anyhow, ensure};
use httparse::Status;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Where requests are posted. It has no host, because load only ever goes to loopback.
#[derive(Clone)]
pub struct Endpoint {
    pub port: u16,
    pub path: String,
    /// Further header lines, each with its line break.
    pub headers: String,
}

impl Endpoint {
    pub fn new(port: u16, path: &str) -> Self {
        Self {
            port,
            path: path.into(),
            headers: String::new(),
        }
    }

    pub fn with_header(&self, name: &str, value: &str) -> Self {
        Self {
            headers: format!("{}{name}: {value}\r\n", self.headers),
            ..self.clone()
        }
    }

    pub async fn connect(&self) -> anyhow::Result<TcpStream> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// A request's head, up to the value of `content-length`.
    fn head(&self) -> String {
        let (port, path, headers) = (self.port, &self.path, &self.headers);
        format!(
            "POST {path} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\na2a-version: 1.0\r\n{headers}\
             content-type: application/json\r\ncontent-length: "
        )
    }
}

pub struct Connection {
    stream: TcpStream,
    head: String,
    /// What has been received, of which `taken` bytes have been dealt with.
    buffer: Vec<u8>,
    taken: usize,
    /// A chunked body without its framing, of which `read` bytes have been given out.
    body: Vec<u8>,
    read: usize,
    has_more_chunks: bool,
}

impl Connection {
    pub async fn open(endpoint: &Endpoint) -> anyhow::Result<Self> {
        Ok(Self {
            stream: endpoint.connect().await?,
            head: endpoint.head(),
            buffer: Vec::with_capacity(4096),
            taken: 0,
            body: Vec::new(),
            read: 0,
            has_more_chunks: false,
        })
    }

    /// Gives later requests the path and the headers of `endpoint`.
    pub fn address(&mut self, endpoint: &Endpoint) {
        self.head = endpoint.head();
    }

    /// Posts `body`, and returns the body of a successful reply.
    pub async fn post(&mut self, body: &[u8]) -> anyhow::Result<&[u8]> {
        if let Some(whole) = self.request(body).await? {
            return Ok(&self.buffer[whole]);
        }
        while self.has_more_chunks {
            self.read_chunk().await?;
        }
        Ok(&self.body)
    }

    /// Posts `body`, for [`Self::event`] to read the reply. One that is no stream is one event.
    pub async fn start_stream(&mut self, body: &[u8]) -> anyhow::Result<()> {
        if let Some(whole) = self.request(body).await? {
            self.body = [b"data:", &self.buffer[whole], b"\n"].concat();
        }
        Ok(())
    }

    /// The data of the next server-sent event, or `None` at the end.
    pub async fn event(&mut self) -> anyhow::Result<Option<&[u8]>> {
        loop {
            let unread = &self.body[self.read..];
            if let Some(length) = unread.iter().position(|byte| *byte == b'\n') {
                let (is_data, start) = (unread.starts_with(b"data:"), self.read);
                self.read += length + 1;
                if is_data {
                    return Ok(Some(&self.body[start + "data:".len()..start + length]));
                }
            } else if self.has_more_chunks {
                self.body.drain(..std::mem::take(&mut self.read));
                self.read_chunk().await?;
            } else {
                return Ok(None);
            }
        }
    }

    /// Where the reply's body lies in `buffer`, unless it comes in chunks.
    async fn request(&mut self, body: &[u8]) -> anyhow::Result<Option<Range<usize>>> {
        self.buffer.clear();
        Write::write_fmt(
            &mut self.buffer,
            format_args!("{}{}\r\n\r\n", self.head, body.len()),
        )?;
        self.buffer.extend_from_slice(body);
        self.stream.write_all(&self.buffer).await?;

        self.buffer.clear();
        self.body.clear();
        (self.taken, self.read) = (0, 0);
        loop {
            self.receive().await?;
            match reply(&self.buffer)? {
                Reply::Partial => {}
                Reply::Whole(body) => return Ok(Some(body)),
                Reply::ChunkedFrom(start) => {
                    (self.taken, self.has_more_chunks) = (start, true);
                    return Ok(None);
                }
            }
        }
    }

    async fn read_chunk(&mut self) -> anyhow::Result<()> {
        loop {
            let rest = &self.buffer[self.taken..];
            let size = httparse::parse_chunk_size(rest).map_err(|error| anyhow!("{error}"))?;
            if let Status::Complete((start, size)) = size
                && let end = start + size as usize
                && rest.len() >= end + "\r\n".len()
            {
                self.body.extend_from_slice(&rest[start..end]);
                self.taken += end + "\r\n".len();
                self.has_more_chunks = size > 0;
                return Ok(());
            }
            self.buffer.drain(..std::mem::take(&mut self.taken));
            self.receive().await?;
        }
    }

    async fn receive(&mut self) -> anyhow::Result<()> {
        self.buffer.reserve(2048);
        let read = self.stream.read_buf(&mut self.buffer).await?;
        ensure!(read > 0, "the server closed the connection");
        Ok(())
    }
}

#[derive(Debug, PartialEq)]
enum Reply {
    Partial,
    Whole(Range<usize>),
    ChunkedFrom(usize),
}

fn reply(bytes: &[u8]) -> anyhow::Result<Reply> {
    let mut headers = [httparse::EMPTY_HEADER; 24];
    let mut head = httparse::Response::new(&mut headers);
    let Status::Complete(start) = head.parse(bytes)? else {
        return Ok(Reply::Partial);
    };
    ensure!(
        matches!(head.code, Some(200 | 201)),
        "the server answered {:?}",
        String::from_utf8_lossy(bytes)
    );
    let mut headers = head.headers.iter();
    let Some(length) = headers.find(|it| it.name.eq_ignore_ascii_case("content-length")) else {
        return Ok(Reply::ChunkedFrom(start));
    };
    let end = start + str::from_utf8(length.value)?.parse::<usize>()?;
    Ok(match bytes.len() >= end {
        true => Reply::Whole(start..end),
        false => Reply::Partial,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_counts_only_when_it_is_whole_and_a_success() {
        let bytes = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}";
        for cut in 0..bytes.len() {
            assert_eq!(reply(&bytes[..cut]).unwrap(), Reply::Partial);
        }
        let body = bytes.len() - 2..bytes.len();
        assert_eq!(reply(bytes).unwrap(), Reply::Whole(body));
        assert!(reply(b"HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n").is_err());
    }
}
