//! A Bundle's `probe` and `check` must pass before a hop counts as healthy.

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn a_hop_waits_for_its_probe_and_for_every_object_of_its_check() {
    let (t, webhook) = (Test::new(), Webhook::silent());
    t.apply(&webhook_configuration("$ID-guard", webhook.client_config()));
    let metadata = json!({"name": "trial", "labels": {"guarded": "true"}});
    let trial = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    eventually("the API server calls the webhook", || {
        t.try_kubectl("-n $APP create --dry-run=server -f -", &trial.to_string()).is_err()
    });
    let shops = json!({"apiVersion": "v1", "kind": "ConfigMap", "labelSelector": "shop"});
    let check = json!({"target": shops, "cel": "self.data.phase == 'Open'"});
    for (name, rule) in
        [("probed", json!({"probe": {"object": trial}})), ("checked", json!({"check": check}))]
    {
        publish(&t, name, &["1.0.0"]);
        t.bundle(name, json!({"health": [rule]}));
    }
    let platform = t.install([bundled("probed", "1.0.0"), bundled("checked", "1.0.0")]);

    assert_eq!(platform.await_message("probed", "webhook")["phase"], "Installing");
    // With no object to check, it does not pass.
    assert_eq!(platform.await_message("checked", "shop")["phase"], "Installing");
    let [north, _] = [("north", "Shut"), ("east", "Open")].map(|(name, phase)| {
        let shop = users_map(&t, name, json!({"phase": phase}));
        shop.edit(json!({"metadata": {"labels": {"shop": ""}}}));
        shop
    });

    webhook.answer();
    platform.await_version("probed", "1.0.0");
    assert!(!t.object("ConfigMap", "trial").exists());
    assert_eq!(platform.await_message("checked", "north")["phase"], "Installing");
    north.edit(json!({"data": {"phase": "Open"}}));
    platform.await_ready();
}
