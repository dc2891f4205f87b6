//! The example of docs/writing-bundles.md does what the guide says.

use super::*;

fn read(path: &str) -> String {
    std::fs::read_to_string(lab::checkout().join(path)).expect("a file of the checkout")
}

/// Moves the example into the test's own namespaces and API group.
fn localised(manifests: &str) -> String {
    manifests
        .replace("namespace: stanchion-system", "namespace: $SYSTEM")
        .replace("namespace: helpdesk", "namespace: $APP")
        .replace("helpdesk.example.com", "$GROUP")
}

#[test]
fn the_guide_shows_the_examples_bundle_as_it_is() {
    let block = format!("```yaml\n{}```", read("examples/writing-bundles/bundle.yaml"));
    assert_contains(&read("docs/writing-bundles.md"), &[&block]);
}

#[test]
#[ignore = "needs a node"]
fn the_example_is_stopped_by_its_assert_and_then_migrates() {
    lab::require_node();
    let t = Test::new();
    let apply = |file| t.apply(&localised(&read(&format!("examples/writing-bundles/{file}"))));
    t.apply(&localised(&t.kubectl("kustomize examples/writing-bundles")));
    apply("installation.yaml");
    let platform = t.installation("$SYSTEM", "helpdesk");
    platform.await_ready();
    apply("tickets.yaml");
    let [printer, coffee] = ["printer", "coffee"].map(|name| t.object("Ticket.$GROUP", name));

    platform.ask_for("helpdesk", "2.0.0");
    let message = platform.await_reason("helpdesk", "MigrationFailed");
    assert_contains(&message, &["printer", "finish or cancel its import"]);
    assert_eq!(platform.component("helpdesk")["version"], "1.1.1");

    printer.edit(json!({"spec": {"importing": null}}));
    annotate(&platform, "retry.stanchion.dev/helpdesk", "1");
    platform.await_version("helpdesk", "2.0.0");
    assert_eq!(coffee.field("/spec"), json!({"title": "The coffee machine is empty"}));
    let selector = t.object("Deployment", "helpdesk").field("/spec/selector/matchLabels");
    assert_eq!(selector, json!({"app.kubernetes.io/name": "helpdesk"}));
    let backup = read_backup(&t, "helpdesk helpdesk --migration drop-legacy-ids").unwrap();
    assert_contains(&backup, &["HD-1041", "HD-1042"]);
}
