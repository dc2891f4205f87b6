//! The rollouts of InstallationSets.

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn a_set_rolls_out_in_waves_and_stops_at_a_failure() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    let [canary, north] = &*spokes;
    // The lab's own API server is the third cluster.
    let south = kubeconfig(&lab::api_server(), json!({"token": lab::admin_token()}));
    register(&t, "$SYSTEM", "canary", &canary.kubeconfig(), ring("canary"));
    register(&t, "$SYSTEM", "north", &north.kubeconfig(), ring("north"));
    register(&t, "$SYSTEM", "south", &south, ring("south"));
    register(&t, "$SYSTEM", "north-boot-data", "#cloud-config\nruncmd: []", ring("north"));
    for version in ["1.0.0", "2.0.0", "2.0.1"] {
        let name = if version == "2.0.0" { "taken" } else { "free" };
        t.source("app", version, &(config_map("app", version) + &config_map(name, "${SIZE}")));
    }
    let small = inline("app", "1.0.0").with(json!({"variables": {"SIZE": "small"}}));
    let large = json!({"name": "app", "variables": {"SIZE": "large"}});
    let waves = json!([{"selector": {"matchLabels": {"ring": "canary"}}}, {"maxConcurrent": 1}]);
    let spec = json!({
        "template": {"components": [small]},
        "overrides": [{"selector": {"matchLabels": {"ring": "north"}}, "components": [large]}],
        "rollout": {"waves": waves},
    });
    let set = apply_set(&t, "$SYSTEM", spec);
    await_ready_reason(&set, "Ready");
    assert_eq!(set.field("/status/ready"), "3/3");
    let everywhere = |name| [canary.value(&t, name), north.value(&t, name), t.value(name)];
    assert_eq!(everywhere("free"), ["small", "large", "small"]);

    north.kubectl(&t, "-n $APP create configmap taken", "");
    let soak = |op, time| json!([{"op": op, "path": "/spec/rollout/waves/0/soak", "value": time}]);
    set.edit(soak("add", "1h"));
    ask_for(&set, "2.0.0");
    assert_contains(&await_ready_reason(&set, "AwaitingWave"), &["wave 1 soaks until"]);
    assert_eq!(everywhere("app"), ["2.0.0", "1.0.0", "1.0.0"]);
    let versions = json!([
        {"component": "app", "version": "1.0.0", "clusters": 2},
        {"component": "app", "version": "2.0.0", "clusters": 1},
    ]);
    assert_eq!(set.field("/status/versions"), versions);

    // A new process goes on with the same soak, from what is on the Installations alone.
    let soaking = set.field("/status/lagging");
    t.operator.kill();
    set.set_status(json!({"lagging": null, "versions": null, "conditions": null}));
    t.operator.start();
    set.await_field("/status/lagging", soaking);

    set.edit(soak("replace", "2s"));
    let halted = await_ready_reason(&set, "RolloutHalted");
    assert_contains(&halted, &["edge-north", "OwnershipConflict", "taken"]);
    let last = t.installation("$SYSTEM", "edge-south");
    stays(1, "the next cluster is not asked", || {
        last.field("/spec/components/0/version") == "1.0.0"
    });
    assert_eq!(set.field("/status/lagging/1/cluster"), "south");

    let audit = t.audit();
    ask_for(&set, "2.0.1");
    await_ready_reason(&set, "Ready");
    assert_eq!(everywhere("app"), ["2.0.1"; 3]);
    let order = ["canary", "north", "south"].map(|name| format!("patch installations edge-{name}"));
    audit.writes().assert_order(&order.each_ref().map(String::as_str));

    let is_quiet = |audit: &Audit| {
        audit.requests().iter().all(|request| !request.is_write() && request.verb != "list")
    };
    eventually("the last write has been heard of", || {
        let audit = t.audit();
        std::thread::sleep(std::time::Duration::from_secs(2));
        is_quiet(&audit)
    });
    let audit = t.audit();
    let unrelated = json!({"kind": "Secret", "metadata": {"name": "unrelated"}});
    t.create("$SYSTEM", &unrelated);
    stays(2, "nothing is written or listed", || is_quiet(&audit));
}
