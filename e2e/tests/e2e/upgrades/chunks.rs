//! A state chunk that is deleted or damaged is written again from memory, or reported.

use super::*;

/// The chunk Secrets, by name.
fn chunks(t: &Test) -> Vec<Value> {
    let mut secrets = t.list("$SYSTEM", "Secret");
    secrets.retain(|secret| secret["metadata"]["labels"]["stanchion.dev/state"] == "chunk");
    secrets
}

fn name(chunk: &Value) -> &str {
    chunk["metadata"]["name"].as_str().expect("a name")
}

fn live<'t>(t: &'t Test, chunk: &Value) -> Object<'t> {
    t.object_in("$SYSTEM", "Secret", name(chunk))
}

/// Puts a Secret with other bytes in a chunk's place, as a bad restore would.
fn damage(t: &Test, chunk: &Value) {
    let mut broken = chunk.clone().with(json!({"kind": "Secret", "data": {"json.gz": "AAAA"}}));
    broken["metadata"]["resourceVersion"].take();
    if live(t, chunk).exists() {
        live(t, chunk).delete();
    }
    t.create("$SYSTEM", &broken);
}

#[test]
#[ignore = "needs a cluster"]
fn the_installed_render_is_rewritten_from_memory() {
    let t = Test::relayed();
    let noise = |name: &str| {
        let digests = (0..13_000).map(|index| digest(format!("{name}{index}")));
        config_map(name, &digests.collect::<String>())
    };
    let pin =
        t.files.put("app-1.0.0.yaml", noise("a") + &noise("b") + &config_map("settings", "blue"));
    let platform = t.install([downloaded("app", "1.0.0", &pin)]);
    platform.await_ready();
    let [first, second] = &chunks(&t)[..] else { panic!("the render is not of two chunks") };
    let await_rewritten = |chunk: &Value| {
        live(&t, chunk).await_that("is as it was", |live| live["data"] == chunk["data"]);
    };

    live(&t, second).delete();
    await_rewritten(second);
    platform.await_event("StateRepaired", "app: a state Secret");

    t.relay().go_away();
    damage(&t, first);
    t.relay().come_back();
    await_rewritten(first);

    t.operator.start();
    t.object("ConfigMap", "settings").delete();
    t.object("ConfigMap", "settings").await_field("/data/value", "blue");
}

#[test]
#[ignore = "needs a cluster"]
fn a_lost_backup_or_older_render_is_reported_also_if_no_operator_ran_at_the_time() {
    let t = Test::new();
    users_map(&t, "prices", json!({"euros": "5"}));
    publish(&t, "app", &["1.0.0", "2.0.0"]);
    let steps = [
        json!({"backup": {"target": map_target("prices")}}),
        json!({"wait": {"target": map_target("gate"), "cel": "true"}}),
    ];
    t.bundle("app", json!({"migrations": [{"name": "save", "version": "2.0.0", "steps": steps}]}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    let (older, audit) = (chunks(&t).remove(0), t.audit());
    platform.ask_for("app", "2.0.0");
    platform.await_message("app", "gate");
    users_map(&t, "gate", json!({}));
    platform.await_version("app", "2.0.0");
    let created = audit.writes().only(|write| write.resource == "secrets" && write.code == 201);
    let backup = t.object_in("$SYSTEM", "Secret", &created.last().expect("a backup").name).get();

    live(&t, &older).delete();
    platform.await_event("StateDamaged", "a saved render is lost");

    t.operator.kill();
    damage(&t, &backup);
    t.operator.start();
    platform.await_event("StateDamaged", "a migration's backup is lost");
    let warnings = t.kubectl("get events --field-selector type=Warning");
    assert_contains(&warnings, &[name(&backup).trim_end_matches('0')]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_damaged_chunk_does_not_pass_for_the_render_that_is_being_saved() {
    let t = Test::new();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    let chunk = chunks(&t).remove(0);
    platform.delete();
    platform.await_gone();
    damage(&t, &chunk);

    t.install([inline("app", "1.0.0")]).await_ready();
    assert_eq!(chunks(&t).iter().map(name).collect::<Vec<_>>(), [name(&chunk)]);
    assert_eq!(live(&t, &chunk).field("/data"), chunk["data"]);
}

#[test]
#[ignore = "needs a cluster"]
fn its_own_writes_and_sweeps_make_the_operator_read_no_chunk() {
    let t = Test::new();
    let audit = t.audit();
    let platform = t.install_app(&config_map("settings", "0"), json!({}));
    let is_chunk =
        |request: &Request| request.name.starts_with("state.") && request.name.ends_with(".0");
    let mut minor = 0;
    eventually("the history is full, and a chunk is swept", || {
        minor += 1;
        platform.upgrade(
            "app",
            &format!("1.{minor}.0"),
            &config_map("settings", &format!("{minor}")),
        );
        audit.writes().iter().any(|write| is_chunk(write) && write.verb == "delete")
    });

    let rest = t.audit_from_rest();
    stays(2, "no chunk is read, and nothing is written", || {
        let read = audit.requests().only(|request| is_chunk(request) && request.verb == "get");
        read.is_empty() && rest.writes().is_empty()
    });
}

#[test]
#[ignore = "needs a cluster"]
fn no_chunk_returns_after_all_of_a_components_state_is_deleted() {
    let t = Test::relayed();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    t.relay().go_away();
    t.kubectl("delete secrets -l stanchion.dev/state");
    t.relay().come_back();
    platform.await_reason("app", "StateMissing");
    stays(2, "there is no chunk", || chunks(&t).is_empty());
}
