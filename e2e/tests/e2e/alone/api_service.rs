//! An APIService that does not answer breaks discovery for the whole cluster.

use stanchion_e2e::*;

#[test]
#[ignore = "needs a cluster"]
fn an_api_service_counts_once_available_and_holds_up_nobody_else() {
    let t = Test::new();
    let service = |backend: Value| {
        let spec = json!({"group": "$GROUP", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1});
        manifest(
            "apiregistration.k8s.io/v1",
            "APIService",
            "v1.$GROUP",
            json!({"spec": spec.with(backend)}),
        )
    };
    t.source("api", "1.0.0", &service(json!({"service": {"namespace": "$APP", "name": "absent"}})));
    let platform = t.install([inline("api", "1.0.0")]);
    assert_eq!(platform.await_message("api", "APIService")["phase"], "Installing");

    t.operator.start();
    let digest =
        t.chart("other", "1.0.0", &[("templates/a.yaml", &config_map("other", "installed"))]);
    platform.set([inline("api", "1.0.0"), charted("other", "1.0.0", &digest)]);
    platform.await_version("other", "1.0.0");
    assert!(!platform.is("Ready"));

    // With no Service, the API server itself serves the group.
    platform.upgrade("api", "1.0.1", &service(json!({})));
    platform.await_ready();
}
