//! Blocking requests to the API server, as the administrator.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use http::header::{ACCEPT, CONTENT_TYPE};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::lab;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));

static CLIENT: LazyLock<kube::Client> = LazyLock::new(|| client(None));

/// A client of the lab's API server, or of the spoke at `port`.
pub fn client(port: Option<u16>) -> kube::Client {
    // An error means that a provider is installed already, which is as good.
    crypto().install_default().ok();
    RUNTIME.block_on(async {
        let file = Kubeconfig::read_from(lab::folder().join("kubeconfig")).expect("a kubeconfig");
        let config =
            kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let mut config = config.expect("a valid kubeconfig");
        if let Some(port) = port {
            config.cluster_url = format!("https://{}:{port}", lab::ip()).parse().expect("a URL");
        }
        kube::Client::try_from(config).expect("a client")
    })
}

#[expect(deprecated, reason = "the provider that the operator uses; a lab needs no other")]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub const JSON: &str = "application/json";
pub const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const DISCOVERY: &str = "application/json;as=APIGroupDiscoveryList;g=apidiscovery.k8s.io;v=v2";

/// Sends a request; `media` is the type of the body or, with none, of the answer. `None` is a 404.
pub fn send(
    method: &str,
    path: &str,
    media: &str,
    body: Option<&Value>,
) -> Result<Option<Value>, String> {
    send_to(&CLIENT, method, path, media, body)
}

pub fn send_to(
    client: &kube::Client,
    method: &str,
    path: &str,
    media: &str,
    body: Option<&Value>,
) -> Result<Option<Value>, String> {
    let request = http::Request::builder()
        .method(method)
        .uri(path)
        .header(if body.is_some() { CONTENT_TYPE } else { ACCEPT }, media)
        .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
        .map_err(|error| format!("{path}: {error}"))?;
    match RUNTIME.block_on(client.request(request)) {
        Ok(answer) => Ok(Some(answer)),
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        Err(error) => Err(format!("{method} {path}: {error}")),
    }
}

/// The items of a JSON array; none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The content of a JSON string; empty for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[derive(Clone)]
struct Resource {
    root: String,
    plural: String,
    namespaced: bool,
}

/// The path of the objects of a `Kind` or `Kind.group`, if that is served.
pub fn collection(kind: &str, namespace: &str) -> Option<String> {
    static KNOWN: LazyLock<Mutex<HashMap<String, Resource>>> = LazyLock::new(Mutex::default);
    let known = || KNOWN.lock().expect("an unpoisoned lock");
    if !known().contains_key(kind) {
        let found = discover();
        known().extend(found);
    }
    let Resource { root, plural, namespaced } = known().get(kind).cloned()?;
    if namespaced {
        Some(format!("{root}/namespaces/{namespace}/{plural}"))
    } else {
        Some(format!("{root}/{plural}"))
    }
}

fn discover() -> HashMap<String, Resource> {
    let mut found = HashMap::new();
    for base in ["/api", "/apis"] {
        let list = send("GET", base, DISCOVERY, None).ok().flatten().unwrap_or_default();
        for group in items(&list["items"]) {
            let name = text(&group["metadata"]["name"]);
            // Groups and versions come in order of preference, so the first of a name wins.
            for version in items(&group["versions"]) {
                let root =
                    format!("{base}/{name}/{}", text(&version["version"])).replace("//", "/");
                for entry in items(&version["resources"]) {
                    let kind = text(&entry["responseKind"]["kind"]);
                    let resource = Resource {
                        root: root.clone(),
                        plural: text(&entry["resource"]).into(),
                        namespaced: entry["scope"] == "Namespaced",
                    };
                    found.entry(format!("{kind}.{name}")).or_insert(resource.clone());
                    found.entry(kind.into()).or_insert(resource);
                }
            }
        }
    }
    found
}
