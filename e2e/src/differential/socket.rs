//! Requests to an API server through the Unix socket of `kubectl proxy`.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use serde_json::Value;

/// Sends a request. The answer ends when the stream does.
pub(super) fn open(proxy: &Path, method: &str, path: &str, body: &Value) -> io::Result<UnixStream> {
    let media = if method == "PATCH" { "merge-patch+json" } else { "json" };
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let mut stream = UnixStream::connect(proxy)?;
    let request = format!(
        "{method} {path} HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/{media}\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes())?;
    Ok(stream)
}

/// Gives the answer, unless it is an error.
pub(super) fn send(proxy: &Path, method: &str, path: &str, body: &Value) -> Option<Value> {
    let mut stream = open(proxy, method, path, body).expect("kubectl proxy");
    let mut answer = String::new();
    stream.read_to_string(&mut answer).expect("an answer");
    let (head, body) = answer.split_once("\r\n\r\n").expect("an HTTP answer");
    let is_ok = head.split(' ').nth(1).is_some_and(|status| status.starts_with('2'));
    is_ok.then(|| serde_json::from_str(body).expect("JSON"))
}
