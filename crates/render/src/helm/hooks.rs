//! Separates a chart's hooks from its other objects.

use stanchion_api::snapshot::{Hook, HookEvent, Render};
use stanchion_model::{Manifest, Object};

use crate::output::{HOOK, RenderOutput};

/// Helm installs these kinds in this order, and then all others by the name of their kind.
const KIND_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange \
    PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass \
    PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleList \
    ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service \
    DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet \
    Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration";

pub fn separate_hooks(mut output: RenderOutput) -> Render {
    let (mut render, mut hooks) = (Render { is_chart: true, ..Render::default() }, Vec::new());
    for manifest in output.take() {
        let id = manifest.id();
        if output.from_chart_crds.contains(id) && id.kind.is_crd() {
            render.chart_crds.push(id.name.clone());
        }
        if !is_hook(&output, &manifest) {
            render.objects.push(manifest);
            continue;
        }
        let object = manifest.unpack();
        let events = events(&object);
        if !events.is_empty() || is_for_rollback(&object) {
            hooks.push((order(&object), hook(manifest, &object, events)));
        }
    }
    hooks.sort_by(|(a, _), (b, _)| a.cmp(b));
    let hooks = hooks.into_iter().map(|(_, hook)| hook).collect();
    Render { hooks, warnings: output.warnings, ..render }
}

/// Helm ignores the annotation in `crds/`, and on the items of a `List`.
pub(super) fn is_hook(output: &RenderOutput, manifest: &Manifest) -> bool {
    manifest.as_json().contains(HOOK)
        && !output.from_chart_crds.contains(manifest.id())
        && !output.false_hooks.contains(manifest.id())
        && manifest.unpack().annotation(HOOK).is_some()
}

/// To Helm, an annotation that is null is one empty word.
fn words(object: &Object, annotation: &str) -> Vec<String> {
    let value = object["metadata"]["annotations"].get(annotation);
    let list = value.into_iter().flat_map(|list| list.as_str().unwrap_or_default().split(','));
    list.map(|word| word.trim().to_lowercase()).collect()
}

/// [`HookEvent`] is stored and has no rollback events, so a rollback reads the annotation instead.
fn is_for_rollback(object: &Object) -> bool {
    words(object, HOOK).iter().any(|word| word == "pre-rollback" || word == "post-rollback")
}

/// The events of installs, upgrades and uninstalls at which the hook runs.
fn events(object: &Object) -> Vec<HookEvent> {
    let mut events = Vec::new();
    for word in words(object, HOOK) {
        let event = match word.as_str() {
            "pre-install" => HookEvent::PreInstall,
            "post-install" => HookEvent::PostInstall,
            "pre-upgrade" => HookEvent::PreUpgrade,
            "post-upgrade" => HookEvent::PostUpgrade,
            "pre-delete" => HookEvent::PreDelete,
            "post-delete" => HookEvent::PostDelete,
            _ => continue,
        };
        if !events.contains(&event) {
            events.push(event);
        }
    }
    events
}

fn hook(manifest: Manifest, object: &Object, events: Vec<HookEvent>) -> Hook {
    let policies = words(object, "helm.sh/hook-delete-policy");
    let has = |policy: &str| policies.iter().any(|named| named == policy);
    Hook {
        manifest,
        events,
        delete_before: policies.is_empty() || has("before-hook-creation"),
        delete_on_success: has("hook-succeeded"),
        delete_on_failure: has("hook-failed"),
    }
}

/// Helm sorts by kind, and then stably by weight and name: the kind only breaks ties.
fn order(object: &Object) -> (i64, String, usize, String) {
    let weight = object.annotation("helm.sh/hook-weight").and_then(|weight| weight.parse().ok());
    let rank = KIND_ORDER.split(' ').position(|kind| kind == object.kind());
    (weight.unwrap_or(0), object.name().into(), rank.unwrap_or(usize::MAX), object.kind().into())
}
