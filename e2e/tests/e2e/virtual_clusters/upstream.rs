//! The example and the generated values, against the real chart. No node has their labels, so no
//! pod starts.

use super::*;

#[test]
#[ignore = "needs a cluster, vcluster 0.36.1 in STANCHION_CHARTS"]
fn the_real_chart_takes_the_values_of_each_level_of_the_example() {
    let archive = fs::read(lab::charts().join("vcluster-0.36.1.tgz"))
        .expect("this test needs vcluster 0.36.1 in STANCHION_CHARTS");
    let t = Test::new();
    let release = json!({"version": "0.36.1", "digest": t.files.put("vcluster.tgz", archive)});
    let mirrored = json!({"source": {"url": "$FILES/vcluster.tgz"}, "releases": [release]});
    t.bundle("vcluster", catalog_entry(&t).with(mirrored));

    // With no parent that runs, each level gets a place on the hub, and the labels it would inherit.
    let mut inherited = json!({});
    let levels = ["world", "continent", "region"].map(|name| {
        let file = format!("examples/virtual-clusters/{name}.yaml");
        let example = read(&file).replace("stanchion-system", "$SYSTEM");
        let example = t.try_kubectl("create --dry-run=server -o json -f -", &example).unwrap();
        let mut spec = serde_json::from_str::<Value>(&example).unwrap()["spec"].take();
        spec.as_object_mut().unwrap().remove("parent");
        inherited = inherited.take().with(spec["nodeSelector"].take());
        let namespace = format!("$ID-{name}");
        declare(
            &t,
            "$SYSTEM",
            name,
            spec.with(json!({"namespace": namespace, "nodeSelector": inherited})),
        );
        (name, namespace, inherited.clone())
    });

    for (name, namespace, inherited) in levels {
        let pod =
            t.object_in(&namespace, "StatefulSet", name).await_exists()["spec"]["template"]["spec"]
                .take();
        assert_eq!(pod["nodeSelector"], inherited);
        assert_eq!(pod["containers"][0]["image"], "ghcr.io/loft-sh/vcluster-oss:0.36.1");
        let service = t.object_in(&namespace, "Service", name).await_exists();
        assert_eq!(service["spec"]["ports"][0]["name"], "https");
        let config = t.object_in(&namespace, "Secret", &format!("vc-config-{name}")).await_exists();
        let config = decoded(&config["data"]["config.yaml"]);
        let wrapped = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: it}}\n{config}");
        let nodes = "patch --local -f - --type merge -p {} -o jsonpath={.sync.fromHost.nodes}";
        let nodes: Value = serde_json::from_str(&t.try_kubectl(nodes, &wrapped).unwrap()).unwrap();
        assert_eq!((&nodes["enabled"], &nodes["selector"]["labels"]), (&json!(true), &inherited));
    }
}
