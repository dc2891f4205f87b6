//! The rendered fields that well-known controllers take over. `controllers.yaml` has them.

use std::sync::LazyLock;

use serde::Deserialize;
use stanchion_model::{Object, yaml};

static TABLE: LazyLock<Vec<ControllerRule>> = LazyLock::new(|| {
    let rules = yaml::from_str(include_str!("controllers.yaml")).expect("the table is YAML");
    serde_json::from_value(rules).expect("the table has its format")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ControllerRule {
    group: String,
    kinds: Vec<String>,
    paths: Vec<String>,
    managers: Vec<String>,
}

/// The table's rules for one kind.
pub(super) struct ControllerFields(Vec<&'static ControllerRule>);

impl ControllerFields {
    pub fn of(object: &Object) -> Self {
        let id = object.id();
        let fits = |rule: &&ControllerRule| {
            rule.group == id.kind.group && rule.kinds.contains(&id.kind.kind)
        };
        Self(TABLE.iter().filter(fits).collect())
    }

    /// Whether the table leaves a field to this manager.
    pub fn allows(&self, manager: &str, pointer: &str) -> bool {
        self.0.iter().any(|rule| rule.has_manager(manager) && rule.has_field(pointer))
    }

    pub fn has_field(&self, pointer: &str) -> bool {
        self.0.iter().any(|rule| rule.has_field(pointer))
    }

    pub fn has_manager(&self, manager: &str) -> bool {
        self.0.iter().any(|rule| rule.has_manager(manager))
    }
}

impl ControllerRule {
    fn has_manager(&self, manager: &str) -> bool {
        self.managers.iter().any(|listed| listed == manager)
    }

    fn has_field(&self, pointer: &str) -> bool {
        self.paths.iter().any(|path| {
            let mut tokens = pointer.split('/');
            path.split('/')
                .all(|wanted| tokens.next().is_some_and(|it| wanted == "*" || wanted == it))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_can_apply_and_the_manual_names_its_managers() {
        let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/drift.md");
        let manual = std::fs::read_to_string(manual).unwrap();
        for rule in TABLE.iter() {
            assert!(!rule.kinds.is_empty() && !rule.paths.is_empty() && !rule.managers.is_empty());
            for path in &rule.paths {
                assert!(path.starts_with('/') && !path.ends_with('/'), "{path}");
            }
            for manager in &rule.managers {
                assert!(manual.contains(&format!("`{manager}`")), "{manager}");
            }
        }
    }
}
