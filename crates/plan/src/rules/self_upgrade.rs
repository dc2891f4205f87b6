//! May the operator apply a hop to itself? Not if that could leave no operator to roll it back.
//!
//! The old pod does the rolling back, so it must outlive the apply, and keep its rights and its API.
//!
//! One process begins such a hop and another ends it. So nothing that depends on which of the two
//! runs, such as its version, may go into a fingerprint: the second process would not recognise the
//! first one's failure, and would try again.

use serde_json::Value;
use stanchion_api::{API_VERSION, Action, Fault, OPERATOR_NAME, Reason, snapshot::Snapshot};
use stanchion_model::{Object, ObjectId, Selector, crd};

use super::migrations;
use crate::view::{ComponentView, NextHop};

const ROLE: &str = "cluster-admin";

pub(crate) fn check_lockout(
    component: &ComponentView,
    next: &NextHop,
    snapshot: &Snapshot,
) -> Result<(), Fault> {
    if !component.policy.is_operator {
        return Ok(());
    }
    let refuse = |why: String| {
        let message = format!("{} could leave no operator running, as {why}", next.version);
        Err(Reason::PreflightFailed.terminal(message))
    };
    let home = &component.owner.namespace;
    if let Some(flaw) = flaw(home, snapshot) {
        return refuse(format!("{flaw}; use a release's install.yaml, and check the patches"));
    }
    let namespace = &component.placement(next.desired).namespace;
    for migration in migrations::due(component, next) {
        let mut steps = migration.steps.iter();
        if let Some(id) = steps.find_map(|step| removed_by(step, namespace, home, snapshot)) {
            let name = &migration.name;
            return refuse(format!("the migration {name} takes {id} away; remove that step"));
        }
    }
    Ok(())
}

/// Whether the operator runs on an object. No consent allows recreating one: after the deletion, no
/// operator would be left to create it again.
pub(crate) fn is_essential(component: &ComponentView, id: &ObjectId) -> bool {
    component.policy.is_operator && essential_objects(&component.owner.namespace).contains(id)
}

/// Whether an object is the operator's Deployment, and the spec requests something else than was
/// last applied. A person may have just restored the Deployment by hand, and correcting that drift
/// would end the very process that is to carry out the rest.
pub(crate) fn may_be_rescued_by_hand(component: &ComponentView, id: &ObjectId) -> bool {
    component.policy.is_operator
        && !component.is_in_sync()
        && component.active_failure().is_none()
        && *id == deployment(&component.owner.namespace)
}

fn deployment(home: &str) -> ObjectId {
    ObjectId::new("apps/v1", "Deployment", Some(home), OPERATOR_NAME)
}

/// The operator's Deployment, its ServiceAccount and the binding that gives it its rights.
fn essential_objects(home: &str) -> [ObjectId; 3] {
    [
        deployment(home),
        ObjectId::new("v1", "ServiceAccount", Some(home), OPERATOR_NAME),
        ObjectId::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", None, OPERATOR_NAME),
    ]
}

/// Stanchion's CRDs in a render. One that is dropped is not pruned, and so does no harm.
fn definitions(snapshot: &Snapshot) -> impl Iterator<Item = &ObjectId> {
    let ids = snapshot.objects().iter().map(|manifest| manifest.id());
    ids.filter(|id| id.kind.is_crd() && crd::group_of(&id.name) == Some(api().0))
}

/// The group and the version that this operator asks for.
fn api() -> (&'static str, &'static str) {
    API_VERSION.split_once('/').unwrap_or_default()
}

fn flaw(home: &str, snapshot: &Snapshot) -> Option<String> {
    let check = |id: &ObjectId, flaw: &dyn Fn(&Object) -> Option<&'static str>| {
        let why = snapshot.get(id).map_or(Some("is not in it"), |it| flaw(&it.unpack()))?;
        Some(format!("{id} {why}"))
    };
    let unserved = |definition: &Object| {
        let is_served = crd::served_versions(definition).contains(&api().1);
        (!is_served).then_some("stops serving the version that the running operator reads")
    };
    let [deployment, account, binding] = essential_objects(home);
    check(&deployment, &flaw_of_deployment)
        .or_else(|| check(&account, &|_| None))
        .or_else(|| check(&binding, &|binding| flaw_of_binding(binding, home)))
        .or_else(|| definitions(snapshot).find_map(|id| check(id, &unserved)))
}

fn flaw_of_deployment(deployment: &Object) -> Option<&'static str> {
    let spec = &deployment["spec"];
    let unavailable = &spec["strategy"]["rollingUpdate"]["maxUnavailable"];
    let containers = deployment.list("/spec/template/spec/containers");
    let operator = containers.iter().find(|each| each["name"] == "operator").or(containers.first());
    if spec["replicas"] == 0 {
        Some("has no replicas")
    } else if spec["strategy"]["type"] == "Recreate" {
        Some("stops the old pod before the new one is ready")
    } else if unavailable != 0 && unavailable != "0%" {
        // The default is 25%.
        Some("has a maxUnavailable above 0")
    } else if operator.is_none_or(|operator| operator["readinessProbe"].is_null()) {
        Some("has no readiness probe")
    } else if spec["template"]["spec"]["serviceAccountName"] != OPERATOR_NAME {
        Some("does not run as the ServiceAccount stanchion")
    } else {
        None
    }
}

fn flaw_of_binding(binding: &Object, home: &str) -> Option<&'static str> {
    let is_operator = |subject: &Value| {
        subject["kind"] == "ServiceAccount"
            && subject["name"] == OPERATOR_NAME
            && subject["namespace"] == home
    };
    let binds =
        binding["roleRef"]["name"] == ROLE && binding.list("/subjects").iter().any(is_operator);
    (!binds).then_some("does not bind the operator's ServiceAccount to cluster-admin")
}

