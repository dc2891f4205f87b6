//! The packages of a workspace, as `cargo metadata` lists them, and the circles between them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::graph::{ImportCircle, ImportGraph};
use crate::process::Run;
use crate::workspace;

#[derive(Clone)]
pub struct CargoPackage {
    name: String,
    manifest: PathBuf,
    /// The root files of the library and the binaries.
    pub roots: Vec<PathBuf>,
    /// Dependencies of every kind: the package's name, and its key in the manifest.
    dependencies: Vec<(String, String)>,
}

pub struct PackageSelection {
    workspace: Vec<CargoPackage>,
    pub checked: Vec<CargoPackage>,
}

/// The packages in `directories`, which must share a workspace. With none, the whole workspace
/// of the current directory.
pub fn select(directories: &[PathBuf]) -> Result<PackageSelection> {
    let mut manifests = Vec::new();
    for directory in directories {
        let manifest = directory.join("Cargo.toml").canonicalize();
        manifests.push(manifest.with_context(|| format!("no crate in {}", directory.display()))?);
    }
    let workspace = read_workspace(manifests.first().map(PathBuf::as_path))?;
    if manifests.is_empty() {
        return Ok(PackageSelection { checked: workspace.clone(), workspace });
    }
    let mut checked = Vec::new();
    for manifest in &manifests {
        let package = workspace.iter().find(|package| package.manifest == *manifest);
        let missing = || format!("{} is not a crate of the workspace", manifest.display());
        checked.push(package.with_context(missing)?.clone());
    }
    Ok(PackageSelection { workspace, checked })
}

/// The circles of dependencies that pass through a checked package. Cargo itself allows a circle
/// that a dev-dependency closes.
pub fn circles(selection: &PackageSelection) -> Result<Vec<ImportCircle>> {
    let mut graph = ImportGraph::default();
    for package in &selection.workspace {
        let manifest = fs::read_to_string(&package.manifest)?;
        for (name, key) in &package.dependencies {
            if *name != package.name {
                let line = line_of_dependency(&manifest, key);
                let place = format!("{}:{line}: {name}", package.manifest.display());
                graph.add(package.name.clone(), name.clone(), place);
            }
        }
    }
    let mut circles = graph.circles();
    circles.retain(|circle| selection.checked.iter().any(|one| circle.nodes.contains(&one.name)));
    Ok(circles)
}

fn line_of_dependency(manifest: &str, key: &str) -> usize {
    let table = format!("dependencies.{key}]");
    let declares = |line: &str| line.split([' ', '.', '=']).next() == Some(key);
    manifest.lines().position(|line| declares(line) || line.ends_with(&table)).unwrap_or(0) + 1
}

fn read_workspace(manifest: Option<&Path>) -> Result<Vec<CargoPackage>> {
    let mut cargo = Command::new(workspace::cargo());
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline"]);
    if let Some(manifest) = manifest {
        cargo.arg("--manifest-path").arg(manifest);
    }
    let metadata: Value = serde_json::from_str(&cargo.read()?)?;
    list(&metadata["packages"]).iter().map(read_package).collect()
}

fn read_package(package: &Value) -> Result<CargoPackage> {
    let mut roots = Vec::new();
    for target in list(&package["targets"]) {
        if !matches!(text(&target["kind"][0])?, "test" | "bench" | "example" | "custom-build") {
            roots.push(text(&target["src_path"])?.into());
        }
    }
    let mut dependencies = Vec::new();
    for dependency in list(&package["dependencies"]) {
        if dependency["path"].is_string() {
            let name = text(&dependency["name"])?;
            let key = dependency["rename"].as_str().unwrap_or(name);
            dependencies.push((name.to_owned(), key.to_owned()));
        }
    }
    let manifest = Path::new(text(&package["manifest_path"])?).canonicalize()?;
    Ok(CargoPackage { name: text(&package["name"])?.to_owned(), manifest, roots, dependencies })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().context("`cargo metadata` printed an unknown format")
}
