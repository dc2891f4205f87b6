//! Fetches each source, and writes its digest into the files, for `stanchion lock`.

mod edit;
mod pins;

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, ensure};
use serde_json::Value;
use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;
use stanchion_runtime::preview::Preview;

pub use self::pins::writable_pins;
use self::{edit::DigestEdit, pins::DigestPin};
use crate::{
    files::{FileObject, InputFile, ProblemSeverity},
    output::{self, ProgressLine},
};

/// The digests that are missing from the files, or out of date.
#[derive(Default)]
pub struct LockChanges<'a> {
    edits: BTreeMap<&'a Path, (&'a InputFile, Vec<DigestEdit>)>,
    /// One line for each digest.
    pub summary: Vec<String>,
}

impl<'a> LockChanges<'a> {
    /// Reports every pin that cannot be locked, and then fails if there was one.
    pub async fn fetch(
        preview: &Preview,
        pins: &[DigestPin<'a>],
        update: bool,
    ) -> anyhow::Result<Self> {
        let mut changes = Self::default();
        let mut failed = false;
        for pin in pins {
            if let Err(why) = changes.add(preview, pin, update).await {
                let message = format!("{}: {why}", pin.label());
                output::note(pin.resource.problem(ProblemSeverity::Error, &pin.pointer, message));
                failed = true;
            }
        }
        ensure!(!failed, "no file was changed");
        Ok(changes)
    }

    async fn add(
        &mut self,
        preview: &Preview,
        pin: &DigestPin<'a>,
        update: bool,
    ) -> Result<(), String> {
        let _progress = ProgressLine::new(format_args!("fetching {}...", pin.label()));
        let digest = common_digest(preview, pin, update).await.map_err(|fault| fault.message)?;
        if pin.component["digest"] == digest.to_string() {
            return Ok(());
        }
        let edit = DigestEdit::new(pin.resource, &pin.pointer, digest)?;
        let file = &*pin.resource.file;
        if let Some(path) = &file.path {
            self.edits.entry(path).or_insert((file, Vec::new())).1.push(edit);
            self.summary.push(format!("{}: {} is {digest}", file.name, pin.label()));
        }
        Ok(())
    }

    /// Edits every file in memory first, so that one that cannot be edited leaves all unchanged.
    pub fn write(&self) -> anyhow::Result<()> {
        let mut edited = Vec::new();
        for (path, (file, edits)) in &self.edits {
            let bytes = edit::apply(&file.bytes, edits);
            edited.push((path, bytes.with_context(|| format!("editing {}", file.name))?));
        }
        for (path, bytes) in edited {
            write_atomically(path, &bytes)
                .with_context(|| format!("writing {}", path.display()))?;
        }
        Ok(())
    }
}

/// The digest of a pin's component, which must also fit each of the pin's alternatives.
async fn common_digest(
    preview: &Preview,
    pin: &DigestPin<'_>,
    update: bool,
) -> Result<Digest, Fault> {
    let found = fetch_digest(preview, pin.resource, &pin.component, update).await?;
    for other in &pin.alternatives {
        if fetch_digest(preview, pin.resource, other, update).await? != found {
            return Err(Reason::InvalidSpec.terminal(
                "an earlier override can change its version or source, and no one digest fits both; give both in this override, or make the selectors exclude each other",
            ));
        }
    }
    Ok(found)
}

async fn fetch_digest(
    preview: &Preview,
    resource: &FileObject,
    component: &Value,
    update: bool,
) -> Result<Digest, Fault> {
    let installation = preview.resolve(&resource.installation_with(component.clone())).await?;
    let name = component["name"].as_str().unwrap_or_default();
    let desired = installation.resolved.components[name].desired.as_ref().map_err(Clone::clone)?;

    let render = desired.first_install(&desired.version);
    let mut request = installation.request(&render, &installation.resolved.spec.mirrors).await?;
    let fetched = match preview.fetcher().fetch(&request).await {
        Err(fault) if update && fault.reason == Reason::DigestMismatch => {
            request.digest = None;
            preview.fetcher().fetch(&request).await
        }
        fetched => fetched,
    };
    Ok(fetched?.digest)
}

/// Renames a complete copy into place, so that a full disk cannot leave half a file. A symbolic
/// link stays a link.
fn write_atomically(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let temporary = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    fs::write(&temporary, bytes)?;
    fs::set_permissions(&temporary, path.metadata()?.permissions())?;
    temporary.persist(path).map(drop).map_err(Into::into)
}
