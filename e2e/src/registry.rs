//! The real `docker-registry`, with TLS and a login, and the real tools that publish to it.

use std::fs::{self, File};
use std::process::{Child, Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::wait::until;
use crate::{Test, lab};

const USER: &str = "me";
/// The user and the bcrypt hash of [`Registry::PASSWORD`].
const HTPASSWD: &str = "me:$2b$04$KHbkDxyGHwLtr5/wg69rkOjI4dN8WYPMVtsNXxLo1wF4/QOcIRJeC";

/// A registry whose certificate is signed by [`lab::authority`].
pub struct Registry<'t> {
    test: &'t Test,
    process: Child,
    pub host: String,
}

impl<'t> Registry<'t> {
    pub const PASSWORD: &'static str = "hush-hush";

    pub fn start(test: &'t Test) -> Self {
        let [certificate, key] = ["api.crt", "api.key"].map(|name| lab::folder().join(name));
        let users = test.write("registry/htpasswd", HTPASSWD);
        let config = json!({
            "version": "0.1",
            "storage": {"inmemory": {}},
            "http": {"addr": "127.0.0.1:0", "tls": {"certificate": certificate, "key": key}},
            "auth": {"htpasswd": {"realm": "lab", "path": users}},
        });
        let config = test.write("registry/server.json", &config.to_string());
        let log = config.with_file_name("log");
        let output = File::create(&log).expect("a log file");
        let process = Command::new("docker-registry")
            .arg("serve")
            .arg(config)
            .stdout(output.try_clone().expect("a log file"))
            .stderr(output)
            .spawn()
            .expect("docker-registry on PATH");

        let mut registry = Self { test, process, host: String::new() };
        registry.host = until("the registry listens", || {
            let log = fs::read_to_string(&log).unwrap_or_default();
            let address = log.split_once("listening on ").and_then(|(_, end)| end.split_once(','));
            address.map(|(address, _)| address.to_owned()).ok_or(log)
        });
        test.write("registry/config.json", &registry.docker_config(Self::PASSWORD));
        registry
    }

    /// A Docker `config.json` that logs in with `password`.
    pub fn docker_config(&self, password: &str) -> String {
        let auth = BASE64_STANDARD.encode(format!("{USER}:{password}"));
        json!({"auths": {&self.host: {"auth": auth}}}).to_string()
    }

    /// Pushes a [`Test::chart`] to `charts/NAME`, and returns the digest that Helm prints.
    pub fn push_chart(&self, name: &str, version: &str) -> String {
        let push = format!("push ../charts/{name}-{version}.tgz oci://{}/charts", self.host);
        let printed = self.run("helm", &push);
        printed.lines().find_map(|line| line.strip_prefix("Digest: ")).expect("a digest").into()
    }

    /// How often the operator has been sent a manifest, by the registry's access log.
    pub fn pulls(&self) -> usize {
        let log = fs::read_to_string(self.test.path("registry/log")).expect("a log");
        let parts = ["\"GET /v2/", "/manifests/", "\" 200 ", "\"stanchion/"];
        log.lines().filter(|line| parts.iter().all(|part| line.contains(part))).count()
    }

    /// Makes a cosign key, and returns its public half.
    pub fn new_key(&self, key: &str) -> String {
        self.run("cosign", &format!("generate-key-pair --output-key-prefix {key}"));
        fs::read_to_string(self.test.path(&format!("registry/{key}.pub"))).expect("a public key")
    }

    pub fn sign_chart(&self, name: &str, digest: &str, key: &str) {
        // With these flags cosign asks no public service for anything.
        let offline = "--yes --use-signing-config=false --tlog-upload=false";
        let chart = format!("{}/charts/{name}@{digest}", self.host);
        self.run("cosign", &format!("sign --key {key}.key {offline} {chart}"));
    }

    /// Returns all that was printed.
    fn run(&self, program: &str, arguments: &str) -> String {
        let folder = self.test.path("registry");
        let output = Command::new(program)
            .args(arguments.split_whitespace())
            .current_dir(&folder)
            .env("HOME", &folder)
            .env("DOCKER_CONFIG", &folder)
            .env("HELM_REGISTRY_CONFIG", folder.join("config.json"))
            .env("SSL_CERT_FILE", lab::authority())
            .env("COSIGN_PASSWORD", "")
            .output()
            .unwrap_or_else(|error| panic!("{program}: {error}"));
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
        assert!(output.status.success(), "{program} {arguments}: {printed}");
        printed
    }
}

impl Drop for Registry<'_> {
    fn drop(&mut self) {
        // Either call fails only if the process has ended already.
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
