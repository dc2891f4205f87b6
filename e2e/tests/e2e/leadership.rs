//! Of several processes, one writes at a time.

use std::process::Command;

use stanchion_e2e::*;

const VERSIONS: [&str; 4] = ["1.0.0", "1.1.0", "1.2.0", "1.3.0"];

fn short_lease(command: &mut Command) {
    command.arg("--lease-seconds=10");
}

fn await_log(operator: &Operator, words: &str) {
    eventually(&format!("it logs {words:?}"), || operator.log().contains(words));
}

/// The accounts that wrote, in turn. Checks that each held the Lease when it did.
#[track_caller]
fn writers(audit: &Audit) -> Vec<String> {
    let (mut holder, mut writers) = (None, Vec::new());
    for request in audit.requests().iter() {
        if request.is_for_election() && request.verb != "get" && request.code < 300 {
            holder = Some(request.user.clone());
        } else if request.is_write() {
            assert_eq!(holder.as_ref(), Some(&request.user), "{request:#?}");
            writers.extend(request.user.rsplit(':').next().map(str::to_owned));
        }
    }
    writers.dedup();
    writers
}

#[test]
#[ignore = "needs a cluster"]
fn an_upgrade_goes_on_under_one_writer_when_the_leader_is_cut_off_killed_or_stopped() {
    let t = Test::relayed();
    t.operator.kill();
    let audit = t.audit();
    t.operator.start_with(short_lease);
    t.define_widgets();
    for (size, version) in (0..).zip(VERSIONS) {
        t.source("app", version, &widget("main", size));
    }
    let releases = VERSIONS.map(|version| json!({"version": version}));
    t.bundle("app", json!({"upgrade": {"maxMinorStep": 1}, "releases": releases}));
    let (platform, main) = (t.install([bundled("app", "1.0.0")]), t.widget("main"));
    main.report_ready();
    platform.await_ready();
    let lease = t.object_in("$SYSTEM", "Lease", "stanchion");
    let (second, third) = (t.replica("second"), t.replica("third"));
    second.start_with(short_lease);
    await_log(&second, "standing by while operator leads");

    // Cut off once the hop is recorded. It comes back to find the Lease taken.
    t.relay().go_away_after_writes(3);
    platform.ask_for("app", "1.3.0");
    lease.await_field("/spec/holderIdentity", "second");
    assert_contains(&t.operator.log(), &["lost the Lease"]);
    t.relay().come_back();
    await_log(&t.operator, "standing by while second leads");
    main.await_field("/spec/size", 1);
    main.report_ready();

    main.await_field("/spec/size", 2);
    second.kill();
    main.report_ready();
    main.await_field("/spec/size", 3);

    // Neither a restart nor a clean stop waits for this Lease to run out.
    t.operator.start();
    eventually_within(20, "it is retaken", || lease.field("/spec/leaseDurationSeconds") == 60);
    third.start();
    await_log(&third, "standing by while operator leads");
    assert!(t.operator.stop().success());
    eventually_within(20, "it is handed over", || lease.field("/spec/holderIdentity") == "third");
    main.report_ready();
    platform.await_version("app", "1.3.0");

    assert_eq!(writers(&audit), ["stanchion", "second", "stanchion", "third"]);
    assert_eq!(lease.field("/spec/leaseTransitions"), 3);
}

#[test]
#[ignore = "needs a cluster"]
fn a_leader_that_loses_the_hub_stops_writing_to_a_spoke_that_it_still_reaches() {
    let t = Test::relayed();
    t.operator.start_with(short_lease);
    // The spoke is the same API server, by a way that does not go through the relay.
    let kubeconfig = t.kubeconfig_of_new_account("spoke");
    let secret = json!({"metadata": {"name": "spoke"}, "stringData": {"value": kubeconfig}});
    t.create("$SYSTEM", &secret.with(json!({"kind": "Secret"})));
    t.source("app", "1.0.0", &config_map("settings", "blue"));
    let target = json!({"kubeconfigSecretRef": {"name": "spoke"}});
    let spec = json!({"target": target, "components": [inline("app", "1.0.0")]});
    let audit = t.audit();
    t.install_in("$SYSTEM", "platform", spec).await_ready();

    // Each write tells the API server to give up before the leader's time does.
    let writes = audit.writes();
    assert!(writes.iter().any(|write| write.user.ends_with(":spoke")), "{writes:#?}");
    for write in writes.iter() {
        let timeout = write.uri.split_once("timeout=").and_then(|(_, ms)| ms.strip_suffix("ms"));
        assert!(timeout.is_some_and(|ms| ms.parse::<u32>().unwrap() <= 7500), "{write:#?}");
    }

    t.relay().go_away();
    await_log(&t.operator, "lost the Lease");
    let settings = t.object("ConfigMap", "settings");
    settings.edit(json!({"data": {"value": "red"}}));
    stays(2, "the drift is left", || t.value("settings") == "red");
    t.relay().come_back();
    settings.await_field("/data/value", "blue");

    t.operator.start_with(|command| _ = command.args(["--leader-elect=false", "--identity=other"]));
    settings.edit(json!({"data": {"value": "red"}}));
    settings.await_field("/data/value", "blue");
    assert_eq!(
        t.object_in("$SYSTEM", "Lease", "stanchion").field("/spec/holderIdentity"),
        "operator"
    );
}
