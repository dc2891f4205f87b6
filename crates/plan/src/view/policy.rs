//! How a component is treated: as its spec says, except for the operator's own component.

use stanchion_api::{Component, DeletionPolicy, OPERATOR_NAME, state::Record};
use stanchion_model::Duration;

use crate::spec::{ResolvedComponent, ResolvedInstallation};

#[derive(Clone, Copy)]
pub(crate) struct ComponentPolicy {
    /// The component is the running operator. It moves before the others of its namespace.
    pub is_operator: bool,
    /// Take over objects that exist. The operator always does: kubectl applied its install.yaml.
    pub adopt: bool,
    /// A hop waits for health. The operator always does, since only that can trigger its rollback.
    pub wait: bool,
    pub deletion: DeletionPolicy,
    /// The entry's own `deletionPolicy`, or once the entry is gone the recorded one.
    pub own_deletion: Option<DeletionPolicy>,
    pub timeout: Duration,
    /// A short `timeout` should fail a bad upgrade of the operator, not its rollback.
    pub rollback_timeout: Duration,
    pub suspend: bool,
}

impl ComponentPolicy {
    /// `listed` is `None` for a component that is to be uninstalled.
    pub fn new(
        name: &str,
        installation: &ResolvedInstallation,
        listed: Option<&ResolvedComponent>,
        record: Option<&Record>,
    ) -> Self {
        let is_operator = name == OPERATOR_NAME && installation.operator.is_some();
        // Uninstalling a spoke's operator would also uninstall all that it manages.
        let is_spokes_operator = name == OPERATOR_NAME && installation.spec.target.is_some();
        let orphans =
            is_operator || is_spokes_operator || installation.policy == DeletionPolicy::Orphan;
        // `deletionPolicy`, `timeout` and `suspend` still hold while the whole Installation is being deleted.
        let spec = installation.components.get(name).map(|entry| &entry.spec);
        let default_timeout = || Component::default().time_limit();
        let timeout = spec.map_or_else(default_timeout, Component::time_limit);
        let own_deletion = match spec {
            Some(spec) => spec.deletion_policy,
            None => record.and_then(|record| record.deletion_policy),
        };
        Self {
            is_operator,
            adopt: listed.is_some_and(|listed| listed.spec.adopt || is_operator),
            wait: is_operator || listed.is_none_or(|listed| listed.spec.waits()),
            deletion: if orphans {
                DeletionPolicy::Orphan
            } else {
                own_deletion.unwrap_or(installation.policy)
            },
            own_deletion,
            timeout,
            rollback_timeout: if is_operator { default_timeout() } else { timeout },
            suspend: installation.spec.suspend || spec.is_some_and(|spec| spec.suspend),
        }
    }
}
