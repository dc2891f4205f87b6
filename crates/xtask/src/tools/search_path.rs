//! The `PATH` on which the tasks find and run programs.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

pub struct SearchPath(OsString);

impl SearchPath {
    pub fn from_environment() -> Result<Self> {
        let mut path = env::var_os("PATH").context("PATH is not set")?;
        path.push(":/usr/sbin:/sbin");
        Ok(Self(path))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", &self.0);
        command
    }

    pub fn find(&self, program: &str) -> Result<PathBuf> {
        env::split_paths(&self.0)
            .map(|folder| folder.join(program))
            .find(|candidate| candidate.is_file())
            .with_context(|| format!("{program} is not on PATH"))
    }

    pub fn prepend(&mut self, folder: PathBuf) -> Result<()> {
        self.0 = env::join_paths([folder].into_iter().chain(env::split_paths(&self.0)))?;
        Ok(())
    }
}
