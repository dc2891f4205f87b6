//! A process of a new revision is ready only once it has led, and the old one stands by until then.

use stanchion_e2e::*;

const HOLDER: &str = "/spec/holderIdentity";

/// Starts a process as a pod of the template `revision` would.
pub(crate) fn start(operator: &Operator, revision: &str) {
    let starts = || operator.log().matches("serving probes").count();
    let before = starts();
    operator.start_with(|command| {
        command.args(["--lease-seconds=12", "--listen=127.0.0.1:0", "--revision", revision]);
    });
    eventually("it serves its probes", || starts() > before);
}

pub(crate) fn is_ready(operator: &Operator) -> bool {
    operator.get("/readyz").0 == 200
}

/// A leader and a standby of the revision `old`, and their Lease.
fn two_replicas(t: &Test) -> (Operator, Object<'_>) {
    let lease = t.object_in("$SYSTEM", "Lease", "stanchion");
    lease.await_exists();
    t.operator.kill();
    lease.delete();
    start(&t.operator, "old");
    lease.await_field(HOLDER, "operator");
    let standby = t.replica("standby");
    start(&standby, "old");
    eventually("both are ready", || is_ready(&t.operator) && is_ready(&standby));
    assert_eq!(lease.field(HOLDER), "operator");
    (standby, lease)
}

#[test]
#[ignore = "needs a cluster"]
fn a_new_revision_is_ready_once_it_has_led_and_its_other_pods_at_once() {
    let t = Test::new();
    let (standby, lease) = two_replicas(&t);
    t.install_app(&config_map("settings", "blue"), json!({}));
    let (before, new) = (lease.get(), t.replica("new"));
    start(&new, "new");
    lease.await_field(HOLDER, "new");
    assert!(!is_ready(&new) && is_ready(&t.operator) && is_ready(&standby));

    let audit = t.audit();
    t.object("ConfigMap", "settings").delete();
    t.object("ConfigMap", "settings").await_exists();
    audit.writes().only(|write| !write.user.ends_with(":new")).assert_none();

    // No timeout runs meanwhile, or a short one would roll back every release of the operator.
    t.define_widgets();
    t.source("slow", "1.0.0", &widget("main", 1));
    let slow = inline("slow", "1.0.0").with(json!({"timeout": "1s"}));
    let waiting = t.install_in("$SYSTEM", "waiting", json!({"components": [slow]}));
    waiting.await_reason("slow", "HealthCheckFailed");
    assert!(is_ready(&new));

    // The rollout goes on, and a container of the old revision restarts meanwhile.
    let next = t.replica("next");
    start(&next, "new");
    start(&standby, "old");
    eventually("they need no probation", || is_ready(&next) && is_ready(&standby));
    assert_eq!(lease.changes(&before, HOLDER), [json!("operator"), Value::Null, json!("new")]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_new_revision_that_crashes_or_hangs_as_the_leader_never_turns_ready() {
    let t = Test::new();
    let (_standby, lease) = two_replicas(&t);
    let await_old_leader = || {
        lease.await_that("is back with the old revision", |lease| {
            lease.pointer(HOLDER).is_some_and(|holder| holder == "operator" || holder == "standby")
        })
    };
    let (crashing, hanging) = (t.replica("crashing"), t.replica("hanging"));

    start(&crashing, "bad");
    lease.await_field(HOLDER, "crashing");
    stays(2, "it is not ready yet", || !is_ready(&crashing));
    start(&crashing, "bad");
    let taken_back = await_old_leader();
    eventually("it says why", || crashing.log().contains("failed its probation"));

    start(&hanging, "bad");
    lease.await_field(HOLDER, "hanging");
    hanging.freeze();
    await_old_leader();
    start(&hanging, "bad");
    eventually("it says why", || hanging.log().contains("failed its probation"));

    assert!(!is_ready(&crashing) && !is_ready(&hanging));
    assert!(!lease.changes(&taken_back, HOLDER).contains(&json!("crashing")), "one turn each");
}

#[test]
#[ignore = "needs a cluster"]
fn a_new_revision_that_cannot_read_the_state_does_not_get_the_lease() {
    let t = Test::new();
    t.install_app(&config_map("settings", "blue"), json!({}));
    t.kubectl("annotate secrets --all --overwrite stanchion.dev/format=999");
    let (audit, new) = (t.audit(), t.replica("new"));
    start(&new, "new");
    eventually("it stands by", || new.log().contains("standing by while operator leads"));
    assert!(!is_ready(&new));
    let asked = |request: &Request| request.user.ends_with(":new") && request.verb == "update";
    audit.requests().only(asked).assert_none();
}
