//! Refuses a `helm` of another major version. Helm 3 takes the same flags, but in a server-side dry
//! run it gives templates its built-in `.Capabilities` in place of the cluster's.

use std::sync::atomic::{AtomicBool, Ordering};

use stanchion_api::{Fault, Reason};
use stanchion_model::abridge;

use crate::sandbox::{Invocation, ProcessError, RenderSandbox, ScratchDir};

const SUPPORTED_MAJOR: u64 = 4;

/// A refusal is not remembered, so that replacing the program needs no restart.
static IS_SUPPORTED: AtomicBool = AtomicBool::new(false);

/// Runs `helm version`, unless that has passed before in this process.
pub fn check(sandbox: &RenderSandbox) -> Result<(), Fault> {
    if IS_SUPPORTED.load(Ordering::Relaxed) {
        return Ok(());
    }
    let arguments = ["version", "--short"].map(String::from).into();
    let helm = Invocation { program: "helm", arguments, ..Invocation::default() };
    match sandbox.run(&ScratchDir::new()?, &helm) {
        Ok(output) => judge(&String::from_utf8_lossy(&output.stdout))?,
        Err(ProcessError::Exited(stderr)) => return Err(no_version(&stderr)),
        Err(ProcessError::Idle(fault) | ProcessError::Stopped(fault)) => return Err(fault),
    }
    IS_SUPPORTED.store(true, Ordering::Relaxed);
    Ok(())
}

/// Helm prints `v4.2.0+g3e5ed4b`. Built without its release flags, it prints `v4.2`.
fn judge(report: &str) -> Result<(), Fault> {
    let found = report.split_whitespace().find_map(|word| {
        let version = word.trim_start_matches('v').split('+').next()?;
        let major: u64 = version.split_once('.')?.0.parse().ok()?;
        Some((major, version))
    });
    match found {
        Some((SUPPORTED_MAJOR, _)) => Ok(()),
        Some((major, version)) => Err(unsupported(&format!("is Helm {major} (v{version})"))),
        None => Err(no_version(report)),
    }
}

fn no_version(output: &str) -> Fault {
    let output = abridge(output.trim(), 200);
    unsupported(&format!("answers `helm version` with \"{output}\""))
}

fn unsupported(finding: &str) -> Fault {
    Reason::RenderFailed.persistent(format!(
        "the helm on PATH {finding}, but charts are rendered with Helm {SUPPORTED_MAJOR} only; \
         put that first on PATH"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_helm_4_passes_and_a_refusal_names_what_was_found() {
        for report in ["v4.2.0+g3e5ed4b\n", "v4.0", "v4.3.0-rc.1", "4.1.0"] {
            assert_eq!(judge(report), Ok(()), "{report}");
        }
        for (report, finding) in [
            ("v3.19.0+g3d8990f\n", "is Helm 3 (v3.19.0),"),
            ("Client: v2.17.0+ga690bad\nServer: v2.17.0+ga690bad", "is Helm 2 (v2.17.0),"),
            ("v40.0.0", "is Helm 40 (v40.0.0),"),
            ("a synthesizer\n", "with \"a synthesizer\","),
            ("", "with \"\","),
        ] {
            let message = judge(report).unwrap_err().message;
            assert!(message.contains(finding), "{message}");
        }
    }
}
