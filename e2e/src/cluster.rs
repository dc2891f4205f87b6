//! Further lab clusters, for a test that needs one with no node, or two to compare.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use crate::lab;

/// Reports the cluster's folder, and keeps the cluster until standard input closes.
const HOLD: &str = r#"echo "$LAB_DIR"; read -r _"#;
/// Set for a test that [`Cluster::enter_one_without_node`] has started again.
const ENTERED: &str = "E2E_ENTERED";

/// A control plane in a network of its own, which only [`Cluster::command`] reaches. The
/// control plane is removed on drop.
pub struct Cluster {
    folder: PathBuf,
    script: Child,
}

impl Cluster {
    pub fn without_node() -> Self {
        let mut script = Command::new(lab::checkout().join("e2e/lab/cluster"))
            .args(["--no-node", "--", "sh", "-c", HOLD])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("e2e/lab/cluster");
        let mut line = String::new();
        let output = script.stdout.take().expect("a pipe");
        BufReader::new(output).read_line(&mut line).expect("the cluster's folder");
        let cluster = Self { folder: line.trim().into(), script };
        assert!(!line.is_empty(), "the cluster did not start");
        cluster
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.folder.clone()
    }

    /// A command that runs inside, with the administrator's kubeconfig.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(self.folder.join("enter"));
        command.arg(program);
        command
    }

    /// Runs `body`, which must be all that is left of the current test, on a fresh cluster with no
    /// node. The harness supports one cluster per process, so the test is started again inside.
    pub fn enter_one_without_node(body: impl FnOnce()) {
        if env::var_os(ENTERED).is_some() {
            return body();
        }
        let cluster = Self::without_node();
        let mut test = cluster.command(env::current_exe().expect("the test's own path"));
        test.args(["--exact", thread::current().name().expect("the test's name")]);
        test.args(["--include-ignored", "--nocapture"]);
        let output = lab::run(test.env(ENTERED, "1"), "").unwrap_or_else(|all| panic!("{all}"));
        assert!(output.contains(" 1 passed;"), "the test did not run inside: {output}");
        lab::print_uncaptured(output.split("test result:").next().unwrap_or_default().trim());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes standard input first.
        self.script.wait().ok();
    }
}
