use std::{fs, net::TcpListener, time::Duration};

use stanchion_render::RenderLimits;
use tokio::time::{sleep, timeout};

use super::*;

const ENDLESS: &str =
    "{{ $n := until 9999 }}{{ range $n }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}{{ end }}";

fn within_seconds(seconds: u64) -> Renderer {
    Renderer::new()
        .with_limits(RenderLimits { time: Duration::from_secs(seconds), ..RenderLimits::default() })
}

#[tokio::test]
async fn a_chart_that_loops_for_ever_is_stopped() {
    let message = refusal_by(within_seconds(2), chart(ENDLESS, &[])).await;
    assert_says(&message, "did not finish within 2 s");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_chart_that_eats_memory_is_stopped() {
    let hungry = r#"{{ $all := list }}{{ range until 100 }}{{ $all = append $all (repeat 9999999 "x") }}{{ end }}"#;
    assert_says(&refusal(chart(hungry, &[])).await, "helm took over 192 MiB");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_cluster_that_never_answers_is_not_taken_for_a_loop() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let request = RenderInput { kubeconfig: Some(charts::kubeconfig(&silent)), ..chart("", &[]) };
    let fault = within_seconds(8).render(request).await.unwrap_err();
    assert_eq!((fault.reason, fault.retry), (Reason::TargetUnreachable, Retry::Soon), "{fault}");
}

#[tokio::test]
async fn too_much_output_is_refused() {
    let small =
        || Renderer::new().with_limits(RenderLimits { bytes: 1 << 20, ..RenderLimits::default() });
    let large = config_map("a", &format!("data: {{k: {}}}", "x".repeat(1 << 20)));
    assert_says(&refusal_by(small(), manifests(&large)).await, "over 1 MiB");
    let comment = config_map("a", r#"# {{ repeat 2000000 "x" }}"#);
    assert_says(&refusal_by(small(), chart(&comment, &[])).await, "over 1 MiB");
}

#[tokio::test]
async fn a_schema_that_would_fill_the_memory_is_refused_unread() {
    let schema = format!("[{}0]", r#"{"a":0},"#.repeat(400_000));
    let message = refusal(chart("", &[("values.schema.json", &schema)])).await;
    assert_says(&message, "values.schema.json is too large");
}

#[tokio::test]
async fn twenty_thousand_objects_are_the_most() {
    let many = |count| manifests(&config_map("a", "").repeat(count));
    assert_eq!(render(many(20_000)).await.objects.len(), 20_000);
    assert_says(&refusal(many(20_001)).await, "over 20000 objects");
}

/// The `/proc` folders of the Helm processes that render a release.
fn processes_of(release: &str) -> Vec<PathBuf> {
    let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    all.filter(|at| fs::read_to_string(at.join("cmdline")).is_ok_and(|line| line.contains(release)))
        .collect()
}

async fn until(what: &str, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(Duration::from_secs(20), wait).await.unwrap_or_else(|_| panic!("never: {what}"));
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn two_run_at_once_with_no_secret_in_sight_and_end_with_their_futures() {
    let (renderer, release) = (Renderer::new(), format!("endless-{}", std::process::id()));
    let mut renders = tokio::task::JoinSet::new();
    for _ in 0..3 {
        let mut request = RenderInput { release_name: release.clone(), ..chart(ENDLESS, &[]) };
        request.inputs.values = serde_json::json!({"password": "hunter2"});
        let renderer = renderer.clone();
        renders.spawn(async move { renderer.render(request).await });
    }
    until("two run", || processes_of(&release).len() >= 2).await;
    let plain = renderer.render(manifests(&config_map("a", "")));
    timeout(Duration::from_secs(20), plain).await.expect("manifests do not queue").unwrap();
    sleep(Duration::from_millis(500)).await;

    let running = processes_of(&release);
    assert_eq!(running.len(), 2);
    let seen =
        ["cmdline", "environ"].map(|part| fs::read_to_string(running[0].join(part)).unwrap());
    assert!(["hunter2", "PATH=", "CARGO_"].iter().all(|word| !seen.concat().contains(word)));
    let scratch = fs::read_link(running[0].join("cwd")).unwrap();

    renders.shutdown().await;
    until("all is gone", || processes_of(&release).is_empty() && !scratch.exists()).await;
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_render_that_turns_out_large_waits_for_the_others_and_small_ones_pass_it() {
    let megabyte = "x".repeat(1 << 20);
    let long_text = manifests(&config_map("a", &format!("# {megabyte}\n").repeat(17)));
    let heavy_document = manifests(&config_map("a", &format!("k: [{}]", "{},".repeat(30_000))));
    let aliased = config_map("a", &format!("k: [&a {megabyte}{}]", ", *a".repeat(8)));
    let mut substituted = manifests(&config_map("a", &"# ${V}\n".repeat(17)));
    substituted.inputs.variables = Some([("V".into(), megabyte)].into());

    for large in [long_text, heavy_document, manifests(&aliased.repeat(2)), substituted] {
        let (renderer, release) = (Renderer::new(), format!("crowding-{}", std::process::id()));
        let start = |request| {
            let renderer = renderer.clone();
            tokio::spawn(async move { renderer.render(request).await })
        };
        let endless = start(RenderInput { release_name: release.clone(), ..chart(ENDLESS, &[]) });
        until("it runs", || !processes_of(&release).is_empty()).await;
        let large = start(large);
        sleep(Duration::from_secs(2)).await;
        renderer.render(manifests(&config_map("a", ""))).await.unwrap();
        assert!(!large.is_finished() && !endless.is_finished());
        endless.abort();
        large.await.unwrap().unwrap();
    }
}
