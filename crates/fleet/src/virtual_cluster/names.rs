//! The names and the label by which the parts of a VirtualCluster are found.

use stanchion_api::{ClusterTarget, KubeconfigReference};

/// The label on each part. Its value is the name of the VirtualCluster.
pub const LABEL: &str = "stanchion.dev/virtual-cluster";

/// Which of a VirtualCluster's two Installations is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InstallationRole {
    ControlPlane,
    Components,
}

impl InstallationRole {
    pub fn name(self, cluster: &str) -> String {
        match self {
            Self::ControlPlane => format!("{cluster}-control-plane"),
            Self::Components => format!("{cluster}-components"),
        }
    }
}

pub fn secret_name(cluster: &str) -> String {
    format!("{cluster}-kubeconfig")
}

/// The `target` of an Installation that installs into this virtual cluster.
pub(super) fn target_inside(cluster: &str) -> ClusterTarget {
    let kubeconfig_secret_ref = KubeconfigReference { name: secret_name(cluster), key: None };
    ClusterTarget { kubeconfig_secret_ref }
}
