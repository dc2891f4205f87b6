//! examples/self-healing-spoke. The spoke must run a pod, so here it is the lab's cluster, and the
//! hub is the API server with no node.

use stanchion_e2e::*;

const EXAMPLE: &str = "examples/self-healing-spoke";

#[test]
#[ignore = "needs a node"]
fn a_spoke_that_was_given_its_own_operator_heals_itself_with_the_hub_gone() {
    lab::require_node();
    let (t, mut hub) = (Test::bare(), Spoke::start());
    let spoke = kubeconfig(&lab::api_server(), json!({"token": lab::admin_token()}));
    let version = env!("CARGO_PKG_VERSION");
    hub.kubectl(&t, "apply --server-side -f crds", "");
    eventually("the CRDs are established", || {
        are_established(&hub.kubectl(&t, "get -f crds -o json", ""))
    });
    for (command, input) in [
        ("create namespace $SYSTEM", ""),
        ("create secret generic edge-kubeconfig --from-file=value=/dev/stdin", &spoke),
        (&format!("create configmap stanchion-{version} --from-file=install.yaml"), ""),
        (
            &format!(
                "create configmap edge-platform-1.0.0 --from-file={EXAMPLE}/on-the-spoke.yaml"
            ),
            "",
        ),
        (&format!("apply -f {EXAMPLE}/installation.yaml"), ""),
    ] {
        hub.kubectl(&t, command, input);
    }
    let access = t.write("hub.kubeconfig", &hub.kubeconfig());
    t.operator.start_with(|command| {
        command.env("KUBECONFIG", access);
    });
    eventually("the hub's Installation is ready", || {
        let edge =
            hub.get(&t, "/apis/stanchion.dev/v1alpha1/namespaces/$SYSTEM/installations/edge");
        let [ready, stalled] = [0, 2].map(|index| &edge["status"]["conditions"][index]);
        assert_ne!(stalled["status"], "True", "{stalled}");
        ready["status"] == "True"
    });
    let platform = t.installation("stanchion-system", "platform");
    assert!(platform.is("Ready"), "the hub waits for the spoke's own Installation");

    t.operator.kill();
    hub.stop();
    let policy = t.object_in("shops", "NetworkPolicy", "deny-ingress");
    let before = policy.uid();
    policy.delete();
    policy.await_that("is made anew", |policy| policy["metadata"]["uid"] != before);
    platform.await_event("DriftCorrected", "deny-ingress");
}
