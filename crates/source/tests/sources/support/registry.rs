//! The real `docker-registry`, and ways to push to it.

use std::{
    fs::File,
    process::Child,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use axum::http::StatusCode;
use base64::{
    Engine as _,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};
use stanchion_api::Source;
use stanchion_model::Digest;
use stanchion_source::FetchRequest;

use super::{Identity, Server, Workbench, chart, request};

pub const PASSWORD: &str = "hush-hush";
/// The user `me` with that password, as a header and as a line of an htpasswd file.
pub const BASIC: &str = "Basic bWU6aHVzaC1odXNo";
const HTPASSWD: &str = "me:$2b$04$KHbkDxyGHwLtr5/wg69rkOjI4dN8WYPMVtsNXxLo1wF4/QOcIRJeC";

#[derive(Clone, Copy)]
pub enum Auth {
    /// No login, and no TLS either.
    Plain,
    Open,
    Basic,
    /// Tokens for the repository `charts/shop`, from a service on another port.
    Token,
}

pub struct Registry {
    pub host: String,
    pub bench: Workbench,
    pub identity: Identity,
    auth: Auth,
    process: Child,
}

impl Registry {
    pub async fn start(auth: Auth) -> Self {
        let (bench, identity) = (Workbench::new(), Identity::new());
        bench.write("ca.pem", &identity.ca);
        bench.write("cert.pem", &identity.certificate);
        bench.write("key.pem", &identity.key);
        bench.write("htpasswd", HTPASSWD);
        let mut config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": bench.path("data")}},
            "http": {"addr": "127.0.0.1:0"},
            "validation": {"disabled": true},
        });
        if !matches!(auth, Auth::Plain) {
            config["http"]["tls"] = json!({"certificate": "cert.pem", "key": "key.pem"});
        }
        match auth {
            Auth::Plain | Auth::Open => {}
            Auth::Basic => config["auth"] = json!({"htpasswd": {"realm": "r", "path": "htpasswd"}}),
            Auth::Token => {
                let service = Server::tls(&identity).await;
                config["auth"] = json!({"token": serve_tokens(&bench, &service)});
            }
        }
        bench.write("config.json", config.to_string());
        let log = File::create(bench.path("log")).unwrap();
        let mut command = bench.command("docker-registry serve config.json");
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let mut registry = Self { host: String::new(), bench, identity, auth, process };
        registry.host = registry.announced_address().await;
        registry
    }

    async fn announced_address(&self) -> String {
        let started = Instant::now();
        loop {
            let log = String::from_utf8(self.bench.read("log")).unwrap();
            let rest = log.split_once("listening on ").map(|(_, rest)| rest);
            if let Some((address, _)) = rest.and_then(|rest| rest.split_once([',', '"'])) {
                return address.into();
            }
            assert!(started.elapsed() < Duration::from_secs(60), "no registry: {log}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn stop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    pub fn helm(&self) -> FetchRequest {
        self.identity.trusted_by(super::helm(format!("oci://{}/charts", self.host), "shop"))
    }

    pub fn oci(&self, name: &str) -> FetchRequest {
        let oci = Some(format!("oci://{}/{name}", self.host));
        self.identity.trusted_by(request(Source { oci, ..Source::default() }))
    }

    /// Pushes `charts/shop` with the real Helm, and returns the digest that it prints.
    pub fn push_chart(&self, version: &str) -> Digest {
        self.bench.write("shop.tgz", chart(version));
        let flags = match self.auth {
            Auth::Plain => "--plain-http".to_owned(),
            Auth::Open => "--ca-file ca.pem".to_owned(),
            Auth::Basic | Auth::Token => {
                format!("--ca-file ca.pem --username me --password {PASSWORD}")
            }
        };
        let line = format!("helm push shop.tgz oci://{}/charts {flags}", self.host);
        let printed = tokio::task::block_in_place(|| self.bench.run(&line));
        printed.lines().find_map(|line| line.strip_prefix("Digest: ")).unwrap().parse().unwrap()
    }

    /// Uploads a blob to a plain registry, and returns its descriptor.
    pub async fn push_layer(&self, name: &str, media_type: &str, bytes: impl AsRef<[u8]>) -> Value {
        let (bytes, digest) = (bytes.as_ref(), Digest::of(&bytes));
        let upload = client().post(format!("http://{}/v2/{name}/blobs/uploads/", self.host));
        let upload = upload.send().await.unwrap();
        let location =
            format!("{}&digest={digest}", upload.headers()["location"].to_str().unwrap());
        client()
            .put(location)
            .body(bytes.to_vec())
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
        json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
    }

    pub async fn push_artifact(&self, name: &str, tag: &str, layers: &[Value]) -> Digest {
        let config = self.push_layer(name, "application/vnd.oci.empty.v1+json", "{}").await;
        let manifest = json!({"schemaVersion": 2, "config": config, "layers": layers}).to_string();
        self.push_manifest(name, tag, MANIFEST, manifest.clone()).await;
        Digest::of(manifest)
    }

    /// Makes a tag of `charts/shop` point at what another does.
    pub async fn copy_tag(&self, from: &str, to: &str) {
        let get = client().get(format!("http://{}/v2/charts/shop/manifests/{from}", self.host));
        let reply = get.header("accept", format!("{MANIFEST}, {INDEX}")).send().await.unwrap();
        let kind = reply.headers()["content-type"].to_str().unwrap().to_owned();
        self.push_manifest("charts/shop", to, &kind, reply.text().await.unwrap()).await;
    }

    async fn push_manifest(&self, name: &str, tag: &str, kind: &str, manifest: String) {
        let put = client().put(format!("http://{}/v2/{name}/manifests/{tag}", self.host));
        let reply = put.header("content-type", kind).body(manifest).send().await.unwrap();
        assert!(reply.status().is_success(), "{}", reply.text().await.unwrap());
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stop();
    }
}

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// With TLS settings of its own, so that no test installs a provider for the whole process.
fn client() -> reqwest::Client {
    let provider = super::crypto();
    let tls = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(rustls::RootCertStore::empty())
        .with_no_client_auth();
    reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().build().unwrap()
}

/// Starts handing out a token that the registry accepts, and returns the registry's settings.
fn serve_tokens(bench: &Workbench, server: &Server) -> Value {
    bench.run("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=t -keyout t.key -out t.pem");
    bench.run("openssl x509 -in t.pem -outform DER -out t.der");
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let header = json!({"alg": "RS256", "x5c": [BASE64_STANDARD.encode(bench.read("t.der"))]});
    let claims = json!({
        "iss": "test", "aud": "registry", "sub": "me", "nbf": now - 60, "exp": now + 3600,
        "access": [{"type": "repository", "name": "charts/shop", "actions": ["pull", "push"]}],
    });
    let body =
        [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    bench.write("jwt", &body);
    bench.run("openssl dgst -sha256 -sign t.key -out jwt.sig jwt");
    let token = format!("{body}.{}", BASE64_URL_SAFE_NO_PAD.encode(bench.read("jwt.sig")));
    bench.write("token", &token);
    let grant = json!({"token": token, "access_token": token}).to_string();
    let realm = server.on("/token", move |request| {
        // Helm, which only pushes here, posts a form instead.
        let allowed = request.method() == "POST"
            || request.headers().get("authorization").is_some_and(|login| login == BASIC);
        if allowed { Ok(grant.clone()) } else { Err(StatusCode::UNAUTHORIZED) }
    });
    json!({"realm": realm, "service": "registry", "issuer": "test", "rootcertbundle": "t.pem"})
}
