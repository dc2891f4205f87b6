//! The HTTP server under the file server, the webhook and the relay.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use crate::api::RUNTIME;
use crate::lab;

/// True while a server is up. One that is down ends each connection, open or new.
pub type Switch = watch::Sender<bool>;

pub struct Server {
    pub address: SocketAddr,
    switch: Switch,
    listener: JoinHandle<()>,
}

impl Server {
    /// With `tls`, serves the API server's certificate. If `answer` fails, the connection ends.
    pub fn start<A, F>(tls: bool, switch: Switch, answer: A) -> Self
    where
        A: Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = Result<Response<Body>>> + Send + 'static,
    {
        Self::start_at(&lab::ip(), tls.then(lab_acceptor), switch, answer)
    }

    pub fn start_at<A, F>(
        ip: &str,
        acceptor: Option<TlsAcceptor>,
        switch: Switch,
        answer: A,
    ) -> Self
    where
        A: Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = Result<Response<Body>>> + Send + 'static,
    {
        let socket = RUNTIME.block_on(TcpListener::bind((ip, 0))).expect("a free port");
        let address = socket.local_addr().expect("a bound socket");
        let up = switch.subscribe();
        let listener = RUNTIME.spawn(async move {
            while let Ok((stream, _)) = socket.accept().await {
                let (mut up, acceptor, answer) = (up.clone(), acceptor.clone(), answer.clone());
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = up.wait_for(|up| !up) => {}
                        _ = serve(stream, acceptor, answer) => {}
                    }
                });
            }
        });
        Self { address, switch, listener }
    }

    pub fn set_up(&self, up: bool) {
        self.switch.send_replace(up);
    }

    pub fn is_up(&self) -> bool {
        *self.switch.borrow()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.set_up(false);
        self.listener.abort();
    }
}

async fn serve<A, F>(stream: TcpStream, tls: Option<TlsAcceptor>, answer: A) -> Result<()>
where
    A: Fn(Request<Incoming>) -> F,
    F: Future<Output = Result<Response<Body>>>,
{
    stream.set_nodelay(true)?;
    let (http, service) = (http1::Builder::new(), service_fn(answer));
    match tls {
        Some(tls) => {
            http.serve_connection(TokioIo::new(tls.accept(stream).await?), service).await?
        }
        None => http.serve_connection(TokioIo::new(stream), service).await?,
    }
    Ok(())
}

pub fn lab_acceptor() -> TlsAcceptor {
    let folder = lab::folder();
    acceptor(&folder.join("api.crt"), &folder.join("api.key")).expect("the lab's certificate")
}

pub fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let certificate = CertificateDer::from_pem_file(certificate)?;
    let key = PrivateKeyDer::from_pem_file(key)?;
    let config = rustls::ServerConfig::builder_with_provider(crate::api::crypto().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    Ok(Arc::new(config).into())
}
