//! What a write or a removal would do to a live object, for `stanchion plan`. Nothing is changed.

use serde_json::{Value, json};
use stanchion_api::intent::{Overwrite, RemovalAction};
use stanchion_model::{Manifest, Object};

use crate::{
    Error, Patch, ResourceManager,
    decide::{self, RemovalDecision, WriteDecision},
    drift,
};

impl ResourceManager<'_> {
    /// Whether a removal deletes an object or lets it go; `None` if it is not the component's.
    pub fn would_delete(&self, live: &Object, action: RemovalAction) -> Option<bool> {
        match decide::removal(self.owner, live, action) {
            RemovalDecision::Ignore => None,
            decision => Some(matches!(decision, RemovalDecision::Delete { .. })),
        }
    }

    /// What would be applied for `desired`, and the pointers of the ignored fields that others have.
    pub async fn planned_body(
        &self,
        desired: &Object,
        previous: Option<&Manifest>,
        live: &Object,
        adopt: bool,
    ) -> Result<(Object, Vec<String>), Error> {
        let plan = self.plan_apply(desired, previous, live, adopt).await?;
        Ok((plan.body, drift::ignored_fields_of_others(live, &self.ignored(desired, live))))
    }

    /// The fields that an adoption takes out of `live`, by pointer. Each has what is there
    /// afterwards: nothing, a default, or the render's atomic list or map.
    pub async fn dropped_by_adoption(
        &self,
        desired: &Object,
        live: &Object,
    ) -> Result<Vec<(String, Option<Value>)>, Error> {
        if decide::write(self.owner, live, Overwrite::Any) != WriteDecision::Write {
            return Ok(Vec::new());
        }
        let plan = self.plan_apply(desired, None, live, true).await?;
        let mut patched = live.clone();
        if let Some(entries) =
            plan.pre_patch.as_ref().and_then(|patch| patch.pointer("/metadata/managedFields"))
        {
            patched.json_mut()["metadata"]["managedFields"] = entries.clone();
        }
        let mut dropped = drift::dropped_fields(&plan.body, &patched);
        if dropped.is_empty() {
            return Ok(Vec::new());
        }

        // An installer that does not apply also has the defaults, which the API server puts back.
        // Later list items go first, so that the other pointers hold.
        dropped.sort_by(|a, b| (b.pointer.len(), &b.pointer).cmp(&(a.pointer.len(), &a.pointer)));
        let operations = dropped.iter().map(|field| match &field.replacement {
            Some(value) => json!({"op": "replace", "path": field.pointer, "value": value}),
            None => json!({"op": "remove", "path": field.pointer}),
        });
        let patch = Patch::json(operations.collect()).dry_run();
        // What is left may be invalid without the render's new fields. The defaults are unknown then.
        let defaulted = self.cluster.patch_object(live, patch).await.ok();
        let outcomes = dropped.into_iter().map(|field| match &defaulted {
            Some(object) => (field.pointer.clone(), field.value_in(object).cloned()),
            None => (field.pointer, field.replacement),
        });
        Ok(outcomes.collect())
    }
}
