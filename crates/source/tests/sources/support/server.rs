//! A web server that answers as it is told to, and remembers what it was asked.

use std::{
    collections::HashMap,
    fs, io,
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::Bytes,
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
    serve::Listener,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::Identity;

type Handler = Arc<dyn Fn(&Request) -> Response + Send + Sync>;

#[derive(Default)]
struct State {
    routes: HashMap<String, Handler>,
    /// The target and the `Authorization` header of each request.
    seen: Vec<(String, Option<String>)>,
}

pub struct Server {
    pub address: SocketAddr,
    scheme: &'static str,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub async fn plain() -> Self {
        Self::start("http", TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub async fn tls(identity: &Identity) -> Self {
        let certificate = CertificateDer::from_pem_slice(&identity.certificate).unwrap();
        let provider = Arc::new(super::crypto());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate],
                PrivateKeyDer::from_pem_slice(&identity.key).unwrap(),
            )
            .unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self::start("https", Tls(listener, Arc::new(config).into()))
    }

    fn start(scheme: &'static str, listener: impl Listener<Addr = SocketAddr>) -> Self {
        let server =
            Self { address: listener.local_addr().unwrap(), scheme, state: Arc::default() };
        let state = server.state.clone();
        let router = Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            let mut request = Request::from_parts(head, Default::default());
            request.extensions_mut().insert(axum::body::to_bytes(body, usize::MAX).await.unwrap());
            let login = request.headers().get("authorization").map(|v| v.to_str().unwrap().into());
            let mut state = state.lock().unwrap();
            state.seen.push((request.uri().to_string(), login));
            let handler = state.routes.get(request.uri().path()).or(state.routes.get("*"));
            handler.map_or_else(|| StatusCode::NOT_FOUND.into_response(), |answer| answer(&request))
        });
        tokio::spawn(axum::serve(listener, router).into_future());
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.address)
    }

    /// The request's body is its extension of the type `Bytes`. The path `*` stands for all others.
    /// Returns the URL, as do `put` and `redirect`.
    pub fn on<R: IntoResponse>(
        &self,
        path: &str,
        answer: impl Fn(&Request) -> R + Send + Sync + 'static,
    ) -> String {
        let handler = Arc::new(move |request: &Request| answer(request).into_response());
        self.state.lock().unwrap().routes.insert(path.into(), handler);
        self.url(path)
    }

    pub fn put(&self, path: &str, body: impl AsRef<[u8]>) -> String {
        let body = Bytes::copy_from_slice(body.as_ref());
        self.on(path, move |_| body.clone())
    }

    /// As a plain web server would.
    pub fn serve_folder(&self, folder: PathBuf) {
        self.on("*", move |request| {
            fs::read(folder.join(&request.uri().path()[1..])).map_err(|_| StatusCode::NOT_FOUND)
        });
    }

    pub fn redirect(&self, path: &str, to: &str) -> String {
        let redirect = Redirect::temporary(to);
        self.on(path, move |_| redirect.clone())
    }

    pub fn targets(&self) -> Vec<String> {
        self.state.lock().unwrap().seen.iter().map(|(target, _)| target.clone()).collect()
    }

    /// The `Authorization` header of each request, or `none`.
    pub fn logins(&self) -> Vec<String> {
        let state = self.state.lock().unwrap();
        state.seen.iter().map(|(_, login)| login.clone().unwrap_or("none".into())).collect()
    }
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
