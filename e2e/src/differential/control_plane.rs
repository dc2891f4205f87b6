//! One side's cluster: its objects, and the writes in its audit log.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::socket;
use super::stage::Objects;
use crate::api::{items, text};
use crate::{Cluster, Request, eventually, lab};

/// The path of each object that was written, by its key in [`Objects`].
pub(super) type Paths = BTreeMap<String, String>;

/// A write that the API server accepted.
pub(super) struct AuditedWrite {
    /// As in [`Objects`].
    pub key: String,
    pub path: String,
    pub request: Request,
}

pub(super) struct ControlPlane {
    /// `None` is the cluster that this process runs in.
    cluster: Option<Cluster>,
    /// `kubectl proxy`. Its Unix socket can be reached from another cluster's network.
    proxy: Option<Child>,
    scratch: tempfile::TempDir,
}

impl ControlPlane {
    pub fn connect(cluster: Option<Cluster>) -> Self {
        let scratch = tempfile::tempdir_in(lab::folder()).expect("a scratch folder");
        let mut this = Self { cluster, proxy: None, scratch };
        let mut proxy = this.command("kubectl");
        proxy.args(["proxy", "--unix-socket"]).arg(this.socket());
        proxy.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        this.proxy = Some(proxy.spawn().expect("kubectl"));
        eventually("kubectl proxy listens", || UnixStream::connect(this.socket()).is_ok());
        this
    }

    pub fn socket(&self) -> PathBuf {
        self.scratch.path().join("api.sock")
    }

    /// A command with the administrator's kubeconfig.
    pub fn command(&self, program: &str) -> Command {
        let mut command = match &self.cluster {
            Some(cluster) => cluster.command(program),
            None => Command::new(program),
        };
        command.env("HELM_CACHE_HOME", self.scratch.path().join("helm-cache"));
        command
    }

    fn send(&self, method: &str, path: &str, body: &Value) -> Option<Value> {
        socket::send(&self.socket(), method, path, body)
    }

    pub fn ensure_namespace(&self, name: &str) {
        let path = format!("/api/v1/namespaces/{name}");
        eventually(&format!("the namespace {name} exists"), || {
            self.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name}}));
            let found = self.send("GET", &path, &Value::Null);
            found.is_some_and(|namespace| namespace["status"]["phase"] == "Active")
        });
    }

    /// Those of the objects that exist, are not being deleted, and were not made again by Kubernetes.
    pub fn objects(&self, paths: &Paths) -> Objects {
        let read = |(key, path): (&String, &String)| {
            let object = self.send("GET", path, &Value::Null)?;
            let is_gone =
                !object["metadata"]["deletionTimestamp"].is_null() || is_recreated(&object);
            (!is_gone).then(|| (key.clone(), object))
        };
        paths.iter().filter_map(read).collect()
    }

    /// Deletes the objects, whatever their finalizers, which no controller is there to remove.
    pub fn clear(&self, paths: &Paths) {
        let mut left = Vec::from_iter(paths.values());
        // A recreated ClusterRole would stand in the way of the next `helm install`.
        for path in left.iter().filter(|path| path.contains("/clusterroles/")) {
            self.send("PATCH", path, &json!({"aggregationRule": null}));
        }
        // Webhooks and policies go first, as they may refuse the other deletions.
        left.sort_by_key(|path| !path.starts_with("/apis/admissionregistration.k8s.io/"));
        eventually("the chart's objects are gone", || {
            for path in &left {
                if self.send("DELETE", path, &json!({"propagationPolicy": "Background"})).is_some()
                    && !path.contains("/customresourcedefinitions/")
                {
                    self.send("PATCH", path, &json!({"metadata": {"finalizers": null}}));
                }
            }
            left.retain(|path| self.send("GET", path, &Value::Null).is_some());
            left.is_empty()
        });
    }

    fn audit_log(&self) -> PathBuf {
        self.cluster.as_ref().map_or_else(lab::folder, Cluster::folder).join("audit.log")
    }

    /// Where the audit log ends now.
    pub fn audit_offset(&self) -> u64 {
        fs::metadata(self.audit_log()).expect("the audit log").len()
    }

    /// The log leaves out the cluster's own controllers, so these are the installer's.
    pub fn writes_since(&self, offset: u64) -> Vec<AuditedWrite> {
        let mut file = File::open(self.audit_log()).expect("the audit log");
        file.seek(SeekFrom::Start(offset)).expect("a seekable file");
        let lines = BufReader::new(file).lines().map_while(Result::ok);
        let events = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        events.filter_map(|event| accepted_write(&event)).collect()
    }
}

/// The controller that fills an aggregated ClusterRole applies its rules, so it now and then
/// recreates one that has just been deleted, under either installer.
fn is_recreated(object: &Value) -> bool {
    // With no rules to apply, it leaves no entry at all.
    let mut entries = items(&object["metadata"]["managedFields"]).iter();
    object["kind"] == "ClusterRole"
        && entries.all(|entry| entry["manager"] == "clusterrole-aggregation-controller")
}

fn accepted_write(event: &Value) -> Option<AuditedWrite> {
    let request = Request::from(event);
    let Request { resource, name, .. } = &request;
    if !request.is_write() || request.code >= 300 || name.is_empty() || resource.contains('/') {
        return None;
    }
    let [group, version] = ["apiGroup", "apiVersion"].map(|key| text(&event["objectRef"][key]));
    let mut path = match group {
        "" => format!("/api/{version}"),
        _ => format!("/apis/{group}/{version}"),
    };
    // The log gives a Namespace as being in itself.
    let namespace = if resource == "namespaces" { "" } else { &request.namespace };
    if !namespace.is_empty() {
        path += &format!("/namespaces/{namespace}");
    }
    path += &format!("/{resource}/{name}");
    let key = format!("{} {namespace}/{name}", format!("{resource}.{group}").trim_end_matches('.'));
    Some(AuditedWrite { key, path, request })
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        if let Some(mut proxy) = self.proxy.take() {
            // Either call fails only if the process has ended already.
            proxy.kill().ok();
            proxy.wait().ok();
        }
    }
}
