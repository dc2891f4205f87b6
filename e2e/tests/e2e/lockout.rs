//! A release of the operator that could leave none running is refused.

use stanchion_e2e::*;

fn release(container: Value, selector: &str) -> [String; 3] {
    operator_release(container, selector, json!({"paused": true}))
}

#[test]
#[ignore = "needs a cluster"]
fn no_release_migration_or_consent_takes_away_what_the_operator_runs_on() {
    let t = Test::new();
    let probed = || json!({"readinessProbe": {"tcpSocket": {"port": 8080}}});
    let [deployment, account, binding] = release(probed(), "first");
    t.apply(&deployment);
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment"});
    let steps = [json!({"scale": {"target": target, "replicas": 0}})];
    let migrations = [json!({"name": "quiesce", "version": "99.0.0", "steps": steps})];
    t.bundle("stanchion", json!({"migrations": migrations}));

    for (version, manifests, words) in [
        ("90.0.0", release(json!({}), "first").concat(), "has no readiness probe"),
        ("91.0.0", deployment.clone() + &binding, "ServiceAccount"),
        ("92.0.0", deployment + &account, "ClusterRoleBinding"),
        ("93.0.0", release(probed(), "second").concat(), "cannot replace what it runs on"),
        ("99.0.0", release(probed(), "first").concat(), "the migration quiesce"),
    ] {
        t.source("stanchion", version, &manifests);
        let consent = json!({"allow": [{"action": "Recreate", "version": version}]});
        // Should one get through, it still writes nothing to a cluster that other tests share.
        let components = [bundled("stanchion", version).with(consent)];
        let spec = json!({"approval": "Manual", "components": components});
        let own = t.install_in("$SYSTEM", "own", spec);
        assert_contains(&own.await_reason("stanchion", "PreflightFailed"), &[words]);
    }
}
