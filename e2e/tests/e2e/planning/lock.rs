//! `lock` writes digests, and nothing else.

use std::fs;

use super::*;

/// `@1` and `@2` stand for where the digests go.
const FILE: &str = "\
# Our platform, für alle
apiVersion: stanchion.dev/v1alpha1
kind: Installation
metadata: {name: platform}
spec:
  components:
    - name: app   # the shop
      version: '1.0.0' # not yet 2@1

      dependsOn: []
---
apiVersion: stanchion.dev/v1alpha1
kind: Bundle
metadata: {name: app}
spec:
  source: {url: \"URL/app-{version}.yaml\"}
  releases: [ {kubernetes: '>=1', version: 2.0.0@2 }, {version: 2.1.0, blocked: withdrawn} ]
";

#[test]
#[ignore = "needs a cluster"]
fn lock_adds_digests_and_keeps_every_other_byte() {
    let (t, server) = (Test::bare(), Files::https());
    let [one, two] = ["1.0.0", "2.0.0"]
        .map(|version| server.put(&format!("app-{version}.yaml"), config_map("app", version)));
    let file = FILE.replace("URL", &server.url());
    let bare = file.replace("@1", "").replace("@2", "");
    let locked = file
        .replace("@1", &format!("\n      digest: {one}"))
        .replace("@2", &format!(", digest: \"{two}\""));
    let path = t.path("platform.yaml");

    let as_windows = |text: &str| utf16(&text.replace('\n', "\r\n"));
    for save in [as_windows, |text: &str| text.as_bytes().to_vec()] {
        fs::write(&path, save(&bare)).unwrap();
        assert_contains(&online(&t, "lock -f platform.yaml").exits(0), &[&one, &two]);
        assert_eq!(fs::read(&path).unwrap(), save(&locked));
    }
    assert_contains(&online(&t, "lock -f platform.yaml").exits(0), &["Every digest is in place"]);

    let replaced = server.put("app-1.0.0.yaml", config_map("app", "other bytes"));
    assert_contains(
        &online(&t, "lock -f platform.yaml").refusal(),
        &["platform.yaml:7", "left over from another version", "`stanchion lock --update`"],
    );
    assert_eq!(fs::read_to_string(&path).unwrap(), locked);
    online(&t, "lock -f platform.yaml --update").exits(0);
    assert_eq!(fs::read_to_string(&path).unwrap(), locked.replace(&one, &replaced));

    let source = json!({"url": server.url() + "/app-{version}.yaml"});
    let platform = installation(
        json!({"components": [{"name": "app", "version": "2.0.0", "source": source}]}),
    );
    let platform: Value = serde_json::from_str(&platform[4..]).unwrap();
    t.write("platform.json", &format!("{platform:#}"));
    online(&t, "lock -f platform.json").exits(0);
    let written: Value =
        serde_json::from_slice(&fs::read(t.path("platform.json")).unwrap()).unwrap();
    assert_eq!(written["spec"]["components"][0]["digest"], two);
}

/// `@N` stands for the digest of the Nth source.
const MAKERS: &str = "\
apiVersion: stanchion.dev/v1alpha1
kind: InstallationSet
metadata: {name: edge}
spec:
  clusterSelector: {matchLabels: {fleet: edge}}
  template:
    components: [{name: app, version: 1.0.0@0}]
  overrides:
    - selector: {matchLabels: {ring: canary}}
      components: [{name: app, version: 2.0.0@1}]
    - selector: {matchLabels: {ring: special}}
      components: [{name: app@2, source: {url: 'URL/fork-{version}.yaml'}}]
    - selector: {matchLabels: {size: large}}
      components: [{name: app, variables: {SIZE: large}}]
---
apiVersion: stanchion.dev/v1alpha1
kind: VirtualCluster
metadata: {name: world}
spec: {bundle: app, version: 2.0.0@1}
---
apiVersion: stanchion.dev/v1alpha1
kind: Bundle
metadata: {name: app}
spec: {source: {url: 'URL/app-{version}.yaml'}}
";

#[test]
#[ignore = "needs a cluster"]
fn lock_pins_a_sets_overrides_and_a_virtual_clusters_chart() {
    let (t, server) = (Test::bare(), Files::https());
    let (mut bare, mut locked) =
        (MAKERS.replace("URL", &server.url()), MAKERS.replace("URL", &server.url()));
    for (number, name) in ["app-1.0.0", "app-2.0.0", "fork-1.0.0", "fork-2.0.0"].iter().enumerate()
    {
        let digest = server.put(&format!("{name}.yaml"), config_map("app", name));
        bare = bare.replace(&format!("@{number}"), "");
        locked = locked.replace(&format!("@{number}"), &format!(", digest: \"{digest}\""));
    }
    let path = t.write("fleet.yaml", &bare);
    online(&t, "lock -f fleet.yaml").exits(0);
    assert_eq!(fs::read_to_string(&path).unwrap(), locked);
    assert_contains(&online(&t, "lock -f fleet.yaml").exits(0), &["Every digest is in place"]);

    // Now a canary can have the fork too, at another version.
    t.write("fleet.yaml", &bare.replace("ring: special", "kind: special"));
    let refusal = online(&t, "lock -f fleet.yaml").refusal();
    assert_contains(&refusal, &["fleet.yaml:12", "no one digest fits"]);
}
