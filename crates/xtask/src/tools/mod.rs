//! Finds or installs the programs that the tasks run, and keeps the `PATH` that reaches them.

mod apt;
mod download;
pub mod pins;
mod search_path;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::process::Run;
use apt::AptPackage;
pub use apt::{CA_ROOTS, CONTROL_PLANE_PACKAGES, MAKE, NODE_PACKAGES};
use pins::PinnedTool;
use search_path::SearchPath;

pub struct Tools {
    cache: PathBuf,
    path: SearchPath,
}

impl Tools {
    pub fn new() -> Result<Self> {
        let cache = user_cache()?.join("stanchion");
        fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
        Ok(Self { cache, path: SearchPath::from_environment()? })
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.path.command(program)
    }

    pub fn find(&self, program: &str) -> Result<PathBuf> {
        self.path.find(program)
    }

    pub fn require_system(&self, packages: &[AptPackage]) -> Result<()> {
        apt::install_missing(&self.path, packages)
    }

    /// Unpacks an OCI registry into the cache. Installing its package would start it as a service.
    pub fn require_registry(&mut self) -> Result<()> {
        const NAME: &str = "docker-registry";
        if self.find(NAME).is_ok() {
            return Ok(());
        }
        self.add_cached(NAME, |tools, folder| {
            let scratch = tempfile::tempdir_in(&tools.cache)?;
            apt::unpack(&tools.path, NAME, scratch.path())?;
            Ok(fs::rename(scratch.path().join("usr/bin").join(NAME), folder.join(NAME))?)
        })
    }

    /// A machine that has conda may reach nothing else, so it gets conda-forge's etcd where that starts.
    pub fn require_etcd(&mut self) -> Result<()> {
        let takes_older = cfg!(target_arch = "x86_64")
            && self.find_conda().is_some()
            && self.check(&pins::ETCD).is_err();
        self.require(&[if takes_older { pins::ETCD_OF_CONDA } else { pins::ETCD }])
    }

    /// Puts each of `pins` on the path at exactly its version.
    pub fn require(&mut self, pins: &[PinnedTool]) -> Result<()> {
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

    fn check(&self, pin: &PinnedTool) -> Result<()> {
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
        self.path.prepend(folder)
    }

    fn install(&self, pin: &PinnedTool, folder: &Path) -> Result<()> {
        if let Some(conda) = self.find_conda() {
            match self.install_with_conda(&conda, pin, folder) {
                Ok(()) => return Ok(()),
                Err(error) => eprintln!("{error:#}\nTrying the makers' download instead."),
            }
        }
        self.require_system(&[apt::CURL, apt::CA_ROOTS])?;
        download::install(pin, folder)
    }

    fn find_conda(&self) -> Option<PathBuf> {
        ["micromamba", "mamba", "conda"].iter().find_map(|name| self.find(name).ok())
    }

    fn install_with_conda(&self, conda: &Path, pin: &PinnedTool, folder: &Path) -> Result<()> {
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

fn user_cache() -> Result<PathBuf> {
    if let Some(cache) = env::var_os("XDG_CACHE_HOME")
        && Path::new(&cache).is_absolute()
    {
        return Ok(cache.into());
    }
    Ok(env::home_dir().context("neither XDG_CACHE_HOME nor HOME is set")?.join(".cache"))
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
