//! How a component is treated: as its spec says, except for the operator's own component.

use stanchion_api::{Component, DeletionPolicy, OPERATOR_NAME};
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
    ) -> Self {
        let is_operator = name == OPERATOR_NAME && installation.operator.is_some();
        // Uninstalling a spoke's operator would also uninstall all that it manages.
        let is_spokes_operator = name == OPERATOR_NAME && installation.spec.target.is_some();
        let always_orphans = is_operator || is_spokes_operator;
        // `timeout` and `suspend` still hold while the whole Installation is being deleted.
        let spec = installation.components.get(name).map(|entry| &entry.spec);
        let default_timeout = || Component::default().time_limit();
        let timeout = spec.map_or_else(default_timeout, Component::time_limit);
        Self {
            is_operator,
            adopt: listed.is_some_and(|listed| listed.spec.adopt || is_operator),
            wait: is_operator || listed.is_none_or(|listed| listed.spec.waits()),
            deletion: if always_orphans { DeletionPolicy::Orphan } else { installation.policy },
            timeout,
            rollback_timeout: if is_operator { default_timeout() } else { timeout },
            suspend: installation.spec.suspend || spec.is_some_and(|spec| spec.suspend),
        }
    }
}
