//! The reads that explain a refusal. One that fails explains nothing, and the refusal stands.

use serde_json::Value;
use stanchion_model::{Manifest, Object, ObjectId};

use crate::ResourceManager;

impl ResourceManager<'_> {
    pub(super) async fn visible(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Vec<Object> {
        self.cluster.list_all(api_version, kind, namespace, None).await.unwrap_or_default()
    }

    /// The other objects of the same kind. A tenant sees only those of its own namespace.
    pub(super) async fn others_like(&self, object: &Object) -> Vec<Object> {
        let (api_version, kind) = (object.api_version(), object.kind());
        let mut all = match self.cluster.list_all(api_version, kind, None, None).await {
            Ok(all) => all,
            Err(_) => self.visible(api_version, kind, object.namespace()).await,
        };
        all.retain(|other| other.id() != object.id());
        all
    }

    pub(super) async fn is_absent(&self, id: &ObjectId) -> bool {
        matches!(self.cluster.find(id).await, Ok(None))
    }

    pub(super) fn rendered_ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.render.into_iter().flat_map(|render| render.everything()).map(Manifest::id)
    }

    pub(super) fn rendered(&self, id: &ObjectId) -> Option<Object> {
        self.render?.everything().find(|manifest| manifest.id() == id).map(Manifest::unpack)
    }

    /// An object's Namespace, unless the render leaves alone each label and annotation that `is_read`.
    pub(super) async fn namespace_if_relabeled(
        &self,
        object: &Object,
        is_read: impl Fn(&str) -> bool,
    ) -> Option<ObjectId> {
        let id = ObjectId::of_namespace(object.namespace()?);
        let Some(new) = self.rendered(&id) else { return Some(id) };
        let live = self.cluster.find(&id).await.ok()??;
        let differs = |section: &str| {
            let (old, new) = (&live["metadata"][section], &new["metadata"][section]);
            let mut keys =
                [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
            keys.any(|key| key != NAME_LABEL && old[key] != new[key] && is_read(key))
        };
        (differs("labels") || differs("annotations")).then_some(id)
    }
}

/// The API server sets it on every Namespace, whatever the render says.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
