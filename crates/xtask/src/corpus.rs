//! Builds the operator and the comparison with Helm, and runs that on a folder of charts.

use std::env;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::lab::Lab;
use crate::tools::{Tools, pins};
use crate::workspace;

/// `folder` and `STANCHION_BIN` are relative to where the task was started.
pub fn run(folder: &Path, filter: Option<&str>, jobs: NonZero<usize>) -> Result<ExitCode> {
    // Before the build, which takes minutes.
    folder.read_dir().with_context(|| format!("cannot read the folder {}", folder.display()))?;
    let folder = folder.canonicalize()?;
    let chosen = chosen_operator()?;
    env::set_current_dir(workspace::root())?;

    let lab = Lab::prepare(Tools::new()?, pins::KubernetesVersion::Newest, false)?;
    let operator = match chosen {
        Some(operator) => operator,
        None => workspace::build_operator()?,
    };
    let program = workspace::build("corpus", &["--workspace", "--bin", "corpus"])?;
    let mut corpus = lab.tools().command(program);
    workspace::remove_package_variables(&mut corpus).env("STANCHION_BIN", operator);
    corpus.arg(format!("--jobs={jobs}")).arg("--").arg(folder).args(filter);
    let status = corpus.status().context("cannot start the comparison")?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn chosen_operator() -> Result<Option<PathBuf>> {
    let Some(path) = env::var_os("STANCHION_BIN").map(PathBuf::from) else { return Ok(None) };
    ensure!(path.is_file(), "STANCHION_BIN is {}, which is not a file", path.display());
    Ok(Some(path.canonicalize()?))
}
