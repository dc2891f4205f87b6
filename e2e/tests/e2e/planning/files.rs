//! What needs no cluster: reading files as people save them, and the commands that only report.

use std::fs;

use base64::{Engine as _, prelude::BASE64_STANDARD};

use super::*;

const PLATFORM: &str = "\
apiVersion: stanchion.dev/v1alpha1
kind: Installation
metadata:
  name: platform
spec:
  components:
    - name: app
      version: 1.0.0 # pinned
      source: &source
        configMapRef: {name: app-source}
      variables: {WHO: Zoë}
";

const SETTINGS: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\ndata:\n  who: ${WHO}\n";

/// A text in each of the forms that editors, shells and tools leave it in.
fn as_saved(text: &str, json: &Value) -> Vec<Vec<u8>> {
    let crlf = text.replace('\n', "\r\n");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [json]});
    let texts = [
        format!("\u{feff}{crlf}"),
        format!("---\n{text}---\n").replace('\n', "\r"),
        format!("# A title\n---\n---\n{text}---\n# The end\n"),
        format!("{json:#}").replace("  ", "\t"),
        list.to_string(),
    ];
    texts.map(String::into_bytes).into_iter().chain([utf16(&crlf)]).collect()
}

fn binary_source(bytes: &[u8]) -> String {
    let data = json!({"binaryData": {"all.yaml": BASE64_STANDARD.encode(bytes)}});
    manifest("v1", "ConfigMap", "app-source", data)
}

#[test]
fn files_and_sources_as_people_save_them_render_as_clean_ones_do() {
    let folder = tempfile::tempdir().unwrap();
    let render = |platform: &[u8], source: &[u8]| {
        fs::write(folder.path().join("platform.YML"), platform).unwrap();
        fs::write(folder.path().join("source.json"), binary_source(source)).unwrap();
        offline(folder.path(), "render -f . -o json")
    };
    let clean = render(PLATFORM.as_bytes(), SETTINGS.as_bytes()).json(0);
    let settings = &clean["items"][0];
    assert_eq!(
        (&settings["data"]["who"], &settings["metadata"]["namespace"]),
        (&json!("Zoë"), &json!("app"))
    );

    let component = json!({"name": "app", "version": "1.0.0", "source": {"configMapRef": {"name": "app-source"}}, "variables": {"WHO": "Zoë"}});
    let parse = |document: String| serde_json::from_str::<Value>(&document[4..]).unwrap();
    let platforms = as_saved(PLATFORM, &parse(installation(json!({"components": [component]}))));
    let sources = as_saved(
        SETTINGS,
        &parse(manifest("v1", "ConfigMap", "settings", json!({"data": {"who": "${WHO}"}}))),
    );
    for (platform, source) in platforms.iter().zip(&sources) {
        assert_eq!(render(platform, source).json(0), clean);
    }
    let tabbed = render(PLATFORM.as_bytes(), SETTINGS.replace("  ", "\t").as_bytes());
    assert_contains(&tabbed.refusal(), &["all.yaml, line 4", "use spaces"]);

    let login = secret("login", "password", "hush-hush");
    assert!(render(PLATFORM.as_bytes(), login.as_bytes()).exits(0).contains("(hidden)"));
    let shown = offline(folder.path(), "render -f . --show-secrets").exits(0);
    assert_contains(&shown, &[&BASE64_STANDARD.encode("hush-hush")]);
}

