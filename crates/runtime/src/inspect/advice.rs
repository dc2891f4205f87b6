//! What a user can do about a resource or a component that is stuck.

use serde::Serialize;
use stanchion_api::Reason;
use stanchion_model::Object;

use super::installation::SpecManager;

/// Something to do about one resource. The command line shows each as a command to type.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "action")]
pub enum SuggestedAction {
    ListOperatorPods,
    ReadOperatorLog,
    ListStateSecrets,
    ListEvents,
    /// Edit the resource itself, or the one that writes its spec.
    Edit {
        kind: String,
        name: String,
    },
    ShowPlan,
    Approve {
        hash: String,
    },
    Resume {
        component: Option<String>,
    },
    ReadMigrationLogs {
        component: String,
    },
    Retry {
        component: Option<String>,
    },
}

/// What to do when `resource`, or one `component` of it, reports `reason`.
pub(super) fn suggest(
    resource: &Object,
    component: Option<&str>,
    reason: Reason,
) -> Vec<SuggestedAction> {
    match reason {
        Reason::Ready
        | Reason::Progressing
        | Reason::DependencyNotReady
        | Reason::AwaitingWave
        | Reason::OutsideWindow => vec![],
        Reason::InternalError => vec![SuggestedAction::ReadOperatorLog],
        Reason::StateUnavailable | Reason::StateMissing | Reason::StateUnreadable => {
            vec![SuggestedAction::ListStateSecrets]
        }
        Reason::TargetUnreachable
        | Reason::SourceUnavailable
        | Reason::Unhealthy
        | Reason::DeletionBlocked => vec![SuggestedAction::ListEvents],
        _ if resource.kind() == "Installation" => {
            suggest_for_installation(resource, component.map(String::from), reason)
        }
        _ => vec![edit(resource)],
    }
}

fn suggest_for_installation(
    installation: &Object,
    component: Option<String>,
    reason: Reason,
) -> Vec<SuggestedAction> {
    match reason {
        Reason::AwaitingApproval => {
            let hash = installation.text("/status/plan/hash").unwrap_or_default().to_owned();
            vec![SuggestedAction::ShowPlan, SuggestedAction::Approve { hash }]
        }
        Reason::Suspended if installation["spec"]["suspend"] == true => {
            vec![SuggestedAction::Resume { component: None }]
        }
        Reason::Suspended => vec![SuggestedAction::Resume { component }],
        Reason::MigrationFailed => match component {
            Some(component) => vec![
                SuggestedAction::ReadMigrationLogs { component: component.clone() },
                SuggestedAction::Retry { component: Some(component) },
            ],
            None => vec![edit(installation)],
        },
        Reason::ApplyFailed
        | Reason::HookFailed
        | Reason::HealthCheckFailed
        | Reason::RolledBack
        | Reason::RollbackFailed
        | Reason::Forbidden => vec![SuggestedAction::Retry { component }],
        Reason::PreflightFailed | Reason::RenderFailed | Reason::NoUpgradeRoute => {
            vec![edit(installation), SuggestedAction::ShowPlan]
        }
        _ => vec![edit(installation)],
    }
}

/// An InstallationSet or VirtualCluster would undo an edit of an Installation that it writes.
fn edit(resource: &Object) -> SuggestedAction {
    match SpecManager::of(resource) {
        Some(SpecManager { kind, name }) => SuggestedAction::Edit { kind: kind.into(), name },
        None => {
            SuggestedAction::Edit { kind: resource.kind().into(), name: resource.name().into() }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stanchion_api::{API_VERSION, meta};

    use super::*;

    #[test]
    fn a_suspended_installation_is_resumed_as_a_whole() {
        let installation = Object::new(API_VERSION, "Installation", json!({"name": "platform"}));
        let advice = |object| suggest(object, Some("shop"), Reason::Suspended);
        let suspended = installation.clone().with("spec", json!({"suspend": true}));
        assert_eq!(advice(&suspended), [SuggestedAction::Resume { component: None }]);
        let component = Some("shop".into());
        assert_eq!(advice(&installation), [SuggestedAction::Resume { component }]);
    }

    #[test]
    fn an_installation_of_a_set_is_fixed_by_editing_the_set() {
        let metadata = json!({"name": "edge-1", "labels": {meta::SET: "edge"}});
        let installation = Object::new(API_VERSION, "Installation", metadata);
        let edit = SuggestedAction::Edit { kind: "InstallationSet".into(), name: "edge".into() };
        assert_eq!(suggest(&installation, None, Reason::InvalidSpec), [edit]);
    }
}
