//! Whether a component may go back to an older version.

use stanchion_api::{Fault, Reason, Risk, state::LedgerEntry};

use super::component::ComponentView;

/// Refuses a downgrade that crosses an irreversible migration, or that lacks consent.
pub(super) fn refusal(component: &ComponentView) -> Option<Fault> {
    let (desired, installed) = (component.desired()?, component.versions.installed?);
    let (bundle, to) = (&desired.bundle, &desired.version);

    let declared = bundle.migrations_between(Some(to), installed).into_iter();
    let declared = declared.filter(|it| !it.reversible).map(|it| (&*it.name, &it.version));

    // Since a migration ran, the Bundle may have declared it reversible, or have dropped it.
    let is_reversible = |LedgerEntry { key, reversible, .. }: &LedgerEntry| {
        let listed = bundle
            .migrations
            .iter()
            .find(|it| *it.name == key.migration && it.version == key.version);
        listed.map_or(*reversible, |migration| migration.reversible)
    };
    let ran = component.record().into_iter().flat_map(|record| record.ledger.effects_above(to));
    let ran = ran.filter(|entry| !is_reversible(entry));
    let ran = ran.map(|entry| (entry.key.migration.as_str(), &entry.key.version));

    if let Some((name, version)) = declared.chain(ran).max_by_key(|(_, version)| *version) {
        return Some(Reason::NoUpgradeRoute.terminal(format!(
            "a downgrade to {to} would cross the irreversible migration {name} ({version}); ask for {version} or later"
        )));
    }
    if to < installed && !component.allows(Risk::Downgrade) {
        return Some(Reason::NoUpgradeRoute.terminal(format!(
            "going from {installed} to {to} is a downgrade; to consent, add allow: [{{action: Downgrade, version: {to}}}]"
        )));
    }
    None
}
