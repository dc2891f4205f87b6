//! Builds kustomizations and applies patches with the real `kustomize`.

mod confine;
mod patches;

pub use patches::patch;
use stanchion_api::Fault;
use stanchion_model::{Object, Redactor, package::Files, yaml};

use crate::{
    refuse,
    workshop::{Failure, Invocation, Scratch, Workshop},
};

const FOLDER: &str = "package";

/// Builds the kustomization in the folder `root` of `files`.
pub fn build(
    workshop: &Workshop,
    mut files: Files,
    root: &str,
    secrets: &mut Redactor,
) -> Result<Vec<u8>, Fault> {
    let inspected = confine::inspect(workshop, &files, root)?;
    for name in &inspected {
        // kustomize reads only UTF-8. What is not text at all, it refuses by itself.
        if let Some(text) = files.get(name).and_then(|bytes| yaml::decode(bytes).ok()) {
            files.insert(name.clone(), text.into_owned().into_bytes());
        }
    }
    let scratch = Scratch::new()?;
    scratch.write_tree(FOLDER, files)?;
    run(workshop, &scratch, root, "correct the kustomization").inspect_err(|_| {
        // kustomize quotes whole objects in its errors.
        for bytes in inspected.iter().flat_map(|name| scratch.read(&format!("{FOLDER}/{name}"))) {
            note_secrets(workshop, &String::from_utf8_lossy(&bytes), secrets);
        }
    })
}

fn note_secrets(workshop: &Workshop, text: &str, secrets: &mut Redactor) {
    if !text.contains("Secret") {
        return;
    }
    let alone = || workshop.go_on_alone();
    for item in
        yaml::documents(text).on_heavy(&alone).flatten().flat_map(yaml::Document::into_items)
    {
        if item["kind"] == "Secret" {
            secrets.add_values(&item["stringData"]);
            secrets.add_values(&item["data"]);
            Object::try_from(item).iter().for_each(|secret| secrets.add_object(secret));
        }
    }
}

fn run(workshop: &Workshop, scratch: &Scratch, root: &str, mend: &str) -> Result<Vec<u8>, Fault> {
    let kustomize = Invocation {
        program: "kustomize",
        arguments: vec!["build".into(), format!("./{FOLDER}/{root}")],
        ..Invocation::default()
    };
    match workshop.run(scratch, &kustomize) {
        Ok(finished) => Ok(finished.stdout),
        Err(Failure::Said(stderr)) => {
            // Notices of deprecation come first. The folder's name differs with every run.
            let said = stderr.split_once("Error: ").map_or(&*stderr, |(_, said)| said).trim();
            let folder = scratch.path(FOLDER).display().to_string();
            Err(refuse(format!("kustomize: {}; {mend}", said.replace(&folder, "."))))
        }
        Err(Failure::Idle(fault) | Failure::Stopped(fault)) => Err(fault),
    }
}
