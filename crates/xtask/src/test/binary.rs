//! One compiled test binary: which of its tests can run, and running them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::libtest;
use super::needs::TestEnvironment;
use super::summary::TestSummary;
use crate::process::Run;
use crate::workspace;

pub const ALL_TARGETS: &[&str] = &["--workspace", "--all-targets"];

/// End-to-end tests mostly wait, so more of them run at once than there are cores.
const THREADS: &str = "6";

pub struct TestBinary {
    /// The root source file, such as `e2e/tests/e2e/main.rs`.
    pub source: String,
    pub executable: PathBuf,
    package_directory: PathBuf,
}

impl TestBinary {
    /// Builds the whole workspace, and returns the binaries that `cargo test` would run.
    pub fn build_all() -> Result<Vec<Self>> {
        let root = std::env::current_dir()?;
        let mut binaries = Vec::new();
        for artifact in workspace::build_artifacts(ALL_TARGETS)? {
            if artifact["profile"]["test"] != true || artifact["target"]["test"] != true {
                continue;
            }
            let path = |pointer: &str| {
                let text = artifact.pointer(pointer).and_then(|value| value.as_str());
                text.map(Path::new).with_context(|| format!("cargo reported no {pointer}"))
            };
            let source = path("/target/src_path")?;
            binaries.push(Self {
                source: source.strip_prefix(&root).unwrap_or(source).display().to_string(),
                executable: path("/executable")?.into(),
                package_directory: path("/manifest_path")?.with_file_name(""),
            });
        }
        binaries.sort_by(|left, right| left.source.cmp(&right.source));
        Ok(binaries)
    }

    /// The tests that match `filter` and can run. Those that cannot are added to `summary`.
    pub fn select(
        &self,
        filter: Option<&str>,
        environment: &TestEnvironment,
        summary: &mut TestSummary,
    ) -> Result<Vec<String>> {
        let ask =
            |options: &[&str]| Command::new(&self.executable).args(options).args(filter).read();
        let ignored = libtest::ignore_reasons(&ask(libtest::LIST_IGNORED)?);
        let mut runnable = Vec::new();
        for name in libtest::listed_tests(&ask(libtest::LIST)?) {
            let skip_reason = match ignored.get(&name) {
                Some(reason) => environment.skip_reason(reason).with_context(|| name.clone())?,
                None => None,
            };
            match skip_reason {
                Some(reason) => summary.add_skipped(&self.source, &name, &reason),
                None => runnable.push(name),
            }
        }
        Ok(runnable)
    }

    /// Runs exactly the tests in `names`. `command` must start this binary.
    pub fn run(
        &self,
        mut command: Command,
        names: &[String],
        summary: &mut TestSummary,
    ) -> Result<()> {
        // With no name, libtest would run every test.
        if names.is_empty() {
            return Ok(());
        }
        println!("Running {}", self.source);
        if std::env::var_os("RUST_TEST_THREADS").is_none() {
            command.env("RUST_TEST_THREADS", THREADS);
        }
        // The directory and the variable are those that `cargo test` would set.
        workspace::remove_package_variables(&mut command)
            .current_dir(&self.package_directory)
            .env("CARGO_MANIFEST_DIR", self.package_directory.components().as_path())
            .args(["--include-ignored", "--exact"])
            .args(names);
        let (status, output) = libtest::run_and_record(&mut command)?;
        summary.add_run(&self.source, names.len(), status.success(), &output);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r#"
        #[test] fn plain() {}
        #[test] fn plain_failure() { panic!() }
        #[test] #[ignore = "needs a cluster"] fn met() {}
        #[test] #[ignore = "needs a cluster"] #[should_panic] fn met_by_panic() { panic!() }
        #[test] #[ignore = "needs a cluster, a node"] fn met_in_part() { panic!() }
        #[test] #[ignore] #[should_panic] fn parked() {}
    "#;

    /// Uses the real libtest, as a new Rust release may change what it prints.
    #[test]
    fn only_matching_tests_whose_needs_are_met_run_and_all_that_match_are_counted() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("sample.rs"), SAMPLE).unwrap();
        Command::new("rustc").args(["--test", "sample.rs"]).current_dir(&folder).run().unwrap();
        let binary = TestBinary {
            source: "sample.rs".into(),
            executable: folder.path().join("sample"),
            package_directory: folder.path().into(),
        };
        let report = |filter| {
            let mut summary = TestSummary::default();
            let names = binary.select(filter, &TestEnvironment::example(), &mut summary).unwrap();
            binary.run(Command::new(&binary.executable), &names, &mut summary).unwrap();
            summary.to_string()
        };
        assert_eq!(
            report(None),
            "Skipped: met_in_part (sample.rs): needs a node\n\
             Skipped: parked (sample.rs): ignored, with no reason given\n\
             Failed: plain_failure (sample.rs)\n\
             Tests FAILED: 3 passed, 1 failed, 2 skipped."
        );
        assert!(report(Some("met")).ends_with("Tests ok: 2 passed, 0 failed, 1 skipped."));
        assert!(report(Some("in_part")).ends_with("Tests ok: 0 passed, 0 failed, 1 skipped."));
        assert!(report(Some("absent")).ends_with("Tests FAILED: 0 passed, 0 failed, 0 skipped."));
    }
}
