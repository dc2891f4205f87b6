//! System packages, from apt.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::search_path::SearchPath;
use crate::process::{Run, is_root};

pub struct AptPackage {
    name: &'static str,
    /// A program or an absolute path. Looking for this, and not for the package, leaves alone
    /// another build of it, such as Docker's containerd, which apt would remove.
    pub file: &'static str,
}

pub const CURL: AptPackage = AptPackage { name: "curl", file: "curl" };
/// jemalloc's build needs `make`.
pub const MAKE: AptPackage = AptPackage { name: "make", file: "make" };
pub const CA_ROOTS: AptPackage =
    AptPackage { name: "ca-certificates", file: "/etc/ssl/certs/ca-certificates.crt" };

pub const CONTROL_PLANE_PACKAGES: &[AptPackage] = &[
    AptPackage { name: "iproute2", file: "ip" },
    AptPackage { name: "openssl", file: "openssl" },
    AptPackage { name: "util-linux", file: "unshare" },
];

pub const NODE_PACKAGES: &[AptPackage] = &[
    AptPackage { name: "busybox-static", file: "busybox" },
    AptPackage { name: "containerd", file: "containerd" },
    AptPackage { name: "containernetworking-plugins", file: "/usr/lib/cni/bridge" },
    AptPackage { name: "iptables", file: "iptables" },
    AptPackage { name: "runc", file: "runc" },
];

pub fn install_missing(path: &SearchPath, packages: &[AptPackage]) -> Result<()> {
    let missing = packages.iter().filter(|package| path.find(package.file).is_err());
    let missing: Vec<_> = missing.map(|package| package.name).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    ensure!(
        is_root() && path.find("apt-get").is_ok(),
        "install these packages first (named as in Debian): {names}"
    );
    eprintln!("Installing {names} with apt");
    apt_get(path).arg("update").read()?;
    apt_get(path).args(["install", "--yes", "--no-install-recommends"]).args(missing).read()?;
    Ok(())
}

/// Extracts a package's files into `folder`, and installs nothing.
pub fn unpack(path: &SearchPath, name: &str, folder: &Path) -> Result<()> {
    if is_root() {
        apt_get(path).arg("update").read()?;
    }
    apt_get(path).args(["download", name]).current_dir(folder).read()?;
    let package = fs::read_dir(folder)?.next().context("apt downloaded nothing")??;
    path.command("dpkg-deb").arg("--extract").arg(package.path()).arg(folder).run()
}

fn apt_get(path: &SearchPath) -> Command {
    let mut command = path.command("apt-get");
    command.env("DEBIAN_FRONTEND", "noninteractive").args(["-o", "DPkg::Lock::Timeout=120"]);
    command
}
