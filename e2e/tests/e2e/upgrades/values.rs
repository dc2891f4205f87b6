//! Chart values on a route: rewritten at each stop, and some never to change.

use super::*;

const ECHO: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: echo}
data:
  value: {{ toJson .Values | quote }}
";

#[test]
#[ignore = "needs a cluster"]
fn stops_get_the_old_values_rewritten_and_an_immutable_value_bars_the_whole_route() {
    let t = Test::new();
    let release = |version| {
        let digest = t.chart("app", version, &[("templates/echo.yaml", ECHO)]);
        json!({"version": version, "digest": digest})
    };
    let rewrites =
        json!([{"move": {"from": "/count", "to": "/pods/count"}}, {"remove": "/legacy"}]);
    t.bundle(
        "app",
        json!({
            "source": {"helm": {"repository": "$FILES/charts", "chart": "app"}},
            "upgrade": {"maxMinorStep": 1, "immutableValues": ["/store"]},
            "releases": (["1.0.0", "1.1.0", "1.2.0"].map(release)),
            "migrations": [{"name": "tidy", "version": "1.1.0", "values": rewrites}],
        }),
    );
    let app = |version, store, count| {
        let values = json!({"store": store, "count": count, "legacy": true});
        [bundled("app", version).with(json!({"values": values}))]
    };
    let platform = t.install(app("1.0.0", "disk", 2));
    platform.await_ready();
    let echo = t.object("ConfigMap", "echo");
    let (before, audit) = (echo.get(), t.audit_from_rest());
    assert_eq!(t.value("echo"), r#"{"count":2,"legacy":true,"store":"disk"}"#);

    platform.set(app("1.2.0", "tape", 3));
    assert_contains(&platform.await_reason("app", "PreflightFailed"), &["/store"]);
    assert_only_reports(&audit);

    platform.set(app("1.2.0", "disk", 3));
    platform.await_version("app", "1.2.0");
    let mut rendered = echo.history(&before, "/data/value");
    rendered.dedup();
    assert_eq!(
        rendered,
        [r#"{"pods":{"count":2},"store":"disk"}"#, r#"{"pods":{"count":3},"store":"disk"}"#]
    );
    let warnings = platform.component("app")["warnings"].to_string();
    assert_contains(&warnings, &["/count was moved to /pods/count", "/legacy"]);
}
