//! A forward proxy that speaks HTTP, HTTPS and SOCKS5 on one port, and needs a login. Whatever it
//! is asked for, it connects to the lab's API server.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use crate::api::RUNTIME;
use crate::{lab, server};

const LOGIN: &str = r"corp\me:p@ss";
const LOGIN_IN_URL: &str = "corp%5Cme:p%40ss";
const SOCKS5: u8 = 5;
const TLS_HANDSHAKE: u8 = 22;

type Targets = Arc<Mutex<Vec<String>>>;

pub struct ForwardProxy {
    pub address: SocketAddr,
    targets: Targets,
    listener: JoinHandle<()>,
}

impl ForwardProxy {
    pub fn start() -> Self {
        let socket = RUNTIME.block_on(TcpListener::bind((lab::ip(), 0))).expect("a free port");
        let (address, targets) = (socket.local_addr().expect("a bound socket"), Targets::default());
        let shared = targets.clone();
        let listener = RUNTIME.spawn(async move {
            while let Ok((stream, _)) = socket.accept().await {
                tokio::spawn(serve(stream, shared.clone()));
            }
        });
        Self { address, targets, listener }
    }

    /// With the login.
    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{LOGIN_IN_URL}@{}", self.address)
    }

    /// Each `host:port` that was asked for since the last call, once.
    pub fn take_targets(&self) -> Vec<String> {
        let mut targets = std::mem::take(&mut *self.targets.lock().expect("an unpoisoned lock"));
        targets.sort();
        targets.dedup();
        targets
    }
}

impl Drop for ForwardProxy {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

async fn serve(stream: TcpStream, targets: Targets) -> Result<()> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    let mut client: Box<dyn Duplex> = match first {
        [TLS_HANDSHAKE] => Box::new(server::lab_acceptor().accept(stream).await?),
        _ => Box::new(stream),
    };
    let target = match first {
        [SOCKS5] => accept_socks(&mut *client).await?,
        _ => accept_connect(&mut *client).await?,
    };
    targets.lock().expect("an unpoisoned lock").push(target);
    copy_bidirectional(&mut client, &mut TcpStream::connect(lab::api_server()).await?).await?;
    Ok(())
}

async fn accept_connect(client: &mut dyn Duplex) -> Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(client.read_u8().await?.into());
    }
    let is_allowed = head.contains(&format!(": Basic {}\r\n", BASE64_STANDARD.encode(LOGIN)));
    let status = if is_allowed { "200 OK" } else { "407 Proxy Authentication Required" };
    client.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).await?;
    ensure!(is_allowed);
    Ok(head.split(' ').nth(1).unwrap_or_default().to_owned())
}

/// RFC 1928, with the login of RFC 1929.
async fn accept_socks(client: &mut dyn Duplex) -> Result<String> {
    client.read_u8().await?;
    let _methods = read_string(client).await?;
    client.write_all(&[SOCKS5, 2]).await?;
    client.read_u8().await?;
    let (user, password) = (read_string(client).await?, read_string(client).await?);
    let is_allowed = format!("{user}:{password}") == LOGIN;
    client.write_all(&[1, u8::from(!is_allowed)]).await?;
    ensure!(is_allowed);
    let [.., address_type] = client.read_u32().await?.to_be_bytes();
    let host = match address_type {
        1 => IpAddr::from(client.read_u32().await?.to_be_bytes()).to_string(),
        4 => format!("[{}]", IpAddr::from(client.read_u128().await?.to_be_bytes())),
        _ => read_string(client).await?,
    };
    let port = client.read_u16().await?;
    client.write_all(&[SOCKS5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(format!("{host}:{port}"))
}

async fn read_string(client: &mut dyn Duplex) -> Result<String> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
