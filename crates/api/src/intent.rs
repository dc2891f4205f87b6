//! How the planner tells the cluster crate to treat one object.

use stanchion_model::{GroupKind, Manifest, Object, Selector};

use crate::Ignore;

/// One object to apply.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub manifest: Manifest,
    /// The object in the render that a hop replaces. A field that a controller has taken over is
    /// written only if it differs from there.
    pub previous: Option<Manifest>,
    pub overwrite: Overwrite,
    /// Replace it if an immutable field changes.
    pub recreate: bool,
    /// For a Job or a hook, the run that it belongs to. One of another run is replaced.
    pub run: Option<String>,
}

/// Which existing objects a write may go over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overwrite {
    /// None: one that exists is used as it is.
    None,
    /// Only the component's own.
    Own,
    /// Also one that has lost its owner labels.
    Unmarked,
    /// Anyone's: it is adopted or handed over, and its installer's field manager is retired.
    Any,
}

/// What to do with an object that a component no longer has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemovalAction {
    /// Delete it, unless it is marked to keep.
    Delete,
    Purge,
    /// Leave it, for its Installation to take back.
    Release,
    /// Leave it, with no owner labels.
    Orphan,
}

/// Refuses the rules that the CRDs' schemas cannot.
pub fn check_ignore_rules(rules: &[Ignore]) -> Result<(), String> {
    for selector in rules.iter().filter_map(|rule| rule.target.label_selector.as_ref()) {
        selector.parse::<Selector>().map_err(|error| format!("drift.ignore: {error}"))?;
    }
    Ok(())
}

/// The JSON pointers that `rules` exempt from drift in a rendered object.
pub fn ignored_paths(rules: &[Ignore], object: &Object) -> Vec<String> {
    let id = object.id();
    let applies = |rule: &&Ignore| {
        let target = &rule.target;
        let group = |version: &String| GroupKind::new(version, "").group;
        target.api_version.as_ref().is_none_or(|version| group(version) == id.kind.group)
            && target.kind.as_ref().is_none_or(|kind| *kind == id.kind.kind)
            && target.name.as_ref().is_none_or(|name| *name == id.name)
            && (target.namespace.is_none() || target.namespace == id.namespace)
            && target.label_selector.as_ref().is_none_or(|selector| {
                selector.parse::<Selector>().is_ok_and(|selector| selector.matches(object))
            })
    };
    rules.iter().filter(applies).flat_map(|rule| &rule.paths).map(ToString::to_string).collect()
}
