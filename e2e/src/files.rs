//! A web server for sources. Pods reach it too, so a Job can report to it or wait on it.

use std::collections::HashMap;
use std::future;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Body;
use bytes::Bytes;
use http::Response;
use sha2::{Digest, Sha256};

use crate::server::{Server, Switch};

pub struct Files {
    server: Server,
    scheme: &'static str,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    files: HashMap<String, Bytes>,
    requests: Vec<String>,
    refusal: Option<u16>,
    retry_after: Option<u64>,
}

impl Files {
    pub fn http() -> Self {
        Self::start("http")
    }

    /// The server's certificate is signed by [`lab::authority`](crate::lab::authority).
    pub fn https() -> Self {
        Self::start("https")
    }

    fn start(scheme: &'static str) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let server = Server::start(scheme == "https", Switch::new(true), move |request| {
            let path = request.uri().path().trim_start_matches('/');
            future::ready(shared.lock().expect("an unpoisoned lock").answer(path))
        });
        Self { server, scheme, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("an unpoisoned lock")
    }

    /// The server's root, with no slash at the end.
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.server.address)
    }

    /// Serves exactly `content` at `path`, and returns its digest.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) -> String {
        self.state().files.insert(path.into(), Bytes::copy_from_slice(content.as_ref()));
        digest(content)
    }

    /// How many requests have come for the paths that start with `prefix`.
    pub fn requests(&self, prefix: &str) -> usize {
        self.state().requests.iter().filter(|path| path.starts_with(prefix)).count()
    }

    /// Ends every connection, until [`Files::come_back`].
    pub fn go_away(&self) {
        self.server.set_up(false);
    }

    /// Answers every request with `status`, such as 429, until [`Files::come_back`].
    pub fn refuse_with(&self, status: u16) {
        self.state().refusal = Some(status);
        self.server.set_up(true);
    }

    /// As [`Files::refuse_with`] 429, with a `Retry-After` of this many seconds.
    pub fn throttle(&self, seconds: u64) {
        self.state().retry_after = Some(seconds);
        self.refuse_with(429);
    }

    pub fn come_back(&self) {
        self.state().retry_after = None;
        self.state().refusal = None;
        self.server.set_up(true);
    }
}

impl State {
    fn answer(&mut self, path: &str) -> anyhow::Result<Response<Body>> {
        self.requests.push(path.into());
        let (status, body) = match (self.refusal, self.files.get(path)) {
            (Some(status), _) => (status, Body::empty()),
            (None, Some(content)) => (200, content.clone().into()),
            (None, None) => (404, Body::empty()),
        };
        let mut response = Response::builder().status(status);
        if let Some(seconds) = self.retry_after {
            response = response.header("retry-after", seconds);
        }
        Ok(response.body(body)?)
    }
}

/// The digest that pins `content`.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).expect("a write to memory");
    encoder.finish().expect("a write to memory")
}

/// A `.tar.gz` of paths and contents.
pub fn tar_gz(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, content.as_bytes()).expect("a relative path");
    }
    gzip(archive.into_inner().expect("a write to memory"))
}
