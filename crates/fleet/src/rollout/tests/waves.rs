use super::*;

#[test]
fn waves_go_in_order_after_their_soak_and_within_their_limit() {
    let mut set = TestSet::installed();
    set.ask_for("2.0.0");
    assert_eq!(set.step(), "a");
    set.advance_clock(600);
    assert_eq!(set.step(), "", "readiness with the spec before does not count");
    set.report('a', Reason::Ready);
    assert_eq!(set.step(), "");
    assert_eq!(set.wake, Some(set.now + SignedDuration::from_secs(60)));
    assert_eq!((set.reason(), &*set.status.ready), (Reason::AwaitingWave, "1/5"));
    let counts = set.status.versions.iter().map(|each| (each.version.to_string(), each.clusters));
    assert_eq!(counts.collect::<Vec<_>>(), [("1.0.0".into(), 4), ("2.0.0".into(), 1)]);

    set.advance_clock(60);
    assert_eq!(set.step(), "bc");
    set.report('c', Reason::Ready);
    assert_eq!(set.step(), "d");
    set.report('d', Reason::Ready);
    assert_eq!(set.step(), "");
    set.report('b', Reason::Ready);
    assert_eq!(set.step(), "e");
    set.report('e', Reason::Ready);
    assert_eq!((set.step(), set.reason(), set.wake), (String::new(), Reason::Ready, None));
}

#[test]
fn a_lapse_starts_the_soak_again() {
    let mut set = TestSet::new();
    set.step();
    for reason in [Reason::Ready, Reason::TargetUnreachable, Reason::Ready] {
        set.report('a', reason);
        assert_eq!(set.step(), "");
        set.advance_clock(50);
    }
    assert_eq!(set.step(), "");
    set.advance_clock(10);
    assert_eq!(set.step(), "bc");
}

#[test]
fn the_first_failure_stops_all_until_something_else_is_asked_of_that_cluster() {
    let mut set = TestSet::installed();
    set.ask_for("2.0.0");
    set.pass_canary();
    assert_eq!(set.step(), "bc");
    set.report('b', Reason::Ready);
    set.report('c', Reason::RolledBack);
    set.secrets.push(secret("f", "canary"));
    assert_eq!((set.step(), set.reason()), (String::new(), Reason::RolloutHalted));
    assert_eq!(set.status.lagging[0].cluster, "c");

    set.secrets.pop();
    set.ask_for("2.0.1");
    set.pass_canary();
    assert_eq!(set.step(), "cb", "the broken one goes first");
}

#[test]
fn a_canary_that_turns_unhealthy_after_its_soak_blocks_the_rest_but_an_unreachable_one_does_not() {
    for (reason, next) in [(Reason::Unhealthy, ""), (Reason::TargetUnreachable, "bc")] {
        let mut set = TestSet::new();
        set.pass_canary();
        set.report('a', reason);
        assert_eq!(set.step(), next);
    }
}

#[test]
fn an_unreachable_cluster_goes_last_in_its_wave() {
    let mut set = TestSet::installed();
    set.report('b', Reason::TargetUnreachable);
    set.ask_for("2.0.0");
    set.pass_canary();
    assert_eq!(set.step(), "cd");
}

#[test]
fn suspend_reaches_all_at_once_and_brings_nothing_else() {
    let mut set = TestSet::installed();
    set.ask_for("2.0.0");
    set.spec["template"]["suspend"] = true.into();
    assert_eq!((set.step(), set.reason()), ("abcde".into(), Reason::Suspended));
    assert_eq!(set.member('a')["spec"]["components"][0]["version"], "1.0.0");
    set.spec["template"]["suspend"] = false.into();
    assert_eq!(set.step(), "abcde");
    let version = |cluster| set.member(cluster)["spec"]["components"][0]["version"].clone();
    assert_eq!(['a', 'b'].map(version), ["2.0.0", "1.0.0"]);
}

#[test]
fn a_member_whose_status_cannot_be_read_is_not_ready() {
    let mut set = TestSet::new();
    set.pass_canary();
    set.member('a')["status"]["components"][0]["phase"] = "FromALaterRelease".into();
    assert_eq!((set.step(), set.reason()), (String::new(), Reason::Progressing));
    assert_eq!(set.status.ready, "0/5");
}

#[test]
fn a_member_gets_exactly_the_fields_of_the_template_and_keeps_them_when_suspended() {
    let mut set = TestSet::new();
    let components = json!([{"name": "app", "version": "v1.0.0", "adopt": false, "later": 1}]);
    set.spec["template"]["components"] = components.clone();
    set.step();
    set.spec["template"]["suspend"] = true.into();
    set.step();
    let target = json!({"kubeconfigSecretRef": {"name": "a"}});
    let expected = json!({"components": components, "target": target, "suspend": true});
    assert_eq!(set.member('a')["spec"], expected);
}
