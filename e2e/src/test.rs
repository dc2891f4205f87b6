//! One test's share of the cluster.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::{self, items, text};
use crate::{Files, Operator, Relay, eventually, lab};

/// Namespaces, an operator and a file server. On drop, reports a failure and cleans up.
pub struct Test {
    pub id: String,
    pub operator: Operator,
    pub files: Files,
    relay: Option<Relay>,
    scratch: TempDir,
}

impl Test {
    /// A test with a running operator.
    #[expect(clippy::new_without_default, reason = "a default should not start a process")]
    pub fn new() -> Self {
        Self::bare().with_operator(&lab::api_server())
    }

    /// A test whose operator reaches the API server through [`Test::relay`].
    pub fn relayed() -> Self {
        let (mut test, relay) = (Self::bare(), Relay::start());
        let address = relay.address();
        test.relay = Some(relay);
        test.with_operator(&address)
    }

    /// A test with its namespaces, but with no CRDs and no running operator.
    pub fn bare() -> Self {
        Self::bare_as(format!("t{:08x}", RandomState::new().hash_one(0) as u32))
    }

    /// Like [`Test::new`], with an ID that is the same in each run.
    pub fn named(id: &str) -> Self {
        eventually("the last run's namespaces are gone", || {
            ["system", "app"].iter().all(|part| {
                let path = format!("/api/v1/namespaces/{id}-{part}");
                matches!(api::send("GET", &path, api::JSON, None), Ok(None))
            })
        });
        Self::bare_as(id.into()).with_operator(&lab::api_server())
    }

    fn bare_as(id: String) -> Self {
        let scratch = tempfile::tempdir_in(lab::folder()).expect("a scratch folder");
        let operator = Operator::new(&id, "operator", scratch.path());
        let test = Self { id, operator, files: Files::http(), relay: None, scratch };
        test.create_namespace("$SYSTEM");
        test.create_namespace("$APP");
        // A context's namespace is only a default, while kubectl's flag refuses any other.
        let admin = fs::read_to_string(lab::folder().join("kubeconfig")).expect("a kubeconfig");
        test.write(
            "admin.kubeconfig",
            &admin.replace("user: admin}", "user: admin, namespace: $SYSTEM}"),
        );
        test
    }

    fn with_operator(self, server: &str) -> Self {
        static CRDS: OnceLock<()> = OnceLock::new();
        CRDS.get_or_init(|| {
            self.kubectl("apply --server-side --force-conflicts -f crds");
            self.await_established("-f crds");
        });
        self.operator.use_account(server, &self.new_administrator("stanchion"));
        self.operator.start();
        self
    }

    pub fn relay(&self) -> &Relay {
        self.relay.as_ref().expect("a test made by Test::relayed")
    }

    pub fn create_namespace(&self, name: &str) {
        self.create("", &json!({"kind": "Namespace", "metadata": {"name": self.expand(name)}}));
    }

    /// Creates `$TENANT`, with the ServiceAccount `deployer`, which may do anything there.
    pub fn tenant(&self) {
        self.create_namespace("$TENANT");
        self.kubectl("-n $TENANT create serviceaccount deployer");
        self.kubectl(
            "-n $TENANT create rolebinding deployer --clusterrole=cluster-admin \
             --serviceaccount=$TENANT:deployer",
        );
    }

    /// A token of a ServiceAccount.
    pub fn token(&self, namespace: &str, account: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let issued = api::send("POST", &self.expand(&path), api::JSON, Some(&json!({"spec": {}})));
        text(&issued.expect("a token").expect("the account")["status"]["token"]).into()
    }

    /// Replaces `$ID` and the other words that the [crate] lists.
    pub fn expand(&self, template: &str) -> String {
        template
            .replace("$SYSTEM", "$ID-system")
            .replace("$APP", "$ID-app")
            .replace("$TENANT", "$ID-tenant")
            .replace("$GROUP", "$ID.example.com")
            .replace("$FILES", &self.files.url())
            .replace("$ID", &self.id)
    }

