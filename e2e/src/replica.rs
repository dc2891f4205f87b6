//! More operator processes, which the audit log can tell from the first.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::{Operator, Test, lab};

impl Test {
    /// An operator, not yet started, whose identity and ServiceAccount are `name`.
    pub fn replica(&self, name: &str) -> Operator {
        let replica = Operator::new(&self.id, name, &self.path(""));
        replica.use_account(&lab::api_server(), &self.new_administrator(name));
        replica
    }

    /// A kubeconfig that names no file, for a new ServiceAccount of `$SYSTEM` with every right.
    pub fn kubeconfig_of_new_account(&self, name: &str) -> String {
        let authority = fs::read(lab::authority()).expect("the lab's authority");
        let cluster = json!({
            "server": format!("https://{}", lab::api_server()),
            "certificate-authority-data": BASE64_STANDARD.encode(authority),
        });
        let kubeconfig = json!({
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": self.new_administrator(name)}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": name}}],
        });
        kubeconfig.to_string()
    }

    /// Creates a ServiceAccount that is bound to `cluster-admin`, and returns its token.
    pub(crate) fn new_administrator(&self, name: &str) -> String {
        self.create("$SYSTEM", &json!({"kind": "ServiceAccount", "metadata": {"name": name}}));
        let binding = json!({
            "kind": "ClusterRoleBinding",
            "metadata": {"name": format!("$ID-{name}")},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "$SYSTEM"}],
        });
        self.create("", &self.expand_json(&binding));
        self.token("$SYSTEM", name)
    }
}
