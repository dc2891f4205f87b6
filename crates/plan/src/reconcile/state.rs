//! The states of a component.

use stanchion_api::{
    Fault,
    state::{Failure, Hop, Record},
};
use stanchion_model::ObjectId;

use super::rename::RenameRole;
use crate::{
    decision::DecisionCause,
    rules::deletion_policy,
    view::{ComponentView, NamespaceView},
};

/// In order of priority: a component is in the first state that applies to it.
pub(super) enum ComponentState<'a> {
    /// The record has not been read, or may have changed.
    Loading,
    /// The record is moving from or to another component.
    Renaming(RenameRole<'a>),
    /// The record must become this one, so that a `deletionPolicy` holds once its entry is gone.
    RecordingPolicy(Box<Record>),
    Suspended,
    /// The recorded hop has this task, which only a later release knows.
    UnknownTask(&'a str),
    /// The record is of another cluster than the one that now answers.
    Relocated(&'a Record),
    /// This hook failed, and its delete policy is `hook-failed`.
    DeletingFailedHook(&'a Record, &'a ObjectId),
    /// An install, upgrade, rollback or uninstall is recorded and in progress.
    InHop(&'a Record, &'a Hop),
    /// A hop failed, and neither the inputs nor a retry annotation have changed since.
    Failed(&'a Record, &'a Failure),
    /// The component is no longer in the spec, and its uninstall has not started.
    Removed(&'a Record),
    /// What is requested is installed.
    InSync(&'a Record),
    /// The version that Helm or clusterctl installed is yet to be detected.
    Adopting,
    /// What is requested is invalid, or has no route.
    Blocked(&'a Fault),
    /// Something else is requested than is installed.
    OutOfSync,
}

impl<'a> ComponentState<'a> {
    pub fn classify(namespace: &'a NamespaceView<'a>, component: &'a ComponentView<'a>) -> Self {
        if !component.observed.record_is_fresh {
            return Self::Loading;
        }
        if let Some(role) = RenameRole::of(namespace, component) {
            return Self::Renaming(role);
        }
        if let Some(record) = deletion_policy::updated_record(namespace, component) {
            return Self::RecordingPolicy(Box::new(record));
        }
        if component.policy.suspend {
            return Self::Suspended;
        }
        if let Some(record) = component.record() {
            if let Some(task) = record.hop.as_ref().and_then(Hop::unknown_task) {
                return Self::UnknownTask(task);
            }
            if record.cluster != component.cluster() {
                return Self::Relocated(record);
            }
            if let Some(hook) = record.hook_to_delete() {
                return Self::DeletingFailedHook(record, hook);
            }
            if let Some(hop) = record.active_hop() {
                return Self::InHop(record, hop);
            }
            if let Some(failure) = component.active_failure() {
                return Self::Failed(record, failure);
            }
            if component.is_removed() {
                return Self::Removed(record);
            }
            if component.is_in_sync() {
                return Self::InSync(record);
            }
        }
        if component.is_adopting() && component.observed.existing.is_none() {
            return Self::Adopting;
        }
        if let Some(fault) = &component.fault {
            return Self::Blocked(fault);
        }
        Self::OutOfSync
    }

    /// Whether the sources of the route are fetched in this state. The plan's hash may need them
    /// even while no hop can start.
    pub fn fetches_route(&self) -> bool {
        !matches!(
            self,
            Self::Loading | Self::Renaming(_) | Self::RecordingPolicy(_) | Self::Suspended
        )
    }

    pub fn cause(&self, component: &ComponentView) -> DecisionCause {
        let (state, why) = match self {
            Self::Loading => ("Loading", "the record has not been read, or may have changed"),
            Self::Renaming(_) => {
                ("Renaming", "a removed component and a new one have the same objects")
            }
            Self::RecordingPolicy(_) => {
                ("RecordingPolicy", "a component's own deletionPolicy is not in the record yet")
            }
            Self::Suspended => ("Suspended", "suspend is true"),
            Self::UnknownTask(_) => ("UnknownTask", "a later release recorded the hop"),
            Self::Relocated(_) => ("Relocated", "the record is of another cluster"),
            Self::DeletingFailedHook(..) => {
                ("DeletingFailedHook", "a hook has failed, and a delete policy applies")
            }
            Self::InHop(..) => ("InHop", "the record has a hop in progress"),
            Self::Failed(..) => ("Failed", "a hop failed, and its inputs have not changed since"),
            Self::Removed(_) if component.installation.deleting => {
                ("Removed", "the Installation is being deleted")
            }
            Self::Removed(_) => ("Removed", "the spec no longer lists the component"),
            Self::InSync(_) => ("InSync", "the healthy revision is what the spec requests"),
            Self::Adopting => ("Adopting", "the version to adopt is not known yet"),
            Self::Blocked(_) => ("Blocked", "what the spec requests is refused"),
            Self::OutOfSync => ("OutOfSync", why_out_of_sync(component)),
        };
        DecisionCause { state, why }
    }
}

fn why_out_of_sync(component: &ComponentView) -> &'static str {
    let (Some(healthy), Some(requested)) = (component.healthy_revision(), component.requested())
    else {
        return "no revision has become healthy yet";
    };
    if healthy.version != requested.version {
        "the spec requests another version"
    } else if healthy.render_digest != requested.render_digest {
        "the values, variables, patches, image mirrors or source have changed"
    } else if !component.requests(healthy) {
        "the spec pins another digest"
    } else if component.halted_hop().is_some() {
        "a hop was halted, and the healthy revision is to be applied again"
    } else {
        "the objects are labelled with a former name of the component"
    }
}
