//! Advice that names commands and flags, for the runtime's errors, which know neither.

use stanchion_runtime::{act, inspect};

/// An error with its causes, followed by what to type if that is known.
pub fn with_hint(error: &anyhow::Error) -> String {
    let read_error = match error.downcast_ref() {
        Some(act::Error::Read(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    format!("{error:#}{}", read_error.map(hint).unwrap_or_default())
}

fn hint(error: &inspect::Error) -> String {
    match error {
        inspect::Error::NotInstalled => "; `install` does that".into(),
        inspect::Error::NoInstallation { .. } => "; `status -A` lists all".into(),
        inspect::Error::NoRecord { .. } => {
            ": nothing is installed yet, or --operator-namespace is wrong".into()
        }
        inspect::Error::NoBackup { .. } => "; `history` lists those that it has".into(),
        inspect::Error::NoKubeconfig { name } => format!("; `status {name}` says why"),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_and_an_action_get_the_same_hint() {
        let missing = || inspect::Error::NoInstallation { namespace: "a".into(), name: "b".into() };
        let expected = "there is no Installation b in the namespace a; `status -A` lists all";
        assert_eq!(with_hint(&missing().into()), expected);
        assert_eq!(with_hint(&act::Error::from(missing()).into()), expected);
    }
}
