//! What is done to a chart on both sides, and what came of it.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

/// Live objects, by `RESOURCE.GROUP NAMESPACE/NAME`.
pub(super) type Objects = BTreeMap<String, Value>;

/// A stage that takes the next version takes the last one again if there is no later one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Installs the first version.
    Install,
    /// Installs the first version with Helm on both sides.
    InstallWithHelm,
    /// Upgrades to the next version.
    Upgrade,
    /// Upgrades to the next version with a `post-upgrade` Job added that fails, and rolls back.
    FailedUpgrade,
    /// Stanchion takes over from Helm. On its own side, Helm upgrades to the same version.
    Adopt,
    /// Stanchion leaves as `docs/adoption.md` says, and Helm upgrades to the next version.
    HandBack,
    /// Restarts the operator. Each write, render and download is a difference.
    Rest,
    /// Uninstalls with the tool that has the release.
    Uninstall,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Install => "install",
            Self::InstallWithHelm => "install with Helm",
            Self::Upgrade => "upgrade",
            Self::FailedUpgrade => "failed upgrade",
            Self::Adopt => "adoption",
            Self::HandBack => "handing back",
            Self::Rest => "rest",
            Self::Uninstall => "uninstall",
        })
    }
}

#[derive(Debug)]
pub struct StageReport {
    pub stage: Stage,
    /// Why the stage failed on Helm's side. That is no difference, and nothing is compared.
    pub helm_error: Option<String>,
    /// Why it failed on Stanchion's side.
    pub stanchion_error: Option<String>,
    /// One line for each difference that `docs/helm.md` does not list.
    pub differences: Vec<String>,
    /// The live objects on Stanchion's side, by `RESOURCE.GROUP NAMESPACE/NAME`.
    pub objects: BTreeMap<String, Value>,
    /// What happened to hooks on Stanchion's side, in order.
    pub hooks: Vec<String>,
}
