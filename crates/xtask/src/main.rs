//! Development tasks: `cargo xtask --help` lists them, and docs/development.md explains them.

mod bench;
mod corpus;
mod demo;
mod generate;
mod image;
mod imports;
mod lab;
mod package;
mod process;
mod reference;
mod test;
mod tools;
mod workspace;

use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::lab::LabOptions;
use crate::process::Run;
use crate::tools::{Tools, pins};

/// Development tasks for Stanchion. Each installs the tools that it needs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum XtaskCommand {
    /// Install, upgrade and repair an example platform on a throw-away cluster
    Demo {
        /// Leave the cluster running afterwards
        #[arg(long)]
        keep: bool,
        #[command(flatten)]
        lab: LabOptions,
    },
    /// Run the unit and end-to-end tests
    Test {
        /// Run only the tests whose names contain this
        filter: Option<String>,
        #[command(flatten)]
        lab: LabOptions,
    },
    /// Measure a release build beside its peers
    Bench {
        /// Run only the trials whose names contain this
        filter: Option<String>,
        /// How often to run each trial
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
        runs: u8,
    },
    /// Take each chart of a folder through its life beside Helm, and print one table
    Corpus {
        /// A folder of NAME-VERSION.tgz, each with an optional NAME.values.yaml
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Run only the packages whose names contain this
        filter: Option<String>,
        /// How many packages to run at once, each on two control planes
        #[arg(long, default_value = "2")]
        jobs: NonZero<usize>,
    },
    /// Build the operator's image as target/stanchion-image.tar
    Image,
    /// Write crds/, install.yaml and docs/reference/
    Generate {
        /// Write nothing, and fail if a file is out of date
        #[arg(long)]
        check: bool,
    },
    /// Package the crates, and test binaries installed from a path and from Git
    Package {
        /// Only package the working tree, and build nothing
        #[arg(long)]
        no_verify: bool,
    },
    /// Check that no crates or modules import each other in a circle
    Imports {
        /// Check only the crates in these directories
        directories: Vec<PathBuf>,
    },
    /// Check .github/workflows with actionlint
    Workflows,
    /// Run an empty cluster until interrupted
    Cluster {
        /// Start only the control plane, so that no pod runs
        #[arg(long)]
        no_node: bool,
        /// Build the operator and load its image, so that install.yaml works
        #[arg(long, conflicts_with = "no_node")]
        with_image: bool,
        #[command(flatten)]
        lab: LabOptions,
    },
}

fn main() -> Result<ExitCode> {
    let task = XtaskCommand::parse();
    // The paths given to `corpus` and `imports` are relative to where they were started.
    if !matches!(task, XtaskCommand::Corpus { .. } | XtaskCommand::Imports { .. }) {
        std::env::set_current_dir(workspace::root())?;
    }
    match task {
        XtaskCommand::Demo { keep, lab } => demo::run(lab.kubernetes, keep),
        XtaskCommand::Test { filter, lab } => return test::run(lab.kubernetes, filter.as_deref()),
        XtaskCommand::Bench { filter, runs } => bench::run(filter.as_deref(), runs),
        XtaskCommand::Corpus { folder, filter, jobs } => {
            return corpus::run(&folder, filter.as_deref(), jobs);
        }
        XtaskCommand::Image => image::release(),
        XtaskCommand::Generate { check } => generate::run(check),
        XtaskCommand::Package { no_verify: true } => package::quick(),
        XtaskCommand::Package { no_verify: false } => package::run(),
        XtaskCommand::Imports { directories } => return imports::run(&directories),
        XtaskCommand::Workflows => lint_workflows(),
        XtaskCommand::Cluster { no_node, with_image, lab } => {
            lab::hold(lab.kubernetes, no_node, with_image)
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

fn lint_workflows() -> Result<()> {
    let mut tools = Tools::new()?;
    tools.require(&[pins::ACTIONLINT])?;
    // Named, since actionlint finds them by itself only in a Git repository.
    let files = std::fs::read_dir(".github/workflows")?.map(|entry| Ok(entry?.path()));
    tools.command("actionlint").args(files.collect::<Result<Vec<_>>>()?).run()
}
