//! Renders a chart with the real `helm`.
//!
//! Only a server-side dry run gives templates a live `lookup` and true capabilities, but Helm then
//! fails on a custom resource whose CRD is not installed yet. With `--output-dir` it writes the
//! render to files and has nothing left to validate. A post-renderer would do that too, but Helm
//! rewrites the YAML for it, which changes the line breaks within block scalars.

mod hooks;
mod schema;
mod stderr;
mod templates;
mod version;

pub use hooks::separate_hooks;
use secrecy::ExposeSecret;
use serde_json::Value;
use stanchion_api::{Fault, Reason};
use stanchion_model::{package::Files, yaml};
pub use templates::{keep_last_copies, mark_list_items};

use crate::{
    fault::render_failed,
    input::RenderInput,
    sandbox::{Invocation, ProcessError, RenderSandbox, ScratchDir},
};

const RENDERED: &str = "rendered";

/// The files that Helm wrote, each named for its source, such as `shop/templates/service.yaml`.
pub struct HelmOutput {
    scratch: ScratchDir,
    /// The files from `crds/`. A chart's own come before those of its subcharts.
    pub crds: Vec<String>,
    /// The files from `templates/`, hooks included, in the order in which Helm reads them.
    pub templates: Vec<String>,
    pub warnings: Vec<String>,
}

impl HelmOutput {
    pub fn read(&self, sandbox: &RenderSandbox, name: &str) -> Result<Vec<u8>, Fault> {
        sandbox.collect(&self.scratch, &format!("{RENDERED}/{name}"))
    }
}

pub fn template(
    sandbox: &RenderSandbox,
    mut chart: Files,
    request: &RenderInput,
) -> Result<HelmOutput, Fault> {
    let values = match &request.inputs.values {
        Value::Null => "{}".to_owned(),
        values @ Value::Object(_) => yaml::escape_json(&values.to_string()),
        _ => {
            return Err(render_failed(
                "the chart's values are not a map; write them as `key: value`",
            ));
        }
    };
    version::check(sandbox)?;
    let scratch = ScratchDir::new()?;
    let mut helm = Invocation {
        program: "helm",
        arguments: ["template", "--include-crds", "--values=-"].map(String::from).into(),
        stdin: values.as_bytes(),
        ..Invocation::default()
    };
    scratch.create_output_folder(RENDERED)?;
    helm.arguments.push(format!("--output-dir={RENDERED}"));
    if request.is_upgrade {
        helm.arguments.push("--is-upgrade".into());
    }
    if let Some(kubeconfig) = &request.kubeconfig {
        scratch.write("kubeconfig", kubeconfig.expose_secret())?;
        helm.environment.push(("KUBECONFIG", scratch.path("kubeconfig").into()));
        helm.arguments.push("--dry-run=server".into());
    }
    let mut warnings = Vec::new();
    if let Some(schema) = schema::first_with_external_reference(&chart, sandbox)? {
        helm.arguments.push("--skip-schema-validation".into());
        warnings.push(format!(
            "the values were not checked against the chart's schema, \
             since {schema} refers to a document that the chart's digest does not cover"
        ));
    }
    let namespace = format!("--namespace={}", request.namespace);
    helm.arguments.extend([namespace, "--".into(), request.release_name.clone(), "./chart".into()]);

    // Helm applies `.helmignore` to a folder but not to an archive, and this folder is an unpacked
    // archive.
    chart.remove(".helmignore");
    scratch.write_tree("chart", chart)?;

    let is_live = request.kubeconfig.is_some();
    let finished = sandbox.run(&scratch, &helm).map_err(|failure| match failure {
        ProcessError::Exited(stderr_text) => stderr::fault(&stderr_text, is_live),
        ProcessError::Idle(_) if is_live => Reason::TargetUnreachable
            .transient("helm got no answer from the API server; check that the cluster is up"),
        ProcessError::Idle(fault) | ProcessError::Stopped(fault) => fault,
    })?;
    warnings.extend(stderr::warnings(&finished.stderr));

    let mut names = scratch.list(RENDERED)?;
    let size: u64 = names.iter().map(|name| scratch.size(&format!("{RENDERED}/{name}"))).sum();
    if size > sandbox.limits.bytes as u64 {
        return Err(sandbox.limits.too_large());
    }
    names.sort();
    let (mut crds, templates): (Vec<_>, _) = names.into_iter().partition(|name| is_in_crds(name));
    crds.sort_by_key(|name| name.matches("/charts/").count());
    Ok(HelmOutput { scratch, crds, templates, warnings })
}

/// A name runs `CHART/charts/SUBCHART/.../FOLDER/...`, and a subchart may itself be called `crds`.
fn is_in_crds(name: &str) -> bool {
    name.split('/').skip(1).step_by(2).find(|folder| *folder != "charts") == Some("crds")
}
