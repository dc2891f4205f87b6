//! Random scenarios, checked against a brute force that shares no code with the search.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use proptest::{
    collection::vec,
    option::weighted,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};
use stanchion_api::BundleSpec;

use super::{
    tests::{bundle, version},
    *,
};

const VERSIONS: [&str; 7] = ["1.0.0", "1.1.0", "1.1.1", "1.2.0", "1.3.0", "2.0.0", "2.1.0"];
const RANGES: [&str; 9] =
    ["*", ">=1.1", ">=1.2", "<1.2", "<2", "<2.1", "1.1 - 1.3", "!=1.1.1", "!=1.2"];
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

type State = Vec<Option<Version>>;

#[derive(Clone, Debug)]
struct RandomComponent {
    bundle: &'static str,
    bundle_spec: BundleSpec,
    current: Option<Version>,
    to: Version,
    depends_on: Vec<usize>,
}

fn release(index: usize, number: &'static str) -> impl Strategy<Value = Option<Value>> {
    let range = |chance| weighted(chance, select(&RANGES[..]));
    let parts = (weighted(0.04, Just("bad")), weighted(0.04, Just(">=2")), range(0.1));
    let release = (parts, vec(range(0.4), index)).prop_map(move |((blocked, k8s, from), needs)| {
        let requires = NAMES.iter().zip(needs).filter_map(|(name, range)| Some((*name, range?)));
        let requires: BTreeMap<_, _> = requires.collect();
        json!({"version": number, "blocked": blocked, "kubernetes": k8s, "upgradeFrom": from, "requires": requires})
    });
    weighted(0.9, release)
}

fn random_component(index: usize) -> impl Strategy<Value = RandomComponent> {
    let releases = VERSIONS.map(|number| release(index, number));
    let ends = (weighted(0.9, select(&VERSIONS[..4])), select(&VERSIONS[2..]));
    let related = (vec(prop::bool::weighted(0.2), index), prop::bool::weighted(0.1));
    (releases, weighted(0.6, 1..3u32), ends, related).prop_map(
        move |(releases, step, (current, to), (depends_on, shares))| {
            let releases: Value = releases.into_iter().flatten().collect();
            RandomComponent {
                bundle: NAMES[if shares { index.saturating_sub(1) } else { index }],
                bundle_spec: bundle(
                    json!({"upgrade": {"maxMinorStep": step}, "releases": releases}),
                ),
                current: current.map(version),
                to: version(to),
                depends_on: (0..index).filter(|&other| depends_on[other]).collect(),
            }
        },
    )
}

fn scenarios() -> impl Strategy<Value = Scenario> {
    (1..=NAMES.len())
        .prop_flat_map(|size| Vec::from_iter((0..size).map(random_component)))
        .prop_map(Scenario)
}

#[derive(Debug)]
struct Scenario(Vec<RandomComponent>);

impl Scenario {
    fn start(&self) -> State {
        self.0.iter().map(|each| each.current.clone()).collect()
    }

    fn route(&self, state: &State) -> Route {
        let requests =
            self.0.iter().zip(state).zip(NAMES).map(|((each, current), name)| RouteRequest {
                name: name.into(),
                bundle: Some(each.bundle),
                bundle_spec: Some(&each.bundle_spec),
                current: current.clone(),
                to: each.to.clone(),
                depends_on: each.depends_on.clone(),
            });
        find(&requests.collect::<Vec<_>>(), &version("1.30.0"))
    }

    /// Dependent, dependency and range.
    fn broken_requirement(&self, state: &State) -> BTreeSet<(usize, usize, String)> {
        let mut broken_requirement = BTreeSet::new();
        for (a, current) in state.iter().enumerate() {
            for (name, range) in
                current.iter().flat_map(|current| self.0[a].bundle_spec.requires_at(current))
            {
                let named = (0..state.len()).filter(|&b| b != a && self.0[b].bundle == name);
                let unmet = named.filter(|&b| !state[b].as_ref().is_some_and(|v| range.allows(v)));
                broken_requirement.extend(unmet.map(|b| (a, b, range.to_string())));
            }
        }
        broken_requirement
    }

    fn own_rules_allow(&self, component: usize, from: Option<&Version>, to: &Version) -> bool {
        let RandomComponent { bundle_spec, to: target, .. } = &self.0[component];
        let listed = bundle_spec.release(to);
        let governing_release =
            listed.or(bundle_spec.release(&Version::new(to.major(), to.minor(), 0)));
        if listed.is_some_and(|r| r.blocked.is_some())
            || governing_release.is_some_and(|r| r.kubernetes.is_some())
        {
            return false;
        }
        let Some(from) = from.filter(|from| *from < target) else {
            return to == target && from != Some(to);
        };
        let minors = |major| {
            let all = bundle_spec.releases.iter().map(|release| &release.version);
            all.filter(move |v| v.major() == major).map(Version::minor)
        };
        let steps = if from.major() < to.major() {
            minors(1).max().unwrap_or(0).saturating_sub(from.minor())
                + 1
                + to.minor().saturating_sub(minors(2).min().unwrap_or(0))
        } else {
            to.minor().saturating_sub(from.minor())
        };
        let gate =
            governing_release.filter(|r| *from < r.version).and_then(|r| r.upgrade_from.as_ref());
        (from < to && (to == target || to < target && listed.is_some()))
            && bundle_spec.upgrade.max_minor_step.is_none_or(|most| steps <= most.into())
            && gate.is_none_or(|range| range.allows(from))
    }

