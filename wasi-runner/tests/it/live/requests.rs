//! A plain HTTP client, which sends exactly the headers that a test gives it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

/// `line` is such as `GET /`. In HTTP/1.0 the answer ends with the connection, and has no chunks.
pub fn open(port: u16, line: &str, headers: &[&str], body: &str) -> TcpStream {
    let mut text = format!("{line} HTTP/1.0\r\n");
    for (name, value) in [("Host", format!("localhost:{port}")), ("Content-Length", body.len().to_string())] {
        text.extend(headers.iter().all(|it| !it.starts_with(name)).then(|| format!("{name}: {value}\r\n")));
    }
    text.extend(headers.iter().map(|header| format!("{header}\r\n")));
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.write_all(format!("{text}\r\n{body}").as_bytes()).unwrap();
    stream
}

pub fn request(port: u16, line: &str, headers: &[&str], body: &str) -> Answer {
    let mut text = String::new();
    open(port, line, headers, body).read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}

pub fn get(port: u16, path: &str) -> Answer {
    request(port, &format!("GET {path}"), &[], "")
}

/// Sends a message to an `http://` source, which must commit it.
#[track_caller]
pub fn post(port: u16, path: &str, body: &str) {
    let answer = request(port, &format!("POST {path}"), &[], body);
    assert_eq!(answer.status, 204, "{}", answer.body);
}