#[test]
fn validate_names_the_file_the_line_the_cause_and_the_mend() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("source.yaml"), binary_source(SETTINGS.as_bytes())).unwrap();
    let validate = |old: &str, new: &str, flags: &str| {
        fs::write(folder.path().join("p.yaml"), PLATFORM.replacen(old, new, 1)).unwrap();
        offline(folder.path(), &format!("validate -f p.yaml -f source.yaml {flags}"))
    };
    assert_eq!(validate("", "", "--strict").exits(0), "valid: 1 resource\n");

    let more = |lines: &str| format!("Zoë}}\n{lines}");
    let second = "    - {name: b, version: 1.0.0, source: *source, dependsOn: [app]}";
    let cases = [
        (
            "1.0.0",
            "1.20".into(),
            "p.yaml:8: error: spec.components[0].version: YAML reads 1.20 as a number; write the exact version, such as 1.20.0",
        ),
        (
            "1.0.0",
            "latest".into(),
            "p.yaml:8: error: spec.components[0].version: \"latest\" is not an exact version",
        ),
        (
            "Zoë",
            "no".into(),
            "p.yaml:11: error: spec.components[0].variables.WHO: YAML reads no as true or false, not text; write \"no\"",
        ),
        (
            "  name: platform",
            "\tname: platform".into(),
            "p.yaml:4: error: a tab is used for indentation; use spaces",
        ),
        ("name: app", "name:\u{a0}app".into(), "p.yaml:7: error: a non-breaking space"),
        ("apiVersion", "```yaml\napiVersion".into(), "p.yaml:1: error: this is a Markdown fence"),
        (
            "variables",
            "varaibles".into(),
            "p.yaml:11: error: spec.components[0].varaibles: there is no such field; did you mean variables?",
        ),
        (
            "Installation",
            "Instalation".into(),
            "p.yaml:2: error: kind: Stanchion has no Instalation; did you mean Installation?",
        ),
        ("v1alpha1", "v1".into(), "p.yaml:1: error: apiVersion: write stanchion.dev/v1alpha1"),
        (
            "Zoë}",
            more("      onFailure: hold"),
            "p.yaml:12: error: spec.components[0].onFailure: \"hold\" is not allowed; did you mean Hold?",
        ),
        (
            "Zoë}",
            more("      bundle: dex"),
            "p.yaml:7: error: spec.components[0]: give bundle or source, not both",
        ),
        ("Zoë}", more("      version: 2.0.0"), "p.yaml:12: error: version is set twice"),
        (
            "Zoë}",
            more("    - {name: dex}"),
            "p.yaml:5: error: spec: every component needs a version",
        ),
        (
            "Zoë}",
            more("    - {name: app, version: 2.0.0}"),
            "p.yaml:12: error: spec.components[1]: an earlier item has the name app too",
        ),
        (
            "Zoë}",
            more("      dependsOn: [apq]"),
            "p.yaml:12: error: app: dependsOn names apq, which is not listed; did you mean app?",
        ),
        (
            "Zoë}",
            more(&format!("      dependsOn: [b]\n{second}")),
            "p.yaml:12: error: app: app -> b -> app depend on each other",
        ),
        ("Zoë}", more("    - {name: cert-manager, version: 1.19.0}"), "reissue certificates"),
        ("Zoë}", more("  windows: [{schedule: daily, duration: 1h}]"), "p.yaml:12: error:"),
    ];
    for (old, new, expected) in cases {
        assert_contains(&validate(old, &new, "").refusal(), &[expected]);
    }

    let set = more(
        "---\napiVersion: stanchion.dev/v1alpha1\nkind: InstallationSet\nmetadata: {name: all}\n\
         spec:\n  clusterSelector: {matchLabels: {a: b}}\n  template:\n    components:\n    \
         - {name: dex, version: 0.24.0, dependsOn: [dex]}",
    );
    assert_contains(&validate("Zoë}", &set, "").refusal(), &["p.yaml:20: error: dex: dex -> dex"]);

    // The cluster may have what the files lack.
    let typo = more("    - {name: cert-manger, version: 1.21.1}");
    assert_contains(
        &validate("Zoë}", &typo, "").exits(0),
        &["p.yaml:12: warning: Bundle", "did you mean cert-manager?"],
    );
    assert_eq!(validate("Zoë}", &typo, "--strict -o json").json(1)[0]["line"], 12);

    let leaky =
        more("---\napiVersion: v1\nkind: Secret\nmetadata: {name: pin}\nstringData: {pin: 987654}");
    let said = validate("Zoë}", &leaky, "").refusal();
    assert!(
        said.contains("p.yaml:16: error: stringData.pin") && !said.contains("987654"),
        "{said}"
    );
}

