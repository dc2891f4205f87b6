//! Real Cluster API providers, from the catalog by way of a mirror. Their CRDs have fixed names.
//! Their images cannot be pulled, so no pod is scheduled and nothing waits for one.

use stanchion_e2e::*;

const PROVIDER: &str = "Provider.clusterctl.cluster.x-k8s.io";
const ARGUMENTS: &str = "/spec/template/spec/containers/0/args";

/// The owner and name of a repository, one of its releases, and that release's components files.
const RELEASES: [(&str, &str, &str, &[&str]); 6] = [
    ("kubernetes-sigs", "cluster-api", "1.10.10", &["core", "bootstrap", "control-plane"]),
    ("kubernetes-sigs", "cluster-api", "1.13.5", &["core", "bootstrap", "control-plane"]),
    ("kubernetes-sigs", "cluster-api", "1.14.0", &["core"]),
    ("kubernetes-sigs", "cluster-api-provider-cloudstack", "0.5.0", &["infrastructure"]),
    ("kubernetes-sigs", "cluster-api-provider-cloudstack", "0.6.1", &["infrastructure"]),
    ("loft-sh", "cluster-api-provider-vcluster", "0.2.2", &["infrastructure"]),
];

/// Each provider's label, namespace and Deployment, in the order in which they must move.
const PROVIDERS: [(&str, &str, &str); 5] = [
    ("cluster-api", "capi-system", "capi-controller-manager"),
    (
        "bootstrap-kubeadm",
        "capi-kubeadm-bootstrap-system",
        "capi-kubeadm-bootstrap-controller-manager",
    ),
    (
        "control-plane-kubeadm",
        "capi-kubeadm-control-plane-system",
        "capi-kubeadm-control-plane-controller-manager",
    ),
    ("infrastructure-cloudstack", "moved", "capc-controller-manager"),
    (
        "infrastructure-vcluster",
        "cluster-api-provider-vcluster-system",
        "cluster-api-provider-vcluster-controller-manager",
    ),
];

#[test]
#[ignore = "needs a cluster, Kubernetes 1.33, ../shared/upstream"]
fn providers_install_in_order_and_upgrade_by_way_of_a_stop() {
    let cert_manager = lab::upstream("cert-manager/v1.21.1/cert-manager.yaml");
    let mirror = mirror();
    let t = Test::new();
    t.operator.start_trusting(&lab::authority());
    for node in t.list("", "Node") {
        t.kubectl(&format!("cordon {}", node["metadata"]["name"].as_str().unwrap()));
    }
    let crds = cert_manager
        .split("\n---\n")
        .filter(|text| text.contains("\nkind: CustomResourceDefinition\n"));
    t.apply(&Vec::from_iter(crds).join("\n---\n"));
    t.await_established("crd");
    t.kubectl("create secret generic settings --from-literal=CAPC_CLOUDSTACKMACHINE_CKS_SYNC=true");

    let audit = t.audit();
    let mirrors = json!({"sources": [{"from": "https://github.com", "to": mirror.url()}]});
    let spec = json!({"components": components("1.10.10", "1.10.10", "0.5.0"), "mirrors": mirrors});
    let platform = t.install_in("$SYSTEM", "platform", spec);
    platform.await_version("cluster-api", "1.10.10");
    platform.await_ready();
    assert_moved_in_order(&audit, &PROVIDERS[..4]);
    assert_moved_in_order(&audit, &[PROVIDERS[2], PROVIDERS[4]]);
    assert_as_clusterctl_would_leave_them(
        &t,
        ["v1.10.10", "v1.10.10", "v1.10.10", "v0.5.0", "v0.2.2"],
    );
    let newer = a_provider_of_a_newer_contract_is_refused(&t);

    let core = t.object_in("capi-system", PROVIDER, "cluster-api");
    let manager = t.object_in("capi-system", "Deployment", "capi-controller-manager");
    let clusters = t.object("CustomResourceDefinition", "clusters.cluster.x-k8s.io");
    let (core_before, manager_before, uid) = (core.get(), manager.get(), clusters.uid());
    let audit = t.audit();
    platform.set(components("1.14.0", "1.13.5", "0.6.1"));
    platform.await_version("cluster-api", "1.14.0");
    platform.await_ready();
    assert_eq!(core.changes(&core_before, "/version"), ["v1.10.10", "v1.13.5", "v1.14.0"]);
    assert_eq!(manager.changes(&manager_before, "/spec/replicas"), [1, 0, 1, 0, 1]);
    assert_moved_in_order(&audit, &PROVIDERS[..4]);
    audit.writes().only(|write| write.namespace == PROVIDERS[4].1).assert_none();
    assert_as_clusterctl_would_leave_them(
        &t,
        ["v1.14.0", "v1.13.5", "v1.13.5", "v0.6.1", "v0.2.2"],
    );
    assert_eq!(clusters.uid(), uid);
    assert_eq!(clusters.field("/status/storedVersions"), json!(["v1beta1", "v1beta2"]));
    newer.await_ready();

    let audit = t.audit_from_rest();
    t.operator.start_trusting(&lab::authority());
    stays(5, "all are Ready", || platform.is("Ready"));
    audit.writes().assert_none();

    platform.ask_for("cluster-api", "1.13.5");
    assert_contains(&platform.await_reason("cluster-api", "NoUpgradeRoute"), &["no-downgrade"]);
}

