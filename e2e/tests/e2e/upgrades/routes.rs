//! An upgrade takes the stops that the Bundles call for, or does not start.

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn hops_of_two_components_interleave_so_that_every_requirement_holds() {
    let t = Test::new();
    publish(&t, "base", &["1.0.0", "1.1.0", "1.1.1", "1.1.2", "1.2.0", "1.3.0"]);
    publish(&t, "top", &["1.0.0", "2.0.0", "3.0.0"]);
    t.bundle(
        "base",
        json!({"upgrade": {"maxMinorStep": 1}, "releases": [
            {"version": "1.0.0"},
            {"version": "1.1.0"},
            {"version": "1.1.1"},
            {"version": "1.1.2", "blocked": "loses orders"},
            {"version": "1.2.0"},
        ]}),
    );
    t.bundle(
        "top",
        json!({"requires": {"base": ">=1.2"}, "releases": [
            {"version": "1.0.0", "requires": {"base": "<1.2"}},
            {"version": "2.0.0", "requires": {"base": ">=1.1 <1.3"}},
            {"version": "3.0.0", "upgradeFrom": ">=2"},
        ]}),
    );
    let platform = t.install([bundled("top", "1.0.0"), bundled("base", "1.0.0")]);
    platform.await_ready();
    let audit = t.audit_from_rest();

    platform.set([bundled("top", "3.0.0"), bundled("base", "1.3.0")]);
    platform.await_ready();
    assert_eq!(hops(&audit), ["base-1.1.1", "top-2.0.0", "base-1.2.0", "top-3.0.0", "base-1.3.0"]);
    assert_eq!([t.value("base"), t.value("top")], ["1.3.0", "3.0.0"]);
}

#[test]
#[ignore = "needs a cluster"]
fn with_no_route_nothing_is_written_and_the_rule_in_the_way_is_named() {
    let t = Test::new();
    publish(&t, "base", &["1.0.0", "2.0.0"]);
    publish(&t, "app", &["1.0.0", "1.0.1", "1.0.5", "1.1.0", "1.1.1", "1.1.2", "1.5.0"]);
    t.bundle("base", json!({}));
    t.bundle(
        "app",
        json!({"upgrade": {"maxMinorStep": 1}, "requires": {"base": "<2"}, "releases": [
            {"version": "1.0.1", "blocked": "loses orders"},
            {"version": "1.0.5", "upgradeFrom": ">=1.0.3"},
            {"version": "1.1.0", "kubernetes": ">=9"},
            {"version": "1.1.1", "requires": {"base": ">=2"}},
            // A stop that could be reached, on a way that leads nowhere.
            {"version": "1.1.2"},
        ]}),
    );
    let both = |app, base| [bundled("app", app), bundled("base", base)];
    let platform = t.install(both("1.0.0", "1.0.0"));
    platform.await_ready();
    let audit = t.audit_from_rest();

    for (asked, refused, rule) in [
        (both("1.0.1", "1.0.0"), "app", ["blocked", "loses orders"]),
        (both("1.0.5", "1.0.0"), "app", ["upgradeFrom", ">=1.0.3"]),
        (both("1.1.0", "1.0.0"), "app", ["Kubernetes", ">=9"]),
        (both("1.1.1", "1.0.0"), "app", ["base", ">=2"]),
        (both("1.5.0", "1.0.0"), "app", ["maxMinorStep", "1.1.2"]),
        (both("1.0.0", "2.0.0"), "base", ["app", "<2"]),
    ] {
        platform.set(asked);
        assert_contains(&platform.await_reason(refused, "NoUpgradeRoute"), &rule);
        assert!(platform.is("Stalled"));
    }
    platform.set(both("1.0.0", "1.0.0"));
    platform.await_ready();
    assert_only_reports(&audit);
}

#[test]
#[ignore = "needs a cluster"]
fn a_downgrade_needs_consent_and_never_crosses_an_irreversible_migration() {
    let t = Test::new();
    let journal = users_map(&t, "journal", json!({}));
    publish(&t, "app", &["1.0.0", "2.0.0", "3.0.0"]);
    let migrations = [noting("one-way", "2.0.0"), noting("two-way", "3.0.0").with(reversible())];
    t.bundle("app", json!({"migrations": migrations}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    platform.ask_for("app", "3.0.0");
    platform.await_version("app", "3.0.0");
    assert_eq!(take_notes(&journal), ["one-way", "two-way"]);
    let audit = t.audit_from_rest();

    for (version, consent, why) in [
        ("2.0.0", json!({}), "action: Downgrade, version: 2.0.0"),
        ("2.0.0", allow("Downgrade", "1.0.0"), "action: Downgrade, version: 2.0.0"),
        ("1.0.0", allow("Downgrade", "1.0.0"), "irreversible migration one-way"),
    ] {
        platform.set([bundled("app", version).with(consent)]);
        assert_contains(&platform.await_reason("app", "NoUpgradeRoute"), &[why]);
    }
    assert_only_reports(&audit);

    platform.set([bundled("app", "2.0.0").with(allow("Downgrade", "2.0.0"))]);
    platform.await_version("app", "2.0.0");
    assert_eq!(t.value("app"), "2.0.0");
    platform.ask_for("app", "3.0.0");
    platform.await_version("app", "3.0.0");
    assert_eq!(take_notes(&journal), ["two-way"]);
}
