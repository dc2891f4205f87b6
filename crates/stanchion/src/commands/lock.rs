//! `stanchion lock`

use anyhow::ensure;

use crate::{
    files::PreviewArgs,
    globals::Globals,
    lock::{self, LockChanges},
    output::outln,
};

/// Write each source's digest beside its version, keeping the files' comments and layout
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    input: PreviewArgs,
    /// Replace digests that no longer match, as after a change of version
    #[arg(long)]
    update: bool,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (files, preview) = args.input.open(globals).await?;
    let pins = lock::writable_pins(&files)?;
    ensure!(!pins.is_empty(), "no file that can be written gives a version; pass one with -f");

    let changes = LockChanges::fetch(&preview, &pins, args.update).await?;
    changes.write()?;
    if changes.summary.is_empty() {
        return outln!("Every digest is in place, and matches.");
    }
    outln!("{}", changes.summary.join("\n"))
}