/// A server with the releases at the paths that GitHub has them at.
fn mirror() -> Files {
    let mirror = Files::https();
    for (owner, repository, version, roles) in RELEASES {
        let files = roles.iter().map(|role| format!("{role}-components.yaml"));
        for file in files.chain(["metadata.yaml".into()]) {
            let content = lab::upstream(&format!("{repository}/v{version}/{file}"));
            mirror
                .put(&format!("{owner}/{repository}/releases/download/v{version}/{file}"), content);
        }
    }
    mirror
}

/// Neither their order here nor that of their names is the one to install them in.
fn components(core: &str, kubeadm: &str, cloudstack: &str) -> [Value; 5] {
    [
        bundled("vcluster", "0.2.2").with(json!({"bundle": "cluster-api-vcluster"})),
        bundled("cluster-api-cloudstack", cloudstack).with(json!({
            "namespace": "moved",
            "variablesFrom": [{"secretRef": {"name": "settings"}}],
        })),
        bundled("kubeadm-control-plane", kubeadm),
        bundled("kubeadm-bootstrap", kubeadm),
        bundled("cluster-api", core).with(json!({"variables": {"CLUSTER_TOPOLOGY": "true"}})),
    ]
    .map(|component| component.with(no_wait()))
}

/// Checks that each provider had finished a hop before anything was written for the next.
#[track_caller]
fn assert_moved_in_order(audit: &Audit, providers: &[(&str, &str, &str)]) {
    let writes = audit.writes();
    for pair in providers.windows(2) {
        let [(earlier, ..), (later, namespace, _)] = pair else { unreachable!() };
        let finished = writes.iter().position(|w| w.resource == "providers" && w.name == *earlier);
        let started = writes.iter().position(|write| write.namespace == *namespace);
        assert!(finished.is_some() && finished < started, "{later} did not wait for {earlier}");
    }
}

#[track_caller]
fn assert_as_clusterctl_would_leave_them(t: &Test, versions: [&str; 5]) {
    for ((label, namespace, name), version) in PROVIDERS.into_iter().zip(versions) {
        let entry = t.object_in(namespace, PROVIDER, label).get();
        let deployment = t.object_in(namespace, "Deployment", name).get();
        assert_eq!(entry["version"], version, "{label}");
        assert_eq!(deployment["spec"]["replicas"], 1, "{label}");
        assert!(!deployment["spec"].to_string().contains("${"), "{deployment}");
        for object in [entry, deployment, t.object("Namespace", namespace).get()] {
            let labels = &object["metadata"]["labels"];
            assert_eq!(labels["cluster.x-k8s.io/provider"], label);
            assert_eq!(labels["clusterctl.cluster.x-k8s.io"], "");
        }
    }
    let arguments = |index: usize| {
        let (_, namespace, name) = PROVIDERS[index];
        t.object_in(namespace, "Deployment", name).field(ARGUMENTS).to_string()
    };
    assert_contains(&arguments(0), &["ClusterTopology=true", "--diagnostics-address=:8443"]);
    assert_contains(&arguments(2), &["ClusterTopology=false"]);
    assert_contains(&arguments(3), &["--enable-cloudstack-cks-sync=true"]);

    let (_, namespace, name) = PROVIDERS[4];
    let vcluster = t.object_in(namespace, "Deployment", name);
    let sidecar = vcluster.field("/spec/template/spec/containers/1/image");
    assert_eq!(sidecar, "quay.io/brancz/kube-rbac-proxy:v0.8.0");

    let entry = t.object_in("moved", PROVIDER, "infrastructure-cloudstack").get();
    assert_eq!([&entry["type"], &entry["providerName"]], ["InfrastructureProvider", "cloudstack"]);
    let kinds =
        "crd,clusterrolebindings,mutatingwebhookconfigurations,certificates.cert-manager.io";
    let moved = t.kubectl(&format!(
        "get {kinds} -A -o json -l cluster.x-k8s.io/provider=infrastructure-cloudstack"
    ));
    assert_contains(&moved, &["capc-webhook-service.moved.svc", "moved/capc-serving-cert"]);
    assert!(!moved.contains("capc-system") && !t.object("Namespace", "capc-system").exists());
}

/// Leaves an Installation that waits for a core of the contract v1beta2. The provider is made up,
/// since the catalog's `requires` would refuse a real one first.
fn a_provider_of_a_newer_contract_is_refused(t: &Test) -> Installation<'_> {
    let data = json!({"data": {
        "components.yaml": config_map("toy", "${TOY_REGION} ${TOY_ZONE} ${TOY_SIZE:=small}"),
        "metadata.yaml": "releaseSeries: [{major: 1, minor: 0, contract: v1beta2}]",
    }});
    t.apply(&manifest("v1", "ConfigMap", "toy-1.0.0", data));
    t.bundle("toy", json!({"provider": {"type": "Addon", "name": "toy"}}));
    let toy = bundled("toy", "1.0.0");
    let newer = t.install_in("$SYSTEM", "newer", json!({"components": [toy]}));
    assert_contains(&newer.await_reason("toy", "RenderFailed"), &["TOY_REGION, TOY_ZONE;"]);

    newer.set([toy.with(json!({"variables": {"TOY_REGION": "north", "TOY_ZONE": "a"}}))]);
    let message = newer.await_reason("toy", "PreflightFailed");
    assert_contains(&message, &["v1beta2", "v1beta1", "platform/cluster-api"]);
    assert_eq!(t.value("toy"), Value::Null);
    newer
}
