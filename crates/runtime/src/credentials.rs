//! How a spoke is connected to.

use futures::future::BoxFuture;
use stanchion_cluster::Cluster;
use stanchion_model::Digest;

/// The means to connect to a spoke.
pub trait Credentials: Send + Sync {
    /// Credentials with the same identity share one connection, so they must grant the same rights
    /// on the same cluster.
    fn identity(&self) -> Digest;

    /// The error says why the credentials are refused, and quotes nothing secret.
    fn connect<'a>(&'a self, hub: &'a Cluster) -> BoxFuture<'a, Result<Cluster, String>>;
}

/// The bytes of a kubeconfig file.
pub struct Kubeconfig<'a>(pub &'a [u8]);

impl Credentials for Kubeconfig<'_> {
    fn identity(&self) -> Digest {
        Digest::of(self.0)
    }

    fn connect<'a>(&'a self, hub: &'a Cluster) -> BoxFuture<'a, Result<Cluster, String>> {
        Box::pin(Cluster::from_kubeconfig(self.0, hub))
    }
}
