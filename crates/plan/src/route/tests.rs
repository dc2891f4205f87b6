use serde_json::{Value, json};
use stanchion_api::BundleSpec;

use super::*;

pub fn version(text: &str) -> Version {
    text.parse().unwrap()
}

pub fn bundle(mut spec: Value) -> BundleSpec {
    spec["source"] = json!({"url": "https://example.com/{version}.yaml"});
    for release in spec["releases"].as_array_mut().into_iter().flatten() {
        if release.is_string() {
            *release = json!({"version": release});
        }
    }
    spec.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    serde_json::from_value(spec).unwrap()
}

fn stepwise(releases: Value) -> BundleSpec {
    bundle(json!({"upgrade": {"maxMinorStep": 1}, "releases": releases}))
}

/// A bundle whose releases each require a range of `db`.
fn needing_db(releases: &[(&str, &str)]) -> BundleSpec {
    let release = |(v, range): &(&str, &str)| json!({"version": v, "requires": {"db": range}});
    bundle(json!({"releases": releases.iter().map(release).collect::<Value>()}))
}

fn request<'a>(
    name: &'a str,
    bundle_spec: &'a BundleSpec,
    current: &str,
    to: &str,
) -> RouteRequest<'a> {
    let (bundle, bundle_spec, current) = (Some(name), Some(bundle_spec), current.parse().ok());
    RouteRequest {
        name: name.into(),
        bundle,
        bundle_spec,
        current,
        to: version(to),
        depends_on: vec![],
    }
}

/// The hops, then the refusals.
fn describe_route(requests: &[RouteRequest]) -> Vec<String> {
    let route = find(requests, &version("1.30.0"));
    let hops = route.hops.iter().map(|m| format!("{} {}", requests[m.component].name, m.to));
    hops.chain(route.refusals.values().cloned()).collect()
}

#[track_caller]
fn assert_refused(requests: &[RouteRequest], phrase: &str) {
    let lines = describe_route(requests);
    assert!(lines.len() == 1 && lines[0].contains(phrase), "{lines:?}");
}

#[test]
fn each_stop_is_the_newest_patch_that_may_be_installed() {
    let db = stepwise(json!([
        "1.0.5", "1.1.0", "1.1.1", {"version": "1.1.2", "blocked": "bad"}, "1.2.0",
        {"version": "1.2.1", "kubernetes": ">=1.31"}, "1.2.2-rc.1",
    ]));
    assert_eq!(
        describe_route(&[request("db", &db, "1.0.0", "1.3.7")]),
        ["db 1.1.1", "db 1.2.0", "db 1.3.7"]
    );
}

#[test]
fn a_majors_last_minor_is_one_step_from_the_next_majors_first() {
    let db = stepwise(json!(["1.8.0", "1.9.0", "2.3.0", "2.4.0"]));
    assert_eq!(
        describe_route(&[request("db", &db, "1.8.0", "2.4.0")]),
        ["db 1.9.0", "db 2.3.0", "db 2.4.0"]
    );
    assert_refused(&[request("db", &db, "2.4.0", "3.1.0")], "maxMinorStep 1");
}

#[test]
fn an_unlisted_patch_is_no_way_around_the_rules_of_its_minor() {
    let db = bundle(json!({"releases": [
        "1.1.0", {"version": "2.0.0", "upgradeFrom": "~1.1", "blocked": "bad"},
        {"version": "3.0.0", "kubernetes": ">=1.31"},
    ]}));
    assert_eq!(describe_route(&[request("db", &db, "1.0.0", "2.0.1")]), ["db 1.1.0", "db 2.0.1"]);
    assert_eq!(describe_route(&[request("db", &db, "2.0.0", "2.0.1")]), ["db 2.0.1"]);
    assert_refused(&[request("db", &db, "2.0.0", "3.0.1")], "needs Kubernetes >=1.31");
}

#[test]
fn a_refusal_names_the_rule_in_the_way() {
    let db = stepwise(json!([
        {"version": "1.1.0", "blocked": "loses orders"}, {"version": "1.5.0", "upgradeFrom": ">=1.4.2"},
    ]));
    assert_eq!(
        describe_route(&[request("db", &db, "1.0.0", "1.2.0")]),
        [
            "db has no route from 1.0.0 to 1.2.0: maxMinorStep 1 calls for a stop after db 1.0.0, but \
          1.1.0 is blocked (loses orders). Ask for another version."
        ]
    );
    assert_refused(
        &[request("db", &db, "none", "1.1.0")],
        "cannot be installed at 1.1.0: 1.1.0 is blocked",
    );
    assert_refused(&[request("db", &db, "1.2.0", "1.4.0")], "lists no release to stop at");
    assert_refused(&[request("db", &db, "1.4.0", "1.5.0")], "upgradeFrom >=1.4.2");
    assert!(describe_route(&[request("db", &db, "1.1.0", "1.1.0")]).is_empty());
}

#[test]
fn a_downgrade_is_one_hop() {
    let db = stepwise(json!([{"version": "1.0.0", "upgradeFrom": "<1"}, "1.1.0", "1.2.0"]));
    assert_eq!(describe_route(&[request("db", &db, "1.3.0", "1.0.0")]), ["db 1.0.0"]);
}

