//! Reads and writes a set's Installations.

use serde_json::json;
use stanchion_api::{API_VERSION, Fault, Reason, meta};
use stanchion_cluster::{Cluster, Error, Patch, Propagation};
use stanchion_fleet::rollout::{self, RolloutAction, annotations::RELEASED};
use stanchion_model::{Object, ObjectId};
use stanchion_runtime::{EventSink, events::EventType};

/// Not from a cache: a plan must see every write of the plan before.
pub(super) async fn list(tenant: &Cluster, set: &Object) -> Result<Vec<Object>, Fault> {
    match tenant.list_all(API_VERSION, "Installation", set.namespace(), Some(&selector(set))).await
    {
        // Their CRD may be deleted before that of the sets.
        Err(error) if error.is_absence() && set.is_terminating() => Ok(Vec::new()),
        listed => listed
            .map_err(|error| error.fault(Reason::ApplyFailed, "listing the set's Installations")),
    }
}

pub(super) fn selector(set: &Object) -> String {
    format!("{}={}", meta::SET, set.name())
}

/// The Installations that the members wait for. One that cannot be read only makes the status
/// say less.
pub(super) async fn dependencies(
    tenant: &Cluster,
    set: &Object,
    members: &[Object],
) -> Vec<Object> {
    let mut found = Vec::new();
    for name in rollout::awaited_installations(members) {
        let id = ObjectId::new(API_VERSION, "Installation", set.namespace(), &name);
        found.extend(tenant.get(API_VERSION, &id).await.ok().flatten());
    }
    found
}

/// Publishes an Event too, for any action but an annotation.
pub(super) async fn carry_out(
    tenant: &Cluster,
    events: &dyn EventSink,
    set: &Object,
    action: RolloutAction<'_>,
) -> Result<(), Fault> {
    let patch_member = async |member: &Object, patch| {
        tenant.patch_object(member, patch).await.map_err(|error| failure(&error, member.name()))
    };
    let (reason, message) = match action {
        RolloutAction::Create(member) => {
            create(tenant, set, &member).await?;
            ("ClusterAdded", format!("created Installation {}", member.name()))
        }
        RolloutAction::Update { member, spec } => {
            // A merge would keep what the template dropped, and drop its nulls.
            let operations = json!([
                {"op": "test", "path": "/metadata/uid", "value": member.uid()},
                {"op": "add", "path": "/spec", "value": spec},
            ]);
            patch_member(member, Patch::json(operations)).await?;
            ("ClusterUpdated", format!("changed Installation {}", member.name()))
        }
        RolloutAction::Annotate { member, key, value } => {
            let metadata = json!({"uid": member.uid(), "annotations": {key: value}});
            return patch_member(member, Patch::merge(json!({"metadata": metadata})))
                .await
                .map(drop);
        }
        RolloutAction::Orphan(member) => {
            let name = member.name();
            let metadata = json!({"uid": member.uid(), "annotations": {RELEASED: "true"}});
            let patch = json!({"metadata": metadata, "spec": {"deletionPolicy": "Orphan"}});
            patch_member(member, Patch::merge(patch)).await?;
            let deleted = tenant.delete(member, Propagation::Background).await;
            deleted.map_err(|error| failure(&error, name))?;
            let message = format!("deleted Installation {name}; nothing is uninstalled");
            ("ClusterOrphaned", message)
        }
    };
    events.publish(set, EventType::Normal, reason, &message);
    Ok(())
}

async fn create(tenant: &Cluster, set: &Object, member: &Object) -> Result<(), Fault> {
    tenant.create(member).await.map(drop).map_err(|error| {
        if error.is_conflict() {
            Reason::OwnershipConflict.persistent(format!(
                "{} exists, and is not of this set; to hand it over, label it {}={}",
                member.id(),
                meta::SET,
                set.name()
            ))
        } else {
            failure(&error, member.name())
        }
    })
}

fn failure(error: &Error, name: &str) -> Fault {
    if error.is_conflict() || error.code() == Some(404) {
        Reason::Progressing.transient(format!("Installation {name} changed meanwhile"))
    } else {
        error.fault(Reason::InvalidSpec, format_args!("writing Installation {name}"))
    }
}
