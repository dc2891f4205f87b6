//! Finds out, without changing anything, what applying a render would meet.

use stanchion_api::{
    Fault, Reason, Retry,
    intent::{Overwrite, Write},
    meta::OwnerLabels,
    observation::{Finding, FindingKind},
};
use stanchion_cluster::{Error, ResourceManager};
use stanchion_model::{Manifest, Object, ObjectId, Redactor, abridge, crd::group_of};
use stanchion_plan::PreflightRequest;

use super::crd;
use crate::{execute::Executor, task::fan_out};

impl Executor {
    /// Fails only for faults that should pass. Refusals are among the findings.
    pub(in crate::execute) async fn preflight(
        &self,
        trial: &PreflightRequest,
    ) -> Result<Vec<Finding>, Fault> {
        for (migration, target) in &trial.backups {
            // Any other fault may be one that the steps before the backup mend.
            if let Err(fault) = self.gather(target, &trial.namespace).await
                && fault.retry == Retry::Never
            {
                return Err(Fault {
                    message: format!("migration {migration}: {}", fault.message),
                    ..fault
                });
            }
        }
        let all = trial.diff_target.snapshot.content.everything();
        let results = fan_out(
            all.map(|manifest| async move { (manifest, self.examine(trial, manifest).await) }),
        )
        .await;
        let mut findings = Vec::new();
        for (manifest, kinds) in results {
            findings
                .extend(kinds?.into_iter().map(|kind| Finding { id: manifest.id().clone(), kind }));
        }
        Ok(findings)
    }

    async fn examine(
        &self,
        trial: &PreflightRequest,
        manifest: &Manifest,
    ) -> Result<Vec<FindingKind>, Fault> {
        let id = manifest.id();
        let is_changed = trial.changed.contains(id) && !trial.applied.contains(id);
        let found = match is_changed {
            true => self.cluster().get(manifest.api_version(), id).await,
            false => self.cluster().get_metadata(manifest.api_version(), id).await,
        };
        let live = match found {
            // It may exist at another version, which is all that its CRD serves so far.
            Ok(None) if id.kind.is_custom() && has_changing_crd(trial, id) => {
                self.cluster().find(id).await
            }
            found => found,
        };
        let live = match live {
            Ok(live) => live.filter(|live| !ResourceManager::is_remnant(live)),
            Err(error) => return Ok(vec![interpret(trial, manifest, None, &error)?]),
        };
        let exists = |live: &Object| FindingKind::Exists {
            owner_labels: OwnerLabels::of(live),
            applied_before: ResourceManager::has_applied(live),
        };
        let mut kinds: Vec<FindingKind> = live.iter().map(exists).collect();
        // A Job that exists is replaced, not changed.
        if !is_changed || (id.kind.is_job() && live.is_some()) {
            return Ok(kinds);
        }
        if let Some(live) = live.as_ref().filter(|_| id.kind.is_crd()) {
            match crd::compare(self.cluster(), live, &manifest.unpack()).await {
                Ok(found) => kinds.extend(found),
                Err(error) => kinds.push(interpret(trial, manifest, None, &error)?),
            }
        }

        let unknowable = match kinds
            .iter()
            .any(|kind| matches!(kind, FindingKind::DropsVersions(drop) if drop.stored))
        {
            true => Some("its stored objects are migrated first"),
            false => {
                has_changing_crd(trial, id).then_some("its CRD comes or changes with this hop")
            }
        };
        let write = Write {
            manifest: manifest.clone(),
            overwrite: Overwrite::Own,
            recreate: false,
            run: None,
        };
        kinds.extend(match unknowable {
            Some(why) => Some(FindingKind::Unchecked(why.to_owned())),
            None => match self
                .resource_manager(&trial.diff_target.ignore)
                .dry_run(&write, live.as_ref())
                .await
            {
                Ok(true) => None,
                Ok(false) => Some(FindingKind::Unchecked(
                    "it needs a patch before it can be applied".to_owned(),
                )),
                Err(error) => Some(interpret(trial, manifest, live.as_ref(), &error)?),
            },
        });
        Ok(kinds)
    }
}

/// Goes by the group, which spares unpacking the CRDs and errs toward checking less.
fn has_changing_crd(trial: &PreflightRequest, id: &ObjectId) -> bool {
    let is_of_group = |name: &str| group_of(name) == Some(&id.kind.group);
    id.kind.is_custom()
        && trial.changed.iter().any(|changed| changed.kind.is_crd() && is_of_group(&changed.name))
}

fn interpret(
    trial: &PreflightRequest,
    manifest: &Manifest,
    live: Option<&Object>,
    error: &Error,
) -> Result<FindingKind, Fault> {
    let (snapshot, id, object) =
        (&trial.diff_target.snapshot.content, manifest.id(), manifest.unpack());
    let unchecked = |why: &str| Ok(FindingKind::Unchecked(why.to_owned()));
    let makes_namespace =
        |name: &String| *name == trial.namespace || snapshot.has(&ObjectId::of_namespace(name));
    if error.lacks_namespace() && id.namespace.as_ref().is_some_and(makes_namespace) {
        return unchecked("its namespace comes with this hop");
    }
    // The component's own webhook may be the very thing that this hop mends.
    let has_webhooks = || {
        let converts = |each: &Manifest| each.as_json().contains(r#""strategy":"Webhook""#);
        trial.has_webhooks || snapshot.objects().iter().any(converts)
    };
    if error.refuses_dry_run() || (error.is_from_webhook() && has_webhooks()) {
        return unchecked("a webhook did not take part in the dry run");
    }
    let role = object
        .text("/roleRef/name")
        .or(object.text("/spec/serviceAccountName").filter(|_| id.kind.pair() == ("", "Pod")));
    let refers_ahead = role
        .is_some_and(|name| trial.changed.iter().any(|other| other.name == name && other != id));
    if refers_ahead
        && matches!(error.code(), Some(403 | 404))
        && !error.to_string().contains(" cannot ")
    {
        return unchecked("what it refers to comes with this hop");
    }

    let mut secrets = Redactor::default();
    secrets.add_object(&object);
    secrets.extend(&snapshot.inputs.secrets);
    let mut fault = error.fault(Reason::PreflightFailed, id);
    fault.message = secrets.redact(&fault.message);
    match fault.retry {
        _ if error.is_immutable() && live.is_some_and(ResourceManager::may_replace) => {
            Ok(FindingKind::Immutable(abridge(&secrets.redact(&error.to_string()), 600)))
        }
        _ if matches!(error, Error::NotServed(_)) => {
            Ok(FindingKind::Rejected(Fault { retry: Retry::Later, ..fault }))
        }
        // What is only waited for does not stall the Installation.
        Retry::Soon if fault.reason == Reason::PreflightFailed => {
            Err(Fault { reason: Reason::Progressing, ..fault })
        }
        Retry::Soon => Err(fault),
        Retry::Later | Retry::Never => Ok(FindingKind::Rejected(fault)),
    }
}
