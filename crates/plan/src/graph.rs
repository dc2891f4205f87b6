//! Who depends on whom.

use std::collections::{BTreeMap, VecDeque};

use stanchion_api::{ProviderType, Reason, meta::Owner};

use crate::{Freshness, InstallationKey, World, member::Member};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Need {
    pub on: usize,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    DependsOn,
    /// A Bundle's `requires`, which binds the versions of both.
    Requires,
    ProviderOrder,
}

/// The needs of each member, by index.
pub(crate) struct Graph {
    pub needs: Vec<Vec<Need>>,
    pub warnings: Vec<Vec<String>>,
    /// For each member, an Installation that it depends on and that cannot be read yet.
    pub unread: Vec<Option<String>>,
}

impl Graph {
    /// Also gives a fault to each member whose dependencies can never be met.
    pub fn build(world: &World, members: &mut [Member]) -> Self {
        let index: BTreeMap<Owner, usize> =
            members.iter().enumerate().map(|(i, each)| (each.owner.clone(), i)).collect();
        let mut by_bundle: BTreeMap<(&str, &str), Vec<usize>> = BTreeMap::new();
        for (i, member) in members.iter().enumerate().filter(|(_, member)| !member.is_leaving()) {
            if let Some(bundle) = member.bundle_name() {
                by_bundle.entry((&member.resolved.target.uid, bundle)).or_default().push(i);
            }
        }

        let mut graph = Self { needs: Vec::new(), warnings: Vec::new(), unread: Vec::new() };
        for me in 0..members.len() {
            let member = &members[me];
            let (mut needs, mut warnings, mut unread, mut missing) =
                (Vec::new(), Vec::new(), None, None);
            for reference in member.listed.iter().flat_map(|listed| &listed.spec.depends_on) {
                let owner = member.owner.resolve(reference);
                let found = index.get(&owner).copied();
                needs.extend(found.map(|on| Need { on, cause: Cause::DependsOn }));
                if world
                    .get(&InstallationKey::from(&owner))
                    .is_some_and(|subject| subject.freshness != Freshness::Current)
                {
                    unread = Some(reference.clone());
                } else if found.is_none_or(|on| members[on].is_leaving()) {
                    missing = Some(reference);
                }
            }
            if member.is_leaving() {
                let recorded = member.record().into_iter().flat_map(|record| &record.needs);
                needs.extend(recorded.filter_map(|owner| {
                    Some(Need { on: *index.get(owner)?, cause: Cause::DependsOn })
                }));
            }
            for bundle in required(member) {
                let found = by_bundle.get(&(member.resolved.target.uid.as_str(), bundle));
                if found.is_none() {
                    warnings.push(format!(
                        "it requires {bundle}, which no Installation of this namespace lists"
                    ));
                }
                needs.extend(
                    found.into_iter().flatten().map(|&on| Need { on, cause: Cause::Requires }),
                );
            }
            needs.extend(
                earlier_providers(member, members)
                    .map(|on| Need { on, cause: Cause::ProviderOrder }),
            );

            if let Some(reference) = missing {
                members[me].fault.get_or_insert_with(|| {
                    Reason::DependencyNotFound.terminal(format!(
                        "dependsOn names {reference}, which no Installation of this namespace lists; add it, or remove the dependency"
                    ))
                });
            }
            graph.needs.push(needs);
            graph.warnings.push(warnings);
            graph.unread.push(unread);
        }
        graph.refuse_cycles(members);
        graph
    }

    fn refuse_cycles(&self, members: &mut [Member]) {
        for me in self.suspects() {
            let Some(cycle) = self.path(me, me).filter(|_| !members[me].is_leaving()) else {
                continue;
            };
            let names: Vec<_> = cycle
                .iter()
                .map(|&each| members[me].owner.name_for(&members[each].owner))
                .collect();
            members[me].fault = Some(Reason::DependencyCycle.terminal(format!(
                "{} depend on each other; remove one of these dependencies",
                names.join(" -> ")
            )));
        }
    }

    /// The members that are in a cycle or depended on by one: all that a topological sort leaves.
    fn suspects(&self) -> Vec<usize> {
        let mut dependents = vec![0_usize; self.needs.len()];
        self.needs.iter().flatten().for_each(|need| dependents[need.on] += 1);
        let mut free: Vec<usize> = (0..dependents.len()).filter(|&i| dependents[i] == 0).collect();
        while let Some(member) = free.pop() {
            for need in &self.needs[member] {
                dependents[need.on] -= 1;
                if dependents[need.on] == 0 {
                    free.push(need.on);
                }
            }
        }
        (0..dependents.len()).filter(|&i| dependents[i] > 0).collect()
    }

    /// The shortest chain of one or more needs from one member to another, both included.
    pub fn path(&self, from: usize, to: usize) -> Option<Vec<usize>> {
        let mut reached_from = BTreeMap::new();
        let mut queue = VecDeque::from([from]);
        while let Some(here) = queue.pop_front() {
            for need in &self.needs[here] {
                if need.on == to {
                    let back =
                        std::iter::successors(Some(here), |step| reached_from.get(step).copied());
                    let mut path: Vec<usize> = std::iter::once(to).chain(back).collect();
                    path.reverse();
                    return Some(path);
                }
                if need.on != from && !reached_from.contains_key(&need.on) {
                    reached_from.insert(need.on, here);
                    queue.push_back(need.on);
                }
            }
        }
        None
    }

    pub fn dependents(&self, of: usize) -> impl Iterator<Item = (usize, Need)> {
        let all = self
            .needs
            .iter()
            .enumerate()
            .flat_map(|(member, needs)| needs.iter().map(move |need| (member, *need)));
        all.filter(move |(_, need)| need.on == of)
    }
}

/// The other bundles that a member requires where it is or where it is going.
fn required<'a>(member: &Member<'a>) -> Vec<&'a str> {
    let Some(asked) = member.asked() else { return Vec::new() };
    let mut bundles = asked.bundle.requires_at(&asked.version);
    bundles.extend(
        member.installed().into_iter().flat_map(|version| asked.bundle.requires_at(version)),
    );
    bundles.into_keys().filter(|bundle| Some(*bundle) != member.bundle_name()).collect()
}

/// Cluster API's order: core, bootstrap, control plane, infrastructure, the rest.
fn earlier_providers(member: &Member, members: &[Member]) -> impl Iterator<Item = usize> {
    let rank =
        |member: &Member| member.provider().map(|provider| provider.role.min(ProviderType::Ipam));
    rank(member).into_iter().flat_map(move |own| {
        (0..members.len()).filter(move |&other| {
            member.shares_cluster_with(&members[other])
                && rank(&members[other]).is_some_and(|rank| rank < own)
        })
    })
}
