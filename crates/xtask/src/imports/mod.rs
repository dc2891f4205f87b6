//! Fails if crates, or the modules of one crate, import each other in a circle.
//!
//! For each module, the graph of imports between its own file and its children must have no
//! circle. A child stands for its whole subtree. `mod` declarations, `pub use` re-exports and
//! `#[cfg(test)]` code are not imports, and an import through a re-export counts as one of the
//! module that defines the item.
//!
//! The check reads names, not types, so it misses a call to a method of a type that is never named.

mod graph;
mod modules;
mod packages;
mod parse;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use graph::{ImportCircle, ImportGraph};
use modules::{ModuleId, ModuleTree};

/// Checks the crates in `directories`, or else all those of the current directory's workspace.
pub fn run(directories: &[PathBuf]) -> Result<ExitCode> {
    let selection = packages::select(directories)?;
    let mut circles = packages::circles(&selection)?;
    for package in &selection.checked {
        for root in &package.roots {
            circles.extend(module_circles(root)?);
        }
    }
    let current = format!("{}/", std::env::current_dir()?.display());
    for circle in &circles {
        println!("{}", circle.to_string().replace(&format!("  {current}"), "  "));
    }
    if !circles.is_empty() {
        println!("Import circles: {}.", circles.len());
        return Ok(ExitCode::FAILURE);
    }
    println!("No import circles. Crates checked: {}.", selection.checked.len());
    Ok(ExitCode::SUCCESS)
}

/// The circles within the crate whose `lib.rs` or `main.rs` is `root`.
fn module_circles(root: &Path) -> Result<Vec<ImportCircle>> {
    let (tree, paths) = parse::read_crate(root)?;
    // An import belongs to the graph of the closest module that contains both of its ends.
    let mut graphs = BTreeMap::<ModuleId, ImportGraph>::new();
    for path in &paths {
        for target in tree.imported_by(path) {
            if target == path.module {
                continue;
            }
            let (parent, from, to) = split_at_common_ancestor(&tree, path.module, target);
            let file = tree.module(path.module).file.display();
            let place = format!("{file}:{}: {}", path.line, path.segments.join("::"));
            let name = |node| {
                let suffix = if node == parent { " (its own file)" } else { "" };
                format!("{}{suffix}", tree.module(node).path)
            };
            graphs.entry(parent).or_default().add(name(from), name(to), place);
        }
    }
    Ok(graphs.into_values().flat_map(ImportGraph::circles).collect())
}

/// The closest module that contains both `from` and `to`, and for each of the two the child of
/// that module which contains it. The common ancestor stands for itself.
fn split_at_common_ancestor(
    tree: &ModuleTree,
    from: ModuleId,
    to: ModuleId,
) -> (ModuleId, ModuleId, ModuleId) {
    let (from, to) = (tree.lineage(from), tree.lineage(to));
    let shared = from.iter().zip(&to).take_while(|(left, right)| left == right).count();
    let parent = from[shared - 1];
    let child = |lineage: &[ModuleId]| lineage.get(shared).copied().unwrap_or(parent);
    (parent, child(&from), child(&to))
}
