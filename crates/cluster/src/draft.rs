//! Works out the requests that bring one existing object to its render.

use serde_json::{Value, json};

use stanchion_model::Object;

use crate::{Error, Patch, ResourceManager, drift, resource_manager::REPLICAS};

/// Keeps `replicas` alive between our letting go of it and an autoscaler's first write.
const REPLICAS_MANAGER: &str = "stanchion-replicas";

pub(crate) struct Draft {
    pub body: Object,
    /// A merge patch that must come first, or the apply would fail or leave something behind.
    pub prelude: Option<Value>,
    /// The replicas to hand over to an autoscaler.
    handover: Option<Value>,
}

impl ResourceManager<'_> {
    pub(crate) async fn draft(
        &self,
        desired: &Object,
        live: &Object,
        adopt: bool,
    ) -> Result<Draft, Error> {
        let mut desired = desired.clone();
        let mut ignore = self.ignored(&desired, live);
        let autoscaled = self.is_autoscaled(live).await?;
        if autoscaled {
            desired.remove(REPLICAS);
            ignore.push(REPLICAS.to_owned());
        }
        let drift::Comparison { body, managed_fields, .. } =
            drift::compare(&desired, live, &ignore, adopt);

        let mut prelude = json!({});
        for field in
            ["strategy", "updateStrategy"].into_iter().filter(|_| live.id().kind.group == "apps")
        {
            let wanted = &body["spec"][field]["type"];
            if (wanted == "Recreate" || wanted == "OnDelete")
                && live["spec"][field]["type"] == "RollingUpdate"
            {
                prelude["spec"][field] = json!({"type": wanted, "rollingUpdate": null});
            }
        }
        // An injected `caBundle` would be all that is left of the webhook, and that is invalid.
        let converts = |crd: &Object| crd["spec"]["conversion"]["strategy"] == "Webhook";
        if live.id().kind.is_crd() && converts(live) && !converts(&body) {
            prelude["spec"]["conversion"] = json!({"strategy": "None", "webhook": null});
        }
        if let Some(managed_fields) = managed_fields {
            prelude["metadata"] = json!({"managedFields": managed_fields, "resourceVersion": live.resource_version()});
        }
        let holds_replicas = adopt
            || drift::fields::entries(live).any(|entry| entry.is_ours() && entry.has_replicas());
        Ok(Draft {
            body,
            prelude: (prelude != json!({})).then_some(prelude),
            handover: (autoscaled && holds_replicas).then(|| live["spec"]["replicas"].clone()),
        })
    }

    pub(crate) async fn carry_out(&self, draft: Draft, live: &Object) -> Result<Object, Error> {
        if let Some(prelude) = draft.prelude {
            self.cluster.patch_object(live, Patch::merge(prelude)).await?;
        }
        if let Some(replicas) = draft.handover {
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
        self.cluster.patch_object(live, Patch::apply(draft.body.into_json(), true)).await
    }
}
