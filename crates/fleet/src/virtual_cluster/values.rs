//! The chart values of a VirtualCluster.

use serde_json::{Value, json};
use stanchion_api::{Fault, Json};
use stanchion_model::values::merge;

use super::VirtualClusterView;

/// The user's values, over the switch that placement needs and under the placement itself.
pub(super) fn of(me: VirtualClusterView) -> Result<Value, Fault> {
    let selector = me.node_selector()?;
    let mut all = json!({});
    // Otherwise vcluster makes up nodes, which lack the labels.
    if !selector.is_empty() || me.has_selective_descendant() {
        all = json!({"sync": {"fromHost": {"nodes": {"enabled": true}}}});
    }
    if let Some(Json(given)) = &me.spec.values {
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