#[test]
#[ignore = "needs a cluster"]
fn every_example_is_valid() {
    let examples = lab::checkout().join("examples");
    for example in fs::read_dir(&examples).unwrap().map(|entry| entry.unwrap().path()) {
        let files = match example.join("kustomization.yaml").exists() {
            true => "-k . -f .",
            false => "-f .",
        };
        // Its ConfigMaps are made by commands, so that they are not in its files is no more than a warning.
        let strict = if example.ends_with("self-healing-spoke") { "" } else { "--strict" };
        assert_contains(
            &offline(&example, &format!("validate {strict} {files}")).exits(0),
            &["valid"],
        );
    }
    let demo = offline(&examples, "render -k demo -f demo/installation.yaml -c shop").exits(0);
    assert_contains(&demo, &["kind: Deployment", "namespace: shop"]);
}

#[test]
fn outdated_gives_the_route_to_what_the_catalog_lists() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| offline(folder.path(), arguments);
    assert_contains(&run("catalog").exits(0), &["NEWEST", "cert-manager", "(deprecated)"]);
    assert_contains(&run("catalog traefic").refusal(), &["did you mean traefik?"]);
    fs::write(folder.path().join("copy.yaml"), run("catalog cert-manager").exits(0)).unwrap();
    run("validate -f copy.yaml").exits(0);

    let releases = json!([{"version": "1.1.0"}, {"version": "1.2.0"}, {"version": "1.3.0", "blocked": "bad"}, {"version": "2.0.0-rc.1"}]);
    let bundle = json!({"source": {"url": "https://example.com/{version}"}, "upgrade": {"maxMinorStep": 1}, "releases": releases});
    let write = |version| {
        let platform = installation(json!({"components": [bundled("shop", version)]}));
        fs::write(
            folder.path().join("p.yaml"),
            resource("Bundle", "shop", bundle.clone()) + &platform,
        )
        .unwrap();
    };
    write("1.0.0");
    assert_contains(
        &run("outdated -f p.yaml").exits(0),
        &["shop", "1.0.0    1.2.0   1.1.0 -> 1.2.0"],
    );
    write("1.2.0");
    assert_eq!(run("outdated -f p.yaml -o json").json(0), json!([]));
}

#[test]
fn validate_finds_a_sets_bad_selector_and_mistyped_override() {
    let set = "\
apiVersion: stanchion.dev/v1alpha1
kind: InstallationSet
metadata: {name: edge}
spec:
  clusterSelector: {matchLabels: {-fleet: edge}}
  template: {components: [{name: cert-manager, version: 1.21.1}]}
  overrides:
    - selector: {matchExpressions: [{key: size, operator: In}]}
      components: [{name: certmanager, values: {replicaCount: 3}}]
";
    let folder = tempfile::tempdir().unwrap();
    let refusal = |text: &str| {
        std::fs::write(folder.path().join("set.yaml"), text).unwrap();
        offline(folder.path(), "validate -f set.yaml").refusal()
    };
    let told = [
        "set.yaml:5: error: clusterSelector: `-fleet=edge` is not a label selector",
        "set.yaml:8: error: selector: In needs values for size",
        "set.yaml:9: error: certmanager is not in the template, and has no version; did you mean cert-manager?",
    ];
    assert_contains(&refusal(set), &told);
    let wide = format!("{set}  rollout: {{waves: [{{maxConcurrent: 100001}}]}}");
    assert_contains(&refusal(&wide), &["set.yaml:10", "at most 100000"]);
}

#[test]
fn validate_checks_a_bundles_drift_rules() {
    let folder = tempfile::tempdir().unwrap();
    let validate = |selector: &str, path: &str| {
        let rule = json!({"target": {"labelSelector": selector}, "paths": [path]});
        let spec =
            json!({"source": {"configMapRef": {"name": "app"}}, "drift": {"ignore": [rule]}});
        let bundle = manifest("stanchion.dev/v1alpha1", "Bundle", "app", json!({"spec": spec}));
        fs::write(folder.path().join("bundle.yaml"), bundle).unwrap();
        offline(folder.path(), "validate -f bundle.yaml")
    };
    validate("app=shop", "/data").exits(0);
    assert_contains(&validate("app in (", "/data").refusal(), &["drift.ignore"]);
    assert_contains(&validate("app=shop", "data").refusal(), &["paths"]);
}
