//! An API server that answers 429.

use std::time::Instant;

use super::*;

const OBJECTS: usize = 200;

/// Of the 600 seats and 245 other shares, two shares are five seats.
const FIVE_SEATS: &str = "
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: $ID}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 2, borrowingLimitPercent: 0, limitResponse: {type: Reject}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: $ID}
spec:
  matchingPrecedence: 2
  priorityLevelConfiguration: {name: $ID}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: $SYSTEM, name: stanchion}}]
      resourceRules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true}]
      nonResourceRules: [{verbs: ['*'], nonResourceURLs: ['*']}]
";

fn publish(t: &Test, version: &str) -> Value {
    let many = format!(
        "{{{{ range until {OBJECTS} }}}}\n---\n{{apiVersion: v1, kind: ConfigMap, \
         metadata: {{name: 'c{{{{ . }}}}'}}, data: {{value: v{version}}}}}\n{{{{ end }}}}"
    );
    let files = [("templates/many.yaml", &*many), ("templates/lookup.yaml", LOOKUP)];
    charted("app", version, &t.chart("app", version, &files))
}

#[test]
#[ignore = "needs a cluster"]
fn five_seats_are_enough_to_install_upgrade_plan_and_keep_the_lease() {
    let t = Test::new();
    t.apply(FIVE_SEATS);
    t.kubectl("wait flowschema/$ID --for=condition=Dangling=False");
    let audit = t.audit();
    t.operator.start_with(|command| _ = command.arg("--lease-seconds=12"));
    let (first, second) = (publish(&t, "1.0.0"), publish(&t, "2.0.0"));

    let began = Instant::now();
    let platform = t.install([first]);
    platform.await_ready();
    let installed = began.elapsed();
    platform.set([second]);
    platform.await_version("app", "2.0.0");
    platform.await_ready();
    let upgraded = began.elapsed() - installed;
    assert_eq!(t.value("c0"), "v2.0.0");
    assert!(t.object("ConfigMap", "found-active").exists());

    let requests = audit.requests();
    let refused = requests.only(|request| request.code == 429).len();
    eprintln!("{installed:.1?} and {upgraded:.1?}; {refused} of {} refused", requests.len());
    assert!(refused > 0 && refused < requests.len() / 5, "{refused} of {}", requests.len());
    // Nothing was done twice.
    let done = requests.only(|it| it.code < 300 && it.resource == "configmaps" && it.is_write());
    assert_eq!((done.len(), t.operator.renders().len()), (2 * OBJECTS + 1, 2));
    let reports = platform.all_reports() + &t.operator.log();
    for sign in ["lost the Lease", "RolledBack", "Failed"] {
        assert!(!reports.contains(sign), "{reports}");
    }

    write_kubeconfig(&t, json!({}), json!({"token": t.token("$SYSTEM", "stanchion")}));
    let mut plan = stanchion(&t, "-n $SYSTEM --operator-namespace $SYSTEM plan platform", &[]);
    lab::run(&mut plan, "").unwrap();
    t.kubectl("delete flowschema/$ID prioritylevelconfiguration/$ID");
}

#[test]
#[ignore = "needs a cluster"]
fn time_spent_on_429s_does_not_count_toward_a_hops_timeout() {
    let t = Test::relayed();
    let platform = t.install_app(&config_map("settings", "blue"), json!({"timeout": "3s"}));

    t.relay().throttle_writes("/settings");
    t.source("app", "2.0.0", &config_map("settings", "green"));
    platform.ask_for("app", "2.0.0");
    eventually("twice the timeout has passed", || t.relay().refusals() > 6);
    t.relay().come_back();

    platform.await_version("app", "2.0.0");
    platform.await_ready();
    assert_eq!(t.value("settings"), "green");
    assert!(!platform.all_reports().contains("timed out"), "{}", platform.all_reports());
}
