//! Runs every test. They run inside a cluster's namespaces, where no packet can leave the machine.
//!
//! A test that needs more than Rust is marked `#[ignore = "needs ..."]`, so a plain `cargo test`
//! never counts it as passed. This task runs it if its needs are met, and else counts it as skipped.

pub mod binary;
mod libtest;
pub mod needs;
pub mod summary;

use std::process::{Command, ExitCode};

use anyhow::Result;

use crate::lab::{self, Lab};
use crate::process::is_root;
use crate::tools::Tools;
use crate::tools::pins::{self, KubernetesVersion};
use crate::workspace;
use binary::TestBinary;
use needs::TestEnvironment;
use summary::TestSummary;

/// Each end-to-end test with this in its path gets a cluster to itself.
const ALONE: &str = "alone::";

pub fn run(kubernetes: KubernetesVersion, filter: Option<&str>) -> Result<ExitCode> {
    let node = lab::can_run_pods()?;
    let mut tools = Tools::new()?;
    tools.require(&[pins::HELM, pins::KUSTOMIZE, pins::KUBECTL, pins::COSIGN])?;
    tools.require_registry()?;
    let binaries = TestBinary::build_all()?;

    let mut summary = TestSummary::default();
    if !is_root()
        && let Err(error) = lab::check_namespaces()
    {
        println!("No cluster can start: {error:#}");
        let environment = TestEnvironment::detect(kubernetes, false, false);
        for binary in &binaries {
            let names = binary.select(filter, &environment, &mut summary)?;
            binary.run(tools.command(&binary.executable), &names, &mut summary)?;
        }
        run_doctests(tools.command(workspace::cargo()), filter, &mut summary)?;
    } else {
        let environment = TestEnvironment::detect(kubernetes, true, node);
        let lab = Lab::prepare(tools, kubernetes, node)?;
        run_in_clusters(lab, &environment, &binaries, filter, &mut summary)?;
    }
    println!("\n{summary}");
    Ok(if summary.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn run_in_clusters(
    mut lab: Lab,
    environment: &TestEnvironment,
    binaries: &[TestBinary],
    filter: Option<&str>,
    summary: &mut TestSummary,
) -> Result<()> {
    let (mut shared, mut alone) = (Vec::new(), Vec::new());
    for binary in binaries {
        let mut names = binary.select(filter, environment, summary)?;
        alone.extend(names.extract_if(.., |name| name.contains(ALONE)).map(|name| (binary, name)));
        shared.push((binary, names));
    }

    let cluster = lab.start()?;
    for (binary, names) in shared {
        binary.run(cluster.command(&binary.executable), &names, summary)?;
    }
    run_doctests(cluster.command(workspace::cargo()), filter, summary)?;
    drop(cluster);

    if !alone.is_empty() {
        lab.load_operator(&workspace::build("stanchion", binary::ALL_TARGETS)?)?;
    }
    for (binary, name) in alone {
        let cluster = lab.start()?;
        binary.run(cluster.command(&binary.executable), &[name], summary)?;
    }
    Ok(())
}

/// Doctests have no binary of their own: rustdoc builds and runs them, one crate after another.
fn run_doctests(mut cargo: Command, filter: Option<&str>, summary: &mut TestSummary) -> Result<()> {
    workspace::remove_package_variables(&mut cargo);
    cargo.args(["test", "--offline", "--workspace", "--doc", "--no-fail-fast", "--"]).args(filter);
    let (status, output) = libtest::run_and_record(&mut cargo)?;
    summary.add_doctests(status.success(), &output);
    Ok(())
}
