//! The chart values of a VirtualCluster.

use serde_json::{Value, json};
use stanchion_api::{Fault, Json};
use stanchion_model::values::merge;

use super::tree::VirtualClusterView;

/// Three layers, of which the later wins: node sync if a `nodeSelector` needs it, the user's
/// values, and the `nodeSelector` itself.
pub(super) fn of(cluster: VirtualClusterView) -> Result<Value, Fault> {
    let selector = cluster.node_selector()?;
    let mut all = json!({});
    // Without node sync vcluster shows fake nodes, which lack the real nodes' labels.
    if !selector.is_empty() || cluster.has_descendant_with_node_selector() {
        all = json!({"sync": {"fromHost": {"nodes": {"enabled": true}}}});
    }
    if let Some(Json(given)) = &cluster.spec.values {
        merge(&mut all, given.clone());
    }
    if !selector.is_empty() {
        let pods = json!({"scheduling": {"nodeSelector": selector}});
        let store = json!({"etcd": {"deploy": {"statefulSet": pods}}});
        let placement = json!({
            "controlPlane": {"statefulSet": pods, "backingStore": store},
            "sync": {"fromHost": {"nodes": {"selector": {"labels": selector}}}},
        });
        merge(&mut all, placement);
    }
    Ok(all)
}
