//! What the denial of a webhook or a ValidatingAdmissionPolicy may rest on.

use serde_json::Value;
use stanchion_model::{GroupKind, Object, ObjectId};

use crate::{Error, ResourceManager};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

impl ResourceManager<'_> {
    pub(super) async fn policy_obstacles(&self, error: &Error, object: &Object) -> Vec<ObjectId> {
        let mut ids = Vec::new();
        // The JSON of all that says when the webhook or the policy applies.
        let mut settings = String::new();
        if let Some((name, said)) = error.denying_webhook() {
            for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
                for configuration in self.visible(ADMISSION, kind, None).await {
                    let mut webhooks = configuration.list("/webhooks").iter();
                    let Some(webhook) = webhooks.find(|it| it["name"] == name) else { continue };
                    settings += &webhook["namespaceSelector"].to_string();
                    ids.push(configuration.id());
                }
            }
            ids.extend(self.needed_by(object, said).await);
            ids.extend(self.host_holders(object).await);
        } else if let Some(cause) = error.policy_cause() {
            for binding in self.quoted_bindings(cause).await {
                let name = binding.text("/spec/policyName").unwrap_or_default();
                let id = ObjectId::new(ADMISSION, "ValidatingAdmissionPolicy", None, name);
                let Ok(Some(policy)) = self.cluster.find(&id).await else { continue };
                settings += &format!("{}{}", policy["spec"], binding["spec"]);
                ids.extend(self.params(&policy, &binding, object));
                ids.extend([id, binding.id()]);
            }
        }
        ids.extend(self.namespace_if_relabeled(object, |key| settings.contains(key)).await);
        ids
    }

    /// A cause quotes its policy's name, and its binding's unless the policy itself is broken.
    async fn quoted_bindings(&self, cause: &str) -> Vec<Object> {
        let is_quoted = |name: &str| cause.contains(&format!("'{name}'"));
        let mut bindings = self.visible(ADMISSION, "ValidatingAdmissionPolicyBinding", None).await;
        bindings.retain(|binding| binding.text("/spec/policyName").is_some_and(is_quoted));
        if bindings.iter().any(|binding| is_quoted(binding.name())) {
            bindings.retain(|binding| is_quoted(binding.name()));
        }
        bindings
    }

    fn params(&self, policy: &Object, binding: &Object, object: &Object) -> Vec<ObjectId> {
        let text = |pointer| policy.text(pointer).unwrap_or_default();
        let kind = GroupKind::new(text("/spec/paramKind/apiVersion"), text("/spec/paramKind/kind"));
        let namespace = binding.text("/spec/paramRef/namespace").or(object.namespace());
        // Whether the kind is namespaced is not known here, and only one of the two can exist.
        let namespaces = [namespace.map(str::to_owned), None];
        let Some(name) = binding.text("/spec/paramRef/name") else {
            let may_be_selected = |id: &&ObjectId| {
                id.kind == kind && namespaces.contains(&id.namespace) && **id != object.id()
            };
            return self.rendered_ids().filter(may_be_selected).cloned().collect();
        };
        let id = |namespace| ObjectId { kind: kind.clone(), namespace, name: name.to_owned() };
        namespaces.map(id).into()
    }

    /// The rendered objects that a webhook may want to see first: those that it names, and those that
    /// a custom resource names and that do not exist yet.
    async fn needed_by(&self, object: &Object, said: &str) -> Vec<ObjectId> {
        let own = object.id();
        let others = self.rendered_ids().filter(|id| **id != own && !id.kind.is_namespace());
        let mut ids = Vec::new();
        for id in Vec::from_iter(others) {
            let is_referred_to = own.kind.is_custom() && has_text(&object["spec"], &id.name);
            if names(said, id, &own) || (is_referred_to && self.is_absent(id).await) {
                ids.push(id.clone());
            }
        }
        ids
    }

    /// The Ingresses that hold a host which `ingress` asks for, if it is admitted with other hosts.
    async fn host_holders(&self, ingress: &Object) -> Vec<ObjectId> {
        if ingress.id().kind.pair() != ("networking.k8s.io", "Ingress") {
            return Vec::new();
        }
        let wanted = hosts(ingress);
        let mut holders = self.others_like(ingress).await;
        holders.retain(|other| hosts(other).iter().any(|host| wanted.contains(host)));
        if holders.is_empty() {
            return Vec::new();
        }
        let mut moved = ingress.clone();
        for rule in moved.json_mut()["spec"]["rules"].as_array_mut().into_iter().flatten() {
            let host = rule["host"].as_str().unwrap_or("invalid").trim_start_matches("*.");
            rule["host"] = format!("stanchion-dry-run.{host}").into();
        }
        if self.cluster.try_create_anew(&moved).await.is_err() {
            return Vec::new();
        }
        self.deciding_holders(holders)
    }
}

fn hosts(ingress: &Object) -> Vec<&Value> {
    ingress.list("/spec/rules").iter().map(|rule| &rule["host"]).collect()
}

/// Whether a denial of `denied` names `id`. A chart gives one name to many objects, and to containers
/// too, so there the kind must be named as well.
fn names(said: &str, id: &ObjectId, denied: &ObjectId) -> bool {
    let words = || {
        let words = said.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '.'));
        words.map(|word| word.trim_end_matches('.'))
    };
    if !words().any(|word| word == id.name) {
        return false;
    }
    let runs_pods = matches!(denied.kind.pair(), ("apps" | "batch", _) | ("", "Pod"));
    let is_ambiguous =
        runs_pods || id.name == denied.name || denied.namespace.as_ref() == Some(&id.name);
    let kind = id.kind.kind.to_lowercase();
    let is_kind = |word: &str| word.to_lowercase().starts_with(&kind);
    !is_ambiguous || (id.kind != denied.kind && words().any(is_kind))
}

fn has_text(value: &Value, text: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|inner| has_text(inner, text)),
        Value::Array(items) => items.iter().any(|inner| has_text(inner, text)),
        _ => value == text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_a_chart_shares_counts_only_with_its_kind() {
        let id = |api_version, kind, name| ObjectId::new(api_version, kind, Some("shop"), name);
        let (web, secret) = (id("apps/v1", "Deployment", "web"), id("v1", "Secret", "web"));
        assert!(!names("Deployment/shop/web was blocked", &secret, &web));
        assert!(names(r#"secrets "web" not found"#, &secret, &web));

        let order = id("example.com/v1", "Order", "first");
        assert!(names("it needs web.", &secret, &order));
        assert!(!names("it needs web-2", &secret, &order));
    }
}