#[test]
fn a_dependency_goes_first_unless_the_old_dependent_caps_it() {
    let db = bundle(json!({}));
    let app = needing_db(&[("1.0.0", "<2"), ("1.5.0", "*"), ("2.0.0", "*")]);
    let from = |current| {
        describe_route(&[
            request("app", &app, current, "2.0.0"),
            request("db", &db, "1.0.0", "2.0.0"),
        ])
    };
    assert_eq!(from("1.5.0"), ["db 2.0.0", "app 2.0.0"]);
    assert_eq!(from("none"), ["db 2.0.0", "app 2.0.0"]);
    assert_eq!(from("1.0.0"), ["app 2.0.0", "db 2.0.0"]);
}

#[test]
fn a_broken_requirement_is_fixed_over_several_hops_and_hinders_no_one_else() {
    let (db, app) = (stepwise(json!(["1.1.0"])), needing_db(&[("1.0.0", ">=1.2")]));
    let (app, web) = (request("app", &app, "1.0.0", "1.0.0"), request("web", &db, "none", "1.0.0"));
    let to = |to| describe_route(&[app.clone(), request("db", &db, "1.0.0", to), web.clone()]);
    assert_eq!(to("1.2.0"), ["db 1.1.0", "db 1.2.0", "web 1.0.0"]);
    assert_eq!(to("1.0.0"), ["web 1.0.0"]);
    assert!(to("1.1.0")[1].contains("app 1.0.0 requires db >=1.2, which rules out 1.1.0"));
}

#[test]
fn a_refusal_holds_back_what_requires_it_but_not_what_only_follows_it() {
    let db = bundle(json!({"releases": [{"version": "1.0.0", "blocked": "bad"}]}));
    let app = needing_db(&[("1.0.0", "*")]);
    let web = RouteRequest {
        depends_on: vec![0],
        bundle_spec: None,
        ..request("web", &db, "none", "1.0.0")
    };
    let lines = describe_route(&[
        request("db", &db, "none", "1.0.0"),
        request("app", &app, "none", "1.0.0"),
        web,
    ]);
    assert_eq!(lines[0], "web 1.0.0");
    assert!(lines[2].contains("requires db *, which is not installed, and db has no route"));
}

#[test]
fn cycles_and_stray_indices_end_in_a_refusal() {
    let any = bundle(json!({}));
    let depends_on =
        |name, depends_on| RouteRequest { depends_on, ..request(name, &any, "none", "1.0.0") };
    let lines = describe_route(&[depends_on("a", vec![0, 1, 9]), depends_on("b", vec![0])]);
    assert!(lines.len() == 2 && lines[1].contains("a depends on b"), "{lines:?}");
}

/// Each version of `app` works with two neighbouring majors of `db`.
fn lockstep() -> (BundleSpec, BundleSpec) {
    let app = needing_db(&[("1.0.0", "1 - 2"), ("2.0.0", "2 - 3"), ("3.0.0", "3 - 4")]);
    (bundle(json!({"releases": ["2.0.0", "3.0.0"]})), app)
}

#[test]
fn hops_interleave_where_neither_can_go_all_the_way() {
    let (db, app) = lockstep();
    assert_eq!(
        describe_route(&[
            request("app", &app, "1.0.0", "3.0.0"),
            request("db", &db, "1.0.0", "4.0.0")
        ]),
        ["db 2.0.0", "app 2.0.0", "db 3.0.0", "app 3.0.0", "db 4.0.0"]
    );
}

#[test]
fn a_stop_is_added_where_depends_on_leaves_no_direct_way() {
    let (db, app) =
        (bundle(json!({})), needing_db(&[("1.0.0", "1"), ("1.5.0", "*"), ("1.6.0", "*")]));
    let app = RouteRequest { depends_on: vec![1], ..request("app", &app, "1.0.0", "2.0.0") };
    assert_eq!(
        describe_route(&[app, request("db", &db, "1.0.0", "2.0.0")]),
        ["app 1.6.0", "db 2.0.0", "app 2.0.0"]
    );
}

#[test]
fn five_hundred_in_lockstep_arrive_and_one_deadlock_costs_one_refusal() {
    let (db, app) = lockstep();
    let mut all = vec![request("app", &app, "1.0.0", "3.0.0"); 499];
    all.push(request("db", &db, "1.0.0", "4.0.0"));
    let route = find(&all, &version("1.30.0"));
    assert_eq!((route.hops.len(), route.refusals.len()), (499 * 2 + 3, 0));

    all[7].depends_on = vec![499];
    for app in &mut all[..499] {
        app.current = Some(version("2.0.0"));
    }
    all[499].current = Some(version("3.0.0"));
    let route = find(&all, &version("1.30.0"));
    assert_eq!((route.hops.len(), route.refusals.len()), (499, 1));
    assert!(route.refusals[&499].contains("app depends on db"), "{:?}", route.refusals);
}

#[test]
fn a_search_that_is_cut_short_says_so_and_spares_outsiders() {
    let (any, app) = (bundle(json!({})), needing_db(&[("1.0.0", "<2"), ("2.0.0", "*")]));
    // A deadlock of three, which no pair shows, among forty that can go in any order.
    let mut all =
        vec![request("db", &any, "1.0.0", "2.0.0"), request("web", &any, "none", "1.0.0")];
    all.extend(vec![request("app", &app, "1.0.0", "2.0.0"); 40]);
    all.push(request("outsider", &any, "none", "1.0.0"));
    all[1].depends_on = vec![0];
    all[2].depends_on = vec![1];
    let lines = describe_route(&all);
    assert_eq!(lines[0], "outsider 1.0.0");
    assert!(lines[1].contains("too many orders to try"), "{lines:?}");
}
