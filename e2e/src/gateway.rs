//! The lab's API server behind a gateway, as Rancher serves a cluster: under a path, and with a
//! certificate of the gateway's own.

use std::path::Path;

use anyhow::Context;
use axum::body::Body;
use http::Request;
use hyper::body::Incoming;

use crate::relay;
use crate::server::{self, Server, Switch};

const PREFIX: &str = "/k8s/clusters/c-1";

pub struct Gateway(Server);

impl Gateway {
    pub fn start(ip: &str, certificate: &Path, key: &Path) -> Self {
        let acceptor = server::acceptor(certificate, key).expect("a certificate and its key");
        let answer = async |mut request: Request<Incoming>| {
            let target = request.uri().to_string();
            *request.uri_mut() = target.strip_prefix(PREFIX).context("another path")?.parse()?;
            let response = relay::forward(relay::connector()?, request.map(Body::new)).await?;
            Ok(response.map(Body::new))
        };
        Self(Server::start_at(ip, Some(acceptor), Switch::new(true), answer))
    }

    pub fn url(&self) -> String {
        format!("https://{}{PREFIX}", self.0.address)
    }
}
