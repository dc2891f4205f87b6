//! What is refused before anything is installed.

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn cycles_contradictions_and_names_that_are_taken_are_refused_and_can_be_deleted() {
    let t = Test::new();
    // No such Bundle exists, so whatever is declared stays a declaration.
    let declare =
        |name, spec: Value| declare(&t, "$SYSTEM", name, spec.with(json!({"bundle": "none"})));
    let egg = declare("egg", json!({"parent": "hen"}));
    let hen = declare("hen", json!({"parent": "egg"}));
    assert_contains(&await_reason(&egg, "DependencyCycle"), &["egg -> hen -> egg"]);

    let first = declare("a", json!({"namespace": "$APP", "nodeSelector": {"zone": "east"}}));
    assert_contains(&await_reason(&first, "BundleNotFound"), &["a-control-plane"]);
    let second = declare("b", json!({"namespace": "$APP"}));
    assert_contains(&await_reason(&second, "OwnershipConflict"), &["VirtualCluster a has"]);
    let astray = declare("astray", json!({"parent": "a", "nodeSelector": {"zone": "west"}}));
    assert_contains(&await_reason(&astray, "InvalidSpec"), &["zone=west", "zone=east"]);

    t.apply(&manifest(
        "v1",
        "Secret",
        "taken-kubeconfig",
        json!({"stringData": {"value": "mine"}}),
    ));
    let theirs = t.object_in("$SYSTEM", "Secret", "taken-kubeconfig");
    let (before, taken) = (theirs.get(), declare("taken", json!({"deletionPolicy": "Purge"})));
    assert_contains(&await_reason(&taken, "OwnershipConflict"), &["taken-kubeconfig"]);
    assert_eq!(t.list("$SYSTEM", "Installation.stanchion.dev").len(), 1);

    let target = json!({"kubeconfigSecretRef": {"name": "spoke"}});
    for (name, spec, words) in [
        ("egg", json!({"parent": "a"}), "parent cannot be"),
        ("b", json!({"namespace": "other"}), "namespace cannot be"),
        ("taken", json!({"target": target}), "target cannot be"),
        ("new", json!({"parent": "a", "target": target}), "not both"),
        ("new", json!({"components": [{"name": "app"}]}), "needs a version"),
        ("new", json!({"serviceAccountName": "other:admin"}), "spec.serviceAccountName"),
        ("1st", json!({}), "start with a letter"),
    ] {
        assert_contains(&t.try_apply(&resource("$SYSTEM", name, spec)).unwrap_err(), &[words]);
    }

    t.kubectl("delete virtualclusters --all --wait=false");
    [egg, hen, first, second, astray, taken].iter().for_each(Object::await_gone);
    assert_eq!(theirs.get(), before);
}
