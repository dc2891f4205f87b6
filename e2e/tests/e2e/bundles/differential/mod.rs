//! Real charts, installed and upgraded by Helm on one cluster and by Stanchion on another, leave the
//! same live objects. Their images cannot be pulled, so neither cluster has a node.

mod compare;
mod shelf;
mod upgrades;

use std::collections::BTreeMap;
use std::process::Command;
use std::thread;

use stanchion_e2e::*;

use self::shelf::{Chart, Release};

/// Live objects, by kind, namespace and name.
type Objects = BTreeMap<String, Value>;

#[test]
#[ignore = "needs a cluster, STANCHION_CHARTS"]
fn real_charts_leave_the_same_objects_as_under_helm() {
    let folder = lab::charts();
    Cluster::enter_one_without_node(|| drop(assert_alike(&shelf::read(&folder))));
}

/// Takes the charts through their releases on both sides. Gives Stanchion's objects after each.
fn assert_alike(charts: &[Chart]) -> Vec<Objects> {
    let random = charts.iter().flat_map(Chart::inspect).collect();
    // An install, then an upgrade to each later version. A chart with none is upgraded in place.
    let rounds = charts.iter().map(|chart| chart.releases.len()).fold(2, usize::max);

    let (helms, ours) = thread::scope(|scope| {
        let helms = scope.spawn(|| by_helm(charts, rounds));
        let ours = by_stanchion(charts, rounds);
        (helms.join().expect("Helm's side to succeed"), ours)
    });
    let mut differences = Vec::new();
    for (round, (helms, ours)) in helms.iter().zip(&ours).enumerate() {
        let step = if round == 0 { "install".into() } else { format!("upgrade {round}") };
        let versions = charts.iter().map(|c| format!("{} {}", c.name, c.release(round).version));
        println!("{step}: {} objects of {}", helms.len(), Vec::from_iter(versions).join(", "));
        assert!(helms.len() >= charts.len(), "Helm's objects were not found");
        let found = compare::differences(helms, ours, &random);
        differences.extend(found.into_iter().map(|line| format!("{step}: {line}")));
    }
    println!("not compared, as the charts draw them at random: {random:?}");
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    ours
}

fn by_helm(charts: &[Chart], rounds: usize) -> Vec<Objects> {
    let (cluster, cache) = (Cluster::without_node(), tempfile::tempdir().expect("a folder"));
    let kubectl = || cluster.command("kubectl");
    let helm = || {
        let mut helm = cluster.command("helm");
        helm.env("HELM_CACHE_HOME", cache.path());
        helm
    };
    let round = |round: usize| {
        for chart in charts {
            let (name, Release { archive, values, .. }) = (&*chart.name, chart.release(round));
            if round == 0 {
                run(kubectl().args(["create", "namespace", name]), "");
            } else if *archive != chart.release(round - 1).archive {
                // Helm leaves the upgrade of `crds/` to its user, and Stanchion does not.
                let crds = run(helm().args(["show", "crds"]).arg(archive), "");
                if !crds.trim().is_empty() {
                    let apply = ["apply", "--server-side", "--field-manager=helm", "-f", "-"];
                    run(kubectl().args(apply), &crds);
                }
            }
            let verb = if round == 0 { "install" } else { "upgrade" };
            run(helm().args([verb, name, "-n", name, "--values=-"]).arg(archive), values);
        }
        written_by("helm", kubectl)
    };
    (0..rounds).map(round).collect()
}

fn by_stanchion(charts: &[Chart], rounds: usize) -> Vec<Objects> {
    let t = Test::new();
    charts.iter().for_each(|chart| t.create_namespace(&chart.name));
    let component = |index: usize, round: usize| {
        let (name, release) = (&charts[index].name, charts[index].release(round));
        let archive = std::fs::read(&release.archive).expect("an archive");
        let (values, data) = (format!("{name}-{round}"), json!({"values.yaml": release.values}));
        t.create(
            "$SYSTEM",
            &json!({"kind": "ConfigMap", "metadata": {"name": values}, "data": data}),
        );
        bundled(name, &release.version).with(json!({
            "source": {"url": format!("$FILES/{name}-{{version}}.tgz")},
            "digest": t.files.put(&format!("{name}-{}.tgz", release.version), archive),
            "valuesFrom": [{"configMapRef": {"name": values}}],
            // In Helm's order, so that each chart sees the same capabilities on both sides.
            "dependsOn": Vec::from_iter(charts[..index].last().map(|earlier| &earlier.name)),
            // No chart sees a variable, but a new one makes an upgrade where the version stays.
            "variables": {"ROUND": round.to_string()},
            "wait": false,
        }))
    };
    let round = |round: usize| {
        let earlier = t.operator.renders().len();
        let platform = t.install((0..charts.len()).map(|index| component(index, round)));
        for chart in charts {
            platform.await_version(&chart.name, &chart.release(round).version);
            let name = format!(" {} ", chart.name);
            let renders = t.operator.renders().split_off(earlier);
            let render = renders.iter().rfind(|line| line.contains(&name));
            let is_upgrade = render.map(|line| line.contains("--is-upgrade"));
            assert_eq!(is_upgrade, Some(round > 0), "{name} in round {round}: {renders:#?}");
        }
        let mut objects = written_by("stanchion", || t.command("kubectl", ""));
        objects.retain(|_, object| object["metadata"]["namespace"] != t.expand("$SYSTEM"));
        objects
    };
    (0..rounds).map(round).collect()
}

/// Every object of the cluster in which a field manager has a field, but for Helm's own records.
fn written_by(manager: &str, kubectl: impl Fn() -> Command) -> Objects {
    let kinds = run(kubectl().args(["api-resources", "--verbs=list,patch", "-o", "name"]), "");
    let kinds = Vec::from_iter(kinds.lines()).join(",");
    let list =
        run(kubectl().args(["get", &kinds, "-A", "-o", "json", "--show-managed-fields"]), "");
    let Value::Array(all) = serde_json::from_str::<Value>(&list).expect("JSON")["items"].take()
    else {
        panic!("kubectl gave no list");
    };
    let is_written = |object: &Value| {
        let mut entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        entries.any(|entry| entry["manager"] == manager) && object["type"] != "helm.sh/release.v1"
    };
    let named = |object: Value| {
        let [version, kind, namespace, name] =
            ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"]
                .map(|pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default());
        (format!("{version} {kind} {namespace}/{name}"), object)
    };
    all.into_iter().filter(is_written).map(named).collect()
}

#[track_caller]
fn run(command: &mut Command, input: &str) -> String {
    lab::run(command, input).unwrap_or_else(|error| panic!("{command:?}: {error}"))
}
