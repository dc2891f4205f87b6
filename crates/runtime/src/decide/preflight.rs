//! Which dry runs preflight skips, and which refusals it excuses.

use stanchion_api::{Fault, Reason, Retry, observation::FindingKind};
use stanchion_cluster::{Error, ResourceManager};
use stanchion_model::{Manifest, Object, ObjectId, Redactor, abridge, crd::group_of};
use stanchion_plan::PreflightRequest;

/// Why a dry run of an object would prove nothing, given what has been `found` of it so far.
pub(crate) fn reason_to_skip_dry_run(
    request: &PreflightRequest,
    id: &ObjectId,
    found: &[FindingKind],
) -> Option<&'static str> {
    if found.iter().any(|kind| matches!(kind, FindingKind::DropsVersions(drop) if drop.stored)) {
        Some("its stored objects are migrated first")
    } else if has_changing_crd(request, id) {
        Some("its CRD comes or changes with this hop")
    } else {
        None
    }
}

/// Compares only API groups, which spares unpacking the CRDs and errs toward checking less.
pub(crate) fn has_changing_crd(request: &PreflightRequest, id: &ObjectId) -> bool {
    let is_of_group = |name: &str| group_of(name) == Some(&id.kind.group);
    id.kind.is_custom()
        && request.changed.iter().any(|changed| changed.kind.is_crd() && is_of_group(&changed.name))
}

/// What a failed read or dry run of `manifest` means. `Err` if preflight should be tried again soon.
pub(crate) fn classify_refusal(
    request: &PreflightRequest,
    manifest: &Manifest,
    live: Option<&Object>,
    error: &Error,
) -> Result<FindingKind, Fault> {
    let object = manifest.unpack();
    if let Some(why) = reason_to_excuse(request, &object, error) {
        return Ok(FindingKind::Unchecked(why.to_owned()));
    }

    let mut secrets = Redactor::default();
    secrets.add_object(&object);
    secrets.extend(&request.diff_target.snapshot.content.inputs.secrets);
    if error.is_immutable() && live.is_some_and(ResourceManager::may_replace) {
        return Ok(FindingKind::Immutable(abridge(&secrets.redact(&error.to_string()), 600)));
    }
    let mut fault = error.fault(Reason::PreflightFailed, manifest.id());
    fault.message = secrets.redact(&fault.message);
    if matches!(error, Error::NotServed(_)) {
        return Ok(FindingKind::Rejected(Fault { retry: Retry::Later, ..fault }));
    }
    match fault.retry {
        // What is only waited for does not stall the Installation.
        Retry::Soon if fault.reason == Reason::PreflightFailed => {
            Err(Fault { reason: Reason::Progressing, ..fault })
        }
        Retry::Soon => Err(fault),
        Retry::Later | Retry::Never => Ok(FindingKind::Rejected(fault)),
    }
}

/// Why the real apply may succeed although the dry run was refused.
fn reason_to_excuse(
    request: &PreflightRequest,
    object: &Object,
    error: &Error,
) -> Option<&'static str> {
    let snapshot = &request.diff_target.snapshot.content;
    let creates_namespace =
        |name: &str| name == request.namespace || snapshot.has(&ObjectId::of_namespace(name));
    if error.lacks_namespace() && object.namespace().is_some_and(creates_namespace) {
        return Some("its namespace comes with this hop");
    }
    // The component's own webhook may be the very thing that this hop fixes.
    let has_webhooks = || {
        let converts = |each: &Manifest| each.as_json().contains(r#""strategy":"Webhook""#);
        request.has_webhooks || snapshot.objects().iter().any(converts)
    };
    if error.refuses_dry_run() || (error.is_from_webhook() && has_webhooks()) {
        return Some("a webhook did not take part in the dry run");
    }
    if error.may_lack_referent() && refers_to_changed_object(request, object) {
        return Some("what it refers to comes with this hop");
    }
    None
}

/// Whether a binding's role, or a Pod's ServiceAccount, is among what the hop changes.
fn refers_to_changed_object(request: &PreflightRequest, object: &Object) -> bool {
    let id = object.id();
    let is_pod = id.kind.pair() == ("", "Pod");
    let pointer = if is_pod { "/spec/serviceAccountName" } else { "/roleRef/name" };
    let Some(name) = object.text(pointer) else { return false };
    request.changed.iter().any(|other| other.name == name && *other != id)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stanchion_api::{observation::VersionDrop, snapshot::Snapshot};
    use stanchion_plan::DiffTarget;

    use super::*;

    const RBAC: &str = "rbac.authorization.k8s.io/v1";

    fn changing(ids: &[ObjectId]) -> PreflightRequest {
        let snapshot = Snapshot { inputs: <_>::default(), render: <_>::default() }.into();
        PreflightRequest {
            diff_target: DiffTarget {
                snapshot,
                ignore: Vec::new(),
                former_names: Vec::new(),
                health_rules: Default::default(),
            },
            namespace: "shop".to_owned(),
            changed: ids.iter().cloned().collect(),
            applied: <_>::default(),
            has_webhooks: false,
            backups: Vec::new(),
        }
    }

    fn classify(
        request: &PreflightRequest,
        code: u16,
        message: &str,
    ) -> Result<FindingKind, Fault> {
        let binding = Object::new(RBAC, "RoleBinding", json!({"name": "b", "namespace": "shop"}))
            .with("roleRef", json!({"name": "reader"}));
        classify_refusal(request, &Manifest::from(&binding), None, &Error::refused(code, message))
    }

    #[test]
    fn a_missing_role_is_excused_only_if_the_hop_brings_it_and_a_missing_right_never() {
        let with_role = changing(&[ObjectId::new(RBAC, "Role", Some("shop"), "reader")]);
        assert!(matches!(classify(&with_role, 404, "not found"), Ok(FindingKind::Unchecked(_))));
        assert!(matches!(classify(&changing(&[]), 404, "not found"), Ok(FindingKind::Rejected(_))));
        let forbidden = classify(&with_role, 403, r#"User "a" cannot create resource"#);
        assert!(
            matches!(forbidden, Ok(FindingKind::Rejected(it)) if it.reason == Reason::Forbidden)
        );
    }

    #[test]
    fn a_webhook_that_is_down_is_waited_for_unless_it_may_be_the_components_own() {
        let mut request = changing(&[]);
        let waiting = classify(&request, 500, "failed calling webhook").unwrap_err();
        assert_eq!((waiting.reason, waiting.retry), (Reason::Progressing, Retry::Soon));
        request.has_webhooks = true;
        let excused = classify(&request, 500, "failed calling webhook");
        assert!(matches!(excused, Ok(FindingKind::Unchecked(_))));
    }

    #[test]
    fn a_dry_run_is_skipped_under_a_changing_crd_or_before_a_storage_migration() {
        let crd = ObjectId::of_crd("widgets.example.com");
        let request = changing(std::slice::from_ref(&crd));
        let custom = |api_version| ObjectId::new(api_version, "Widget", None, "a");
        assert!(reason_to_skip_dry_run(&request, &custom("example.com/v1"), &[]).is_some());
        assert!(reason_to_skip_dry_run(&request, &custom("example.org/v1"), &[]).is_none());
        for stored in [false, true] {
            let (versions, successor) = (vec!["v1".to_owned()], "v2".to_owned());
            let drop = VersionDrop { crd: crd.name.clone(), stored, versions, successor };
            let found = [FindingKind::DropsVersions(drop)];
            assert_eq!(reason_to_skip_dry_run(&request, &crd, &found).is_some(), stored);
        }
    }
}
