//! Throw-away clusters, started by e2e/lab/cluster.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::process::{Run, is_root};
use crate::tools::pins::{self, KubernetesVersion};
use crate::tools::{self, Tools};
use crate::{image, workspace};

/// Reports the cluster's folder, then waits on standard input. However this process ends, that
/// pipe closes and takes the cluster along, unless a line was sent first.
const HOLD: &str = r#"echo "$LAB_DIR"; if read -r _; then sleep infinity; fi"#;

/// Whether this user can run pods, which takes root. In CI, not being root is an error.
pub fn can_run_pods() -> Result<bool> {
    let in_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    ensure!(is_root() || !in_ci, "CI=true allows no test to be left out, and a node needs root");
    Ok(is_root())
}

/// Fails if this user cannot run even a control plane.
pub fn check_namespaces() -> Result<()> {
    let mut probe = Command::new("unshare");
    if !is_root() {
        probe.arg("--map-root-user");
    }
    probe.args(["--net", "--mount", "--pid", "--fork", "--mount-proc", "true"]).read().context(
        "a cluster needs Linux namespaces: run as root, or allow unprivileged user namespaces",
    )?;
    Ok(())
}

/// The options of each task that starts clusters.
#[derive(clap::Args)]
pub struct LabOptions {
    /// The version of Kubernetes to run
    #[arg(long, value_enum, default_value_t, value_name = "VERSION")]
    pub kubernetes: KubernetesVersion,
}

/// All that is needed to start clusters.
pub struct Lab {
    tools: Tools,
    node: bool,
    images: Vec<PathBuf>,
    scratch: TempDir,
}

impl Lab {
    pub fn prepare(mut tools: Tools, kubernetes: KubernetesVersion, node: bool) -> Result<Self> {
        tools.require_system(tools::CONTROL_PLANE_PACKAGES)?;
        check_namespaces()?;
        tools.require_etcd()?;
        tools.require(&[kubernetes.control_plane(), pins::KUBECTL])?;
        tools.require(&[pins::HELM, pins::KUSTOMIZE])?;
        let scratch = tempfile::tempdir()?;
        let mut images = Vec::new();
        if node {
            tools.require_system(tools::NODE_PACKAGES)?;
            tools.require(&[kubernetes.node()])?;
            images.extend(image::write_lab(&tools, scratch.path())?);
        }
        Ok(Self { tools, node, images, scratch })
    }

    pub fn tools(&self) -> &Tools {
        &self.tools
    }

    /// Clusters started from now on can run `binary` as the pod of install.yaml.
    pub fn load_operator(&mut self, binary: &Path) -> Result<()> {
        if self.node {
            let path = self.scratch.path().join("stanchion.tar");
            image::write_operator(&mut self.tools, binary, &path)?;
            self.images.push(path);
        }
        Ok(())
    }

    pub fn start(&self) -> Result<LabCluster> {
        let log = tempfile::NamedTempFile::new()?;
        let mut command = self.tools.command("e2e/lab/cluster");
        if !self.node {
            command.arg("--no-node");
        }
        for image in &self.images {
            command.arg("--image").arg(image);
        }
        // In its own process group, the script does not get Ctrl-C, and so can still clean up.
        let mut script = command
            .args(["--", "sh", "-c", HOLD])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.reopen()?)
            .spawn()
            .context("cannot start e2e/lab/cluster")?;
        let mut line = String::new();
        BufReader::new(script.stdout.take().context("no pipe")?).read_line(&mut line)?;
        let cluster = LabCluster { folder: line.trim().into(), script: Some(script) };
        ensure!(!line.is_empty(), "the cluster did not start:\n{}", fs::read_to_string(&log)?);
        Ok(cluster)
    }
}

/// A running cluster, which is removed on drop.
pub struct LabCluster {
    pub folder: PathBuf,
    script: Option<Child>,
}

impl LabCluster {
    /// A command that runs in the cluster's namespaces, with its `KUBECONFIG`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(self.folder.join("enter"));
        command.arg(program);
        command
    }

    pub fn print_usage(&self) {
        let folder = self.folder.display();
        println!("Use the cluster:  {folder}/enter kubectl get pods --all-namespaces");
        println!("Open a shell:     {folder}/enter");
        println!("Remove it:        {folder}/stop");
    }

    /// Lets the cluster outlive this process.
    pub fn keep(mut self) -> Result<()> {
        let mut input = self.script.take().and_then(|script| script.stdin).context("no pipe")?;
        Ok(input.write_all(b"keep\n")?)
    }
}

impl Drop for LabCluster {
    fn drop(&mut self) {
        // Waiting closes standard input first.
        if let Some(Err(error)) = self.script.as_mut().map(Child::wait) {
            eprintln!("cannot remove the cluster in {}: {error}", self.folder.display());
        }
    }
}

pub fn hold(kubernetes: KubernetesVersion, no_node: bool, with_image: bool) -> Result<()> {
    let node = !no_node && can_run_pods()?;
    if !node && !no_node {
        println!("Without root the cluster has no node, so no pod will run.");
    }
    let mut lab = Lab::prepare(Tools::new()?, kubernetes, node)?;
    if with_image {
        lab.load_operator(&workspace::build_operator()?)?;
    }
    let mut cluster = lab.start()?;
    drop(lab);
    cluster.print_usage();
    let mut script = cluster.script.take().context("no cluster")?;
    let _open = script.stdin.take();
    script.wait()?;
    Ok(())
}
