//! System packages, from apt.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Tools;
use crate::process::{Run, is_root};

pub struct Package {
    name: &'static str,
    /// A program or an absolute path. Looking for this, and not for the package, leaves alone
    /// another build of it, such as Docker's containerd, which apt would remove.
    pub file: &'static str,
}

pub const CURL: Package = Package { name: "curl", file: "curl" };
/// The allocator is built with it.
pub const MAKE: Package = Package { name: "make", file: "make" };
pub const CA_ROOTS: Package =
    Package { name: "ca-certificates", file: "/etc/ssl/certs/ca-certificates.crt" };

pub const CONTROL_PLANE_PACKAGES: &[Package] = &[
    Package { name: "iproute2", file: "ip" },
    Package { name: "openssl", file: "openssl" },
    Package { name: "util-linux", file: "unshare" },
];

pub const NODE_PACKAGES: &[Package] = &[
    Package { name: "busybox-static", file: "busybox" },
    Package { name: "containerd", file: "containerd" },
    Package { name: "containernetworking-plugins", file: "/usr/lib/cni/bridge" },
    Package { name: "iptables", file: "iptables" },
    Package { name: "runc", file: "runc" },
];

impl Tools {
    pub fn require_system(&self, packages: &[Package]) -> Result<()> {
        let missing = packages.iter().filter(|package| self.find(package.file).is_err());
        let missing: Vec<_> = missing.map(|package| package.name).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let names = missing.join(" ");
        ensure!(
            is_root() && self.find("apt-get").is_ok(),
            "install these packages first (named as in Debian): {names}"
        );
        eprintln!("Installing {names} with apt");
        self.apt_get().arg("update").read()?;
        self.apt_get()
            .args(["install", "--yes", "--no-install-recommends"])
            .args(missing)
            .read()?;
        Ok(())
    }

    /// Unpacks an OCI registry into the cache. Installing its package would start it as a service.
    pub fn require_registry(&mut self) -> Result<()> {
        const NAME: &str = "docker-registry";
        if self.find(NAME).is_ok() {
            return Ok(());
        }
        self.add_cached(NAME, |tools, folder| {
            let scratch = tempfile::tempdir_in(&tools.cache)?;
            tools.unpack_package(NAME, scratch.path())?;
            Ok(fs::rename(scratch.path().join("usr/bin").join(NAME), folder.join(NAME))?)
        })
    }

    fn unpack_package(&self, name: &str, folder: &Path) -> Result<()> {
        if is_root() {
            self.apt_get().arg("update").read()?;
        }
        self.apt_get().args(["download", name]).current_dir(folder).read()?;
        let package = fs::read_dir(folder)?.next().context("apt downloaded nothing")??;
        self.command("dpkg-deb").arg("--extract").arg(package.path()).arg(folder).run()
    }

    fn apt_get(&self) -> Command {
        let mut command = self.command("apt-get");
        command.env("DEBIAN_FRONTEND", "noninteractive").args(["-o", "DPkg::Lock::Timeout=120"]);
        command
    }
}
