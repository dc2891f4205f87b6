//! The checkout, and building it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::tools::{self, Tools};

/// Cargo names the package at run time too, which stays right when a checkout is moved or copied.
pub fn root() -> PathBuf {
    let package = std::env::var_os("CARGO_MANIFEST_DIR");
    Path::new(&package.unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into())).join("../..")
}

pub fn cargo() -> OsString {
    std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into())
}

/// Removes what `cargo run` says about this package. Build scripts watch some of those variables,
/// so passing them on would rebuild dependencies at each switch between `cargo` and `cargo xtask`.
pub fn remove_package_variables(command: &mut Command) -> &mut Command {
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

/// Runs `cargo build` and returns the path of the program called `name`.
pub fn build(name: &str, arguments: &[&str]) -> Result<PathBuf> {
    build_artifacts(arguments)?
        .iter()
        .filter(|artifact| artifact["target"]["name"] == name)
        .filter(|artifact| artifact["profile"]["test"] == false)
        .find_map(|artifact| artifact["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no program called {name}"))
}

/// Runs `cargo build` and returns its JSON messages, which describe what it built.
///
/// Development builds pass `--workspace`: a narrower choice of packages would give the
/// dependencies other features, and so compile them once more.
pub fn build_artifacts(arguments: &[&str]) -> Result<Vec<Value>> {
    Tools::new()?.require_system(&[tools::MAKE])?;
    let output = remove_package_variables(&mut Command::new(cargo()))
        .args(["build", "--message-format=json-render-diagnostics"])
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo")?;
    ensure!(output.status.success(), "the build failed");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    Ok(messages.collect::<Result<_, _>>()?)
}

/// The operator, unoptimised.
pub fn build_operator() -> Result<PathBuf> {
    build("stanchion", &["--workspace", "--bin", "stanchion"])
}
