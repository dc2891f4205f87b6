//! The Installation that `import` prints, and the checklist above it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stanchion_api::API_VERSION;

use super::{candidates::ImportCandidate, existing::ExistingInstallations, names::unique_name};
use crate::globals::Globals;

pub struct InstallationDraft<'a> {
    name: String,
    /// Why the name is not the one that the user asked for.
    pub why_renamed: Option<String>,
    existing: &'a ExistingInstallations,
    inline_values: bool,
    globals: &'a Globals,
    components: Vec<Value>,
    component_names: BTreeSet<String>,
    /// What the user must do for single components before applying the Installation.
    todo: Vec<String>,
}

impl<'a> InstallationDraft<'a> {
    pub fn new(
        wanted_name: &str,
        existing: &'a ExistingInstallations,
        inline_values: bool,
        globals: &'a Globals,
    ) -> Self {
        let (name, why_renamed) = existing.free_name(wanted_name);
        Self {
            name,
            why_renamed,
            existing,
            inline_values,
            globals,
            components: Vec::new(),
            component_names: BTreeSet::new(),
            todo: Vec::new(),
        }
    }

    /// Adds a component that adopts the candidate. The error says why it is left out instead.
    pub fn add(&mut self, candidate: ImportCandidate) -> Result<(), String> {
        let ImportCandidate { name, namespace, mut fields, values, advice } = candidate;
        if let Some(adopter) = self.existing.adopter_of(&namespace, &name) {
            return Err(format!(
                "{namespace}/{name}, which the Installation {adopter} lists already"
            ));
        }
        let component = unique_name(&name, &mut self.component_names);
        if let Some(advice) = advice {
            self.todo.push(format!("{component}: {advice}"));
        }
        match values {
            Some(values) if self.inline_values => fields["values"] = values,
            Some(_) => {
                let secret = format!("{}-{component}-values", self.name);
                let command = self.save_values_command(&namespace, &name, &secret);
                self.todo.push(format!(
                    "{component}: save its values, which may hold passwords:\n  {command}"
                ));
                fields["valuesFrom"] = json!([{"secretRef": {"name": secret}}]);
            }
            None => {}
        }
        fields["name"] = component.into();
        fields["namespace"] = namespace.into();
        fields["adopt"] = true.into();
        self.components.push(fields);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.components.is_empty()
    }

    /// What the user must know and do before applying the Installation.
    pub fn checklist(&self) -> String {
        let mut lines: Vec<&str> = Vec::from_iter(self.why_renamed.as_deref());
        lines.extend(self.todo.iter().map(String::as_str));
        lines.push("Read `stanchion plan -f` of this file. Nothing changes until you approve.");
        lines.join("\n")
    }

    pub fn installation(&self) -> Value {
        // A match with the catalog is a guess from a name, so a person must see the plan first.
        json!({
            "apiVersion": API_VERSION,
            "kind": "Installation",
            "metadata": {"name": self.name, "namespace": self.globals.operator_namespace},
            "spec": {"approval": "Manual", "components": self.components},
        })
    }

    fn save_values_command(&self, namespace: &str, release: &str, secret: &str) -> String {
        let home = &self.globals.operator_namespace;
        let flags = self.globals.cluster_flags();
        let helm_flags = flags.replace(" --context ", " --kube-context ");
        format!(
            "helm -n {namespace} get values {release} -o yaml{helm_flags} | kubectl -n {home} \
             create secret generic {secret} --from-file=values.yaml=/dev/stdin{flags}"
        )
    }
}
