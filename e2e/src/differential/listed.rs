//! The objects and list items that `docs/helm.md` lets differ. `compare` has the fields that may.

use std::collections::BTreeSet;

use serde_json::Value;

use super::control_plane::AuditedWrite;
use super::hooks::HookNames;
use super::stage::{Objects, Stage};

/// What prune and uninstall keep, and Helm's do not.
const KEPT: [&str; 4] =
    ["customresourcedefinitions", "namespaces", "persistentvolumeclaims", "persistentvolumes"];

/// The keys of those objects, after the stages so far.
#[derive(Default)]
pub(super) struct ListedDifferences {
    /// Deleted by Helm, and kept by Stanchion.
    kept: BTreeSet<String>,
    /// CRDs that a rollback left as the failed version has them.
    newer: BTreeSet<String>,
}

impl ListedDifferences {
    pub fn note(&mut self, stage: Stage, helm_writes: &[AuditedWrite]) {
        for AuditedWrite { key, request, .. } in helm_writes {
            self.kept.remove(key);
            self.newer.remove(key);
            if request.verb == "delete" && KEPT.contains(&&*request.resource) {
                self.kept.insert(key.clone());
            }
            if stage == Stage::FailedUpgrade && request.resource == "customresourcedefinitions" {
                self.newer.insert(key.clone());
            }
        }
    }

    /// Takes them out of both sides' objects.
    pub fn remove(&self, stage: Stage, hooks: &HookNames, helms: &mut Objects, ours: &mut Objects) {
        ours.retain(|key, _| !self.kept.contains(key) || helms.contains_key(key));
        for key in &self.newer {
            if helms.contains_key(key) && ours.remove(key).is_some() {
                helms.remove(key);
            }
        }
        if stage == Stage::Uninstall {
            helms.retain(|key, _| !hooks.has(key) || ours.contains_key(key));
        }
        for object in helms.values_mut().chain(ours.values_mut()) {
            object.pointer_mut("/spec/template/spec").into_iter().for_each(keep_last_of_repeats);
            // The API server gives a Job with no labels those of its pods.
            let labels = &object["metadata"]["labels"];
            if object["kind"] == "Job"
                && *labels == object["spec"]["template"]["metadata"]["labels"]
            {
                object["metadata"]["labels"].take();
            }
        }
    }
}

/// Only a client-side Helm leaves a list with the same key twice.
fn keep_last_of_repeats(fields: &mut Value) {
    for (name, value) in fields.as_object_mut().into_iter().flatten() {
        let Value::Array(list) = value else { continue };
        let keys: &[&str] = match name.as_str() {
            "env" | "imagePullSecrets" => &["name"],
            "ports" => &["containerPort", "protocol"],
            "hostAliases" => &["ip"],
            _ => {
                list.iter_mut().for_each(keep_last_of_repeats);
                continue;
            }
        };
        let mut seen = BTreeSet::new();
        list.reverse();
        list.retain(|item| {
            seen.insert(Vec::from_iter(keys.iter().map(|key| item[key].to_string())))
        });
        list.reverse();
    }
}
