//! Works out the requests that bring one existing object to its render.

use serde_json::{Value, json};
use stanchion_model::{Manifest, Object, values};

use crate::{
    Error, Patch, ResourceManager, drift, field_manager::REPLICAS_MANAGER,
    resource_manager::REPLICAS,
};

pub(crate) struct ApplyPlan {
    pub body: Object,
    /// A merge patch that must come first, or the apply would fail or leave something behind.
    pub pre_patch: Option<Value>,
    /// The replicas to hand over to an autoscaler.
    replicas_handover: Option<Value>,
}

impl ResourceManager<'_> {
    pub(crate) async fn plan_apply(
        &self,
        desired: &Object,
        previous: Option<&Manifest>,
        live: &Object,
        adopt: bool,
    ) -> Result<ApplyPlan, Error> {
        let mut desired = desired.clone();
        let mut ignore = self.ignored(&desired, live);
        let adopted = if adopt { drift::take_over(&desired, live, &ignore) } else { None };
        if let Some(size) = drift::expanded_size(&desired, live) {
            desired.remove(size);
        }
        let autoscaled = self.is_autoscaled(live).await?;
        if autoscaled {
            desired.remove(REPLICAS);
            ignore.push(REPLICAS.to_owned());
        }
        let previous = previous.map(Manifest::unpack);
        let drift::DriftComparison { body, mut managed_fields, .. } =
            drift::compare(&desired, adopted.as_ref().unwrap_or(live), &ignore, previous.as_ref());
        if managed_fields.is_none() {
            managed_fields = adopted.map(|adopted| adopted["metadata"]["managedFields"].clone());
        }

        let mut pre_patch = json!({});
        for field in ["strategy", "updateStrategy"] {
            let wanted = &body["spec"][field]["type"];
            if live.id().kind.group == "apps"
                && (wanted == "Recreate" || wanted == "OnDelete")
                && live["spec"][field]["type"] == "RollingUpdate"
            {
                pre_patch["spec"][field] = json!({"type": wanted, "rollingUpdate": null});
            }
        }
        // An injected `caBundle` would be all that is left of the webhook, and that is invalid.
        let converts = |crd: &Object| crd["spec"]["conversion"]["strategy"] == "Webhook";
        if live.id().kind.is_crd() && converts(live) && !converts(&body) {
            pre_patch["spec"]["conversion"] = json!({"strategy": "None", "webhook": null});
        }
        if let Some(managed_fields) = managed_fields {
            pre_patch["metadata"] = json!({"managedFields": managed_fields, "resourceVersion": live.resource_version()});
        }
        let holds_replicas = adopt
            || drift::fields::entries(live).any(|entry| entry.is_ours() && entry.has_replicas());
        Ok(ApplyPlan {
            body,
            pre_patch: (pre_patch != json!({})).then_some(pre_patch),
            replicas_handover: (autoscaled && holds_replicas)
                .then(|| live["spec"]["replicas"].clone()),
        })
    }

    /// What `Recreate` creates: the render, with what an update would have left to others.
    pub(crate) async fn plan_replacement(
        &self,
        desired: &Object,
        previous: Option<&Manifest>,
        live: &Object,
        adopt: bool,
    ) -> Result<drift::ReplacementBody, Error> {
        let mut desired = desired.clone();
        let mut ignore = self.ignored(&desired, live);
        let adopted = if adopt { drift::take_over(&desired, live, &ignore) } else { None };
        let autoscaled = self.is_autoscaled(live).await?;
        if autoscaled {
            desired.remove(REPLICAS);
            ignore.push(REPLICAS.to_owned());
        }
        let previous = previous.map(Manifest::unpack);
        let live = adopted.as_ref().unwrap_or(live);
        let mut replacement = drift::replacement(&desired, live, &ignore, previous.as_ref());
        // An autoscaler that has not scaled yet does not own the field.
        if autoscaled && let Some(replicas) = values::entry(replacement.object.json_mut(), REPLICAS)
        {
            *replicas = live["spec"]["replicas"].clone();
        }
        Ok(replacement)
    }

    pub(crate) async fn run_apply_plan(
        &self,
        plan: ApplyPlan,
        live: &Object,
    ) -> Result<Object, Error> {
        if let Some(pre_patch) = plan.pre_patch {
            self.cluster.patch_object(live, Patch::merge(pre_patch)).await?;
        }
        if let Some(replicas) = plan.replicas_handover {
            let mut ownership =
                Object::new(live.api_version(), live.kind(), json!({"name": live.name()}))
                    .into_json();
            ownership["spec"] = json!({"replicas": replicas});
            match self
                .cluster
                .patch_object(live, Patch::apply(ownership, false).by(REPLICAS_MANAGER))
                .await
            {
                // A conflict means that the autoscaler has just taken the field itself.
                Err(error) if !error.is_conflict() => return Err(error),
                _ => {}
            }
        }
        self.cluster.patch_object(live, Patch::apply(plan.body.into_json(), true)).await
    }
}
