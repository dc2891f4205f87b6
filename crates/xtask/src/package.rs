//! Checks that the crates can be packaged, and that an installed binary works without its sources.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::lab::Lab;
use crate::process::Run;
use crate::test::binary::TestBinary;
use crate::test::needs::TestEnvironment;
use crate::test::summary::TestSummary;
use crate::tools::{Tools, pins::KubernetesVersion};
use crate::workspace;

const E2E: &str = "e2e/tests/e2e/main.rs";

/// End-to-end tests that install, upgrade, migrate, repair and adopt, and read all that is embedded.
const MAIN_JOB: &str = "commands::";

/// Members with `publish = false`. Cargo would package them too, and cannot resolve one for another.
const UNPUBLISHED: [&str; 3] = ["stanchion-bench", "stanchion-e2e", "xtask"];

/// Packages the working tree, uncommitted changes included, and builds nothing.
pub fn quick() -> Result<()> {
    package(Command::new(workspace::cargo()).arg("package"))
        .args(["--locked", "--no-verify", "--allow-dirty"])
        .run()
}

fn package(cargo: &mut Command) -> &mut Command {
    cargo.arg("--workspace").args(UNPUBLISHED.map(|name| format!("--exclude={name}")))
}

pub fn run() -> Result<()> {
    // One folder for all three builds, so that the dependencies are compiled once.
    let target = std::env::current_dir()?.join("target/package-check");
    let cargo = |command: &str| {
        let mut cargo = Command::new(workspace::cargo());
        workspace::remove_package_variables(&mut cargo).env("CARGO_TARGET_DIR", &target);
        cargo.args([command, "--locked"]);
        cargo
    };
    package(&mut cargo("package")).run()?;

    let scratch = tempfile::tempdir()?;
    let [clone, by_path, by_git] = ["clone", "path", "git"].map(|name| scratch.path().join(name));
    Command::new("git").args(["clone", "--quiet", "."]).arg(&clone).run()?;
    let install = |root: &Path| {
        let mut install = cargo("install");
        install.args(["--debug", "--root"]).arg(root);
        install
    };
    install(&by_path).arg("--path").arg(clone.join("crates/stanchion")).run()?;
    install(&by_git).args(["--git", &format!("file://{}", clone.display()), "stanchion"]).run()?;
    fs::remove_dir_all(clone)?;

    let binaries = TestBinary::build_all()?;
    let e2e = binaries.iter().find(|binary| binary.source == E2E).context("no end-to-end tests")?;
    let lab = Lab::prepare(Tools::new()?, KubernetesVersion::Newest, false)?;
    let environment = TestEnvironment::detect(KubernetesVersion::Newest, true, false);
    let cluster = lab.start()?;
    for root in [by_path, by_git] {
        let mut summary = TestSummary::default();
        let names = e2e.select(Some(MAIN_JOB), &environment, &mut summary)?;
        let mut tests = cluster.command(&e2e.executable);
        tests.env("STANCHION_BIN", root.join("bin/stanchion"));
        e2e.run(tests, &names, &mut summary)?;
        println!("{summary}");
        ensure!(
            summary.is_success() && summary.passed > 0,
            "{} does not do the main job",
            root.display()
        );
    }
    println!("The crates can be packaged, and both installed binaries work.");
    Ok(())
}
