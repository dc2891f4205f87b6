//! Further API servers in the lab's own network, where an operator can reach them.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::{Value, json};

use crate::wait::until;
use crate::{Test, Webhook, api, lab};

/// Runs a program, sends it the signal named by each line of input, and kills it at the end of
/// input. The API server thus ends with the tests, even if they are killed.
const SUPERVISOR: &str =
    r#""$@" </dev/null & while read -r signal; do kill -"$signal" $!; done; kill -KILL $!; wait"#;

/// A real kube-apiserver with no controllers and no node. A spoke has its own prefix in the lab's
/// etcd, and shares the lab's certificate and administrator.
pub struct Spoke {
    port: u16,
    supervisor: Child,
    client: kube::Client,
}

impl Spoke {
    /// A spoke for one test alone, to freeze or replace.
    pub fn start() -> Self {
        let spoke = Self::launch(free_port());
        spoke.await_up();
        spoke
    }

    /// Two spokes that tests share, each in its own namespaces. Both stop with their last user.
    pub fn shared() -> Arc<[Self; 2]> {
        static SHARED: Mutex<Weak<[Spoke; 2]>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        shared.upgrade().unwrap_or_else(|| {
            let spokes = Arc::new([(); 2].map(|()| Self::launch(free_port())));
            for spoke in spokes.iter() {
                spoke.await_up();
            }
            *shared = Arc::downgrade(&spokes);
            spokes
        })
    }

    fn launch(port: u16) -> Self {
        let file = |name: &str| lab::folder().join(name).display().to_string();
        let data = RandomState::new().hash_one(port);
        let flags = [
            "--etcd-servers=http://127.0.0.1:2379".to_owned(),
            format!("--etcd-prefix=/spoke-{data:x}"),
            "--etcd-compaction-interval=0".to_owned(),
            format!("--advertise-address={}", lab::ip()),
            format!("--secure-port={port}"),
            format!("--tls-cert-file={}", file("api.crt")),
            format!("--tls-private-key-file={}", file("api.key")),
            format!("--client-ca-file={}", file("ca.crt")),
            format!("--token-auth-file={}", file("tokens.csv")),
            "--authorization-mode=RBAC".to_owned(),
            "--service-cluster-ip-range=10.96.0.0/16".to_owned(),
            format!("--service-account-key-file={}", file("sa.key")),
            format!("--service-account-signing-key-file={}", file("sa.key")),
            format!("--service-account-issuer=https://spoke-{data:x}.test"),
        ];
        let log = std::fs::File::create(file(&format!("spoke-{port}.log"))).expect("a log");
        let supervisor = Command::new("sh")
            .args(["-c", SUPERVISOR, "supervisor", "kube-apiserver"])
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .expect("kube-apiserver");
        Self { port, supervisor, client: api::client(Some(port)) }
    }

    fn await_up(&self) {
        for path in ["/api/v1/namespaces/kube-system", "/api/v1/namespaces/default"] {
            until("a spoke starts", || {
                api::send_to(&self.client, "GET", path, api::JSON, None)?
                    .ok_or_else(|| format!("no {path}"))
            });
        }
    }

    /// Replaces the spoke with an empty cluster, at the same address and with the same credentials.
    pub fn replace(&mut self) {
        self.stop();
        *self = Self::launch(self.port);
        self.await_up();
    }

    pub fn stop(&mut self) {
        // Waiting closes standard input first.
        self.supervisor.wait().ok();
    }

    /// Suspends the API server: connections are accepted but not answered, until [`Spoke::thaw`].
    pub fn freeze(&self) {
        self.signal("STOP");
    }

    pub fn thaw(&self) {
        self.signal("CONT");
    }

    fn signal(&self, name: &str) {
        writeln!(self.supervisor.stdin.as_ref().expect("a running spoke"), "{name}")
            .expect("a pipe");
    }

    /// The spoke's address and port.
    pub fn address(&self) -> String {
        format!("{}:{}", lab::ip(), self.port)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> String {
        kubeconfig(&self.address(), json!({"token": lab::admin_token()}))
    }

    /// What is at an API path, in which the test's words are replaced; null if nothing is.
    pub fn get(&self, t: &Test, path: &str) -> Value {
        let answer = api::send_to(&self.client, "GET", &t.expand(path), api::JSON, None);
        answer.unwrap_or_else(|error| panic!("{error}")).unwrap_or_default()
    }

    /// Creates an object in the collection at an API path, and returns the response.
    pub fn post(&self, path: &str, object: &Value) -> Value {
        let answer = api::send_to(&self.client, "POST", path, api::JSON, Some(object));
        answer.unwrap_or_else(|error| panic!("{error}")).expect("a served path")
    }

    /// The value of a [`config_map`](crate::config_map) in `$APP`; null if there is none.
    pub fn value(&self, t: &Test, name: &str) -> Value {
        self.get(t, &format!("/api/v1/namespaces/$APP/configmaps/{name}"))["data"]["value"].clone()
    }

    #[track_caller]
    pub fn await_value(&self, t: &Test, name: &str, expected: &str) {
        until(&format!("ConfigMap {name} on a spoke holds {expected}"), || {
            let found = self.value(t, name);
            if found == expected { Ok(()) } else { Err(found) }
        });
    }

    /// Runs the real kubectl against the spoke, with `input`.
    #[track_caller]
    pub fn kubectl(&self, t: &Test, arguments: &str, input: &str) -> String {
        let arguments = format!("--server=https://{} {arguments}", self.address());
        match t.try_kubectl(&arguments, input) {
            Ok(output) => output,
            Err(error) => panic!("kubectl {arguments}: {error}"),
        }
    }
}

impl Drop for Spoke {
    fn drop(&mut self) {
        self.stop();
    }
}

fn free_port() -> u16 {
    let socket = TcpListener::bind((lab::ip(), 0)).expect("a free port");
    socket.local_addr().expect("a bound socket").port()
}

/// A kubeconfig that names no file, for a server with the lab's certificate.
pub fn kubeconfig(address: &str, user: Value) -> String {
    let cluster = json!({
        "server": format!("https://{address}"),
        "certificate-authority-data": Webhook::ca_bundle(),
    });
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "preferences": {},
        "clusters": [{"name": "spoke", "cluster": cluster}],
        "users": [{"name": "admin", "user": user}],
        "contexts": [{"name": "admin@spoke", "context": {"cluster": "spoke", "user": "admin"}}],
        "current-context": "admin@spoke",
    });
    kubeconfig.to_string()
}
