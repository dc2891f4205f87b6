//! What the controllers beside the engine share: a task for each resource, and its status.

use std::{collections::HashMap, sync::Arc};

use serde::Serialize;
use serde_json::json;
use stanchion_api::API_VERSION;
use stanchion_cluster::{
    Cluster, Error, Patch,
    watch::{Depth, Watch, WatchEvent},
};
use stanchion_model::{GroupKind, Object};
use tokio::sync::watch;

use crate::{context::Context, task::Task};

/// A resource as the watch last showed it.
pub(crate) type Latest = watch::Receiver<Object>;

/// Runs `attend` for each resource of one of Stanchion's kinds, from its creation until it is gone
/// or the result is dropped. `watched` is empty for all namespaces.
pub(crate) fn start<F: Future<Output = ()> + Send + 'static>(
    context: &Arc<Context>,
    watched: &[String],
    kind: &str,
    attend: fn(Arc<Context>, Latest) -> F,
) -> Vec<Task> {
    let all = watched.is_empty().then_some(None);
    let namespaces = watched.iter().cloned().map(Some).chain(all);
    let serve = |namespace| {
        let kind = GroupKind::new(API_VERSION, kind);
        let resources = Watch { kind, namespace, selector: None, depth: Depth::Objects };
        let (context, hub) = (context.clone(), context.hub.clone());
        let mut attended: HashMap<String, (watch::Sender<Object>, Task)> = HashMap::new();
        Task::spawn(resources.run(hub, move |event: WatchEvent<Object>| {
            let changed = match event {
                WatchEvent::Removed(object) => return drop(attended.remove(object.uid())),
                WatchEvent::Changed(object) => vec![object],
                WatchEvent::Listed(all) => {
                    attended.retain(|uid, _| all.iter().any(|object| object.uid() == uid));
                    all
                }
            };
            for object in changed {
                if let Some((latest, _)) = attended.get(object.uid()) {
                    latest.send_replace(object);
                    continue;
                }
                let uid = object.uid().to_owned();
                let (sender, latest) = watch::channel(object);
                attended.insert(uid, (sender, Task::spawn(attend(context.clone(), latest))));
            }
        }))
    };
    namespaces.map(serve).collect()
}

/// Writes a resource's status unless it says that already, and tells whether it wrote. Conditions
/// that have not changed keep their transition times.
pub(crate) async fn publish(
    hub: &Cluster,
    resource: &Object,
    status: &impl Serialize,
) -> Result<bool, Error> {
    let mut status = json!(status);
    let conditions = status.get_mut("conditions").and_then(|list| list.as_array_mut());
    for new in conditions.into_iter().flatten() {
        let mut earlier = resource.list("/status/conditions").iter();
        if let Some(old) =
            earlier.find(|old| old["type"] == new["type"] && old["status"] == new["status"])
        {
            new["lastTransitionTime"] = old["lastTransitionTime"].clone();
        }
    }
    if resource["status"] == status {
        return Ok(false);
    }
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": resource.uid()},
        {"op": "add", "path": "/status", "value": status},
    ]);
    hub.patch_object(resource, Patch::json(operations).on("/status")).await.map(|_| true)
}
