//! The API server as Helm reaches it during one render: on loopback, read-only, with the
//! Installation's rights, and with Helm's labels on the component's objects.

use std::{convert::Infallible, fs::File, io, io::Read, net::Ipv4Addr, sync::Arc};

use axum::{
    Router,
    body::Body,
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::get,
};
use serde_json::json;
use stanchion_api::{Fault, Reason};
use stanchion_cluster::{
    Cluster, Error,
    helm::{HelmOwnership, LookupResponse},
};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// Stops listening when it is dropped.
pub(super) struct HelmProxy {
    url: String,
    _server: AbortOnDropHandle<()>,
}

impl HelmProxy {
    pub async fn start(cluster: Cluster, ownership: HelmOwnership) -> Result<Self, Fault> {
        Self::listen(cluster, ownership).await.map_err(|error| {
            Reason::RenderFailed.persistent(format!("cannot listen on loopback for Helm: {error}"))
        })
    }

    async fn listen(cluster: Cluster, ownership: HelmOwnership) -> io::Result<Self> {
        // Any local process can connect, and Helm sends no token over plain HTTP. So the path is
        // the credential, and only Helm's kubeconfig holds it.
        let mut random = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        let prefix = format!("/{:032x}", u128::from_be_bytes(random));

        let ownership = Arc::new(ownership);
        let forward = async move |uri: Uri| {
            let target = uri.path_and_query().map_or("/", |target| target.as_str());
            cluster.get_for_helm(target, &ownership).await.map_or_else(failure, success)
        };
        let routes = Router::new().nest(&prefix, Router::new().route("/{*path}", get(forward)));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}{prefix}", listener.local_addr()?);
        let server = tokio::spawn(async move { drop(axum::serve(listener, routes).await) });
        Ok(Self { url, _server: AbortOnDropHandle::new(server) })
    }

    pub fn kubeconfig(&self) -> String {
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "target", "cluster": {"server": self.url}}],
            "contexts": [{"name": "target", "context": {"cluster": "target"}}],
            "current-context": "target",
        });
        kubeconfig.to_string()
    }
}

fn success(LookupResponse { content_type, body }: LookupResponse) -> Response {
    let parts = futures::stream::iter(body.into_iter().map(Ok::<_, Infallible>));
    ([(header::CONTENT_TYPE, content_type)], Body::from_stream(parts)).into_response()
}

/// A Status, as the API server would send it.
fn failure(error: Error) -> Response {
    let code = error.code().and_then(|code| StatusCode::from_u16(code).ok());
    let (code, message) = match code {
        Some(code) => (code, error.to_string()),
        // In Helm's own words for it, by which the render knows to try again.
        None => (StatusCode::SERVICE_UNAVAILABLE, format!("cluster unreachable: {error}")),
    };
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code.as_u16(), "message": message,
    });
    let mut response =
        (code, [(header::CONTENT_TYPE, "application/json")], status.to_string()).into_response();
    if code == StatusCode::TOO_MANY_REQUESTS {
        response.headers_mut().insert(header::RETRY_AFTER, 1.into());
    }
    response
}
