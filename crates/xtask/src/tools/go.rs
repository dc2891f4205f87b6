//! Builds a program from its makers' Go module, which Go checks against its checksum database.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::pins::PinnedTool;
use crate::process::Run;

/// `go install` refuses a module that replaces its siblings, as etcd's does. So the module is built
/// as the dependency of an empty one.
pub fn build(go: &Path, module: &str, pin: &PinnedTool, folder: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let command = || {
        let mut command = Command::new(go);
        // Static, since tests also run the program in a pod that has no C library.
        command.current_dir(&scratch).env("CGO_ENABLED", "0");
        command
    };
    command().args(["mod", "init", "lab"]).read()?;
    command().arg("get").arg(format!("{module}@v{}", pin.version)).read()?;
    command().args(["build", "-o"]).arg(folder.join(pin.programs[0])).arg(module).read()?;
    Ok(())
}
