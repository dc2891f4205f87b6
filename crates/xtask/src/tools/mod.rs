//! Finds or installs the programs that the tasks run, and keeps the `PATH` that reaches them.

mod apt;
mod download;
pub mod pins;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::process::Run;
use pins::Pin;

pub struct Tools {
    cache: PathBuf,
    path: OsString,
}

impl Tools {
    pub fn new() -> Result<Self> {
        let cache = env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .filter(|cache| cache.is_absolute())
            .or_else(|| Some(env::home_dir()?.join(".cache")))
            .context("neither XDG_CACHE_HOME nor HOME is set")?
            .join("stanchion");
        fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
        let mut path = env::var_os("PATH").context("PATH is not set")?;
        path.push(":/usr/sbin:/sbin");
        Ok(Self { cache, path })
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", &self.path);
        command
    }

    pub fn find(&self, program: &str) -> Result<PathBuf> {
        env::split_paths(&self.path)
            .map(|folder| folder.join(program))
            .find(|candidate| candidate.is_file())
            .with_context(|| format!("{program} is not on PATH"))
    }

    /// Puts each of `pins` on the path at exactly its version.
    pub fn require(&mut self, pins: &[Pin]) -> Result<()> {
        for pin in pins {
            if self.check(pin).is_ok() {
                continue;
            }
            let name = format!("{}-{}", pin.package, pin.version);
            self.add_cached(&name, |tools, folder| tools.install(pin, folder))?;
            self.check(pin)?;
        }
        Ok(())
    }

    fn check(&self, pin: &Pin) -> Result<()> {
        for program in pin.programs {
            let report = self.command(program).args(pin.version_arguments).read()?;
            ensure!(mentions(&report, pin.version), "{program} is not {}: {report}", pin.version);
        }
        Ok(())
    }

    /// Puts the cache's folder `name` first on the path. A missing one is filled aside and then
    /// renamed, so that an interrupted or concurrent run never leaves half of it.
    fn add_cached(
        &mut self,
        name: &str,
        fill: impl FnOnce(&Self, &Path) -> Result<()>,
    ) -> Result<()> {
        let folder = self.cache.join(name);
        if !folder.exists() {
            eprintln!("Installing {name} in {}", self.cache.display());
            let staging = tempfile::tempdir_in(&self.cache)?;
            fill(self, staging.path()).with_context(|| format!("cannot install {name}"))?;
            let renamed = fs::rename(staging.path(), &folder);
            if !folder.exists() {
                renamed?;
            }
        }
        self.path = env::join_paths([folder].into_iter().chain(env::split_paths(&self.path)))?;
        Ok(())
    }

    fn install(&self, pin: &Pin, folder: &Path) -> Result<()> {
        let conda = ["micromamba", "mamba", "conda"].iter().find_map(|name| self.find(name).ok());
        if let Some(conda) = conda {
            match self.install_with_conda(&conda, pin, folder) {
                Ok(()) => return Ok(()),
                Err(error) => eprintln!("{error:#}\nTrying the makers' download instead."),
            }
        }
        self.require_system(&[apt::CURL, apt::CA_ROOTS])?;
        download::install(pin, folder)
    }

    fn install_with_conda(&self, conda: &Path, pin: &Pin, folder: &Path) -> Result<()> {
        let scratch = tempfile::tempdir_in(&self.cache)?;
        let prefix = scratch.path().join("prefix");
        Command::new(conda)
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"])
            .arg("--prefix")
            .arg(&prefix)
            .arg(format!("{}=={}", pin.package, pin.version))
            .read()?;
        // These are Go programs, which need nothing else from the environment.
        for program in pin.programs {
            fs::rename(prefix.join("bin").join(program), folder.join(program))
                .with_context(|| format!("{} holds no {program}", pin.package))?;
        }
        Ok(())
    }
}

pub use apt::{CA_ROOTS, CONTROL_PLANE_PACKAGES, MAKE, NODE_PACKAGES};

/// The processor, as Go and container images name it.
pub fn architecture() -> &'static str {
    match env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

fn mentions(report: &str, version: &str) -> bool {
    report.split(|c: char| !c.is_ascii_digit() && c != '.').any(|word| word == version)
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn only_the_whole_version_counts() {
        assert!(mentions("v4.2.0+g3e5ed4b", "4.2.0"));
        assert!(mentions("etcd Version: 3.4.16\n", "3.4.16"));
        assert!(!mentions("Kubernetes v1.34.30", "1.34.3"));
        assert!(!mentions("v14.2.0", "4.2.0"));
    }
}
