//! What Helm finds once a chart is orphaned.

use stanchion_e2e::*;

use super::{chart, templated};

#[test]
#[ignore = "needs a cluster"]
fn helm_gets_an_object_that_a_chart_renders_only_if_it_is_absent_or_in_the_release() {
    let t = Test::new();
    let template = format!(
        r#"{}{{{{- $old := lookup "v1" "ConfigMap" .Release.Namespace "class" }}}}
{{{{- if or (not $old) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $old) .Release.Name) }}}}
{}{{{{- end }}}}"#,
        templated("plain", "always"),
        templated("class", "{{ .Chart.Version }}"),
    );
    let platform = t.install([chart(&t, "app", "1.0.0", &template)]);
    platform.await_ready();
    platform.set_spec(json!({"deletionPolicy": "Orphan"}));
    platform.delete();
    platform.await_gone();

    t.helm("-n $APP install app $FILES/charts/app-1.0.0.tgz --take-ownership --force-conflicts");
    chart(&t, "app", "1.1.0", &template);
    t.helm("-n $APP upgrade app $FILES/charts/app-1.1.0.tgz");
    assert_eq!(t.value("class"), "1.1.0");
}
