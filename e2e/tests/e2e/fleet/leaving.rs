//! How clusters leave a set, and how they do not.

use super::*;

/// A set that is ready on two spokes, and its Installations.
fn fleet<'t>(t: &'t Test, spokes: &[Spoke; 2]) -> (Object<'t>, [Installation<'t>; 2]) {
    for (name, spoke) in ["one", "two"].into_iter().zip(spokes) {
        register(t, "$SYSTEM", name, &spoke.kubeconfig(), ring(name));
    }
    t.source("app", "1.0.0", &config_map("app", "1.0.0"));
    let set =
        apply_set(t, "$SYSTEM", json!({"template": {"components": [inline("app", "1.0.0")]}}));
    await_ready_reason(&set, "Ready");
    (set, ["edge-one", "edge-two"].map(|name| t.installation("$SYSTEM", name)))
}

fn select(set: &Object, labels: Value) {
    set.edit(json!({"spec": {"clusterSelector": {"matchLabels": labels}}}));
}

/// Spares the test the 30 seconds.
fn end_grace(member: &Object) {
    annotate(member, "rollout.stanchion.dev/absent-since", "2020-01-01T00:00:00Z");
}

#[track_caller]
fn await_warning(t: &Test, reason: &str, part: &str) {
    eventually(&format!("a warning {reason} says {part}"), || {
        t.list("$SYSTEM", "Event").iter().any(|event| {
            (event["type"] == "Warning" && event["reason"] == reason)
                && event["involvedObject"]["kind"] == "InstallationSet"
                && event["message"].as_str().is_some_and(|message| message.contains(part))
        })
    });
}

fn records(t: &Test) -> usize {
    let all = t.list("$SYSTEM", "Secret");
    all.iter().filter(|it| it["metadata"]["labels"]["stanchion.dev/state"] == "head").count()
}

#[test]
#[ignore = "needs a cluster"]
fn a_mistyped_selector_is_held_until_it_is_corrected_or_approved_and_a_lone_cluster_leaves() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    let (set, [one, two]) = fleet(&t, &spokes);

    select(&set, json!({"fleet": "egde"}));
    let held = await_ready_reason(&set, "DepartureHeld");
    assert_contains(&held, &["2 of 2 clusters", "Correct clusterSelector", "one, two"]);
    assert_eq!(set.field("/status/conditions/0/status"), "False");
    assert_eq!(
        set.field("/status/departing/1"),
        json!({"cluster": "two", "installation": "edge-two"})
    );
    await_warning(&t, "DepartureHeld", "one, two");
    end_grace(&one);
    stays(1, "nothing is let go", || one.is_intact() && two.is_intact());
    select(&set, json!({"fleet": "edge"}));
    await_ready_reason(&set, "Ready");
    assert_eq!((set.field("/status/departing"), records(&t)), (Value::Null, 2));

    select(&set, json!({"ring": "two"}));
    let held = await_ready_reason(&set, "DepartureHeld");
    let advice = held.split(' ').find_map(|word| word.trim_end_matches('.').split_once('='));
    let (key, token) = advice.expect("an annotation to set");
    annotate(&set, key, token);
    one.await_gone();
    await_ready_reason(&set, "Ready");

    t.object_in("$SYSTEM", "Secret", "two").delete();
    set.await_that("says when", |set| set["status"]["departing"][0]["leavesAt"].is_string());
    await_warning(&t, "ClusterLeaving", "Secret two");
    end_grace(&two);
    two.await_gone();
    assert_eq!(spokes.each_ref().map(|spoke| spoke.value(&t, "app")), ["1.0.0"; 2]);
    assert_eq!(records(&t), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_set_and_its_installations_carry_on_when_restored_as_they_were_saved() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    let (set, [one, two]) = fleet(&t, &spokes);
    t.operator.kill();
    let saved = [&*one, &*two, &set].map(|object| {
        let mut saved = object.get();
        saved["metadata"]["resourceVersion"].take();
        object.edit(json!({"metadata": {"finalizers": null}}));
        object.delete();
        object.await_gone();
        saved
    });
    saved.iter().for_each(|object| t.create("$SYSTEM", object));
    stays(2, "the garbage collector leaves them", || one.is_intact() && two.is_intact());
    t.operator.start();
    await_ready_reason(&set, "Ready");
    assert_eq!([&one, &two].map(|member| count_events(member, "InstallStarted")), [1, 1]);
    let status = lab::run(&mut t.command(lab::binary(), "status edge"), "").expect("a tree");
    assert_contains(&status, &["InstallationSet", "Installation edge-two"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_deleted_set_leaves_its_installations_if_marked_to_keep_and_else_releases_suspended_ones_too() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    let (set, [one, two]) = fleet(&t, &spokes);
    let (spec, uid) = (set.field("/spec"), one.uid());
    annotate(&set, "stanchion.dev/resource-policy", "keep");
    set.delete();
    set.await_gone();
    assert!(one.is_intact() && two.is_intact());

    let set = apply_set(&t, "$SYSTEM", spec);
    await_ready_reason(&set, "Ready");
    assert_eq!(one.uid(), uid, "a new set of that name takes them back");
    set.edit(json!({"spec": {"template": {"suspend": true}}}));
    one.await_phase("app", "Suspended");
    two.await_phase("app", "Suspended");
    set.delete();
    set.await_gone();
    assert!(!one.exists() && !two.exists());
    assert_eq!(spokes.each_ref().map(|spoke| spoke.value(&t, "app")), ["1.0.0"; 2]);
    assert_eq!(records(&t), 0);
}