    /// The state after a hop, if that keeps every rule.
    fn step(&self, state: &State, hop: &RouteHop, refused: &[usize]) -> Option<State> {
        let (component, random_component) = (hop.component, &self.0[hop.component]);
        let done = |o: &usize| refused.contains(o) || state[*o].as_ref() == Some(&self.0[*o].to);
        let mut next = state.clone();
        next[component] = Some(hop.to.clone());
        (!refused.contains(&component)
            && self.own_rules_allow(component, state[component].as_ref(), &hop.to)
            && (hop.to != random_component.to || random_component.depends_on.iter().all(done))
            && self.broken_requirement(&next).is_subset(&self.broken_requirement(state)))
        .then_some(next)
    }

    fn is_goal(&self, state: &State, refused: &[usize]) -> bool {
        let still = |component: &usize| state[*component] == self.0[*component].current;
        let done = |component| {
            refused.contains(&component) || state[component].as_ref() == Some(&self.0[component].to)
        };
        (0..state.len()).all(done)
            && self.broken_requirement(state).iter().all(|(a, b, _)| still(a) && still(b))
    }

    fn is_route(&self, hops: &[RouteHop], refused: &[usize]) -> bool {
        let end = hops.iter().try_fold(self.start(), |state, hop| self.step(&state, hop, refused));
        end.is_some_and(|end| self.is_goal(&end, refused))
    }

    fn fewest_hops(&self, refused: &[usize]) -> Option<usize> {
        let each = |component| VERSIONS.map(|to| RouteHop { component, to: version(to) });
        let hops: Vec<_> = (0..self.0.len()).flat_map(each).collect();
        let mut queue = VecDeque::from([(self.start(), 0)]);
        let mut seen = BTreeSet::new();
        while let Some((state, length)) = queue.pop_front() {
            if self.is_goal(&state, refused) {
                return Some(length);
            }
            let next = hops.iter().filter_map(|hop| self.step(&state, hop, refused));
            queue.extend(next.filter(|next| seen.insert(next.clone())).map(|n| (n, length + 1)));
        }
        None
    }
}

fn refused(route: &Route) -> Vec<usize> {
    route.refusals.keys().copied().collect()
}

proptest! {
    #![proptest_config(Config {
        cases: Config::default().cases * 4,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_route_obeys_every_rule(scenario in scenarios()) {
        let route = scenario.route(&scenario.start());
        prop_assert!(scenario.is_route(&route.hops, &refused(&route)), "{route:?}");
    }

    #[test]
    fn brute_force_finds_no_shorter_route_and_none_with_fewer_refusals(scenario in scenarios()) {
        let route = scenario.route(&scenario.start());
        prop_assert_eq!(scenario.fewest_hops(&refused(&route)), Some(route.hops.len()));
        for mask in 0..1 << scenario.0.len() {
            let fewer: Vec<_> = (0..scenario.0.len()).filter(|component| mask >> component & 1 == 1).collect();
            if fewer.len() < route.refusals.len() {
                prop_assert_eq!(scenario.fewest_hops(&fewer), None, "{:?} {:?}", fewer, route);
            }
        }
    }

    #[test]
    fn no_stop_could_be_a_newer_one(scenario in scenarios()) {
        let route = scenario.route(&scenario.start());
        for (index, hop) in route.hops.iter().enumerate() {
            for newer in VERSIONS.map(version).into_iter().filter(|newer| *newer > hop.to) {
                let mut hops = route.hops.clone();
                hops[index].to = newer;
                prop_assert!(!scenario.is_route(&hops, &refused(&route)), "{route:?} {hops:?}");
            }
        }
    }

    #[test]
    fn each_hop_leaves_a_route_one_hop_shorter_and_the_last_leaves_none(scenario in scenarios()) {
        let mut state = scenario.start();
        let mut route = scenario.route(&state);
        while let Some(hop) = route.hops.first() {
            state[hop.component] = Some(hop.to.clone());
            let rest = scenario.route(&state);
            prop_assert!(rest.refusals.len() <= route.refusals.len(), "{route:?} {rest:?}");
            if refused(&rest) == refused(&route) {
                prop_assert_eq!(rest.hops.len(), route.hops.len() - 1);
            }
            route = rest;
        }
        for (component, each) in scenario.0.iter().enumerate() {
            prop_assert!(route.refusals.contains_key(&component) || state[component].as_ref() == Some(&each.to));
        }
    }
}
