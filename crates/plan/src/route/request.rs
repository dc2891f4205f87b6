//! The input and the result of the route search. A component is known by the index of its request.

use std::collections::BTreeMap;

use stanchion_api::BundleSpec;
use stanchion_model::Version;

/// One component: the version that it runs, and the version that is asked for.
#[derive(Clone, Debug)]
pub struct RouteRequest<'a> {
    /// The component's name, for messages.
    pub name: String,
    /// The name by which `requires` refers to the component. A requirement applies to every
    /// component with that Bundle.
    pub bundle: Option<&'a str>,
    /// `None` for an inline source, which may make any hop.
    pub bundle_spec: Option<&'a BundleSpec>,
    /// The current version. `None` if the component is not installed.
    pub current: Option<Version>,
    /// The target version.
    pub to: Version,
    /// The components that must be at their targets before this one's install or last hop.
    pub depends_on: Vec<usize>,
}

/// One change of one component's version.
#[derive(Clone, Debug, PartialEq)]
pub struct RouteHop {
    /// The index of the component's request.
    pub component: usize,
    pub to: Version,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    /// The hops, in an order that keeps every rule.
    pub hops: Vec<RouteHop>,
    /// The components that cannot reach their targets and so make no hop. Each has a message with
    /// the rule that prevents it, and what to do.
    pub refusals: BTreeMap<usize, String>,
}

/// Components that cannot all reach their targets.
pub(super) struct RouteConflict {
    /// At least one of these must be refused. Dependents come first.
    pub candidates: Vec<usize>,
    pub why: String,
}
