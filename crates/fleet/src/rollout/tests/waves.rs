use super::*;

#[test]
fn waves_go_in_order_after_their_soak_and_within_their_limit() {
    let mut bench = Bench::installed();
    bench.ask_for("2.0.0");
    assert_eq!(bench.step(), "a");
    bench.pass(600);
    assert_eq!(bench.step(), "", "readiness with the spec before does not count");
    bench.report('a', Reason::Ready);
    assert_eq!(bench.step(), "");
    assert_eq!(bench.wake, Some(bench.now + SignedDuration::from_secs(60)));
    assert_eq!((bench.reason(), &*bench.status.ready), (Reason::AwaitingWave, "1/5"));
    let counts = bench.status.versions.iter().map(|each| (each.version.to_string(), each.clusters));
    assert_eq!(counts.collect::<Vec<_>>(), [("1.0.0".into(), 4), ("2.0.0".into(), 1)]);

    bench.pass(60);
    assert_eq!(bench.step(), "bc");
    bench.report('c', Reason::Ready);
    assert_eq!(bench.step(), "d");
    bench.report('d', Reason::Ready);
    assert_eq!(bench.step(), "");
    bench.report('b', Reason::Ready);
    assert_eq!(bench.step(), "e");
    bench.report('e', Reason::Ready);
    assert_eq!((bench.step(), bench.reason(), bench.wake), (String::new(), Reason::Ready, None));
}

#[test]
fn a_lapse_starts_the_soak_again() {
    let mut bench = Bench::new();
    bench.step();
    for reason in [Reason::Ready, Reason::TargetUnreachable, Reason::Ready] {
        bench.report('a', reason);
        assert_eq!(bench.step(), "");
        bench.pass(50);
    }
    assert_eq!(bench.step(), "");
    bench.pass(10);
    assert_eq!(bench.step(), "bc");
}

#[test]
fn the_first_failure_stops_all_until_something_else_is_asked_of_that_cluster() {
    let mut bench = Bench::installed();
    bench.ask_for("2.0.0");
    bench.pass_canary();
    assert_eq!(bench.step(), "bc");
    bench.report('b', Reason::Ready);
    bench.report('c', Reason::RolledBack);
    bench.secrets.push(secret("f", "canary"));
    assert_eq!((bench.step(), bench.reason()), (String::new(), Reason::RolloutHalted));
    assert_eq!(bench.status.lagging[0].cluster, "c");

    bench.secrets.pop();
    bench.ask_for("2.0.1");
    bench.pass_canary();
    assert_eq!(bench.step(), "cb", "the broken one goes first");
}

#[test]
fn a_canary_that_sickens_after_its_soak_holds_the_rest_but_one_that_is_away_does_not() {
    for (reason, next) in [(Reason::Unhealthy, ""), (Reason::TargetUnreachable, "bc")] {
        let mut bench = Bench::new();
        bench.pass_canary();
        bench.report('a', reason);
        assert_eq!(bench.step(), next);
    }
}

#[test]
fn a_cluster_that_is_away_goes_last_in_its_wave() {
    let mut bench = Bench::installed();
    bench.report('b', Reason::TargetUnreachable);
    bench.ask_for("2.0.0");
    bench.pass_canary();
    assert_eq!(bench.step(), "cd");
}

#[test]
fn suspend_reaches_all_at_once_and_brings_nothing_else() {
    let mut bench = Bench::installed();
    bench.ask_for("2.0.0");
    bench.spec["template"]["suspend"] = true.into();
    assert_eq!((bench.step(), bench.reason()), ("abcde".into(), Reason::Suspended));
    assert_eq!(bench.member('a')["spec"]["components"][0]["version"], "1.0.0");
    bench.spec["template"]["suspend"] = false.into();
    assert_eq!(bench.step(), "abcde");
    let version = |cluster| bench.member(cluster)["spec"]["components"][0]["version"].clone();
    assert_eq!(['a', 'b'].map(version), ["2.0.0", "1.0.0"]);
}
