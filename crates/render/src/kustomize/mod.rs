//! Builds kustomizations and applies patches with the real `kustomize`.

mod confine;
mod patches;

pub use patches::patch;
use stanchion_api::Fault;
use stanchion_model::{Object, Redactor, package::Files, yaml};

use crate::{
    fault::render_failed,
    sandbox::{Invocation, ProcessError, RenderSandbox, ScratchDir},
};

const FOLDER: &str = "package";

/// Builds the kustomization in the folder `root` of `files`.
pub fn build(
    sandbox: &RenderSandbox,
    mut files: Files,
    root: &str,
    secrets: &mut Redactor,
) -> Result<Vec<u8>, Fault> {
    let inspected = confine::inspect(sandbox, &files, root)?;
    for name in &inspected {
        // kustomize reads only UTF-8. It reports a file that is not text by itself.
        if let Some(text) = files.get(name).and_then(|bytes| yaml::decode(bytes).ok()) {
            files.insert(name.clone(), text.into_owned().into_bytes());
        }
    }
    let scratch = ScratchDir::new()?;
    scratch.write_tree(FOLDER, files)?;
    run(sandbox, &scratch, root, "correct the kustomization").inspect_err(|_| {
        // kustomize quotes whole objects in its errors.
        for bytes in inspected.iter().flat_map(|name| scratch.read(&format!("{FOLDER}/{name}"))) {
            collect_secrets(sandbox, &String::from_utf8_lossy(&bytes), secrets);
        }
    })
}

fn collect_secrets(sandbox: &RenderSandbox, text: &str, secrets: &mut Redactor) {
    if !text.contains("Secret") {
        return;
    }
    let exclusively = || sandbox.run_exclusively();
    for item in
        yaml::documents(text).on_heavy(&exclusively).flatten().flat_map(yaml::Document::into_items)
    {
        if item["kind"] == "Secret" {
            secrets.add_values(&item["stringData"]);
            secrets.add_values(&item["data"]);
            if let Ok(secret) = Object::try_from(item) {
                secrets.add_object(&secret);
            }
        }
    }
}

fn run(
    sandbox: &RenderSandbox,
    scratch: &ScratchDir,
    root: &str,
    advice: &str,
) -> Result<Vec<u8>, Fault> {
    let kustomize = Invocation {
        program: "kustomize",
        arguments: vec!["build".into(), format!("./{FOLDER}/{root}")],
        ..Invocation::default()
    };
    match sandbox.run(scratch, &kustomize) {
        Ok(finished) => Ok(finished.stdout),
        Err(ProcessError::Exited(stderr)) => {
            // Notices of deprecation come first. The folder's name differs with every run.
            let message =
                stderr.split_once("Error: ").map_or(&*stderr, |(_, message)| message).trim();
            let folder = scratch.path(FOLDER).display().to_string();
            Err(render_failed(format!("kustomize: {}; {advice}", message.replace(&folder, "."))))
        }
        Err(ProcessError::Idle(fault) | ProcessError::Stopped(fault)) => Err(fault),
    }
}
