//! `stanchion install`

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use stanchion_api::{meta::OwnerLabels, observation::Health};
use stanchion_cluster::{Cluster, Patch, health};
use stanchion_model::{Object, Version, yaml};
use tokio::time::{Instant, sleep};

use crate::{
    globals::{Globals, OPERATOR_NAMESPACE},
    output::{self, Progress, outln},
};

const MANIFEST: &str = include_str!("../install.yaml");
/// The image that [`MANIFEST`] names.
const LOCAL_IMAGE: &str = concat!("localhost/stanchion:", env!("CARGO_PKG_VERSION"));
/// A release's binaries are built after its image, and know it by its digest.
const IMAGE: &str = match option_env!("STANCHION_RELEASE_IMAGE") {
    Some(image) => image,
    None => LOCAL_IMAGE,
};
/// So that this command and `kubectl apply --server-side` can follow each other.
const FIELD_MANAGER: &str = "kubectl";

/// Install or upgrade the operator, and wait until it is ready
#[derive(clap::Args)]
pub struct Args {
    /// The operator's image
    #[arg(long, value_name = "REF", default_value = IMAGE)]
    image: String,
    /// Go ahead even if a newer release is installed
    #[arg(long)]
    allow_downgrade: bool,
    /// Print the manifest, and leave the cluster alone
    #[arg(long)]
    print: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: stanchion_model::Duration,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let namespace = &globals.operator_namespace;
    ensure!(
        globals.namespace.iter().all(|given| given == namespace),
        "the operator goes into {namespace}; choose another with --operator-namespace, not -n"
    );
    let manifest = manifest(&args.image, namespace)?;
    if args.print {
        return output::verbatim(manifest);
    }
    let objects = manifest.split("\n---\n").map(|text| Ok(yaml::from_str(text)?.try_into()?));
    let objects: Vec<Object> = objects.collect::<anyhow::Result<_>>()?;
    let cluster = globals.connect().await?.cluster;
    for object in &objects {
        let Some(live) = cluster.get(object.api_version(), &object.id()).await? else { continue };
        refuse_takeover(object, &live)?;
        if !args.allow_downgrade {
            refuse_downgrade(object, &live)?;
        }
    }
    for object in &objects {
        let _progress = Progress::new(format_args!("Applying {}", object.id()));
        let patch = Patch::apply(object.json().clone(), true).by(FIELD_MANAGER);
        cluster
            .patch_object(object, patch)
            .await
            .with_context(|| format!("applying {}", object.id()))?;
    }
    let deadline = Instant::now() + args.timeout.get().unsigned_abs();
    for object in &objects {
        await_health(&cluster, object, deadline).await.map_err(|error| {
            let flags = globals.cluster_flags();
            anyhow::anyhow!("{error:#}\nTo see why: kubectl -n {namespace} describe pods{flags}")
        })?;
    }
    outln!("Stanchion is ready in {namespace}, with the image {}", args.image)
}

/// Edits the text, so that with no flags it is install.yaml to the byte.
fn manifest(image: &str, namespace: &str) -> anyhow::Result<String> {
    let is_label = namespace.len() <= 63
        && namespace.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
        && namespace.trim_matches('-') == namespace
        && !namespace.is_empty();
    ensure!(is_label, "--operator-namespace: {namespace:?} is not the name of a namespace");
    let is_image = image.chars().all(|c| c.is_ascii_graphic()) && !image.is_empty();
    ensure!(is_image, "--image: {image:?} is not an image reference");
    let set = |text: String, old: &str, new: &str| match old == new {
        true => text,
        false => text.replace(&format!(": {old}\n"), &format!(": {}\n", Value::from(new))),
    };
    Ok(set(set(MANIFEST.to_owned(), OPERATOR_NAMESPACE, namespace), LOCAL_IMAGE, image))
}

/// An operator that is there already must not be undone or cut off by this one.
fn refuse_takeover(object: &Object, live: &Object) -> anyhow::Result<()> {
    let id = object.id();
    if let (OwnerLabels::Managed(owner), false) = (OwnerLabels::of(live), id.kind.is_namespace()) {
        bail!("{id} is managed by the component {owner}; change that component instead");
    }
    let home = "/subjects/0/namespace";
    if let Some(other) = live.text(home).filter(|other| Some(*other) != object.text(home)) {
        bail!("Stanchion is already installed in {other}; pass --operator-namespace {other}");
    }
    Ok(())
}

/// Every object counts, since older CRDs alone would drop the fields that a newer release added.
fn refuse_downgrade(object: &Object, live: &Object) -> anyhow::Result<()> {
    match release_of(live).zip(release_of(object)) {
        Some((installed, own)) if installed > own => bail!(
            "{} is of Stanchion {installed}, and this is {own}, which may not be able to read its state; use a newer stanchion, or pass --allow-downgrade",
            live.id()
        ),
        _ => Ok(()),
    }
}

/// The image's name need not tell: it may be a digest, or the user's own.
fn release_of(object: &Object) -> Option<Version> {
    let is_ours = object.label("app.kubernetes.io/name") == Some("stanchion");
    object.label("app.kubernetes.io/version").filter(|_| is_ours)?.parse().ok()
}

async fn await_health(cluster: &Cluster, object: &Object, deadline: Instant) -> anyhow::Result<()> {
    let id = object.id();
    let _progress = Progress::new(format_args!("Waiting for {id}"));
    loop {
        let why = match cluster.get(object.api_version(), &id).await {
            Ok(None) => bail!("{id} was deleted"),
            Ok(Some(live)) => match health::of(&live) {
                Health::InProgress(why) => why,
                Health::Failed(why) => bail!("{id} has failed: {why}"),
                Health::Current => return Ok(()),
            },
            Err(error) => error.to_string(),
        };
        ensure!(Instant::now() < deadline, "{id} is not ready in time: {why}");
        sleep(Duration::from_millis(500)).await;
    }
}
