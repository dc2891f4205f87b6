//! A self-upgrade from the last release, whose binary `STANCHION_RELEASED_BIN` names, and back.
//!
//! Two processes stand in for the pods, so that the test chooses when each one leads. A Widget in
//! the operator's component holds the hop. The ClusterRoleBinding `stanchion` needs a cluster to itself.

use stanchion_e2e::*;

const FIRST: &str = "0.1.0";
const NEXT: &str = "90.0.0";

/// The least that passes for the operator, and a Widget.
fn release(size: u32) -> String {
    let probe = json!({"exec": {"command": ["true"]}});
    let container = json!({"command": ["sleep", "86400"], "readinessProbe": probe});
    operator_release(container, "stanchion", json!({})).concat() + &widget("rollout", size)
}

/// A chart that would show a second render, a second run of its hooks, or a restart.
fn shop(t: &Test) -> Value {
    let annotations = json!({"helm.sh/hook": "pre-install,pre-upgrade,pre-rollback"});
    let metadata = json!({"name": "hook", "annotations": annotations});
    let fields = json!({"metadata": metadata, "spec": job_spec(&report_run("hook"))});
    let env = json!({"env": [{"name": "PASSWORD", "value": "{{ randAlpha 12 }}"}]});
    let template =
        manifest("batch/v1", "Job", "hook", fields) + &deployment("shop", env, json!({}));
    charted("shop", "1.0.0", &t.chart("shop", "1.0.0", &[("templates/all.yaml", &template)]))
}

#[test]
#[ignore = "needs a node, STANCHION_RELEASED_BIN"]
fn the_last_release_and_this_one_carry_on_from_each_other_and_disturb_nothing() {
    lab::require_node();
    let released = lab::released_binary();
    let t = Test::new();
    let (old, new) = (&t.operator, t.replica("new"));
    old.start_binary(&released, |_| {});
    t.define_widgets();
    t.source("stanchion", FIRST, &release(1));
    t.source("stanchion", NEXT, &release(2));
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "go-on"});
    let steps = [json!({"wait": {"target": target, "cel": "true"}})];
    let finish = json!({"name": "finish", "version": NEXT, "when": "After", "reversible": true, "steps": steps});
    t.bundle("stanchion", json!({"namespace": "$SYSTEM", "migrations": [finish]}));
    let shop = shop(&t);
    let own = t.install([bundled("stanchion", FIRST), shop.clone()]);
    let rollout = t.object_in("$SYSTEM", "Widget.$GROUP", "rollout");
    rollout.report_ready();
    own.await_ready();
    let (audit, renders) = (t.audit_from_rest(), old.renders());

    let lease = t.object_in("$SYSTEM", "Lease", "stanchion");
    // The last release never steps aside, so the new process must be ready as a standby.
    let begin_upgrade = || {
        own.set([bundled("stanchion", NEXT), shop.clone()]);
        rollout.await_field("/spec/size", 2);
        own.await_message("stanchion", "is not healthy");
        crate::probation::start(&new, "next");
        eventually("the new process is ready", || crate::probation::is_ready(&new));
        assert!(old.stop().success());
        lease.await_field("/spec/holderIdentity", "new");
    };
    let go_back = || {
        assert!(new.stop().success());
        old.start_binary(&released, |_| {});
        lease.await_field("/spec/holderIdentity", "operator");
    };
    let time_out = || {
        own.edit(json!([{"op": "add", "path": "/spec/components/0/timeout", "value": "1s"}]));
        rollout.await_field("/spec/size", 1);
    };
    let await_rolled_back = |why: &str| {
        rollout.report_ready();
        assert_contains(&own.await_reason("stanchion", "RolledBack"), &[why]);
        assert_eq!(own.component("stanchion")["version"], FIRST);
    };

    // The new release begins the rollback, and the old one ends it.
    begin_upgrade();
    time_out();
    go_back();
    await_rolled_back("did not become healthy");

    // The new release gets as far as its migration, and the old one rolls back.
    begin_upgrade();
    rollout.report_ready();
    own.await_message("stanchion", "go-on");
    go_back();
    time_out();
    await_rolled_back("finish");

    begin_upgrade();
    t.kubectl("create configmap go-on");
    rollout.report_ready();
    own.await_version("stanchion", NEXT);
    own.await_version("shop", "1.0.0");
    t.audit_from_rest();
    audit.writes().only(|write| write.namespace == t.expand("$APP")).assert_none();
    assert_eq!((old.renders(), new.renders(), t.runs("hook")), (renders, vec![], 1));

    // The old release has nothing to redo in what the new one completed.
    go_back();
    rollout.edit(json!({"spec": {"size": 3}}));
    rollout.await_field("/spec/size", 2);
    rollout.report_ready();
    own.await_ready();
    audit.writes().only(|write| write.namespace == t.expand("$APP")).assert_none();
}
