//! Builds the release binary and the benchmarks, and runs them.

use anyhow::Result;

use crate::lab::Lab;
use crate::process::Run;
use crate::tools::{Tools, pins};
use crate::workspace;

pub fn run(filter: Option<&str>, runs: u8) -> Result<()> {
    let mut tools = Tools::new()?;
    tools.require(&[pins::HELMFILE])?;
    let lab = Lab::prepare(tools, pins::KubernetesVersion::Newest, false)?;
    // In one build, so that their dependencies are compiled once.
    let packages = ["--locked", "--release", "--package=stanchion", "--package=stanchion-bench"];
    let operator = workspace::build("stanchion", &packages)?;
    let mut bench = lab.tools().command(workspace::build("stanchion-bench", &packages)?);
    workspace::remove_package_variables(&mut bench).env("STANCHION_BIN", operator);
    bench.arg(format!("--runs={runs}")).args(filter).run()
}
