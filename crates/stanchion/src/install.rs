//! Builds the operator's own manifest, applies it and waits for it, for `stanchion install`.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use stanchion_api::{meta::OwnerLabels, observation::Health};
use stanchion_cluster::{Cluster, Patch, health};
use stanchion_model::{Object, Version, yaml};
use tokio::time::{Instant, sleep};

use crate::{globals::OPERATOR_NAMESPACE, output::ProgressLine};

const MANIFEST: &str = include_str!("../install.yaml");
/// The image that [`MANIFEST`] names.
const LOCAL_IMAGE: &str = concat!("localhost/stanchion:", env!("CARGO_PKG_VERSION"));
/// A release's binaries are built after its image, and name that image by its digest.
pub const DEFAULT_IMAGE: &str = match option_env!("STANCHION_RELEASE_IMAGE") {
    Some(image) => image,
    None => LOCAL_IMAGE,
};
/// kubectl's own, so that this command and `kubectl apply --server-side` do not conflict.
const FIELD_MANAGER: &str = "kubectl";

/// Edits the text, so that with the defaults the result is install.yaml, byte for byte.
pub fn manifest(image: &str, namespace: &str) -> anyhow::Result<String> {
    let is_label = namespace.len() <= 63
        && namespace.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
        && namespace.trim_matches('-') == namespace
        && !namespace.is_empty();
    ensure!(is_label, "--operator-namespace: {namespace:?} is not the name of a namespace");
    let is_image = image.chars().all(|c| c.is_ascii_graphic()) && !image.is_empty();
    ensure!(is_image, "--image: {image:?} is not an image reference");
    let mut text = MANIFEST.to_owned();
    for (old, new) in [(OPERATOR_NAMESPACE, namespace), (LOCAL_IMAGE, image)] {
        if old != new {
            text = text.replace(&format!(": {old}\n"), &format!(": {}\n", Value::from(new)));
        }
    }
    Ok(text)
}

pub fn parse(manifest: &str) -> anyhow::Result<Vec<Object>> {
    manifest.split("\n---\n").map(|text| Ok(yaml::from_str(text)?.try_into()?)).collect()
}

/// Fails if applying the objects would harm an operator that is already installed.
pub async fn check_existing(
    cluster: &Cluster,
    objects: &[Object],
    allow_downgrade: bool,
) -> anyhow::Result<()> {
    for object in objects {
        let Some(live) = cluster.get(object.api_version(), &object.id()).await? else { continue };
        refuse_takeover(object, &live)?;
        if !allow_downgrade {
            refuse_downgrade(object, &live)?;
        }
    }
    Ok(())
}

pub async fn apply(cluster: &Cluster, objects: &[Object]) -> anyhow::Result<()> {
    for object in objects {
        let id = object.id();
        let _progress = ProgressLine::new(format_args!("Applying {id}"));
        let patch = Patch::apply(object.json().clone(), true).by(FIELD_MANAGER);
        cluster.patch_object(object, patch).await.with_context(|| format!("applying {id}"))?;
    }
    Ok(())
}

pub async fn wait_until_healthy(
    cluster: &Cluster,
    objects: &[Object],
    timeout: Duration,
) -> anyhow::Result<()> {
    let deadline = Instant::now() + timeout;
    for object in objects {
        wait_for_object(cluster, object, deadline).await?;
    }
    Ok(())
}

/// A self-managed operator would revert the change, and an operator in another namespace would
/// lose its ClusterRoleBinding.
fn refuse_takeover(object: &Object, live: &Object) -> anyhow::Result<()> {
    let id = object.id();
    if let OwnerLabels::Managed(owner) = OwnerLabels::of(live)
        && !id.kind.is_namespace()
    {
        bail!("{id} is managed by the component {owner}; change that component instead");
    }
    let pointer = "/subjects/0/namespace";
    if let Some(other) = live.text(pointer)
        && object.text(pointer) != Some(other)
    {
        bail!("Stanchion is already installed in {other}; pass --operator-namespace {other}");
    }
    Ok(())
}

/// Every object counts, since older CRDs alone would drop the fields that a newer release added.
fn refuse_downgrade(object: &Object, live: &Object) -> anyhow::Result<()> {
    if let (Some(installed), Some(own)) = (release_of(live), release_of(object))
        && installed > own
    {
        bail!(
            "{} is of Stanchion {installed}, and this is {own}, which may not be able to read its state; use a newer stanchion, or pass --allow-downgrade",
            live.id()
        );
    }
    Ok(())
}

/// Reads the labels, because the image may be named by its digest, or be the user's own build.
fn release_of(object: &Object) -> Option<Version> {
    if object.label("app.kubernetes.io/name") != Some("stanchion") {
        return None;
    }
    object.label("app.kubernetes.io/version")?.parse().ok()
}

async fn wait_for_object(
    cluster: &Cluster,
    object: &Object,
    deadline: Instant,
) -> anyhow::Result<()> {
    let id = object.id();
    let _progress = ProgressLine::new(format_args!("Waiting for {id}"));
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
