//! Work that is asked for again and again until it is done. Each piece is safe to repeat.

mod action;
mod backup;
mod condition;
mod job;
mod selection;
mod storage;

use stanchion_api::{Fault, Reason, observation::Progress};
use stanchion_plan::Operation;

pub(super) use self::backup::pack_backup;
use self::selection::failed;
use super::context::ExecutionContext;

/// `namespace` is the component's.
pub(super) async fn run(
    context: &ExecutionContext,
    operation: Operation,
    namespace: &str,
) -> Result<Progress, Fault> {
    match operation {
        Operation::EnsureNamespace => {
            let ensured = context.resource_manager(&[]).ensure_namespace(namespace).await;
            ensured.map_err(|error| {
                error.fault(Reason::ApplyFailed, format_args!("creating the namespace {namespace}"))
            })?;
            Ok(Progress::done(""))
        }
        Operation::Act { action, run, again } => {
            action::run(context, &action, namespace, &run, again).await
        }
        Operation::RunJob { id, spec, run, launched } => {
            job::run_migration(context, &id, &spec, &run, launched).await
        }
        Operation::DropVersions(drop) => {
            storage::drop_versions(context, &drop).await.map_err(|error| failed(&error, &drop.crd))
        }
        Operation::Hook { write, replace, launched } => {
            job::run_hook(context, write, replace, launched, namespace).await
        }
        Operation::Stop { id, force, launched } => job::stop(context, &id, force, launched).await,
        Operation::Verify(rules) => condition::verify(context, &rules, namespace).await,
        Operation::ReleaseJobs(ids) => {
            job::restore_ttls(context, &ids).await.map_err(|error| failed(&error, "releasing Jobs"))
        }
    }
}
