//! The flags that say which cluster and namespace a command is about, as kubectl has them.

use std::path::PathBuf;

use stanchion_cluster::{Cluster, Config, ProxyVariables};

pub const OPERATOR_NAMESPACE: &str = "stanchion-system";

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Globals {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The namespace that the operator runs in
    #[arg(long, global = true, value_name = "NAMESPACE", default_value = OPERATOR_NAMESPACE)]
    pub operator_namespace: String,
}

/// A cluster, and the namespace that `-n` or the kubeconfig selects.
pub struct ClusterContext {
    pub cluster: Cluster,
    pub namespace: String,
}

impl Globals {
    pub async fn connect(&self) -> anyhow::Result<ClusterContext> {
        let cluster = self.cluster(ProxyVariables::of_process()).await?;
        Ok(ClusterContext {
            namespace: self.namespace.as_deref().unwrap_or(cluster.default_namespace()).to_owned(),
            cluster,
        })
    }

    /// The flags that make a suggested command reach the same cluster, each after a space.
    pub fn cluster_flags(&self) -> String {
        let mut flags = String::new();
        if let Some(path) = &self.kubeconfig {
            flags += &format!(" --kubeconfig {}", shell_quote(&path.to_string_lossy()));
        }
        if let Some(context) = &self.context {
            flags += &format!(" --context {}", shell_quote(context));
        }
        flags
    }

    /// The namespace of the files' objects that name none, when no cluster is asked.
    pub fn offline_namespace(&self) -> &str {
        self.namespace.as_ref().unwrap_or(&self.operator_namespace)
    }

    pub async fn cluster(&self, proxies: ProxyVariables) -> anyhow::Result<Cluster> {
        let config = Config::load(self.kubeconfig.as_deref(), self.context.as_deref());
        Cluster::connect(config.map_err(anyhow::Error::msg)?, proxies)
            .await
            .map_err(anyhow::Error::msg)
    }
}

fn shell_quote(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
