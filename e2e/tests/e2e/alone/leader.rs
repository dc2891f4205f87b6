//! Two pods of the operator, of which one writes at a time.

use stanchion_e2e::*;

const HOME: &str = "stanchion-system";
const VERSIONS: [&str; 3] = ["1.0.0", "1.1.0", "1.2.0"];

#[test]
#[ignore = "needs a node"]
fn an_upgrade_goes_on_when_the_leading_pod_is_cut_off_or_killed() {
    lab::require_node();
    let t = Test::bare();
    let audit = Audit::of(HOME);
    let install = std::fs::read_to_string(lab::checkout().join("install.yaml")).unwrap();
    t.apply(
        &install
            .replace("        - --listen\n", "        - --lease-seconds=10\n        - --listen\n"),
    );
    t.kubectl("-n stanchion-system scale deploy/stanchion --replicas=2");
    t.await_established("-f crds");
    t.object_in(HOME, "Deployment", "stanchion").await_field("/status/readyReplicas", 2);

    t.define_widgets();
    for (size, version) in (0..).zip(VERSIONS) {
        t.source_in(HOME, "app", version, &widget("main", size));
    }
    let spec = json!({
        "source": {"configMapRef": {"name": "app-{version}"}},
        "namespace": "$APP",
        "upgrade": {"maxMinorStep": 1},
        "releases": VERSIONS.map(|version| json!({"version": version})),
    });
    let fields = json!({"metadata": {"name": "app", "namespace": HOME}, "spec": spec});
    t.apply(&manifest("stanchion.dev/v1alpha1", "Bundle", "app", fields));
    let platform = t.install_in(HOME, "platform", json!({"components": [bundled("app", "1.0.0")]}));
    let main = t.widget("main");
    main.report_ready();
    platform.await_ready();

    let lease = t.object_in(HOME, "Lease", "stanchion");
    let leader = || t.object_in(HOME, "Pod", lease.field("/spec/holderIdentity").as_str().unwrap());
    let run =
        |program: &str, arguments: &str| lab::run(&mut t.command(program, arguments), "").unwrap();

    platform.ask_for("app", "1.2.0");
    main.await_field("/spec/size", 1);
    let first = leader().get();
    let rule = format!(
        "INPUT -s {} -p tcp --dport 6443 -j DROP",
        first["status"]["podIP"].as_str().unwrap()
    );
    run("iptables", &format!("-w -I {rule}"));
    main.report_ready();
    main.await_field("/spec/size", 2);
    run("iptables", &format!("-w -D {rule}"));

    let second = leader().get();
    let container = second["status"]["containerStatuses"][0]["containerID"].as_str().unwrap();
    let socket = lab::folder().join("containerd.sock");
    let container = container.trim_start_matches("containerd://");
    run("ctr", &format!("-a {} -n k8s.io tasks kill -s SIGKILL {container}", socket.display()));
    main.report_ready();
    platform.await_version("app", "1.2.0");

    let (mut holder, mut writers) = (String::new(), Vec::new());
    for request in audit.requests().iter().filter(|request| !request.pod.is_empty()) {
        if request.is_for_election() && request.verb != "get" && request.code < 300 {
            holder = request.pod.clone();
        } else if request.is_write() {
            assert_eq!(holder, request.pod, "{request:#?}");
            writers.push(json!(request.pod));
        }
    }
    writers.dedup();
    // After the kill, the standby and the restarted container race for the Lease.
    assert_eq!(
        writers[..2],
        [first["metadata"]["name"].clone(), second["metadata"]["name"].clone()]
    );
    assert!(writers.len() <= 3, "{writers:?}");
}
