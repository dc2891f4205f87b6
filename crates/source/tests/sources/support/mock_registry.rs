//! A registry that holds `charts/shop`, for the ways of hosted ones that `docker-registry` lacks.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use axum::{
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use stanchion_model::Digest;
use stanchion_source::FetchRequest;

use super::{Identity, Server, Workbench, chart, helm};

const BASE: &str = "/v2/charts/shop/";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

type Front = Box<dyn Fn(&Request) -> Option<Response> + Send>;

pub struct MockRegistry {
    pub server: Server,
    pub identity: Identity,
    store: Arc<Mutex<Store>>,
}

#[derive(Default)]
struct Store {
    /// Media types and bodies, by what follows the repository's name.
    parts: BTreeMap<String, (String, Vec<u8>)>,
    front: Option<Front>,
    served: Vec<String>,
}

impl MockRegistry {
    pub async fn start() -> Self {
        let identity = Identity::new();
        let (server, store) = (Server::tls(&identity).await, Arc::<Mutex<Store>>::default());
        let shared = store.clone();
        server.on("*", move |request| shared.lock().unwrap().answer(request));
        Self { server, identity, store }
    }

    /// Sees each request first, and answers those that the registry would not serve.
    pub fn front(&self, front: impl Fn(&Request) -> Option<Response> + Send + 'static) {
        self.store.lock().unwrap().front = Some(Box::new(front));
    }

    /// Stores a chart as `helm push` does, and gives its manifest's descriptor.
    pub fn push(&self, tag: &str, version: &str) -> Value {
        let about = json!({"apiVersion": "v2", "name": "shop", "version": version}).to_string();
        let config = self.put("blobs", "application/vnd.cncf.helm.config.v1+json", about);
        let layer = self.put(
            "blobs",
            "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
            chart(version),
        );
        let annotations = json!({"org.opencontainers.image.version": version});
        let manifest = json!({"config": config, "layers": [layer], "annotations": annotations});
        self.put_manifest(tag, MANIFEST, manifest)
    }

    pub fn put_manifest(&self, tag: &str, media_type: &str, mut manifest: Value) -> Value {
        manifest["schemaVersion"] = 2.into();
        manifest["mediaType"] = media_type.into();
        let part = (media_type.to_owned(), manifest.to_string().into_bytes());
        self.store.lock().unwrap().parts.insert(format!("manifests/{tag}"), part);
        self.put("manifests", media_type, manifest.to_string())
    }

    pub fn put(&self, kind: &str, media_type: &str, bytes: impl Into<Vec<u8>>) -> Value {
        let bytes = bytes.into();
        let descriptor =
            json!({"mediaType": media_type, "digest": Digest::of(&bytes), "size": bytes.len()});
        let path = format!("{kind}/{}", Digest::of(&bytes));
        self.store.lock().unwrap().parts.insert(path, (media_type.into(), bytes));
        descriptor
    }

    /// How many answers it has given to requests like `GET manifests/`.
    pub fn served(&self, start: &str) -> usize {
        self.store.lock().unwrap().served.iter().filter(|line| line.starts_with(start)).count()
    }

    pub fn request(&self) -> FetchRequest {
        self.identity.trusted_by(helm(format!("oci://{}/charts", self.server.address), "shop"))
    }

    /// Whether the real Helm can pull this version with this Docker config.
    pub fn helm_pulls(&self, version: &str, config: &Value) -> bool {
        let bench = Workbench::new();
        bench.write("ca.pem", &self.identity.ca);
        bench.write("config.json", config.to_string());
        let mut helm = bench.command(&format!(
            "helm pull oci://{}/charts/shop --version {version} --ca-file ca.pem --registry-config config.json",
            self.server.address
        ));
        tokio::task::block_in_place(|| helm.output().unwrap().status.success())
    }
}

impl Store {
    fn answer(&mut self, request: &Request) -> Response {
        if let Some(response) = self.front.as_ref().and_then(|front| front(request)) {
            return response;
        }
        let part = request.uri().path().strip_prefix(BASE).unwrap_or_default();
        if part == "tags/list" {
            return self.tag_page(request.uri().query().unwrap_or_default());
        }
        let Some((media_type, bytes)) = self.parts.get(part).cloned() else {
            return StatusCode::NOT_FOUND.into_response();
        };
        self.served.push(format!("{} {part}", request.method()));
        let digest = Digest::of(&bytes).to_string();
        ([("content-type", media_type), ("docker-content-digest", digest)], bytes).into_response()
    }

    /// One tag a page, behind a cursor of the registry's own, as Quay and ECR have it.
    fn tag_page(&self, query: &str) -> Response {
        let page = query.strip_prefix("cursor=").map_or(0, |page| page.parse().unwrap());
        let names = self.parts.keys().filter_map(|part| part.strip_prefix("manifests/"));
        let mut tags = names.filter(|name| !name.contains(':')).skip(page);
        let body = json!({"tags": Vec::from_iter(tags.next())}).to_string();
        let next = tags
            .next()
            .map(|_| [("link", format!(r#"<{BASE}tags/list?cursor={}>; rel="next""#, page + 1))]);
        (next, body).into_response()
    }
}

pub fn authorization(request: &Request) -> &str {
    request.headers().get("authorization").map_or("", |value| value.to_str().unwrap())
}

pub fn challenge(header: &str) -> Option<Response> {
    Some((StatusCode::UNAUTHORIZED, [("www-authenticate", header.to_owned())]).into_response())
}
