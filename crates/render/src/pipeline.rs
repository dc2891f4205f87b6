//! The steps of a render, in order.

use std::{borrow::Cow, collections::BTreeMap};

use stanchion_api::{CrdPolicy, Fault, images, snapshot::Render};
use stanchion_model::{
    Redactor, abridge,
    package::{Content, Files},
    yaml,
};

use crate::{
    definitions, fault::render_failed, helm, input::RenderInput, kustomize, output::RenderOutput,
    provider, sandbox::RenderSandbox, variables::VariableSubstitution,
};

const MAX_MESSAGE_BYTES: usize = 2000;

pub fn render(sandbox: &RenderSandbox, mut request: RenderInput) -> Result<Render, Fault> {
    let mut secrets = std::mem::take(&mut request.inputs.secrets);
    let result = run(sandbox, request, &mut secrets);
    // Redact first: a secret that was cut or rewrapped would no longer be recognised.
    let sanitize = |message: &str| {
        let words = secrets.redact(message).split_whitespace().collect::<Vec<_>>().join(" ");
        abridge(&words, MAX_MESSAGE_BYTES)
    };
    match result {
        Ok(render) => {
            Ok(Render { warnings: render.warnings.iter().map(|w| sanitize(w)).collect(), ..render })
        }
        Err(fault) => Err(Fault { message: sanitize(&fault.message), ..fault }),
    }
}

fn run(
    sandbox: &RenderSandbox,
    mut request: RenderInput,
    secrets: &mut Redactor,
) -> Result<Render, Fault> {
    let contract = match &request.provider {
        Some(provider) => {
            let metadata = request.package.metadata.as_deref();
            sandbox.reserve_for_yaml(metadata.unwrap_or_default());
            Some(provider::contract(provider, metadata, &request.version)?)
        }
        None => None,
    };
    // Taken, so that each file's memory is free once it has been read.
    let content = std::mem::replace(&mut request.package.content, Content::Manifests(Files::new()));
    let is_chart = matches!(content, Content::Chart(_));
    let no_variables = BTreeMap::new();
    let variables = match &request.inputs.variables {
        // Like clusterctl, substitute in a provider even if no variable is given.
        given if request.provider.is_some() => Some(given.as_ref().unwrap_or(&no_variables)),
        Some(given) if !is_chart => Some(given),
        _ => None,
    };
    let mut reader = PackageReader {
        output: RenderOutput::new(sandbox),
        sandbox,
        substitution: variables
            .map(|values| VariableSubstitution::new(values, request.provider.is_some(), sandbox)),
    };

    let read = reader.read_package(content, &request, secrets);
    // A missing variable is the cause of whatever else is wrong with the text around it.
    if let Some(substitution) = reader.substitution {
        substitution.finish()?;
    }
    read?;
    let mut output = reader.output;

    if let Some(provider) = &request.provider
        && !output.objects.is_empty()
    {
        provider::transform(&mut output, provider, &request.namespace, &request.version)?;
    }
    kustomize::patch(sandbox, &mut output, &request.inputs.patches, secrets)?;
    let mut shared_crds = Vec::new();
    if request.inputs.crds == CrdPolicy::Skip {
        let skipped = std::mem::take(&mut output.from_chart_crds);
        output.objects.retain(|manifest| !skipped.contains(manifest.id()));
        shared_crds.extend(skipped.into_iter().filter(|id| id.kind.is_crd()).map(|id| id.name));
    }
    if let Some(wanted) = &request.inputs.only {
        definitions::keep(&mut output.objects, wanted)?;
    }
    images::mirror(&mut output.objects, &request.inputs.moved_images);
    images::mirror(&mut output.objects, &request.inputs.image_mirrors);

    let render = if is_chart {
        helm::separate_hooks(output)
    } else {
        Render { objects: output.objects, warnings: output.warnings, ..Render::default() }
    };
    if render.objects.is_empty() && render.hooks.is_empty() {
        return Err(render_failed(
            "the package renders nothing, not one object; check its source and its values",
        ));
    }
    Ok(Render { contract, shared_crds, ..render })
}

/// Reads the texts that a package yields.
struct PackageReader<'a> {
    output: RenderOutput<'a>,
    sandbox: &'a RenderSandbox,
    substitution: Option<VariableSubstitution<'a>>,
}

impl PackageReader<'_> {
    fn read_package(
        &mut self,
        content: Content,
        request: &RenderInput,
        secrets: &mut Redactor,
    ) -> Result<(), Fault> {
        let sandbox = self.sandbox;
        match content {
            Content::Manifests(files) => {
                sandbox.reserve(files.values().map(Vec::len).sum());
                for (name, bytes) in files {
                    self.read_text(&name, &bytes)?;
                }
                Ok(())
            }
            Content::Kustomization { files, root } => {
                sandbox.reserve(size_on_disk(&files));
                self.read_text(
                    "kustomize's output",
                    &kustomize::build(sandbox, files, &root, secrets)?,
                )
            }
            Content::Chart(files) => {
                sandbox.reserve(size_on_disk(&files));
                let mut rendered = helm::template(sandbox, files, request)?;
                for warning in rendered.warnings.drain(..) {
                    self.output.warn(warning);
                }
                for name in &rendered.crds {
                    self.read_text(name, &rendered.read(sandbox, name)?)?;
                }
                self.output.mark_as_chart_crds();
                for name in &rendered.templates {
                    let (bytes, name) =
                        (rendered.read(sandbox, name)?, format!("{name} as rendered"));
                    let text = self.decode(&name, &bytes)?;
                    self.output.read_with(&name, &text, helm::mark_list_items)?;
                }
                helm::keep_last_copies(&mut self.output, &request.namespace);
                Ok(())
            }
        }
    }

    fn decode<'b>(&self, name: &str, bytes: &'b [u8]) -> Result<Cow<'b, str>, Fault> {
        // Decoding and substitution may each copy the text.
        self.sandbox.ensure_free(2 * bytes.len())?;
        yaml::decode(bytes).map_err(|error| render_failed(format!("{name}, {error}")))
    }

    fn read_text(&mut self, name: &str, bytes: &[u8]) -> Result<(), Fault> {
        let mut text = self.decode(name, bytes)?;
        if let Some(substitution) = &mut self.substitution {
            text = Cow::Owned(substitution.apply(name, &text)?);
            if substitution.has_missing() {
                return Ok(());
            }
        }
        self.output.read(name, &text)
    }
}

/// In whole blocks: two packages of many small files would not fit in the pod's volume together.
fn size_on_disk(files: &Files) -> usize {
    files.values().map(|bytes| bytes.len().max(1).next_multiple_of(4096)).sum()
}
