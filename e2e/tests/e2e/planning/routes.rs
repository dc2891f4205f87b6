//! The commands agree with the planner on routes, and on the Bundles that leave none.

use std::fs;

use super::*;

fn bundle(name: &str, spec: Value) -> String {
    let source = json!({"source": {"configMapRef": {"name": format!("{name}-{{version}}")}}});
    resource("Bundle", name, source.with(spec))
}

fn lone(name: &str, component: Value) -> String {
    resource("Installation", name, json!({"components": [component]}))
}

/// Its 2.0.0 needs a `db` of 2 or later.
fn shop() -> String {
    let releases = json!([{"version": "1.0.0"}, {"version": "2.0.0", "requires": {"db": ">=2"}}]);
    bundle("shop", json!({"releases": releases}))
}

fn db(versions: &[&str]) -> String {
    let releases = Value::from_iter(versions.iter().map(|version| json!({"version": version})));
    bundle("db", json!({"releases": releases}))
}

fn run_on(files: &[String], arguments: &str) -> Ran {
    let folder = tempfile::tempdir().expect("a folder");
    let sources = ["shop-1.0.0", "shop-2.0.0", "db-1.0.0", "db-2.0.0"].map(|name| {
        manifest("v1", "ConfigMap", name, json!({"data": {"a.yaml": config_map("a", "b")}}))
    });
    fs::write(folder.path().join("p.yaml"), files.concat() + &sources.concat()).expect("a file");
    offline(folder.path(), &format!("{arguments} -f p.yaml"))
}

#[test]
fn a_requirement_across_installations_is_refused_by_every_command_in_the_same_words() {
    let files = |version| {
        let front = lone("front", bundled("shop", version));
        [shop(), db(&["1.0.0"]), front, lone("back", bundled("db", "1.0.0"))]
    };
    let rows = run_on(&files("1.0.0"), "outdated -o json").json(0);
    assert_eq!(rows[0]["route"], json!([]));
    let refusal = "shop 2.0.0 requires db >=2, which rules out 1.0.0";
    assert_contains(&rows[0]["refusal"].to_string(), &[refusal]);
    for command in ["validate", "mirror --to out --from shop=1.0.0"] {
        assert_contains(&run_on(&files("2.0.0"), command).refusal(), &[refusal]);
    }
}

#[test]
fn outdated_moves_only_the_installations_that_it_lists_and_only_one_cluster_counts() {
    let files = |back: String| {
        let front = lone("front", bundled("shop", "1.0.0").with(json!({"suspend": true})));
        [shop(), db(&["1.0.0", "2.0.0"]), front, back]
    };
    let route = |files: &[String], name: &str| {
        run_on(files, &format!("outdated {name} -o json")).json(0)[0]["route"].clone()
    };
    let beside = files(lone("back", bundled("db", "1.0.0")));
    assert_eq!(route(&beside, ""), json!(["2.0.0"]));
    assert_eq!(route(&beside, "front"), json!([]));

    let back = json!({"components": [bundled("db", "1.0.0")]});
    let set = json!({"clusterSelector": {"matchLabels": {"a": "b"}}, "template": back});
    let spoke = back.with(json!({"target": {"kubeconfigSecretRef": {"name": "spoke"}}}));
    for apart in [resource("Installation", "back", spoke), resource("InstallationSet", "back", set)]
    {
        assert_eq!(route(&files(apart), "front"), json!(["2.0.0"]));
    }
}

#[test]
fn a_route_heeds_depends_on_but_needs_no_installation_that_the_files_lack() {
    let files = |dependency: &str| {
        let back = lone("back", bundled("db", "1.0.0").with(after(dependency)));
        [
            shop(),
            db(&["1.0.0", "2.0.0"]),
            back,
            lone("front", bundled("shop", "1.0.0").with(after("back/db"))),
        ]
    };
    let rows = run_on(&files("front/shop"), "outdated -o json").json(0);
    assert_contains(&rows[0]["refusal"].to_string(), &["depend on each other"]);

    let rows = run_on(&files("elsewhere/disk"), "outdated -o json").json(0);
    assert_eq!([&rows[0]["route"], &rows[1]["route"]], [&json!(["2.0.0"]); 2]);
    run_on(&files("elsewhere/disk"), "mirror --to out").exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn the_clusters_other_installations_count_for_a_route() {
    let t = Test::new();
    let back = json!({"suspend": true, "components": [bundled("db", "1.0.0")]});
    t.apply(&[shop(), db(&["1.0.0", "2.0.0"]), resource("Installation", "back", back)].concat());
    t.write("now.yaml", &lone("front", bundled("shop", "1.0.0")));
    t.write("next.yaml", &lone("front", bundled("shop", "2.0.0")));

    let rows = online(&t, "outdated --cluster -f now.yaml -o json").json(0);
    assert_contains(&rows[0]["refusal"].to_string(), &["db", ">=2"]);
    let mirror = online(&t, "mirror --cluster -f next.yaml --to out --from shop=1.0.0");
    assert_contains(&mirror.refusal(), &["db", ">=2"]);
}

#[test]
fn validate_warns_of_a_release_that_no_upgrade_reaches_and_a_migration_that_none_passes() {
    let second = |first: Value, range: &str| json!({"releases": [first, {"version": "1.3.0", "upgradeFrom": range}]});
    let only = |range: &str| json!({"releases": [{"version": "1.3.0", "upgradeFrom": range}]});
    let migration = |version: &str| json!({"migrations": [{"name": "late", "version": version}]});
    let (first, short) = (json!({"version": "1.0.0"}), json!({"upgrade": {"maxMinorStep": 1}}));
    let unreached = "no upgrade can reach 1.3.0";
    for (spec, expected) in [
        (second(first.clone(), ">=1.1"), unreached),
        (second(first.clone(), ">=2"), unreached),
        (second(first.clone().with(json!({"blocked": "bad"})), ">=1"), unreached),
        (second(first.clone(), "~1.0").with(short), unreached),
        (only(">=1.3"), unreached),
        (only(">=1").with(migration("13.0.0")), "migration late (13.0.0) is above every release"),
    ] {
        let files = [bundle("shop", spec)];
        assert_contains(&run_on(&files, "validate").exits(0), &["warning: Bundle shop", expected]);
        run_on(&files, "validate --strict").exits(1);
    }
    for spec in
        [second(first, ">=1"), only(">1.1 <1.3").with(migration("1.3.0")), migration("9.0.0")]
    {
        run_on(&[bundle("shop", spec)], "validate --strict").exits(0);
    }

    let listing = offline(Path::new("."), "catalog").exits(0);
    let names = listing.lines().skip(1).filter_map(|line| line.split(' ').next());
    let print =
        |name| "---\n".to_owned() + &offline(Path::new("."), &format!("catalog {name}")).exits(0);
    run_on(&Vec::from_iter(names.map(print)), "validate --strict").exits(0);
}
