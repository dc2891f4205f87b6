//! `stanchion validate`

mod bundles;
mod references;
mod refusals;
mod sets;

use std::{collections::BTreeSet, process::ExitCode, sync::Arc};

use stanchion_operator::preview::Preview;
use stanchion_plan::{
    InstallationKey, InstallationState, ResolvedInstallation, World, simulate, window,
};

use self::{
    references::{absent_references, find},
    refusals::place,
};
use crate::{
    files::{self, Entry, Files, Problem, Severity},
    globals::Globals,
    output::{Format, GREEN, count, outln},
};

/// Check files without a cluster: schema, unknown fields, references and cycles
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: files::Args,
    /// Fail on warnings too, such as a reference to something that is not in the files
    #[arg(long)]
    strict: bool,
    /// Print the problems as data
    #[arg(short, long)]
    output: Option<Format>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let operator = &globals.operator_namespace;
    let files = args.files.read(globals.namespace.as_ref().unwrap_or(operator))?;
    let mut problems = BTreeSet::from_iter(files.problems.iter().cloned());
    problems.extend(files.of_kind("Bundle").flat_map(bundles::problems));
    problems.extend(files.entries.iter().flat_map(sets::problems));

    let preview = Preview::of_files(files.objects(), operator)?;
    let (mut world, mut subjects) = (World::new(), Vec::new());
    for (entry, installation) in files.installations() {
        problems.extend(absent_references(&files, entry));
        let has = |kind: &str, name: &str| find(&files, entry, kind, name).is_some();
        match preview.resolve(&files::without_inputs(&installation, has)).await {
            Ok(read) => {
                let mut resolved = ResolvedInstallation::clone(&read.resolved);
                problems.extend(remarks(entry, &resolved));
                let mut key = read.key.clone();
                // What a set or a virtual cluster installs is on clusters of its own.
                if entry.object.kind() != "Installation" {
                    key.name = format!("{} {}", entry.object.kind(), key.name);
                    resolved.target.uid.clone_from(&key.name);
                }
                world
                    .entry(key.clone())
                    .or_insert_with(InstallationState::default)
                    .set_resolved(Arc::new(resolved), Vec::new());
                subjects.push((key, entry));
            }
            Err(fault) => problems.extend([entry.problem(Severity::Error, "/spec", fault.message)]),
        }
    }
    for namespace in BTreeSet::from_iter(world.keys().map(|key| &key.namespace)) {
        for (owner, fault) in simulate::faults(&world, namespace) {
            let entry = subjects.iter().find(|(key, _)| *key == InstallationKey::from(&owner));
            problems
                .extend(entry.and_then(|(_, entry)| place(&files, &world, entry, &owner, fault)));
        }
    }
    report(&args, &files, &problems)
}

fn report(args: &Args, files: &Files, problems: &BTreeSet<Problem>) -> anyhow::Result<ExitCode> {
    let own = files.entries.iter().filter(|entry| entry.object.api_version() != "v1").count();
    anyhow::ensure!(own + problems.len() > 0, "the files hold none of Stanchion's resources");
    let fails = problems.iter().any(|each| args.strict || each.severity == Severity::Error);
    match args.output {
        Some(format) => format.print(problems)?,
        None => {
            problems.iter().try_for_each(|problem| outln!("{problem}"))?;
            if !fails {
                outln!("{GREEN}valid:{GREEN:#} {}", count(own, "resource"))?;
            }
        }
    }
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn component_pointer(entry: &Entry, name: &str) -> String {
    let list = format!("{}/components", entry.spec_at());
    let index = entry.object.list(&list).iter().position(|each| each["name"] == name);
    format!("{list}/{}", index.unwrap_or_default())
}

/// Bad windows, and what the operator would warn of.
fn remarks(entry: &Entry, resolved: &ResolvedInstallation) -> Vec<Problem> {
    let windows = format!("{}/windows", entry.spec_at());
    let closed = window::next(&resolved.spec.windows, jiff::Timestamp::now()).err();
    let mut problems =
        Vec::from_iter(closed.map(|why| entry.problem(Severity::Error, &windows, why)));
    for (name, listed) in &resolved.components {
        let warnings = listed.desired.iter().flat_map(|desired| &desired.warnings);
        let at = component_pointer(entry, name);
        problems
            .extend(warnings.map(|warning| {
                entry.problem(Severity::Warning, &at, format!("{name}: {warning}"))
            }));
    }
    problems
}
