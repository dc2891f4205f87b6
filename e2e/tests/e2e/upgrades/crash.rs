//! The operator is cut off after each of its writes in turn, through a two-hop upgrade.
//!
//! One upgrade is carried out by a chain of processes. Each may repeat what an earlier one wrote, and
//! is killed as soon as the API server has carried out one write that is new. So every state between
//! two writes is one that a fresh process starts from, at the cost of one upgrade and one pod.
//!
//! An Event that was to follow a write dies with its process. That leaves no state untried, as long
//! as the operator reads no Events, which is checked.

mod sweeps;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::*;

/// Several times the writes of the upgrade. A chain that gets this long is going in circles.
const MOST_LIVES: usize = 400;

/// How long a process must stay silent for the chain to be over.
const REST: Duration = Duration::from_secs(3);

/// Installs 1.0.0, ends the operator, and asks for 1.2.0 by way of 1.1.0.
fn set_out(t: &Test) -> Installation<'_> {
    let (alpha, beta) = (|| served("v1alpha1", &["item"]), || served("v1beta1", &["item"]));
    for (version, crd) in
        [("1.0.0", vec![alpha()]), ("1.1.0", vec![alpha(), beta()]), ("1.2.0", vec![beta()])]
    {
        let maps = config_map("app", version) + &config_map(&format!("app-{version}"), "");
        t.source("app", version, &(maps + &order_crd(&crd, None)));
    }
    users_map(t, "prices", json!({"euros": "5"}));
    users_map(t, "legacy", json!({}));
    users_map(t, "journal", json!({}));
    // Applied twice, this patch would fail.
    let rename = json!([{"op": "move", "from": "/data/euros", "path": "/data/amount"}]);
    let migrations = json!([
        {"name": "convert", "version": "1.1.0", "steps": [
            {"backup": {"target": map_target("prices")}},
            {"patch": {"target": map_target("prices"), "json": rename}},
            {"job": {"spec": job_spec(&report_run("convert"))}},
        ]},
        {"name": "tidy", "version": "1.1.0", "when": "After", "steps": [
            {"delete": {"target": map_target("legacy")}},
        ]},
        noting("finish", "1.2.0"),
    ]);
    let rules = json!({"upgrade": {"maxMinorStep": 1}, "releases": releases(&["1.1.0"])});
    t.bundle("app", rules.with(json!({"migrations": migrations})));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    t.apply(&order("v1alpha1", "first", json!({"item": "tea"})));
    t.audit_from_rest();
    t.operator.kill();
    platform.ask_for("app", "1.2.0");
    platform
}

/// Starts one process after another until one comes to rest. Gives how many were cut off.
fn crash_all_the_way(t: &Test, has_arrived: impl Fn() -> bool) -> usize {
    let relay = t.relay();
    let is_cut_off = || {
        relay.come_back();
        relay.go_away_after_a_new_write();
        t.operator.start();
        let born = Instant::now();
        eventually("the operator writes something new, or has arrived", || {
            relay.is_away() || born.elapsed() > REST && has_arrived()
        });
        t.operator.kill();
        relay.is_away()
    };
    (0..MOST_LIVES).find(|_| !is_cut_off()).expect("the upgrade to end")
}

/// All that an upgrade leaves behind, with nothing that differs from test to test.
fn outcome(t: &Test) -> String {
    let describe = |object: &Value| {
        let Value::Object(metadata) = &object["metadata"] else { panic!("{object}") };
        let owner = object.pointer("/metadata/annotations/stanchion.dev~1owner");
        json!([metadata["name"], metadata.get("labels"), owner, object["data"], object["spec"]])
    };
    let mut objects = t.list("$APP", "ConfigMap");
    objects.extend(orders(t, "v1beta1"));
    objects.push(live_order_crd(t).get());
    let outcome = json!({
        "objects": Value::from_iter(objects.iter().map(describe)),
        "storedVersions": live_order_crd(t).field("/status/storedVersions"),
        "jobs": t.list("$APP", "Job").len(),
        "stateSecrets": t.list("$SYSTEM", "Secret").len(),
    });
    format!("{outcome:#}").replace(&t.id, "$ID")
}

