use super::{departure::GRACE, *};

impl Bench {
    fn departing(&self) -> String {
        self.status.departing.iter().map(|each| each.cluster.as_str()).collect()
    }

    /// Does as the message says.
    fn consent(&mut self) {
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
            self.pass(3600);
        }
    }
}

#[test]
fn a_cluster_is_orphaned_only_once_its_secret_has_stayed_away() {
    let mut bench = Bench::installed();
    let gone = bench.secrets.pop().unwrap();
    bench.step();
    assert_eq!(bench.wake, Some(bench.now + GRACE));
    assert_eq!((bench.reason(), bench.status.departing[0].leaves_at), (Reason::Ready, bench.wake));
    assert_eq!(bench.status.conditions[0].message, "every cluster is ready; leaving: e");
    bench.secrets.push(gone);
    bench.step();
    bench.pass(60);
    bench.secrets.pop();
    bench.step();
    assert_eq!(bench.members.len(), 5);
    bench.pass(30);
    assert_eq!((bench.step(), bench.members.len()), (String::new(), 4));
}

#[test]
fn a_secret_with_no_kubeconfig_neither_joins_nor_leaves() {
    let mut bench = Bench::installed();
    bench.secrets.push(secret("a-ca", "canary"));
    bench.secrets.iter_mut().for_each(|secret| secret.holds_kubeconfig = false);
    assert_eq!((bench.step(), bench.wake, &*bench.status.ready), (String::new(), None, "5/5"));
}

#[test]
fn an_edit_of_the_selector_that_loses_one_cluster_holds_all_until_it_is_undone() {
    let mut bench = Bench::installed();
    let right = bench.spec["clusterSelector"].clone();
    bench.spec["clusterSelector"]["matchLabels"] = json!({"tier": "mian"});
    let canary = bench.secrets.remove(0);
    bench.ask_for("2.0.0");
    bench.assert_held("a");

    bench.spec["clusterSelector"] = right;
    bench.secrets.push(canary);
    assert_eq!((&*bench.step(), &*bench.departing()), ("a", ""));
    bench.secrets.pop();
    bench.step();
    assert_eq!(bench.wake, Some(bench.now + GRACE), "nothing of the hold is left");
}

#[test]
fn a_hold_takes_in_those_that_left_just_before_and_lasts_until_the_last_is_back() {
    let mut bench = Bench::installed();
    bench.secrets.pop();
    bench.step();
    bench.pass(29);
    let gone = bench.secrets.pop().unwrap();
    bench.assert_held("de");
    bench.secrets.push(gone);
    bench.assert_held("e");
}

#[test]
fn consent_is_good_only_for_the_clusters_that_were_named() {
    let mut bench = Bench::installed();
    bench.secrets.truncate(3);
    bench.assert_held("de");
    let named = bench.status.clone();
    bench.secrets.truncate(2);
    bench.assert_held("cde");
    bench.status = named;
    bench.consent();
    bench.assert_held("cde");

    bench.consent();
    // As if the operator had died after letting the first go.
    bench.members.pop();
    bench.step();
    assert_eq!((bench.members.len(), bench.reason()), (2, Reason::Ready));
    bench.secrets.clear();
    bench.assert_held("ab");
}

#[test]
fn a_quarter_of_a_set_leaves_unasked_and_so_does_its_only_cluster() {
    for (size, leaving) in [(8, 2), (1, 1)] {
        let mut bench = Bench::new();
        bench.secrets = (0..size).map(|number| secret(&number.to_string(), "canary")).collect();
        bench.step();
        bench.secrets.truncate(size - leaving);
        bench.step();
        bench.pass(30);
        bench.step();
        assert_eq!(bench.members.len(), size - leaving);
    }
}

#[test]
fn a_suspended_set_brakes_a_departing_cluster_too_and_lets_none_go() {
    let mut bench = Bench::installed();
    bench.secrets.pop();
    bench.spec["template"]["suspend"] = true.into();
    assert_eq!(bench.step(), "eabcd");
    bench.pass(60);
    bench.step();
    assert_eq!((bench.members.len(), &*bench.departing(), bench.wake), (5, "e", None));
}
