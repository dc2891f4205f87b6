//! Applies a component's `patches` to its rendered objects.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use stanchion_api::{Fault, KustomizePatch};
use stanchion_model::{Manifest, ObjectId, Redactor, yaml};

use super::FOLDER;
use crate::{
    fault::render_failed,
    output::RenderOutput,
    sandbox::{RenderSandbox, ScratchDir},
};

pub fn patch(
    sandbox: &RenderSandbox,
    output: &mut RenderOutput,
    patches: &[KustomizePatch],
    secrets: &mut Redactor,
) -> Result<(), Fault> {
    if patches.is_empty() || output.objects.is_empty() {
        return Ok(());
    }
    // kustomize needs much time and memory for large CRDs, so it gets only the kinds that can
    // match.
    let kinds = patchable_kinds(sandbox, patches)?;
    let mut by_identity: BTreeMap<ObjectId, Vec<Manifest>> = BTreeMap::new();
    for manifest in output.take() {
        let mut id = manifest.id().clone();
        if kinds.as_ref().is_some_and(|kinds| !kinds.contains(&id.kind.kind)) {
            output.push(manifest)?;
            continue;
        }
        if id.kind.is_secret() {
            secrets.add_object(&manifest.unpack());
        }
        id.namespace.take_if(|namespace| namespace == "default");
        by_identity.entry(id).or_default().push(manifest);
    }

    // kustomize refuses two objects with the same ID, which a chart's hooks may have. So there is
    // one run for each duplicate, with that in place of the first. Each run yields the other
    // objects again, and those repeats are dropped.
    let before: BTreeSet<&str> = by_identity.values().flatten().map(Manifest::as_json).collect();
    let (start, mut changed) = (output.objects.len(), false);
    for round in 0..by_identity.values().map(Vec::len).max().unwrap_or(1) {
        let objects =
            by_identity.values().filter_map(|same_id| same_id.get(round).or(same_id.first()));
        let mut patched = apply(sandbox, objects, patches)?;
        changed |= patched.len() != by_identity.len()
            || patched.iter().any(|manifest| !before.contains(manifest.as_json()));
        let earlier: BTreeSet<&str> =
            output.objects[start..].iter().map(Manifest::as_json).collect();
        patched.retain(|manifest| !earlier.contains(manifest.as_json()));
        for manifest in patched {
            output.push(manifest)?;
        }
    }
    if !changed {
        output.warn("the patches changed nothing; check their targets".into());
    }
    Ok(())
}

fn apply<'a>(
    sandbox: &RenderSandbox,
    objects: impl Iterator<Item = &'a Manifest>,
    patches: &[KustomizePatch],
) -> Result<Vec<Manifest>, Fault> {
    let scratch = ScratchDir::new()?;
    let documents = objects.map(|it| format!("---\n{}\n", yaml::escape_json(it.as_json())));
    scratch.write_pieces(&format!("{FOLDER}/objects.yaml"), documents)?;
    let kustomization = json!({"resources": ["objects.yaml"], "patches": patches}).to_string();
    scratch.write(&format!("{FOLDER}/kustomization.yaml"), yaml::escape_json(&kustomization))?;

    let bytes = super::run(sandbox, &scratch, "", "correct the patches")?;
    let mut patched = RenderOutput::new(sandbox);
    patched.read("the patched objects", &String::from_utf8_lossy(&bytes))?;
    Ok(patched.objects)
}

/// The kinds that the patches can touch; `None` if that may be any.
fn patchable_kinds(
    sandbox: &RenderSandbox,
    patches: &[KustomizePatch],
) -> Result<Option<BTreeSet<String>>, Fault> {
    let mut kinds = Vec::new();
    for (index, KustomizePatch { patch, target }) in patches.iter().enumerate() {
        for document in yaml::documents(patch).on_heavy(&|| sandbox.run_exclusively()) {
            let document =
                document.map_err(|error| render_failed(format!("patches[{index}], {error}")))?;
            if target.is_none() {
                let items = document.into_items();
                kinds.extend(items.iter().map(|item| item["kind"].as_str().map(str::to_owned)));
            }
        }
        kinds.extend(target.as_ref().map(|target| target.kind.clone()));
    }
    // A target's kind is a regular expression.
    let is_literal = |kind: &String| !kind.is_empty() && kind.chars().all(char::is_alphanumeric);
    Ok(kinds.into_iter().map(|kind| kind.filter(is_literal)).collect())
}