    pub fn expand_json(&self, template: &Value) -> Value {
        serde_json::from_str(&self.expand(&template.to_string())).expect("JSON")
    }

    /// A path in the test's scratch folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Writes a file into the test's scratch folder.
    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new("."))).expect("a folder");
        fs::write(&path, self.expand(content)).expect("a scratch file");
        path
    }

    /// Applies YAML or JSON with server-side apply. The default namespace is `$SYSTEM`.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        if let Err(error) = self.try_apply(manifests) {
            panic!("the API server refused: {error}");
        }
    }

    pub fn try_apply(&self, manifests: &str) -> Result<String, String> {
        self.try_kubectl(
            "apply --server-side --force-conflicts --field-manager=e2e -f -",
            manifests,
        )
    }

    /// Runs the real kubectl in the checkout's root. Arguments are split at white space.
    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        match self.try_kubectl(arguments, "") {
            Ok(output) => output,
            Err(error) => panic!("kubectl {arguments}: {error}"),
        }
    }

    pub fn try_kubectl(&self, arguments: &str, input: &str) -> Result<String, String> {
        lab::run(&mut self.command("kubectl", arguments), &self.expand(input))
    }

    /// Runs the real helm in `$APP`. Arguments are split at white space.
    #[track_caller]
    pub fn helm(&self, arguments: &str) -> String {
        match self.try_helm(arguments) {
            Ok(output) => output,
            Err(error) => panic!("helm {arguments}: {error}"),
        }
    }

    pub fn try_helm(&self, arguments: &str) -> Result<String, String> {
        let mut helm = self.command("helm", &format!("-n $APP {arguments}"));
        lab::run(helm.env("HELM_CACHE_HOME", self.path("helm-cache")), "")
    }

    /// A command for the checkout's root, with the administrator's kubeconfig.
    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(self.expand(arguments).split_whitespace()).current_dir(lab::checkout());
        command.env("KUBECONFIG", self.scratch.path().join("admin.kubeconfig"));
        command
    }

    /// The names of the objects of a kind that hold this test's ID, and the path that they are at.
    pub(crate) fn owned(&self, kind: &str) -> Vec<(String, String)> {
        let path = api::collection(kind, "").unwrap_or_default();
        let list =
            api::send("GET", &path, api::METADATA_LIST, None).ok().flatten().unwrap_or_default();
        let names = items(&list["items"]).iter().map(|item| text(&item["metadata"]["name"]));
        let own = names.filter(|name| name.contains(&self.id));
        own.map(|name| (name.to_owned(), format!("{path}/{name}"))).collect()
    }

    /// Frees the node for other tests. Errors are ignored: the cluster is thrown away in the end.
    fn clean_up(&self) {
        let no_finalizers = json!({"metadata": {"finalizers": null}});
        let collections = |(namespace, _): (String, String)| {
            ["installationsets", "virtualclusters", "installations"]
                .map(|kind| format!("/apis/stanchion.dev/v1alpha1/namespaces/{namespace}/{kind}"))
        };
        for path in self.owned("Namespace").into_iter().flat_map(collections) {
            let list = api::send("GET", &path, api::METADATA_LIST, None).ok().flatten();
            for item in items(&list.unwrap_or_default()["items"]) {
                let path = format!("{path}/{}", text(&item["metadata"]["name"]));
                api::send("PATCH", &path, "application/merge-patch+json", Some(&no_finalizers))
                    .ok();
            }
        }
        for kind in [
            "ValidatingWebhookConfiguration",
            "MutatingWebhookConfiguration",
            "APIService",
            "CustomResourceDefinition",
            "ClusterRoleBinding",
            "ClusterRole",
            "Namespace",
        ] {
            for (_, path) in self.owned(kind) {
                api::send("DELETE", &path, api::JSON, None).ok();
            }
        }
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        self.operator.kill();
        if std::thread::panicking() {
            self.report();
        }
        if std::env::var_os("E2E_KEEP").is_some() {
            self.scratch.disable_cleanup(true);
            eprintln!("kept the namespaces {}-* and {}", self.id, self.scratch.path().display());
        } else {
            self.clean_up();
        }
    }
}
