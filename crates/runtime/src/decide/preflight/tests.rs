use serde_json::json;
use stanchion_api::{
    Refusal, RefusalStage,
    observation::VersionDrop,
    snapshot::{Hook, HookEvent, Render},
};
use stanchion_model::Object;
use stanchion_plan::{DiffTarget, StoredSnapshot};

use super::*;

fn manifest(api_version: &str, kind: &str, name: &str) -> Manifest {
    Manifest::from(&Object::new(api_version, kind, json!({"name": name})))
}

fn stored(objects: Vec<Manifest>, hooks: Vec<Hook>) -> StoredSnapshot {
    let render = Render { objects, hooks, ..Render::default() };
    Snapshot { inputs: <_>::default(), render }.into()
}

fn changing(ids: &[ObjectId]) -> PreflightRequest {
    let snapshot = stored(Vec::new(), Vec::new());
    PreflightRequest {
        diff_target: DiffTarget {
            snapshot,
            ignore: Vec::new(),
            former_names: Vec::new(),
            health_rules: <_>::default(),
        },
        baseline: None,
        namespace: "shop".to_owned(),
        changed: ids.iter().cloned().collect(),
        applied: <_>::default(),
        dropped: <_>::default(),
        hook_events: Some((HookEvent::PreUpgrade, HookEvent::PostUpgrade)),
        has_webhooks: false,
        may_downgrade_crds: false,
        backups: Vec::new(),
    }
}

fn hop(request: &PreflightRequest) -> HopChanges<'_> {
    HopChanges { request, drifted: <_>::default() }
}

fn judge(request: &PreflightRequest, dry_run: DryRun) -> Result<Vec<FindingKind>, Fault> {
    hop(request).judge(&manifest("v1", "Pod", "web"), dry_run)
}

fn refused(missing: &[ObjectId], obstacles: &[ObjectId]) -> Rejection {
    let mut rejection = Rejection::from(Error::refused(403, "no"));
    let (missing, obstacles) = (missing.to_vec(), obstacles.to_vec());
    rejection.refusal =
        Some(Refusal { missing, obstacles, ..Refusal::at(RefusalStage::AdmissionPlugin) });
    rejection
}

fn is_excused(request: &PreflightRequest, rejection: Rejection) -> bool {
    matches!(judge(request, DryRun::Rejected(rejection)).unwrap()[..], [FindingKind::Unchecked(_)])
}

#[test]
fn a_refusal_is_excused_by_any_obstacle_that_changes_but_only_by_all_that_is_missing() {
    let ids = ["a", "b"].map(|name| ObjectId::new("v1", "ConfigMap", None, name));
    assert!(is_excused(&changing(&ids[..1]), refused(&[], &ids)));
    assert!(!is_excused(&changing(&ids[..1]), refused(&ids, &[])));
    assert!(is_excused(&changing(&ids), refused(&ids, &[])));
    assert!(!is_excused(&changing(&ids), refused(&[], &[])));

    let dropping = PreflightRequest { dropped: ids.clone().into(), ..changing(&[]) };
    assert!(is_excused(&dropping, refused(&[], &ids)));
}

#[test]
fn a_new_label_on_a_quota_excuses_nothing() {
    let quota = |version: &str, pods: &str| {
        let metadata = json!({"name": "q", "labels": {"version": version}});
        let quota = Object::new("v1", "ResourceQuota", metadata);
        stored(vec![Manifest::from(&quota.with("spec", json!({"hard": {"pods": pods}})))], vec![])
    };
    let ids = [ObjectId::new("v1", "ResourceQuota", None, "q")];
    for (pods, is_raised) in [("1", false), ("2", true)] {
        let mut request = PreflightRequest { baseline: Some(quota("1", "1")), ..changing(&ids) };
        request.diff_target.snapshot = quota("2", pods);
        assert_eq!(is_excused(&request, refused(&[], &ids)), is_raised);
    }
}

#[test]
fn a_change_is_immutable_only_if_its_replacement_is_admitted_or_soon_may_be() {
    let quota = [ObjectId::new("v1", "ResourceQuota", None, "q")];
    let found = |request, replacement| {
        let update = Error::refused(422, "field is immutable").into();
        judge(&request, DryRun::UpdateRejected { update, replacement }).unwrap()
    };
    assert!(matches!(found(changing(&[]), None)[..], [FindingKind::Immutable(_)]));
    let over_quota = || Some(refused(&[], &quota));
    assert!(matches!(found(changing(&[]), over_quota())[..], [FindingKind::Rejected(_)]));
    assert!(matches!(
        found(changing(&quota), over_quota())[..],
        [FindingKind::Unchecked(_), FindingKind::Immutable(_)]
    ));
}

#[test]
fn a_missing_right_is_never_excused() {
    let forbidden = Error::refused(403, r#"User "a" cannot create resource"#);
    let found = judge(&changing(&[]), DryRun::Rejected(forbidden.into())).unwrap();
    assert!(matches!(&found[..], [FindingKind::Rejected(it)] if it.reason == Reason::Forbidden));
}

#[test]
fn a_webhook_that_is_down_is_waited_for_unless_it_may_be_the_components_own() {
    let down = || Rejection::from(Error::refused(500, "failed calling webhook"));
    let mut request = changing(&[]);
    let waiting = judge(&request, DryRun::Rejected(down())).unwrap_err();
    assert_eq!((waiting.reason, waiting.retry), (Reason::Progressing, Retry::Soon));
    request.has_webhooks = true;
    assert!(is_excused(&request, down()));
}

#[test]
fn a_dry_run_is_skipped_under_a_changing_crd_or_before_a_storage_migration() {
    let crd = ObjectId::of_crd("widgets.example.com");
    let request = changing(std::slice::from_ref(&crd));
    let skips = |id, found| hop(&request).reason_to_skip_dry_run(&id, found).is_some();
    let custom = |api_version| ObjectId::new(api_version, "Widget", None, "a");
    assert!(skips(custom("example.com/v1"), &[]) && !skips(custom("example.org/v1"), &[]));
    for stored in [false, true] {
        let (versions, successor) = (vec!["v1".to_owned()], "v2".to_owned());
        let drop = VersionDrop { crd: crd.name.clone(), stored, versions, successor };
        let found = [FindingKind::DropsVersions(drop)];
        assert_eq!(hop(&request).reason_to_skip_dry_run(&crd, &found).is_some(), stored);
    }
}

#[test]
fn the_kind_of_a_hook_may_come_from_whatever_runs_before_it() {
    let hook = |manifest, event| Hook {
        manifest,
        events: vec![event],
        delete_before: true,
        delete_on_success: false,
        delete_on_failure: false,
    };
    let widget = |name| manifest("example.com/v1", "Widget", name);
    let hooks = vec![
        hook(widget("first"), HookEvent::PreUpgrade),
        hook(manifest("batch/v1", "Job", "register"), HookEvent::PreUpgrade),
        hook(widget("second"), HookEvent::PreUpgrade),
        hook(widget("last"), HookEvent::PostUpgrade),
    ];
    let mut request = changing(&[]);
    request.diff_target.snapshot = stored(Vec::new(), hooks);
    let may_be_served = |name| hop(&request).may_serve_hook(widget(name).id());
    assert_eq!(["first", "second", "last"].map(may_be_served), [false, true, true]);
}