/// How many different writes each object has had, reports aside.
fn tally(t: &Test) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for write in t.relay().distinct_writes() {
        // The names of these hold a hash of the test's namespace.
        let hashed =
            ["/secrets", "/jobs"].iter().find_map(|kind| Some(write.find(kind)? + kind.len()));
        if !write.contains("/events") && !write.contains("/installations/") {
            let write = write[..hashed.unwrap_or(write.len())].replace(&t.id, "$ID");
            *counts.entry(write).or_default() += 1;
        }
    }
    counts
}

/// Checks that once a step had begun, no earlier one wrote again.
#[track_caller]
fn assert_no_step_was_repeated(t: &Test, audit: &Audit) {
    let writes = audit.writes().only(|write| write.namespace == t.expand("$APP"));
    let step = |write: &Request| match (&*write.resource, &*write.name, &*write.verb) {
        ("jobs", ..) if write.code == 201 => Some("job"),
        ("orders", ..) => Some("storage"),
        (_, "prices", _) => Some("rename"),
        (_, "app", _) => Some("apply"),
        (_, "legacy", _) => Some("tidy"),
        (_, "journal", _) => Some("finish"),
        (_, "app-1.0.0" | "app-1.1.0", "delete") => Some("prune"),
        _ => None,
    };
    let mut steps: Vec<_> = writes.iter().filter_map(step).collect();
    assert_eq!(steps.iter().filter(|step| **step == "job").count(), 1, "{writes:#?}");
    assert_eq!(t.runs("convert"), 1);
    steps.dedup();
    let first_hop = ["rename", "job", "apply", "tidy", "prune"];
    assert_eq!(steps, [&first_hop[..], &["storage", "finish", "apply", "prune"]].concat());
    assert_contains(&read_backup(t, "platform app").expect("the backup"), &["euros"]);
}

#[test]
#[ignore = "needs a node"]
fn an_upgrade_that_is_cut_off_after_every_write_ends_like_an_undisturbed_one() {
    lab::require_node();
    let (expected, positions) = {
        let t = Test::relayed();
        let (platform, audit) = (set_out(&t), t.audit());
        t.operator.start();
        platform.await_version("app", "1.2.0");
        t.audit_from_rest();
        assert_no_step_was_repeated(&t, &audit);
        (outcome(&t), tally(&t))
    };

    let t = Test::relayed();
    let (platform, audit) = (set_out(&t), t.audit());
    let earlier = t.relay().distinct_writes().len();
    let crashes = crash_all_the_way(&t, || {
        platform.component("app")["version"] == "1.2.0" && platform.is("Ready")
    });

    assert_eq!(outcome(&t), expected);
    assert_no_step_was_repeated(&t, &audit);
    // Every new write ended a process, and they include all that the undisturbed upgrade made.
    assert_eq!(t.relay().distinct_writes().len() - earlier, crashes);
    let covered = tally(&t);
    for (write, count) in &positions {
        assert!(covered.get(write) >= Some(count), "{write}: {positions:#?} but {covered:#?}");
    }
    audit.requests().only(|read| read.resource == "events" && !read.is_write()).assert_none();
}

#[test]
#[ignore = "needs a cluster"]
fn the_relay_passes_repeats_and_goes_away_after_a_new_write_that_it_leaves_unanswered() {
    let (t, relay) = (Test::bare(), Relay::start());
    users_map(&t, "note", json!({}));
    let write = |value: &str| {
        let patch = json!({"data": {"value": value}});
        let via = format!("-n $APP --server=https://{}", relay.address());
        t.try_kubectl(&format!("{via} patch configmap note -p {patch}"), "")
    };
    write("old").unwrap();

    relay.go_away_after_a_new_write();
    write("old").unwrap();
    write("new").unwrap_err();
    assert!(relay.is_away());
    assert_eq!(t.value("note"), "new");
    assert_eq!((relay.writes(), relay.distinct_writes().len()), (3, 2));
}
