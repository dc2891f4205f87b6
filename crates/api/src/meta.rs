//! The labels and annotations by which Stanchion knows its objects, and is told what to do.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use stanchion_model::Object;

/// Label: `true` on what Stanchion manages; `false` on what it made and then let go.
pub const MANAGED: &str = "stanchion.dev/managed";
/// Annotation: the [`Owner`].
pub const OWNER: &str = "stanchion.dev/owner";
/// Annotation on Jobs and hooks: the run that they belong to.
pub const RUN: &str = "stanchion.dev/run";
/// Annotation: with the value `keep`, only `Purge` deletes the object.
pub const KEEP: [&str; 2] = ["stanchion.dev/resource-policy", "helm.sh/resource-policy"];
/// Label on an Installation: the name of the InstallationSet that keeps it.
pub const SET: &str = "stanchion.dev/set";
/// The finalizer on Installations, and on the resources that make them.
pub const FINALIZER: &str = "stanchion.dev/uninstall";
/// The field manager of all that Stanchion applies.
pub const FIELD_MANAGER: &str = "stanchion";

/// A component, named in full.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Owner {
    pub namespace: String,
    pub installation: String,
    pub component: String,
}

impl Owner {
    pub fn new(namespace: &str, installation: &str, component: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            installation: installation.to_owned(),
            component: component.to_owned(),
        }
    }

    /// The component that a `dependsOn` entry of this one names.
    pub fn resolve(&self, reference: &str) -> Self {
        let (installation, name) =
            reference.split_once('/').unwrap_or((&self.installation, reference));
        Self::new(&self.namespace, installation, name)
    }

    /// How this component would name `other` in `dependsOn`.
    pub fn name_for(&self, other: &Self) -> String {
        if self.is_sibling_of(other) {
            other.component.clone()
        } else {
            format!("{}/{}", other.installation, other.component)
        }
    }

    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.namespace == other.namespace && self.installation == other.installation
    }

    /// Marks an object as managed by this component.
    pub fn stamp(&self, object: &mut Object) {
        object.set_label(MANAGED, "true");
        object.set_annotation(OWNER, &self.to_string());
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.namespace, self.installation, self.component)
    }
}

impl FromStr for Owner {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [namespace, installation, component] => {
                Ok(Self::new(namespace, installation, component))
            }
            _ => Err(()),
        }
    }
}

/// Whose a live object is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OwnerLabels {
    /// Stanchion's mark is not on it.
    None,
    Managed(Owner),
    /// That component let go of it without deleting it; its Installation may take it back.
    Released(Owner),
}

impl OwnerLabels {
    pub fn of(object: &Object) -> Self {
        match object.annotation(OWNER).and_then(|owner| owner.parse().ok()) {
            None => Self::None,
            Some(owner) if object.label(MANAGED) == Some("false") => Self::Released(owner),
            Some(owner) => Self::Managed(owner),
        }
    }

    pub fn owner(&self) -> Option<&Owner> {
        match self {
            Self::None => None,
            Self::Managed(owner) | Self::Released(owner) => Some(owner),
        }
    }
}

/// Whether the object's author or its user asked for it to outlive its component.
pub fn is_kept(object: &Object) -> bool {
    // `helm uninstall` takes any spelling.
    let mut policies = KEEP.iter().filter_map(|key| object.annotation(key));
    policies.any(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

/// The keys of an instruction such as `retry`: for the whole Installation, and for one component.
pub fn instruction_keys(instruction: &str, component: &str) -> [String; 2] {
    [format!("stanchion.dev/{instruction}"), format!("{instruction}.stanchion.dev/{component}")]
}
