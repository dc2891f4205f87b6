//! The components of one namespace, which may depend on each other and so are planned together.

use std::collections::{BTreeMap, BTreeSet};

use stanchion_api::{ClusterTarget, Fault, Reason, Risk, meta::Owner, state::Record};
use stanchion_model::Version;

use crate::{
    Freshness, InstallationKey, InstallationState, World,
    graph::{Cause, Graph},
    member::Member,
    rename::{self, Rename},
    route::{self, Traveller},
    world::in_namespace,
};

pub(crate) struct Scope<'a> {
    pub world: &'a World,
    /// Sorted by owner.
    pub members: Vec<Member<'a>>,
    pub graph: Graph,
    /// The hops to come, as member and version, in an order that keeps every requirement.
    pub moves: Vec<(usize, Version)>,
    /// The member that the others wait for: the operator's own, while it moves.
    pub first: Option<usize>,
    pub renames: Vec<Rename>,
    /// The components whose record is being copied, or has been, each with the member that has the copy.
    pub heirs: Vec<(&'a Owner, usize)>,
    /// The Installations of the namespace whose current spec has not been read.
    pub unread: Vec<(&'a InstallationKey, &'a InstallationState)>,
    /// The targets on which some component is yet to be read.
    unknown: BTreeSet<&'a Option<ClusterTarget>>,
}

impl<'a> Scope<'a> {
    pub fn new(world: &'a World, namespace: &str) -> Self {
        let mut members = Vec::new();
        let (mut unknown, mut unread) = (BTreeSet::new(), Vec::new());
        for (key, subject) in in_namespace(world, namespace) {
            if subject.freshness != Freshness::Current {
                unread.push((key, subject));
            }
            let Some(resolved) = &subject.resolved else {
                unknown
                    .extend((subject.freshness == Freshness::Reading).then_some(&subject.target));
                continue;
            };
            let components = subject.components.iter();
            members.extend(components.map(|(name, seen)| {
                Member::new(key.owner(name), resolved, subject.freshness, seen)
            }));
        }
        unknown.extend(
            members
                .iter()
                .filter(|member| !member.is_read())
                .map(|member| &member.resolved.spec.target),
        );

        let graph = Graph::build(world, &mut members);
        for member in members.iter_mut().filter(|member| member.fault.is_none()) {
            member.fault = barred_descent(member);
        }
        let (renames, moves) = (rename::find(&members), Vec::new());
        let heirs = members.iter().enumerate().filter_map(|(index, member)| {
            let records = member.seen.next_record().into_iter().chain(member.record());
            Some((records.filter_map(|record| record.predecessor.as_ref()).next()?, index))
        });
        let heirs = heirs.collect();
        let mut scope =
            Self { world, members, graph, moves, first: None, renames, heirs, unread, unknown };
        let mut clusters: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, member) in scope.members.iter().enumerate() {
            clusters.entry(&member.resolved.target.uid).or_default().push(index);
        }
        clusters.values().for_each(|group| scope.find_route(group));
        scope
    }

    /// Routes the members of one cluster. Those that cannot move stay where they are.
    fn find_route(&mut self, group: &[usize]) {
        let destination = |member: &Member<'a>| {
            let moving = member.desired().filter(|_| !member.is_suspended());
            moving
                .map(|desired| &desired.version)
                .or(member.position())
                .filter(|_| !member.is_leaving())
        };
        let on_board: Vec<(usize, &Version)> =
            group.iter().filter_map(|&i| Some((i, destination(&self.members[i])?))).collect();
        if on_board.iter().all(|(i, to)| self.members[*i].position() == Some(to)) {
            return;
        }
        let seat = |index: usize| on_board.binary_search_by_key(&index, |(i, _)| *i).ok();
        let travellers: Vec<_> = on_board
            .iter()
            .map(|&(index, to)| {
                let member = &self.members[index];
                let named = self.graph.needs[index]
                    .iter()
                    .filter(|need| need.cause != Cause::Requires && member.fault.is_none());
                let in_cycle = member
                    .fault
                    .as_ref()
                    .is_some_and(|fault| fault.reason == Reason::DependencyCycle);
                Traveller {
                    name: member.owner.component.clone(),
                    bundle: member.bundle_name(),
                    rules: member.asked().filter(|_| !in_cycle).map(|asked| &*asked.bundle),
                    at: member.position().cloned(),
                    to: to.clone(),
                    after: named.filter_map(|need| seat(need.on)).collect(),
                }
            })
            .collect();
        let route = route::find(&travellers, &self.members[group[0]].resolved.target.version);
        self.moves.extend(route.moves.into_iter().map(|hop| (on_board[hop.traveller].0, hop.to)));
        for (traveller, why) in route.refusals {
            self.members[on_board[traveller].0].fault = Some(Reason::NoUpgradeRoute.terminal(why));
        }
    }

    /// Whether enough is known of the components on a member's cluster for a route to be trusted.
    pub fn is_known(&self, member: &Member) -> bool {
        !self.unknown.contains(&member.resolved.spec.target)
    }

    /// Where a member's next move stands in the route.
    pub fn turn_of(&self, member: usize) -> Option<usize> {
        self.moves.iter().position(|(mover, _)| *mover == member)
    }

    /// The version of a member's next hop, if it has one to start.
    pub fn next_stop(&self, index: usize) -> Option<&Version> {
        let member = &self.members[index];
        let desired = member.desired()?;
        if member.is_current()
            || member.is_suspended()
            || member.active_hop().is_some()
            || member.standing_failure().is_some()
        {
            return None;
        }
        Some(self.turn_of(index).map_or(&desired.version, |turn| &self.moves[turn].1))
    }

    /// The versions of all the hops that a member has yet to start.
    pub fn stops(&self, index: usize) -> Vec<&Version> {
        let own = self.moves.iter().filter(|(mover, _)| *mover == index);
        let stops = Vec::from_iter(own.map(|(_, version)| version));
        if stops.is_empty() { Vec::from_iter(self.next_stop(index)) } else { stops }
    }

    pub fn find(&self, owner: &Owner) -> Option<usize> {
        self.members.binary_search_by(|member| member.owner.cmp(owner)).ok()
    }

    /// The components of the same Installation, this one included.
    pub fn family(&self, of: usize) -> std::ops::Range<usize> {
        let installation = &self.members[of].owner.installation;
        self.members.partition_point(|member| member.owner.installation < *installation)
            ..self.members.partition_point(|member| member.owner.installation <= *installation)
    }

    /// Those of [`Self::unread`] that may share a member's cluster.
    pub fn unread_beside(
        &self,
        of: &Member,
    ) -> impl Iterator<Item = (&'a InstallationKey, &'a InstallationState)> {
        self.unread.iter().copied().filter(|(_, subject)| {
            let resolved = subject.resolved.as_ref();
            subject.target == of.resolved.spec.target
                || resolved.is_some_and(|it| it.target.uid == of.resolved.target.uid)
        })
    }

    /// An Installation, of any namespace, that may share a member's cluster and whose records are not known.
    pub fn unread_neighbour(
        &self,
        of: &Member,
    ) -> Option<(&'a InstallationKey, &'a InstallationState)> {
        let target = &of.resolved.spec.target;
        let mut sharing = self.world.iter().filter(|(key, subject)| {
            subject.target == *target && (target.is_none() || key.namespace == of.owner.namespace)
        });
        sharing.find(|(_, subject)| !subject.is_recalled())
    }

    /// The records of all other components on a member's cluster, in any namespace.
    pub fn neighbours(&self, of: &Member<'a>) -> impl Iterator<Item = &'a Record> {
        let all = self.world.values().flat_map(|subject| subject.components.values());
        let others =
            all.filter(|seen| !std::ptr::eq(*seen, of.seen)).filter_map(|seen| seen.record());
        others.filter(|record| record.cluster == of.resolved.target.uid)
    }
}

