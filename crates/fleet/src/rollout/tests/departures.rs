use super::{departure::GRACE_PERIOD, *};

impl TestSet {
    fn departing(&self) -> String {
        self.status.departing.iter().map(|each| each.cluster.as_str()).collect()
    }

    /// Does as the message says.
    fn approve_departures(&mut self) {
        let (_, rest) = self.status.conditions[0].message.split_once("departure=").unwrap();
        self.annotations[annotations::APPROVED_DEPARTURE] = rest.split('.').next().into();
    }

    #[track_caller]
    fn assert_held(&mut self, clusters: &str) {
        let size = self.members.len();
        for _ in 0..2 {
            assert_eq!((self.step(), self.reason()), (String::new(), Reason::DepartureHeld));
            assert_eq!(self.status.conditions[0].status, "False");
            assert_eq!((&*self.departing(), self.members.len(), self.wake), (clusters, size, None));
            self.advance_clock(3600);
        }
    }
}

#[test]
fn a_cluster_is_orphaned_only_once_its_secret_has_stayed_away() {
    let mut set = TestSet::installed();
    let gone = set.secrets.pop().unwrap();
    set.step();
    assert_eq!(set.wake, Some(set.now + GRACE_PERIOD));
    assert_eq!((set.reason(), set.status.departing[0].leaves_at), (Reason::Ready, set.wake));
    assert_eq!(set.status.conditions[0].message, "every cluster is ready; leaving: e");
    set.secrets.push(gone);
    set.step();
    set.advance_clock(60);
    set.secrets.pop();
    set.step();
    assert_eq!(set.members.len(), 5);
    set.advance_clock(30);
    assert_eq!((set.step(), set.members.len()), (String::new(), 4));
}

#[test]
fn a_secret_with_no_kubeconfig_neither_joins_nor_leaves() {
    let mut set = TestSet::installed();
    set.secrets.push(secret("a-ca", "canary"));
    for secret in &mut set.secrets {
        secret.holds_kubeconfig = false;
    }
    assert_eq!((set.step(), set.wake, &*set.status.ready), (String::new(), None, "5/5"));
}

#[test]
fn an_edit_of_the_selector_that_loses_one_cluster_holds_all_until_it_is_undone() {
    let mut set = TestSet::installed();
    let right = set.spec["clusterSelector"].clone();
    set.spec["clusterSelector"]["matchLabels"] = json!({"tier": "mian"});
    let canary = set.secrets.remove(0);
    set.ask_for("2.0.0");
    set.assert_held("a");

    set.spec["clusterSelector"] = right;
    set.secrets.push(canary);
    assert_eq!((&*set.step(), &*set.departing()), ("a", ""));
    set.secrets.pop();
    set.step();
    assert_eq!(set.wake, Some(set.now + GRACE_PERIOD), "nothing of the hold is left");
}

#[test]
fn a_hold_takes_in_those_that_left_just_before_and_lasts_until_the_last_is_back() {
    let mut set = TestSet::installed();
    set.secrets.pop();
    set.step();
    set.advance_clock(29);
    let gone = set.secrets.pop().unwrap();
    set.assert_held("de");
    set.secrets.push(gone);
    set.assert_held("e");
}

#[test]
fn consent_is_good_only_for_the_clusters_that_were_named() {
    let mut set = TestSet::installed();
    set.secrets.truncate(3);
    set.assert_held("de");
    let named = set.status.clone();
    set.secrets.truncate(2);
    set.assert_held("cde");
    set.status = named;
    set.approve_departures();
    set.assert_held("cde");

    set.approve_departures();
    // As if the operator had died after letting the first go.
    set.members.pop();
    set.step();
    assert_eq!((set.members.len(), set.reason()), (2, Reason::Ready));
    set.secrets.clear();
    set.assert_held("ab");
}

#[test]
fn a_quarter_of_a_set_leaves_without_approval_and_so_does_its_only_cluster() {
    for (size, leaving) in [(8, 2), (1, 1)] {
        let mut set = TestSet::new();
        set.secrets = (0..size).map(|number| secret(&number.to_string(), "canary")).collect();
        set.step();
        set.secrets.truncate(size - leaving);
        set.step();
        set.advance_clock(30);
        set.step();
        assert_eq!(set.members.len(), size - leaving);
    }
}

#[test]
fn a_suspended_set_suspends_a_departing_cluster_too_and_orphans_none() {
    let mut set = TestSet::installed();
    set.secrets.pop();
    set.spec["template"]["suspend"] = true.into();
    assert_eq!(set.step(), "eabcd");
    set.advance_clock(60);
    set.step();
    assert_eq!((set.members.len(), &*set.departing(), set.wake), (5, "e", None));
}
