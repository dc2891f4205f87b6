//! Packages that would exhaust the operator or escape from it are refused, and it carries on.

use stanchion_e2e::*;

use super::{chart, templated};

const MIB: usize = 1 << 20;
/// Half of the pod's limit, and less than the archive below would take if it were unpacked.
const MEMORY_MIB: u64 = 256;

/// The `tar` library refuses to write such a path, but for a header's raw bytes.
fn escaping_archive() -> Vec<u8> {
    let (path, content) = (b"../escaped.yaml", config_map("escaped", "outside"));
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path);
    header.set_size(content.len() as u64);
    header.set_mode(0o644);
    header.set_cksum();
    let mut archive = tar::Builder::new(Vec::new());
    archive.append(&header, content.as_bytes()).expect("a write to memory");
    gzip(archive.into_inner().expect("a write to memory"))
}

/// Ten aliases of ten aliases, and so on: a billion strings in a kilobyte.
fn alias_bomb() -> String {
    let level = |n| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 10].join(", "));
    templated("bomb", "x") + "l0: &l0 x\n" + &String::from_iter((1..10).map(level))
}

/// How soon a package is refused says nothing on cores that other tests share.
mod alone {
    use super::*;

    #[test]
    #[ignore = "needs a cluster"]
    fn each_limit_gets_a_clear_refusal_in_bounded_memory() {
        let t = Test::new();
        let platform = t.install_app(&config_map("settings", "blue"), json!({}));
        let audit = t.audit();

        let crowd = String::from_iter((0..20_001).map(|n| templated(&format!("c{n}"), "x")));
        let deep = templated("deep", "x") + "extra: " + &"[".repeat(200) + &"]".repeat(200);
        for (name, content, reason, cause) in [
            ("large", vec![b'#'; 64 * MIB + 1], "SourceRefused", "64 MiB"),
            ("inflating", gzip(vec![b'#'; MIB]).repeat(257), "SourceRefused", "256 MiB"),
            ("escaping", escaping_archive(), "SourceRefused", "../escaped.yaml"),
            ("crowded", crowd.into(), "RenderFailed", "20000 objects"),
            ("aliased", alias_bomb().into(), "RenderFailed", "aliases"),
            ("deep", deep.into(), "RenderFailed", "nested"),
        ] {
            let digest = t.files.put(&format!("{name}-1.0.0.yaml"), content);
            let spec = json!({"components": [downloaded(name, "1.0.0", &digest)]});
            let bad = t.install_in("$SYSTEM", name, spec);
            eventually_within(30, &format!("{name} is refused"), || bad.is("Stalled"));
            assert_contains(&bad.await_reason(name, reason), &[cause]);
        }
        let hungry = r#"{{ $all := list }}{{ range until 100 }}{{ $all = append $all (repeat 9999999 "x") }}{{ end }}"#;
        let spec = json!({"components": [chart(&t, "hungry", "1.0.0", hungry)]});
        let message =
            t.install_in("$SYSTEM", "hungry", spec).await_reason("hungry", "RenderFailed");
        assert_contains(&message, &["memory"]);

        let app = t.expand("$APP");
        audit.writes().only(|write| write.namespace == app).assert_none();
        let peak = t.operator.peak_memory();
        assert!(peak < MEMORY_MIB, "the operator took {peak} MiB");
        platform.upgrade("app", "1.1.0", &config_map("settings", "green"));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn large_archives_that_arrive_together_are_not_in_memory_together() {
    let t = Test::new();
    let padding = "#".repeat(MIB / 10);
    let names = Vec::from_iter((0..1500).map(|n| format!("docs/{n}.txt")));
    let mut files = Vec::from_iter(names.iter().map(|name| (name.as_str(), padding.as_str())));
    let settings = config_map("${NAME}", "blue");
    files.push(("settings.yaml", &settings));
    let archive = tar_gz(&files);

    let components = ["a", "b", "c"].map(|name| {
        let digest = t.files.put(&format!("{name}-1.0.0.yaml"), &archive);
        downloaded(name, "1.0.0", &digest).with(json!({"variables": {"NAME": name}}))
    });
    t.install(components).await_ready();
    let peak = t.operator.peak_memory();
    assert!(peak < MEMORY_MIB, "the operator took {peak} MiB, for archives of 150 each");
}

#[test]
#[ignore = "needs a cluster"]
fn what_would_pass_the_memory_limit_is_refused_by_name_and_small_things_go_on() {
    let t = Test::new();
    t.operator.start_with(|command| {
        command.env("STANCHION_MEMORY_LIMIT", "200Mi");
    });
    let archive = t.files.put("archive-1.0.0.yaml", gzip(vec![b'#'; MIB]).repeat(180));
    let text = t.files.put("text-1.0.0.yaml", gzip(vec![b'#'; MIB]).repeat(60));
    let hungry = r#"{{ $all := list }}{{ range until 100 }}{{ $all = append $all (repeat 9999999 "x") }}{{ end }}"#;
    for (component, reason) in [
        (downloaded("archive", "1.0.0", &archive), "SourceRefused"),
        (downloaded("text", "1.0.0", &text), "RenderFailed"),
        (chart(&t, "hungry", "1.0.0", hungry), "RenderFailed"),
    ] {
        let name = component["name"].as_str().unwrap();
        let refused = t.install_in("$SYSTEM", name, json!({"components": [component]}));
        assert_contains(&refused.await_reason(name, reason), &["memory limit of 200 MiB"]);
        refused.set_spec(json!({"suspend": true}));
        refused.await_observed();
    }
    t.install([chart(&t, "sound", "1.0.0", &templated("sound", "x"))]).await_ready();
}

#[test]
#[ignore = "needs a cluster"]
fn the_schema_refuses_too_many_components_and_too_long_an_expression() {
    let t = Test::new();
    let refusal = |kind: &str, spec: Value| {
        let resource = manifest("stanchion.dev/v1alpha1", kind, "bad", json!({"spec": spec}));
        t.try_apply(&resource).expect_err(kind)
    };
    let components = Value::from_iter((0..501).map(|n| bundled(&format!("c{n}"), "1.0.0")));
    assert_contains(&refusal("Installation", json!({"components": components})), &["at most 500"]);

    let cel = "true && ".repeat(512) + "true";
    let check = json!({"target": {"apiVersion": "v1", "kind": "ConfigMap"}, "cel": cel});
    let bundle = json!({"source": {"configMapRef": {"name": "a"}}, "health": [{"check": check}]});
    assert_contains(&refusal("Bundle", bundle), &["cel", "4096"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_chart_that_loops_for_ever_is_stopped_once_and_holds_up_no_other() {
    let t = Test::new();
    let endless = "{{ $n := until 9999 }}{{ range $n }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}{{ end }}";
    let (endless, sound) = (
        chart(&t, "endless", "1.0.0", endless),
        chart(&t, "sound", "1.0.0", &templated("sound", "x")),
    );
    let attempts = || t.operator.renders().iter().filter(|run| run.contains(" endless ")).count();
    let platform = t.install([endless.clone()]);
    eventually("helm has started", || attempts() > 0);

    platform.set([endless, sound]);
    platform.await_version("sound", "1.0.0");
    assert_eq!(platform.component("endless")["reason"], "Progressing");

    assert_contains(&platform.await_reason("endless", "RenderFailed"), &["60 s", "loop"]);
    assert!(platform.is("Stalled"));
    let made = attempts();
    stays(5, "it is not tried again", || attempts() == made);
}