/// Why a member may not go back to the version asked for.
fn barred_descent(member: &Member) -> Option<Fault> {
    let (desired, installed) = (member.desired()?, member.installed()?);
    let (bundle, to) = (&desired.bundle, &desired.version);
    let resolved = bundle.migrations_between(Some(to), installed).into_iter();
    let resolved =
        resolved.filter(|each| !each.reversible).map(|each| (&*each.name, &each.version));
    let ran =
        member.record().into_iter().flat_map(|record| record.ledger.effects_above(to)).filter(
            |entry| {
                let listed = bundle.migrations.iter().find(|each| {
                    *each.name == entry.key.migration && each.version == entry.key.version
                });
                !listed.map_or(entry.reversible, |migration| migration.reversible)
            },
        );
    let ran = ran.map(|entry| (entry.key.migration.as_str(), &entry.key.version));
    if let Some((name, version)) = resolved.chain(ran).max_by_key(|(_, version)| *version) {
        return Some(Reason::NoUpgradeRoute.terminal(format!(
            "a downgrade to {to} would cross the irreversible migration {name} ({version}); ask for {version} or later"
        )));
    }
    (to < installed && !member.listed?.allows(Risk::Downgrade)).then(|| {
        Reason::NoUpgradeRoute.terminal(format!(
            "going from {installed} to {to} is a downgrade; to consent, add allow: [{{action: Downgrade, version: {to}}}]"
        ))
    })
}
