//! Would an object be admitted once its live self is gone? The answer comes before any deletion.
//!
//! A dry-run create meets the live object wherever that holds something: a node port, a share of a
//! quota, the place of the default PriorityClass. Deleting it frees those.

use serde_json::Value;
use stanchion_api::RefusalStage;
use stanchion_model::Object;

use crate::{
    Error, Rejection, ResourceManager, quota,
    rejection::{Irreplaceable, node_ports},
};

/// Whether the refusal of an update may be for what it changes, and not for what the object is.
/// What cannot be read as its kind could not be applied anew either.
pub(crate) fn may_be_immutable(error: &Error) -> bool {
    match error.refusal_stage() {
        Some(RefusalStage::Validation) => error.code() == Some(422),
        Some(RefusalStage::Policy) => true,
        Some(RefusalStage::AdmissionPlugin) | None => false,
    }
}

impl ResourceManager<'_> {
    pub(crate) async fn try_replacement(
        &self,
        desired: &Object,
        live: &Object,
    ) -> Result<(), Rejection> {
        let probe = without_what_is_held(desired, live);
        match self.cluster.try_create_anew(&probe).await {
            Ok(()) => {}
            // Quota is the last stage of admission, so all the others have admitted the object.
            Err(error) if error.exceeds_quota() && self.fits_quotas(desired, live).await? => {}
            Err(error) => return Err(self.diagnose(error, &probe).await),
        }
        Ok(self.check_cluster_ips(desired, live).await?)
    }

    /// Diagnoses the refused update of an object that may not be replaced, and says so if a
    /// replacement would have been admitted.
    pub(crate) async fn diagnose_irreplaceable(
        &self,
        error: Error,
        desired: &Object,
        live: &Object,
    ) -> Rejection {
        let mut rejection = self.diagnose(error, desired).await;
        if self.try_replacement(desired, live).await.is_ok() {
            rejection.irreplaceable = Irreplaceable::of(live);
        }
        rejection
    }

    async fn fits_quotas(&self, desired: &Object, live: &Object) -> Result<bool, Error> {
        let resource = self.cluster.resource(desired.api_version(), desired.kind()).await?;
        let quotas = self.cluster.list_all("v1", "ResourceQuota", live.namespace(), None).await;
        let quotas = match quotas {
            Err(error) if error.is_unauthorized_by_rbac() => None,
            listed => Some(listed?),
        };
        Ok(quota::replacement_fits(desired, live, &resource.plural, quotas.as_deref()))
    }

    /// A dry run does not look whether a Service's address is free.
    async fn check_cluster_ips(&self, desired: &Object, live: &Object) -> Result<(), Error> {
        let mut wanted = cluster_ips(desired);
        wanted.retain(|ip| !cluster_ips(live).contains(ip));
        if wanted.is_empty() {
            return Ok(());
        }
        for service in self.cluster.list_all("v1", "Service", None, None).await? {
            if let Some(ip) = cluster_ips(&service).iter().find(|ip| wanted.contains(ip)) {
                let message = format!("spec.clusterIP: {ip} is taken by {}", service.id());
                return Err(Error::refused(422, message));
            }
        }
        Ok(())
    }
}

fn cluster_ips(object: &Object) -> Vec<&str> {
    if object.id().kind.pair() != ("", "Service") {
        return Vec::new();
    }
    let all = object.list("/spec/clusterIPs").iter().chain([&object["spec"]["clusterIP"]]);
    all.filter_map(Value::as_str).filter(|ip| !matches!(*ip, "" | "None")).collect()
}

fn without_what_is_held(desired: &Object, live: &Object) -> Object {
    let mut probe = desired.clone();
    match desired.id().kind.pair() {
        ("", "Service") if may_have_its_ports(desired) => {
            node_ports::remove(&mut probe, &node_ports::of(live));
        }
        ("scheduling.k8s.io", "PriorityClass") if live["globalDefault"] == true => {
            probe.remove("/globalDefault");
        }
        _ => {}
    }
    probe
}

/// Whether a Service's type allows the node ports that it names. If not, the dry run must see them.
fn may_have_its_ports(service: &Object) -> bool {
    let spec = &service["spec"];
    let is_balanced = spec["type"] == "LoadBalancer";
    let has_health_check = spec["healthCheckNodePort"].as_u64().is_some_and(|port| port != 0);
    if has_health_check {
        return is_balanced && spec["externalTrafficPolicy"] == "Local";
    }
    is_balanced || spec["type"] == "NodePort"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_node_port_is_left_out_of_the_dry_run_only_where_it_would_be_valid() {
        let service = |kind: &str, health_check: u16| {
            let ports = json!([{"port": 80, "nodePort": 30080}]);
            let spec = json!({"type": kind, "ports": ports, "healthCheckNodePort": health_check});
            Object::new("v1", "Service", json!({"name": "a"})).with("spec", spec)
        };
        let live = service("LoadBalancer", 30081);
        let is_whole = |desired: Object| without_what_is_held(&desired, &live) == desired;
        assert!(!is_whole(service("NodePort", 0)));
        assert!(is_whole(service("ClusterIP", 0)));
        assert!(is_whole(service("NodePort", 30081)));
    }
}
