//! The planner: what is declared, recorded and observed, and the time, give the next steps.
//!
//! It is pure. The operator calls the [`driver`] after every event, carries out the work that it
//! names, and hands the results back. Every choice is made here, and none by the executor.
//!
//! Start reading at `component`, which names the state that a component is in. `change` takes a
//! wish as far as a recorded hop, `hop` carries that out, and `upkeep` looks after the time between.
//! Nothing is deleted unless `deletion` says so.
//!
//! This API is internal to Stanchion and may change in any release.

mod change;
mod claims;
mod component;
mod deletion;
pub mod driver;
mod event;
mod follow;
mod graph;
mod health;
mod hop;
pub mod itself;
mod member;
mod observed;
mod outline;
mod rename;
mod resolved;
pub mod rewrite;
pub mod route;
mod scope;
pub mod simulate;
pub mod status;
mod step;
mod turn;
mod uninstall;
mod upkeep;
mod wave;
pub mod window;
mod world;

pub use event::{Event, EventReason};
use jiff::Timestamp;
pub use observed::{ObservedState, PreparationKey};
pub use resolved::{
    ClusterIdentity, DesiredState, ResolvedComponent, ResolvedInstallation, ResolvedReferences,
};
use stanchion_api::InstallationStatus;
pub use step::*;
pub use turn::ComponentReport;
use turn::Decision;
pub use world::{Freshness, InstallationKey, InstallationState, World};

use crate::{scope::Scope, turn::Turn};

/// What to do next for one Installation.
#[derive(Debug)]
struct Plan {
    key: InstallationKey,
    /// By component name.
    decisions: Vec<(String, Decision)>,
    status: Option<InstallationStatus>,
}

/// Plans the Installations of one namespace, but for those that are being read.
fn plan(world: &World, namespace: &str, now: Timestamp) -> Vec<Plan> {
    let mut scope = Scope::new(world, namespace);
    scope.first = itself::mover(&scope, now);
    let mut decisions: Vec<Decision> = Vec::with_capacity(scope.members.len());
    let mut families = Vec::new();
    for (key, subject) in world::in_namespace(world, namespace) {
        let Some(resolved) = &subject.resolved else { continue };
        let family = decisions.len()..decisions.len() + subject.components.len();
        if subject.freshness != Freshness::Current {
            decisions.resize_with(family.end, Decision::default);
            continue;
        }
        let outline = outline::plan(&scope, family.clone());
        for index in family.clone() {
            let me = &scope.members[index];
            let plan_hash = outline.as_ref().map(|outline| outline.hash.as_str());
            let mut turn = Turn {
                scope: &scope,
                index,
                me,
                seen: me.seen,
                plan_hash,
                earlier: &decisions,
                now,
                decision: Decision::default(),
            };
            let report = component::decide(&mut turn);
            let health = health::observe(&mut turn);
            decisions.push(Decision { report, health, ..turn.decision });
        }
        let status =
            status::of(&scope, family.clone(), &decisions, resolved.generation, outline, now);
        families.push((key, family, status));
    }
    claims::render_where_awaited(&scope, &mut decisions, now);
    let plans = families.into_iter().map(|(key, family, status)| {
        let named = |index: usize| {
            (scope.members[index].owner.component.clone(), std::mem::take(&mut decisions[index]))
        };
        Plan { key: key.clone(), decisions: family.map(named).collect(), status }
    });
    plans.collect()
}
