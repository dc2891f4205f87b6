//! The cluster as a chart's `lookup` would find it if Helm had installed the component.
//!
//! Charts tell their own objects by the label and annotations that Helm adds, and leave out one that
//! lacks them, which would prune it. That metadata is added to what Helm reads and is never written:
//! so objects need no change before a render, and `helm install` does not take them for its own.

use std::{collections::BTreeSet, time::Duration};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use stanchion_api::{
    meta::{self, Owner, OwnerLabels},
    state::Placement,
};
use stanchion_model::{GroupKind, Object, values};

use crate::{Cluster, Error, orphan::release_marks, request::ApiRequest};

/// Helm asks for a list in one piece. Helm could not decode a larger one within its own memory limit.
const MAX_LOOKUP_BYTES: usize = 32 << 20;
/// The API server's own limit on a request.
const DEADLINE: Duration = Duration::from_secs(60);

const JSON: &str = "application/json";
/// Aggregated discovery, which spares a request for each API group.
const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const DISCOVERY_OR_JSON: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// Which live objects count as those of a Helm release.
pub struct HelmOwnership {
    pub owner: Owner,
    /// The old names of a renamed component, which its objects' owner annotation may still have.
    pub former_names: BTreeSet<Owner>,
    pub placement: Placement,
    /// The components that the Installation lists.
    pub listed: BTreeSet<String>,
    /// The CRDs that came from the chart's `crds/`.
    pub chart_crds: BTreeSet<String>,
}

pub struct LookupResponse {
    pub content_type: &'static str,
    /// In parts, so that a large list is not copied.
    pub body: Vec<Bytes>,
}

/// An object or a list, with the items left unparsed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ObjectOrList<'a> {
    api_version: String,
    kind: String,
    #[serde(borrow, default)]
    items: Option<&'a RawValue>,
}

impl Cluster {
    /// Makes one of Helm's GET requests. `target` is its path and query.
    pub async fn get_for_helm(
        &self,
        target: &str,
        ownership: &HelmOwnership,
    ) -> Result<LookupResponse, Error> {
        let is_discovery = matches!(target.split('?').next(), Some("/api" | "/apis"));
        let accept = if is_discovery { DISCOVERY_OR_JSON } else { JSON };
        let request = ApiRequest::get(target).accept(accept).limits(DEADLINE, MAX_LOOKUP_BYTES);
        match self.send_raw(request).await {
            Err(Error::TooLarge) => Err(Error::refused(
                400,
                format!("the answer is over {} MiB", MAX_LOOKUP_BYTES >> 20),
            )),
            body => Ok(ownership.respond(&body?)),
        }
    }
}

impl HelmOwnership {
    fn respond(&self, body: &Bytes) -> LookupResponse {
        let unchanged = |content_type| LookupResponse { content_type, body: vec![body.clone()] };
        let Ok(ObjectOrList { api_version, kind, items }) = serde_json::from_slice(body) else {
            return unchanged(JSON);
        };
        if kind == "APIGroupDiscoveryList" {
            return unchanged(DISCOVERY);
        }
        let (kind, objects): (&str, Vec<&RawValue>) = match (kind.strip_suffix("List"), items) {
            (Some(kind), Some(items)) => {
                (kind, serde_json::from_str(items.get()).unwrap_or_default())
            }
            _ => (&kind, serde_json::from_slice(body).into_iter().collect()),
        };
        let (mut parts, mut done) = (Vec::new(), 0);
        for text in objects.into_iter().map(RawValue::get) {
            let Some(labelled) = self.with_helm_metadata(&api_version, kind, text) else {
                continue;
            };
            // The text is a slice of the body.
            let start = text.as_ptr().addr() - body.as_ptr().addr();
            parts.extend([body.slice(done..start), labelled.into()]);
            done = start + text.len();
        }
        parts.push(body.slice(done..));
        LookupResponse { content_type: JSON, body: parts }
    }

