//! What users have stored with a release. The files in `format-1` are what commit 04168c1 reads,
//! writes and computes, and are never edited: a difference would render every component again.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stanchion_api::{
    Fault, InstallationSpec,
    snapshot::{Render, Snapshot},
    state::{BundleLocation, Origin, Record},
};
use stanchion_model::{Digest, Version};
use stanchion_plan::{
    ClusterIdentity, DesiredState, RenderRequest, ResolvedComponent, ResolvedInstallation,
    ResolvedReferences, StoredSnapshot,
};

use crate::simulator::{Simulator, Source, key};

const RECORD: &str = include_str!("format-1/record.json");

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

fn resolved(case: &Value) -> ResolvedInstallation {
    let spec: InstallationSpec = parse(&case["spec"]);
    let bundle = case.get("bundle").map(|bundle| {
        (Origin { bundle: "shop".into(), place: parse(&case["place"]) }, Arc::new(parse(bundle)))
    });
    let read = ResolvedReferences {
        bundle,
        values: case["values"].clone(),
        variables: case.get("variables").map(parse).unwrap_or_default(),
        offered: parse(&case["offered"]),
        conversion: parse(&case["conversion"]),
        ..ResolvedReferences::default()
    };
    let component = spec.components[0].clone();
    let listed =
        ResolvedComponent { desired: DesiredState::new(&spec, &component, read), spec: component };
    ResolvedInstallation {
        generation: 1,
        annotations: Default::default(),
        deleting: false,
        policy: spec.deletion_policy,
        target: ClusterIdentity { uid: "uid".into(), version: Version::new(1, 34, 0) },
        operator: None,
        approval_digest: Digest::of_json(&spec),
        components: [("shop".to_owned(), listed)].into(),
        spec,
    }
}

struct Empty;

impl Source for Empty {
    fn render(&self, _: &RenderRequest) -> Result<Render, Fault> {
        Ok(Render::default())
    }
}

/// The hash of the plan for a component with this record.
fn plan_hash(resolved: ResolvedInstallation, record: Option<Record>) -> Option<String> {
    let (key, mut simulator) = (key("platform"), Simulator::new(Arc::new(Empty)));
    if let Some(record) = record {
        let digest = record.healthy.as_ref().unwrap().snapshot;
        let snapshot = StoredSnapshot { digest, content: Arc::default() };
        simulator.cluster.blobs.insert((key.owner("shop"), digest), snapshot);
        simulator.cluster.records.insert(key.owner("shop"), Arc::new(record));
    }
    simulator.apply(key.clone(), resolved);
    simulator.simulated_plans().remove(&key)?.hash
}

#[test]
fn fingerprints_are_those_of_format_1() {
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("format-1/fingerprints.json")).unwrap();
    for case in &cases {
        let resolved = resolved(case);
        let desired = resolved.components["shop"].desired.clone().unwrap();
        let mut record: Record = serde_json::from_str(RECORD).unwrap();
        (record.hop, record.failure, record.origin) = (None, None, None);
        record.ledger.0.clear();
        let computed = json!({
            "recipe": desired.render_digest,
            "goal": desired.target_digest,
            "attempt": desired.retry_digest,
            "basis": resolved.approval_digest,
            "planOfAnInstall": plan_hash(resolved.clone(), None),
            "planOfAChange": plan_hash(resolved, Some(record)),
        });
        assert_eq!(computed, case["stored"], "{}", case["name"]);
    }
}

#[test]
fn moved_images_cause_a_render_only_in_a_users_bundle() {
    let desired = |place: BundleLocation, moved: Value| {
        let bundle = json!({"source": {"url": "https://example.com/a.yaml"}, "movedImages": moved});
        let spec = json!({"components": [{"name": "shop", "version": "1.0.0"}]});
        let resolved = resolved(&json!({"spec": spec, "bundle": bundle, "place": place}));
        resolved.components["shop"].desired.clone().unwrap()
    };
    for (place, is_same) in [(BundleLocation::Catalog, true), (BundleLocation::OwnNamespace, false)]
    {
        let before = desired(place, json!([]));
        let after = desired(place, json!([{"from": "old.test", "to": "new.test"}]));
        assert_eq!(after.inputs.moved_images.len(), 1);
        assert_eq!(before.render_digest == after.render_digest, is_same);
    }
}

#[test]
fn a_bundles_drift_rules_are_in_no_fingerprint() {
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("format-1/fingerprints.json")).unwrap();
    for mut case in cases.into_iter().filter(|case| case.get("bundle").is_some()) {
        case["bundle"]["drift"] = json!({"ignore": [{"paths": ["/data"]}]});
        let desired = resolved(&case).components["shop"].desired.clone().unwrap();
        assert_eq!(
            json!([desired.render_digest, desired.target_digest, desired.retry_digest]),
            json!(["recipe", "goal", "attempt"].map(|name| &case["stored"][name]))
        );
    }
}

#[test]
fn a_record_of_format_1_is_read_whole_and_written_back_the_same() {
    let record: Record = serde_json::from_str(RECORD).unwrap();
    assert_eq!(json!(record), serde_json::from_str::<Value>(RECORD).unwrap());
}

#[test]
fn a_snapshot_of_format_1_keeps_the_bytes_that_name_it() {
    let stored = include_str!("format-1/snapshot.json").trim_end();
    let snapshot: Snapshot = serde_json::from_str(stored).unwrap();
    assert_eq!(serde_json::to_string(&snapshot).unwrap(), stored);
}

#[test]
fn a_reason_and_a_task_of_a_later_release_are_read_and_written_back_the_same() {
    let mut stored: Value = serde_json::from_str(RECORD).unwrap();
    stored["failure"]["reason"] = json!("WritersRemain");
    stored["hop"]["tasks"][3] = json!({"awaitWriters": {"kind": "Order"}});
    let record: Record = parse(&stored);
    assert_eq!(json!(record), stored);
    assert_eq!(record.failure.unwrap().reason.to_string(), "WritersRemain");
    assert_eq!(record.hop.unwrap().unknown_task(), Some("awaitWriters"));
}

#[test]
fn no_task_or_reason_of_format_1_is_taken_for_an_unknown_one() {
    let record: Record = serde_json::from_str(RECORD).unwrap();
    assert_eq!(record.failure.unwrap().reason, stanchion_api::Reason::MigrationFailed);
    assert_eq!(record.hop.unwrap().unknown_task(), None);
}
