//! The harness supports one cluster per process, so this program starts itself again inside one.
//! That process reads a package's name from each line of its input, and answers with a line of JSON.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use stanchion_e2e::Cluster;
use stanchion_e2e::differential::{Chart, Oracle};
use tempfile::NamedTempFile;

use crate::outcome::PackageOutcome;
use crate::packages;

/// The process inside, with its two control planes and its operator. All end on drop.
pub struct ComparisonProcess {
    process: Child,
    answers: BufReader<ChildStdout>,
    log: NamedTempFile,
    _cluster: Cluster,
}

impl ComparisonProcess {
    pub fn start(folder: &Path) -> Self {
        let (cluster, log) = (Cluster::without_node(), NamedTempFile::new().expect("a log file"));
        let mut process = cluster
            .command(env::current_exe().expect("this program's path"))
            .args(["--inside", "--"])
            .arg(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.reopen().expect("the log file"))
            .spawn()
            .expect("the cluster's script");
        let answers = BufReader::new(process.stdout.take().expect("a pipe"));
        Self { process, answers, log, _cluster: cluster }
    }

    /// If the process ends instead of answering, the outcome has what it printed.
    pub fn compare(&mut self, chart: &Chart) -> PackageOutcome {
        self.ask(&chart.name).unwrap_or_else(|error| {
            let log = fs::read_to_string(&self.log).unwrap_or_default();
            PackageOutcome::of_broken_lab(format!("{error}\n{}", log.trim()))
        })
    }

    fn ask(&mut self, name: &str) -> Result<PackageOutcome> {
        const ENDED: &str = "the comparison ended without a result:";
        writeln!(self.process.stdin.as_mut().expect("a pipe"), "{name}").context(ENDED)?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer).context(ENDED)?;
        serde_json::from_str(&answer).context(ENDED)
    }
}

impl Drop for ComparisonProcess {
    fn drop(&mut self) {
        // Waiting closes standard input first.
        self.process.wait().ok();
    }
}

/// What the process inside does.
pub fn serve(folder: &Path) -> Result<()> {
    let charts = packages::select(folder, "")?;
    let oracle = Oracle::start();
    oracle.complete_hook_pods();
    for name in io::stdin().lines() {
        let name = name?;
        let chart = charts.iter().find(|chart| chart.name == name);
        let chart = chart.with_context(|| format!("{name} has left {}", folder.display()))?;
        println!("{}", serde_json::to_string(&PackageOutcome::of(&oracle, chart))?);
    }
    Ok(())
}