/// What the operator needs and a step would delete or scale to nothing. `namespace` is the step's
/// default one. What a Job or a patch does cannot be known.
fn removed_by(step: &Action, namespace: &str, home: &str, snapshot: &Snapshot) -> Option<ObjectId> {
    let target = match step {
        Action::Delete(delete) => &delete.target,
        Action::Scale(scale) if scale.replicas == 0 => &scale.target,
        _ => return None,
    };
    let selector = target.label_selector.as_ref().and_then(|text| text.parse::<Selector>().ok());
    let is_selected = |id: &ObjectId| {
        let rendered = selector.as_ref().zip(snapshot.get(id));
        rendered.is_none_or(|(selector, manifest)| selector.matches(&manifest.unpack()))
    };
    let others = definitions(snapshot).cloned().chain([ObjectId::of_namespace(home)]);
    let mut needed = essential_objects(home).into_iter().chain(others);
    needed.find(|id| target.may_match(id, namespace) && is_selected(id))
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use serde_json::json;
    use stanchion_model::{Manifest, yaml};

    use super::*;

    const HOME: &str = "stanchion-system";

    /// install.yaml, with what `change` gives in place of each object.
    fn release(change: impl Fn(Object) -> Option<Object>) -> Snapshot {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../install.yaml");
        let text = fs::read_to_string(file).unwrap();
        let all = text.split("\n---\n").map(|text| yaml::from_str(text).unwrap());
        let objects = all.filter_map(|json| change(json.try_into().unwrap()));
        let mut snapshot = Snapshot::default();
        snapshot.render.objects = objects.map(|object| Manifest::from(&object)).collect();
        snapshot.render.objects.sort_by(|a, b| a.id().cmp(b.id()));
        snapshot
    }

    #[test]
    fn a_release_may_drop_anything_but_what_the_operator_runs_on() {
        let without = |kind| flaw(HOME, &release(|it| Some(it).filter(|it| it.kind() != kind)));
        for kind in ["Deployment", "ServiceAccount", "ClusterRoleBinding"] {
            let why = without(kind).unwrap();
            assert!(why.contains(kind) && why.ends_with("is not in it"), "{why}");
        }
        for kind in ["none", "ClusterRole", "Namespace", "CustomResourceDefinition"] {
            assert_eq!(without(kind), None);
        }
    }

    #[test]
    fn a_release_that_would_stop_the_old_pod_or_take_its_rights_or_its_api_is_refused() {
        let (pod, binding) = ("/spec/template/spec", "ClusterRoleBinding");
        let containers = format!("{pod}/containers");
        for (kind, pointer, value, words) in [
            ("Deployment", "/spec", json!({"replicas": 0}), "no replicas"),
            ("Deployment", "/spec/strategy", json!({"type": "Recreate"}), "stops the old pod"),
            ("Deployment", "/spec/strategy/rollingUpdate", json!({"maxSurge": 0}), "above 0"),
            ("Deployment", "/spec/strategy/rollingUpdate/maxUnavailable", json!(1), "above 0"),
            ("Deployment", &containers, json!([{"name": "operator"}]), "no readiness probe"),
            ("Deployment", &containers, json!([{"name": "renamed"}]), "no readiness probe"),
            ("Deployment", &format!("{pod}/serviceAccountName"), json!("other"), "does not run as"),
            (binding, "/roleRef/name", json!("view"), "does not bind"),
            (binding, "/subjects/0/name", json!("other"), "does not bind"),
            (binding, "/subjects/0/namespace", json!("other"), "does not bind"),
            ("CustomResourceDefinition", "/spec/versions/0/served", json!(false), "stops serving"),
            ("CustomResourceDefinition", "/spec/versions/0/name", json!("v1"), "stops serving"),
        ] {
            let changed = release(|mut object| {
                if object.kind() == kind {
                    *object.json_mut().pointer_mut(pointer).unwrap() = value.clone();
                }
                Some(object)
            });
            let why = flaw(HOME, &changed).unwrap_or_default();
            assert!(why.contains(words), "{pointer} = {value}: {why:?}");
        }
    }

    #[test]
    fn a_migration_may_not_delete_or_scale_away_what_the_operator_runs_on() {
        let snapshot = release(Some);
        let hit = |step: Value| {
            let removed_by =
                removed_by(&serde_json::from_value(step).unwrap(), HOME, HOME, &snapshot);
            removed_by.is_some()
        };
        let deployments = json!({"apiVersion": "apps/v1", "kind": "Deployment"});
        assert!(hit(json!({"scale": {"target": deployments, "replicas": 0}})));
        assert!(!hit(json!({"scale": {"target": deployments, "replicas": 2}})));
        assert!(!hit(json!({"backup": {"target": deployments}})));

        let deletes = |api_version: &str, kind: &str, field: &str, value: &str| {
            let target = json!({"apiVersion": api_version, "kind": kind, field: value});
            hit(json!({"delete": {"target": target}}))
        };
        assert!(deletes("v1", "Namespace", "name", HOME));
        assert!(deletes("v1", "ServiceAccount", "namespace", "*"));
        assert!(!deletes("v1", "ServiceAccount", "namespace", "other"));
        assert!(deletes("v1", "ServiceAccount", "labelSelector", "app.kubernetes.io/name"));
        assert!(!deletes("v1", "ServiceAccount", "labelSelector", "obsolete"));
        let (extensions, kind) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        assert!(deletes(extensions, kind, "name", "bundles.stanchion.dev"));
        assert!(!deletes(extensions, kind, "name", "retired.stanchion.dev"));
    }
}
