//! `stanchion validate`

use std::process::ExitCode;

use anyhow::ensure;
use stanchion_runtime::inspect::text::count;

use crate::{
    files::{FileArgs, ProblemSeverity},
    globals::Globals,
    output::{GREEN, OutputFormat, outln},
    validate,
};

/// Check files without a cluster: schema, unknown fields, references and cycles
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// Fail on warnings too, such as a reference to something that is not in the files
    #[arg(long)]
    strict: bool,
    /// Print the problems as data
    #[arg(short, long)]
    output: Option<OutputFormat>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let files = args.files.read(globals.offline_namespace())?;
    let problems = validate::problems(&files, &globals.operator_namespace).await?;

    let resources = files.resources.iter().filter(|each| each.object.api_version() != "v1").count();
    ensure!(resources + problems.len() > 0, "the files hold none of Stanchion's resources");
    let fails = problems.iter().any(|each| args.strict || each.severity == ProblemSeverity::Error);
    match args.output {
        Some(format) => format.print(&problems)?,
        None => {
            for problem in &problems {
                outln!("{problem}")?;
            }
            if !fails {
                outln!("{GREEN}valid:{GREEN:#} {}", count(resources, "resource"))?;
            }
        }
    }
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
