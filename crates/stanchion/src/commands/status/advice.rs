//! Writes each suggested action as a command to type.

use stanchion_model::Object;
use stanchion_runtime::inspect::advice::SuggestedAction;

use crate::{
    globals::{Globals, OPERATOR_NAMESPACE},
    output::program,
};

/// The command has the flags that reach the same cluster and operator as this one.
pub fn command(resource: &Object, action: SuggestedAction, globals: &Globals) -> String {
    let (name, namespace) = (resource.name(), resource.namespace().unwrap_or_default());
    let operator_namespace = &globals.operator_namespace;
    let flags = globals.cluster_flags();
    let kubectl = |namespace: &str, words: &str| format!("kubectl {words} -n {namespace}{flags}");
    let stanchion = |verb: &str, argument: Option<String>| {
        let argument = argument.map(|argument| format!(" {argument}")).unwrap_or_default();
        let mut line = format!("{} {verb} {name}{argument} -n {namespace}{flags}", program());
        if operator_namespace != OPERATOR_NAMESPACE {
            line += &format!(" --operator-namespace {operator_namespace}");
        }
        line
    };
    match action {
        SuggestedAction::ListOperatorPods => kubectl(operator_namespace, "get pods"),
        SuggestedAction::ReadOperatorLog => kubectl(operator_namespace, "logs deploy/stanchion"),
        SuggestedAction::ListStateSecrets => {
            kubectl(operator_namespace, "get secrets -l stanchion.dev/state=head")
        }
        SuggestedAction::ListEvents => {
            kubectl(namespace, &format!("events --for {}", kubectl_name(resource.kind(), name)))
        }
        SuggestedAction::Edit { kind, name } => {
            kubectl(namespace, &format!("edit {}", kubectl_name(&kind, &name)))
        }
        SuggestedAction::ShowPlan => stanchion("plan", None),
        SuggestedAction::Approve { hash } => stanchion("approve", Some(format!("--plan {hash}"))),
        SuggestedAction::Resume { component } => stanchion("resume", component),
        SuggestedAction::ReadMigrationLogs { component } => stanchion("logs", Some(component)),
        SuggestedAction::Retry { component } => stanchion("retry", component),
    }
}

fn kubectl_name(kind: &str, name: &str) -> String {
    format!("{}.stanchion.dev/{name}", kind.to_lowercase())
}
