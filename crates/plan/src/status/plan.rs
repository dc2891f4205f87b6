//! `status.plan`: the hops and uninstalls to come, and the hash that approves them.

use std::cmp::Ordering;

use stanchion_api::{
    OPERATOR_NAME, PlanAction, PlanStatus, PlanStep,
    observation::FindingKind,
    state::{Purpose, Task},
};
use stanchion_model::{Digest, Version};

use crate::{
    rules::{migrations, preflight, sources},
    view::{ComponentView, NamespaceView, NextHop},
};

/// How many entries a step's `unchecked` lists.
const UNCHECKED_ITEMS: usize = 10;

/// The plan of one Installation's `components`. `None` with no steps, and while the hash is not known.
pub(crate) fn plan_status(
    namespace: &NamespaceView,
    components: &[ComponentView],
) -> Option<PlanStatus> {
    let first = components.first()?.index;
    let mut steps = Vec::from_iter(components.iter().filter_map(step_in_progress));

    let mut at = Vec::from_iter(components.iter().map(|component| component.versions.route_start));
    for (index, to) in &namespace.route {
        if (first..first + components.len()).contains(index) {
            let from = at[index - first].replace(to);
            steps.extend(hop_step(&namespace.components[*index], from, to));
        }
    }
    let mut removed = Vec::new();
    // The route has neither the changes that keep a version nor the uninstalls.
    for component in components.iter().filter(|it| namespace.route_position(it).is_none()) {
        if let Some(to) = namespace.next_version(component) {
            steps.extend(hop_step(component, component.versions.route_start, to));
        }
        if component.is_removed() && component.record().is_some() {
            removed.push(component);
        }
    }
    // Dependents go first. A component has more of them, direct or not, than any of them has.
    let dependents = |of: &ComponentView| {
        removed.iter().filter(|it| it.index != of.index && namespace.depends_on(it, of)).count()
    };
    let mut uninstalls = removed.clone();
    uninstalls.sort_by_cached_key(|component| dependents(component));
    for component in uninstalls {
        steps.push(plan_step(&component.owner.component, component.versions.installed, None));
    }
    if steps.is_empty() {
        return None;
    }

    let goes_first =
        |it: &ComponentView| it.policy.is_operator && namespace.dependencies(it).next().is_none();
    if components.iter().any(goes_first) {
        steps.sort_by_key(|step| step.component != OPERATOR_NAME);
    }
    Some(PlanStatus { hash: hash(namespace, components)?, steps })
}

/// A removed component's revision is left out: its record goes while the plan is carried out.
fn hash(namespace: &NamespaceView, components: &[ComponentView]) -> Option<String> {
    let spec = components.first().map(|component| component.installation.approval_digest);
    let (mut starts, mut unpinned) = (Vec::new(), Vec::new());
    for component in components.iter().filter(|component| !component.is_removed()) {
        let revision = match component.plan_start() {
            Some(start) => start.revision,
            None => component.healthy_revision().map_or(0, |healthy| healthy.number),
        };
        starts.push((spec, revision));
        unpinned.extend(sources::digests_to_approve(namespace, component)?);
    }
    // With every source pinned, this is the hash of format 1.
    let pinned = Digest::of_json(&(spec, starts));
    let hash = if unpinned.is_empty() { pinned } else { Digest::of_json(&(pinned, unpinned)) };
    Some(hash.short(20))
}

pub(crate) fn plan_step(component: &str, from: Option<&Version>, to: Option<&Version>) -> PlanStep {
    let action = match (from, to) {
        (_, None) => PlanAction::Uninstall,
        (None, _) => PlanAction::Install,
        (Some(from), Some(to)) => match to.cmp(from) {
            Ordering::Greater => PlanAction::Upgrade,
            Ordering::Equal => PlanAction::Update,
            Ordering::Less => PlanAction::Downgrade,
        },
    };
    PlanStep {
        component: component.to_owned(),
        action,
        from: from.cloned(),
        to: to.cloned(),
        migrations: Vec::new(),
        unchecked: Vec::new(),
    }
}

fn step_in_progress(component: &ComponentView) -> Option<PlanStep> {
    let hop = component.active_hop().filter(|hop| hop.purpose == Purpose::Advance)?;
    let mut step = plan_step(&component.owner.component, hop.from.as_ref(), Some(&hop.to.version));
    for task in &hop.tasks {
        if let Task::Migrate { key, .. } = task {
            step.migrations.push(key.migration.clone());
        }
    }
    step.migrations.dedup();
    Some(step)
}

fn hop_step(component: &ComponentView, from: Option<&Version>, to: &Version) -> Option<PlanStep> {
    let desired = component.desired()?;
    let next = NextHop { desired, version: to, baseline: None, healthy: None, previous: None };
    // A later hop runs only the migrations that the hops before it have not passed.
    let is_next = from == component.versions.route_start && component.active_hop().is_none();
    let mut due = migrations::due(component, &next);
    due.retain(|migration| is_next || Some(&migration.version) > from);
    Some(PlanStep {
        migrations: due.iter().map(|migration| migration.name.to_string()).collect(),
        unchecked: unchecked(component, &next).unwrap_or_default(),
        ..plan_step(&component.owner.component, from, Some(to))
    })
}

/// What preflight could not check for a hop; `None` if it has not run.
fn unchecked(component: &ComponentView, next: &NextHop) -> Option<Vec<String>> {
    let mut preparations = component.observed.preparations.iter();
    let prepared =
        preparations.find(|it| it.key.version == *next.version && it.findings.is_some())?;
    let snapshot = &prepared.rendered.as_ref()?.snapshot.content;
    let deferral = preflight::Deferral::of(component, next, snapshot);

    let mut unchecked = Vec::new();
    for finding in prepared.findings.as_ref()? {
        if let FindingKind::Unchecked(why) = &finding.kind {
            unchecked.push(format!("{}: {why}", finding.id));
        } else if preflight::refusal(component, finding).is_some() && deferral.covers(finding) {
            unchecked
                .push(format!("{}: checked once the migrations and hooks have run", finding.id));
        }
    }
    if unchecked.len() > UNCHECKED_ITEMS {
        let rest = unchecked.split_off(UNCHECKED_ITEMS).len();
        unchecked.push(format!("and {rest} more"));
    }
    Some(unchecked)
}
