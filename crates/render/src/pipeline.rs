//! The steps of a render, in order.

use std::{borrow::Cow, collections::BTreeMap};

use stanchion_api::{Fault, images, snapshot::Render};
use stanchion_model::{
    Redactor, abridge,
    package::{Content, Files},
    yaml,
};

use crate::{
    RenderInput, definitions, helm, kustomize, output::Output, provider, refuse,
    variables::Substitution, workshop::Workshop,
};

const LONGEST_MESSAGE: usize = 2000;

pub fn render(workshop: &Workshop, mut request: RenderInput) -> Result<Render, Fault> {
    let mut secrets = std::mem::take(&mut request.inputs.secrets);
    let result = run(workshop, request, &mut secrets);
    // Redaction comes first, since it would not know a secret that was cut or rewrapped.
    let publish = |message: &str| {
        let words = secrets.redact(message).split_whitespace().collect::<Vec<_>>().join(" ");
        abridge(&words, LONGEST_MESSAGE)
    };
    match result {
        Ok(render) => {
            Ok(Render { warnings: render.warnings.iter().map(|w| publish(w)).collect(), ..render })
        }
        Err(fault) => Err(Fault { message: publish(&fault.message), ..fault }),
    }
}

fn run(
    workshop: &Workshop,
    mut request: RenderInput,
    secrets: &mut Redactor,
) -> Result<Render, Fault> {
    let contract = match &request.provider {
        Some(of) => {
            let metadata = request.package.metadata.as_deref();
            workshop.make_room_for_yaml(metadata.unwrap_or_default());
            Some(provider::contract(of, metadata, &request.version)?)
        }
        None => None,
    };
    // Taken, so that each file's memory is free once it has been read.
    let content = std::mem::replace(&mut request.package.content, Content::Manifests(Files::new()));
    let is_chart = matches!(content, Content::Chart(_));
    let no_variables = BTreeMap::new();
    let variables = match request.provider {
        Some(_) => request.inputs.variables.as_ref().or(Some(&no_variables)),
        None => request.inputs.variables.as_ref().filter(|_| !is_chart),
    };
    let mut reader = Reader {
        output: Output::new(workshop),
        workshop,
        substitution: variables.map(|values| Substitution::new(values, workshop)),
    };

    let read = reader.package(content, &request, secrets);
    // A missing variable is the cause of whatever else is wrong with the text around it.
    reader.substitution.map_or(Ok(()), Substitution::finish)?;
    read?;
    let mut output = reader.output;

    if let Some(provider) = request.provider.as_ref().filter(|_| !output.objects.is_empty()) {
        provider::transform(&mut output, provider, &request.namespace, &request.version)?;
    }
    kustomize::patch(workshop, &mut output, &request.inputs.patches, secrets)?;
    if let Some(wanted) = &request.inputs.only {
        definitions::keep(&mut output.objects, wanted)?;
    }
    images::mirror(&mut output.objects, &request.inputs.image_mirrors);

    let render = match is_chart {
        true => helm::separate_hooks(output),
        false => Render { objects: output.objects, warnings: output.warnings, ..Render::default() },
    };
    if render.objects.is_empty() {
        return Err(refuse(
            "the package renders nothing, not one object; check its source and its values",
        ));
    }
    Ok(Render { contract, ..render })
}

/// Reads the texts that a package yields.
struct Reader<'a> {
    output: Output<'a>,
    workshop: &'a Workshop,
    substitution: Option<Substitution<'a>>,
}

impl Reader<'_> {
    fn package(
        &mut self,
        content: Content,
        request: &RenderInput,
        secrets: &mut Redactor,
    ) -> Result<(), Fault> {
        let workshop = self.workshop;
        match content {
            Content::Manifests(files) => {
                workshop.make_room(files.values().map(Vec::len).sum());
                files.into_iter().try_for_each(|(name, bytes)| self.text(&name, &bytes))
            }
            Content::Kustomization { files, root } => {
                workshop.make_room(size_on_disk(&files));
                self.text("kustomize's output", &kustomize::build(workshop, files, &root, secrets)?)
            }
            Content::Chart(files) => {
                workshop.make_room(size_on_disk(&files));
                let mut rendered = helm::template(workshop, files, request)?;
                rendered.warnings.drain(..).for_each(|warning| self.output.warn(warning));
                for name in &rendered.crds {
                    self.text(name, &rendered.read(workshop, name)?)?;
                }
                self.output.mark_as_chart_crds();
                for name in &rendered.templates {
                    self.text(&format!("{name} as rendered"), &rendered.read(workshop, name)?)?;
                }
                Ok(())
            }
        }
    }

    fn text(&mut self, name: &str, bytes: &[u8]) -> Result<(), Fault> {
        // Decoding and substitution may each copy the text.
        self.workshop.ensure_free(2 * bytes.len())?;
        let mut text = yaml::decode(bytes).map_err(|error| refuse(format!("{name}, {error}")))?;
        if let Some(substitution) = &mut self.substitution {
            text = Cow::Owned(substitution.apply(name, &text)?);
            if substitution.lacks_any() {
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
