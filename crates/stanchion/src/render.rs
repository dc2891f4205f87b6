//! `stanchion render`

use anyhow::Context;
use serde_json::{Value, json};
use stanchion_model::{Manifest, Object, Redactor};

use crate::{
    files::{self, Reach},
    globals::Globals,
    output::{self, Format},
};

/// Print the objects that a first install of the files' components would apply
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    reach: Reach,
    /// Only these components [default: all]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    component: Vec<String>,
    /// Print the contents of Secrets, and what came from Secrets
    #[arg(long)]
    show_secrets: bool,
    /// YAML documents, or one JSON List
    #[arg(short, long, default_value = "yaml")]
    output: Format,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (files, preview) = args.reach.open(globals).await?;
    let installations = Vec::from_iter(files.installations().into_iter().map(|(_, each)| each));
    files::ensure_listed(&installations, &args.component)?;

    let mut objects = Vec::new();
    for installation in installations {
        let read = preview.resolve(&installation).await?;
        let mut definitions: Vec<Manifest> = Vec::new();
        let wanted = |name: &&str| {
            args.component.is_empty() || args.component.iter().any(|each| each == name)
        };
        for name in read.resolved.spec.components.iter().map(|each| &*each.name).filter(wanted) {
            let rendered = async {
                let desired =
                    read.resolved.components[name].desired.as_ref().map_err(Clone::clone)?;
                let recipe = desired.first_install(&desired.version);
                read.render(name, recipe, definitions.clone()).await
            };
            let rendered =
                rendered.await.with_context(|| format!("rendering {name} of {}", read.key))?;
            let snapshot = rendered.snapshot.content;
            for warning in &snapshot.render.warnings {
                output::warn(format_args!("{name}: {warning}"));
            }
            let secrets = (!args.show_secrets).then(|| snapshot.secrets());
            objects
                .extend(snapshot.everything().map(|each| shown(each.unpack(), secrets.as_ref())));
            definitions
                .extend(snapshot.objects().iter().filter(|each| each.id().kind.is_crd()).cloned());
        }
    }
    match args.output {
        Format::Json => {
            Format::Json.print(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))
        }
        Format::Yaml => objects.iter().try_for_each(|object| {
            output::verbatim("---\n")?;
            Format::Yaml.print(object)
        }),
    }
}

fn shown(object: Object, secrets: Option<&Redactor>) -> Value {
    let (id, mut json) = (object.id(), object.into_json());
    let Some(secrets) = secrets.filter(|_| !id.kind.is_crd()) else { return json };
    for (key, part) in json.as_object_mut().into_iter().flatten() {
        match (key.as_str(), part) {
            // Not base64, so that applying this output by mistake fails instead of wiping a Secret.
            ("data", Value::Object(data)) if id.kind.is_secret() => {
                data.values_mut().for_each(|value| *value = "(hidden)".into());
            }
            ("apiVersion" | "kind", _) => {}
            ("metadata", metadata) => {
                for part in ["labels", "annotations"] {
                    metadata.get_mut(part).into_iter().for_each(|all| secrets.redact_value(all));
                }
            }
            (_, part) => secrets.redact_value(part),
        }
    }
    json
}
