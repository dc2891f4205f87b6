//! `stanchion kubeconfig`

use anyhow::{Context, bail};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use stanchion_api::API_VERSION;
use stanchion_fleet::virtual_cluster::secret_name;
use stanchion_model::ObjectId;

use crate::{
    globals::{Connection, Globals},
    output,
};

/// Print a virtual cluster's kubeconfig, credentials included
#[derive(clap::Args)]
pub struct Args {
    /// The VirtualCluster's name
    name: String,
}

pub async fn run(Args { name }: Args, globals: &Globals) -> anyhow::Result<()> {
    let Connection { cluster, namespace, .. } = globals.connect().await?;
    let id = ObjectId::new("v1", "Secret", Some(&namespace), &secret_name(&name));
    let Some(secret) = cluster.get("v1", &id).await? else {
        let owner = ObjectId::new(API_VERSION, "VirtualCluster", Some(&namespace), &name);
        match cluster.get(API_VERSION, &owner).await? {
            Some(_) => bail!("{name} has no kubeconfig yet; `status {name}` says why"),
            None => bail!("there is no VirtualCluster {name} in the namespace {namespace}"),
        }
    };
    let content = secret.text("/data/value").and_then(|text| BASE64_STANDARD.decode(text).ok());
    output::verbatim(content.with_context(|| format!("{id} has no key `value`"))?)
}
