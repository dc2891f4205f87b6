//! `stanchion lock`

mod edit;
mod pins;

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, bail};
use serde_json::Value;
use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;
use stanchion_operator::preview::Preview;

use self::{edit::Edit, pins::Pin};
use crate::{
    files::{Entry, Reach, Severity},
    globals::Globals,
    output::{self, Progress, outln},
};

/// Write each source's digest beside its version, keeping the files' comments and layout
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    reach: Reach,
    /// Replace digests that no longer match, as after a change of version
    #[arg(long)]
    update: bool,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (files, preview) = args.reach.open(globals).await?;
    // What has no path cannot be written to, and is there to be referred to.
    let writable = files.entries.iter().filter(|entry| entry.file.path.is_some());
    let pins = writable.map(pins::of).collect::<anyhow::Result<Vec<_>>>()?;
    let pins: Vec<Pin> = pins.into_iter().flatten().collect();
    anyhow::ensure!(
        !pins.is_empty(),
        "no file that can be written gives a version; pass one with -f"
    );

    let mut edits: BTreeMap<&Path, (&Entry, Vec<Edit>)> = BTreeMap::new();
    let (mut done, mut failed) = (Vec::new(), false);
    for pin @ Pin { entry, pointer, component, .. } in &pins {
        let text = |field: &str| component[field].as_str().unwrap_or_default();
        let what = format!("{} {}", text("name"), text("version"));
        let progress = Progress::new(format_args!("fetching {what}..."));
        let edit = match common_digest(&preview, pin, args.update).await {
            Ok(found) if text("digest") == found.to_string() => continue,
            Ok(found) => Edit::new(entry, pointer, found).map(|edit| (edit, found)),
            Err(fault) => Err(fault.message),
        };
        drop(progress);
        match edit.map(|edit| entry.file.path.as_deref().zip(Some(edit))) {
            Ok(Some((path, (edit, found)))) => {
                edits.entry(path).or_insert((entry, Vec::new())).1.push(edit);
                done.push(format!("{}: {what} is {found}", entry.file.name));
            }
            Ok(None) => {}
            Err(why) => {
                output::note(entry.problem(Severity::Error, pointer, format!("{what}: {why}")));
                failed = true;
            }
        }
    }
    if failed {
        bail!("no file was changed");
    }

    let edited = edits.into_iter().map(|(path, (entry, edits))| {
        let bytes = edit::apply(&entry.file.bytes, edits);
        Ok((path, bytes.with_context(|| format!("editing {}", entry.file.name))?))
    });
    for (path, bytes) in edited.collect::<anyhow::Result<Vec<_>>>()? {
        replace(path, &bytes).with_context(|| format!("writing {}", path.display()))?;
    }
    match done.is_empty() {
        true => outln!("Every digest is in place, and matches."),
        false => outln!("{}", done.join("\n")),
    }
}

/// The digest that fits all that a pin stands for.
async fn common_digest(preview: &Preview, pin: &Pin<'_>, update: bool) -> Result<Digest, Fault> {
    let found = digest(preview, pin.entry, &pin.component, update).await?;
    for other in &pin.alternatives {
        if digest(preview, pin.entry, other, update).await? != found {
            return Err(Reason::InvalidSpec.terminal(
                "an earlier override can change its version or source, and no one digest fits both; give both in this override, or make the selectors exclude each other",
            ));
        }
    }
    Ok(found)
}

async fn digest(
    preview: &Preview,
    entry: &Entry,
    component: &Value,
    update: bool,
) -> Result<Digest, Fault> {
    let read = preview.resolve(&entry.installing(component.clone())).await?;
    let listed = &read.resolved.components[component["name"].as_str().unwrap_or_default()];
    let desired = listed.desired.as_ref().map_err(Clone::clone)?;

    let recipe = desired.first_install(&desired.version);
    let mut request = read.request(&recipe, &read.resolved.spec.mirrors).await?;
    let fetched = match preview.fetcher().fetch(&request).await {
        Err(fault) if update && fault.reason == Reason::DigestMismatch => {
            request.digest = None;
            preview.fetcher().fetch(&request).await
        }
        fetched => fetched,
    };
    Ok(fetched?.digest)
}

/// All at once, so that a full disk cannot leave half a file. A link stays a link.
fn replace(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    fs::write(&draft, bytes)?;
    fs::set_permissions(&draft, path.metadata()?.permissions())?;
    draft.persist(path).map(drop).map_err(Into::into)
}
