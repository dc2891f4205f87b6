//! Where an API server is and how to log in to it, found as kubectl finds that.

mod entries;
mod kubeconfig;
#[cfg(test)]
mod tests;

use std::{
    env, fs,
    net::Ipv6Addr,
    path::{Path, PathBuf},
};

use serde_json::Value;
use url::Url;

pub(crate) use self::entries::{ClusterEntry, ExecConfig, InteractiveMode, UserEntry};
use self::kubeconfig::MergedKubeconfig;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// One context of a kubeconfig, or a pod's ServiceAccount.
pub struct Config {
    pub(crate) server: Url,
    pub(crate) namespace: String,
    pub(crate) cluster: ClusterEntry,
    pub(crate) user: UserEntry,
    /// Whether a host is out of bounds, as an address that the server's name resolves to.
    pub(crate) refuses: fn(&str) -> bool,
    /// A tenant may have written it, so it has no say in how the user's proxy is verified.
    pub(crate) is_from_secret: bool,
}

impl Config {
    /// Reads `file`, or else the files of `KUBECONFIG`, or else `~/.kube/config`. In a pod, if
    /// those select no context, gives the pod's cluster. The error quotes nothing secret.
    pub fn load(file: Option<&Path>, context: Option<&str>) -> Result<Self, String> {
        let paths = match file {
            Some(file) => vec![file.to_owned()],
            None => default_paths(),
        };
        let kubeconfig = MergedKubeconfig::read(&paths)?;
        if let Some(name) = context.filter(|name| !name.is_empty()).or(kubeconfig.current_context())
        {
            return Self::of_context(&kubeconfig, name);
        }
        let service = (env::var("KUBERNETES_SERVICE_HOST"), env::var("KUBERNETES_SERVICE_PORT"));
        match (file, service) {
            (None, (Ok(host), Ok(port))) => {
                Self::in_cluster(&host, &port, Path::new(SERVICE_ACCOUNT))
            }
            _ if paths.is_empty() => {
                Err("no cluster is configured; set KUBECONFIG or pass --kubeconfig".to_owned())
            }
            _ => Err("no cluster is configured: the kubeconfig has no current-context; \
                      set one or pass --context"
                .to_owned()),
        }
    }

    /// The current context of a kubeconfig that is in no file, or else its first.
    pub(crate) fn of_document(document: Value) -> Result<Self, String> {
        let first = document["contexts"][0]["name"].as_str().unwrap_or_default().to_owned();
        let kubeconfig = MergedKubeconfig::of(document);
        Self::of_context(&kubeconfig, kubeconfig.current_context().unwrap_or(&first))
    }

    fn of_context(kubeconfig: &MergedKubeconfig, name: &str) -> Result<Self, String> {
        let context = kubeconfig.context(name)?;
        let (cluster, user) =
            (kubeconfig.cluster(&context.cluster)?, kubeconfig.user(&context.user)?);
        Self::new(cluster, user, context.namespace)
    }

    fn in_cluster(host: &str, port: &str, account: &Path) -> Result<Self, String> {
        let server = match host.parse::<Ipv6Addr>() {
            Ok(_) => format!("https://[{host}]:{port}"),
            Err(_) => format!("https://{host}:{port}"),
        };
        let namespace = fs::read_to_string(account.join("namespace")).map_err(|error| {
            format!(
                "no cluster is configured, and this pod's ServiceAccount cannot be read: {error}; \
                 mount its token, set KUBECONFIG or pass --kubeconfig"
            )
        })?;
        let certificate_authority = Some(account.join("ca.crt"));
        Self::new(
            ClusterEntry { server, certificate_authority, ..ClusterEntry::default() },
            UserEntry { token_file: Some(account.join("token")), ..UserEntry::default() },
            Some(namespace.trim().to_owned()),
        )
    }

    fn new(
        cluster: ClusterEntry,
        user: UserEntry,
        namespace: Option<String>,
    ) -> Result<Self, String> {
        let scheme = if cluster.server.contains("://") { "" } else { "https://" };
        let server = match Url::parse(&format!("{scheme}{}", cluster.server)) {
            Ok(url) if ["https", "http"].contains(&url.scheme()) => url,
            _ => return Err("the cluster's `server` is not an https:// or http:// URL".to_owned()),
        };
        let namespace = namespace.unwrap_or_else(|| "default".to_owned());
        Ok(Self { server, namespace, cluster, user, refuses: |_| false, is_from_secret: false })
    }

    /// The URL of an API path. The server may have a path of its own, as under Rancher.
    pub(crate) fn url_of(&self, path: &str) -> String {
        let origin = self.server.origin().ascii_serialization();
        format!("{origin}{}{path}", self.server.path().trim_end_matches('/'))
    }
}

/// A file that does not exist is passed over.
fn default_paths() -> Vec<PathBuf> {
    let mut paths: Vec<_> = match env::var_os("KUBECONFIG") {
        Some(list) if !list.is_empty() => env::split_paths(&list).collect(),
        _ => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    paths.retain(|path| path.exists());
    paths
}