    /// The object with Helm's label and annotations; `None` if Helm would not have added them.
    fn with_helm_metadata(&self, api_version: &str, kind: &str, text: &str) -> Option<String> {
        if !text.contains(meta::OWNER) {
            return None;
        }
        let mut json: serde_json::Value = serde_json::from_str(text).ok()?;
        // The items of a built-in kind's list do not say what they are.
        let mut object = Object::new(api_version, kind, json.get_mut("metadata")?.take());
        if !self.covers(&object) {
            return None;
        }
        values::merge(&mut object.json_mut()["metadata"], release_marks(&self.placement));
        json["metadata"] = object.into_json()["metadata"].take();
        Some(json.to_string())
    }

    fn covers(&self, object: &Object) -> bool {
        let kind = GroupKind::new(object.api_version(), object.kind());
        // Helm labels neither hooks nor `crds/`.
        if object.annotation("helm.sh/hook").is_some()
            || (kind.is_crd() && self.chart_crds.contains(object.name()))
        {
            return false;
        }
        match OwnerLabels::of(object) {
            OwnerLabels::None => false,
            OwnerLabels::Managed(owner)
                if owner == self.owner || self.former_names.contains(&owner) =>
            {
                true
            }
            // A sibling that is no longer listed may be this component under its old name.
            OwnerLabels::Managed(owner) => {
                owner.is_sibling_of(&self.owner) && !self.listed.contains(&owner.component)
            }
            // Nor does Helm label the namespace that it creates for a release.
            OwnerLabels::Released(owner) => {
                owner.is_sibling_of(&self.owner) && !kind.is_namespace()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn seen(document: &Value) -> Value {
        let ownership = HelmOwnership {
            owner: Owner::new("system", "platform", "app"),
            former_names: [Owner::new("system", "earlier", "app")].into(),
            placement: Placement { namespace: "shop".into(), release_name: "live".into() },
            listed: ["app", "sibling"].map(String::from).into(),
            chart_crds: ["plain.example.com".to_owned()].into(),
        };
        let respond = ownership.respond(&format!(" {document:#}\n").into());
        serde_json::from_slice(&respond.body.concat()).unwrap()
    }

    fn item(name: &str, owner: &str) -> Value {
        let metadata = json!({"name": name, "annotations": {meta::OWNER: owner}});
        json!({"metadata": metadata, "data": {"value": name}})
    }

    fn with_helm_metadata(api_version: &str, kind: &str, items: &[Value]) -> Vec<Value> {
        let list = seen(&json!({"apiVersion": api_version, "kind": kind, "items": items}));
        let items = list["items"].as_array().unwrap().iter();
        let own = items.filter(|item| item["metadata"]["annotations"].to_string().contains("live"));
        own.map(|item| item["data"]["value"].clone()).collect()
    }

    #[test]
    fn an_own_object_gains_helms_marks_and_nothing_else() {
        let mut object = item("a", "system/platform/app");
        (object["apiVersion"], object["kind"]) = ("example.com/v1".into(), "AllowList".into());
        let found = seen(&object);
        let metadata = &mut object["metadata"];
        metadata["labels"] = json!({"app.kubernetes.io/managed-by": "Helm"});
        metadata["annotations"]["meta.helm.sh/release-name"] = "live".into();
        metadata["annotations"]["meta.helm.sh/release-namespace"] = "shop".into();
        assert_eq!(found, object);
    }

    #[test]
    fn in_a_list_only_what_helm_would_have_marked_is_marked() {
        let mut hook = item("hook", "system/platform/app");
        hook["metadata"]["annotations"]["helm.sh/hook"] = "pre-install".into();
        let maps = [
            item("own", "system/platform/app"),
            item("sibling's", "system/platform/sibling"),
            item("renamed", "system/platform/old"),
            item("moved", "system/earlier/app"),
            item("stranger's", "system/other/app"),
            json!({"metadata": {"name": "user's"}}),
            hook,
        ];
        assert_eq!(with_helm_metadata("v1", "ConfigMapList", &maps), ["own", "renamed", "moved"]);

        let crds = ["plain.example.com", "templated.example.com"]
            .map(|it| item(it, "system/platform/app"));
        let found =
            with_helm_metadata("apiextensions.k8s.io/v1", "CustomResourceDefinitionList", &crds);
        assert_eq!(found, ["templated.example.com"]);
    }
}
