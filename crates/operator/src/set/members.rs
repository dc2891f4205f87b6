//! Reads and writes a set's Installations.

use std::collections::BTreeSet;

use serde_json::json;
use stanchion_api::{API_VERSION, Fault, Reason, meta};
use stanchion_cluster::{Cluster, Error, Patch, Propagation};
use stanchion_fleet::rollout::{self, Move, note::RELEASED};
use stanchion_model::{Object, ObjectId};

use crate::report::{self, Severity};

/// Not from a cache: a plan must see every write of the plan before.
pub(super) async fn list(home: &Cluster, set: &Object) -> Result<Vec<Object>, Fault> {
    match home.list_all(API_VERSION, "Installation", set.namespace(), Some(&selector(set))).await {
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
pub(super) async fn leaders(home: &Cluster, set: &Object, members: &[Object]) -> Vec<Object> {
    let mut found = Vec::new();
    for name in BTreeSet::from_iter(rollout::awaited(members).map(|(name, _)| name)) {
        let id = ObjectId::new(API_VERSION, "Installation", set.namespace(), name);
        found.extend(home.get(API_VERSION, &id).await.ok().flatten());
    }
    found
}

/// Publishes an Event too, if the move deserves one.
pub(super) async fn carry_out(
    hub: &Cluster,
    home: &Cluster,
    set: &Object,
    change: Move<'_>,
) -> Result<(), Fault> {
    let amend = async |member: &Object, patch| {
        home.patch_object(member, patch).await.map_err(|error| failure(&error, member.name()))
    };
    let (reason, message) = match change {
        Move::Create(member) => {
            create(home, set, &member).await?;
            ("ClusterAdded", format!("created Installation {}", member.name()))
        }
        Move::Update { member, spec } => {
            // A merge would keep what the template dropped, and drop its nulls.
            let operations = json!([
                {"op": "test", "path": "/metadata/uid", "value": member.uid()},
                {"op": "add", "path": "/spec", "value": spec},
            ]);
            amend(member, Patch::json(operations)).await?;
            ("ClusterUpdated", format!("changed Installation {}", member.name()))
        }
        Move::Note { member, key, value } => {
            let metadata = json!({"uid": member.uid(), "annotations": {key: value}});
            return amend(member, Patch::merge(json!({"metadata": metadata}))).await.map(drop);
        }
        Move::Orphan(member) => {
            let name = member.name();
            let metadata = json!({"uid": member.uid(), "annotations": {RELEASED: "true"}});
            let patch = json!({"metadata": metadata, "spec": {"deletionPolicy": "Orphan"}});
            amend(member, Patch::merge(patch)).await?;
            let deleted = home.delete(member, Propagation::Background).await;
            deleted.map_err(|error| failure(&error, name))?;
            let message = format!("deleted Installation {name}; nothing is uninstalled");
            ("ClusterOrphaned", message)
        }
    };
    report::event(hub, set, Severity::Normal, reason, &message).await;
    Ok(())
}

async fn create(home: &Cluster, set: &Object, member: &Object) -> Result<(), Fault> {
    home.create(member).await.map(drop).map_err(|error| match error.is_conflict() {
        true => Reason::OwnershipConflict.persistent(format!(
            "{} exists, and is not of this set; to hand it over, label it {}={}",
            member.id(),
            meta::SET,
            set.name()
        )),
        false => failure(&error, member.name()),
    })
}

fn failure(error: &Error, name: &str) -> Fault {
    match error.is_conflict() || error.code() == Some(404) {
        true => Reason::Progressing.transient(format!("Installation {name} changed meanwhile")),
        false => error.fault(Reason::InvalidSpec, format_args!("writing Installation {name}")),
    }
}
