//! Finds the hops that take components from the versions that they run to the versions asked for.
//!
//! Every hop goes toward its component's target, and whether it is allowed depends only on the
//! current versions. So searching again from any point on a route cannot lead in a circle.
//!
//! | Module | Job |
//! |---|---|
//! | `versions` | The versions that one component may stop at, and the hops that its Bundle allows |
//! | `constraints` | The requirements between components |
//! | `feasibility` | What those rule out in any order of hops |
//! | `search` | An order for the hops of components that wait for each other |
//! | `refuse` | Which components to refuse, if not all can reach their targets |

mod constraints;
mod feasibility;
pub(crate) mod graph;
#[cfg(test)]
mod properties;
mod refuse;
mod request;
mod search;
#[cfg(test)]
mod tests;
mod versions;

use stanchion_model::Version;

use self::constraints::Constraints;
pub use self::request::{Route, RouteHop, RouteRequest};

/// The fewest hops that bring as many components as possible to their targets.
///
/// A requirement that is broken already may stay so on the way, but the components that it concerns
/// move only if it holds in the end. A refused component is left out of every `after`.
pub fn find(requests: &[RouteRequest], kubernetes: &Version) -> Route {
    let constraints = Constraints::new(requests, kubernetes);
    let mut route = Route::default();
    for group in constraints.independent_groups() {
        let part = refuse::route_with_fewest_refusals(&constraints, &group);
        route.hops.extend(part.hops);
        route.refusals.extend(part.refusals);
    }
    route
}
