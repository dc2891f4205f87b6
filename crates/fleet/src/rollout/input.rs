//! What the operator reads for one InstallationSet.

use stanchion_api::InstallationSetSpec;
use stanchion_model::Object;

use crate::installation;

pub struct RolloutInput<'a> {
    pub set: &'a Object,
    pub spec: &'a InstallationSetSpec,
    pub secrets: &'a [ClusterSecret],
    /// The Installations that carry the set's label.
    pub members: &'a [Object],
    /// The Installations that [`awaited_installations`](super::awaited_installations) names. They
    /// affect only the set's status.
    pub dependencies: &'a [Object],
}

impl RolloutInput<'_> {
    pub(super) fn is_suspended(&self) -> bool {
        installation::is_suspended(&self.spec.template)
    }
}

/// A Secret that `clusterSelector` matches.
pub struct ClusterSecret {
    /// Only the Secret's name and labels.
    pub secret: Object,
    /// Cluster API puts a cluster's labels on its certificates and bootstrap data too. Such a
    /// Secret is no cluster.
    pub holds_kubeconfig: bool,
}
