//! Which hooks ran and which were deleted, in what order, by the audit log.

use std::collections::BTreeSet;

use super::control_plane::AuditedWrite;
use super::stage::Stage;

/// The resources and names of a release's hooks, as Helm reports them.
#[derive(Default)]
pub(super) struct HookNames(BTreeSet<(String, String)>);

impl HookNames {
    pub fn add(&mut self, kind: &str, name: &str) {
        let kind = kind.to_lowercase();
        let plurals =
            [format!("{kind}s"), format!("{kind}es"), format!("{}ies", kind.trim_end_matches('y'))];
        self.0.extend(plurals.map(|plural| (plural, name.to_owned())));
    }

    /// Whether an object's key is that of a hook.
    pub fn has(&self, key: &str) -> bool {
        let resource = key.split(['.', ' ']).next().unwrap_or_default();
        let name = key.rsplit('/').next().unwrap_or_default();
        self.0.contains(&(resource.to_owned(), name.to_owned()))
    }
}

/// One side's hooks in one stage.
#[derive(Default)]
pub(super) struct HookTrace {
    /// `create`, `update` or `delete`, and the hook's key.
    steps: Vec<(&'static str, String)>,
    /// After how many of the steps other objects were applied or, in an uninstall, deleted.
    objects_at: BTreeSet<usize>,
}

impl HookTrace {
    pub fn of(stage: Stage, writes: &[AuditedWrite], hooks: &HookNames) -> Self {
        let mut trace = Self::default();
        for AuditedWrite { key, request, .. } in writes {
            // Only an apply has the parameter `force`.
            let verb = match (&*request.verb, request.code) {
                ("delete", _) => "delete",
                (_, 201) => "create",
                ("patch", _) if request.uri.contains("force=") => "update",
                _ => continue,
            };
            let comes_before_hooks =
                ["namespaces", "customresourcedefinitions"].contains(&&*request.resource);
            if hooks.has(key) {
                // Stanchion applies a CRD again while it waits for it.
                let is_repeat = trace.steps.last().is_some_and(|(_, last)| last == key)
                    && verb == "update"
                    && request.resource == "customresourcedefinitions";
                if !is_repeat {
                    trace.steps.push((verb, key.clone()));
                }
            } else if !comes_before_hooks && (verb == "delete") == (stage == Stage::Uninstall) {
                trace.objects_at.insert(trace.steps.len());
            }
        }
        trace
    }

    /// Leaves out the last deletion of each of these hooks.
    pub fn without_deletion_of<'a>(mut self, keys: impl Iterator<Item = &'a String>) -> Self {
        for key in keys {
            let last = self.steps.iter().rposition(|(_, hook)| hook == key);
            let Some(index) = last.filter(|index| self.steps[*index].0 == "delete") else {
                continue;
            };
            self.steps.remove(index);
            let shifted = self.objects_at.iter().map(|at| at - usize::from(*at > index));
            self.objects_at = shifted.collect();
        }
        self
    }

    /// Where Helm applies over a Job or Pod that has ended, Stanchion replaces it, so that it runs.
    pub fn with_jobs_run_again(mut self) -> Self {
        let runs = |key: &str| key.starts_with("jobs.batch ") || key.starts_with("pods ");
        while let Some(index) = self.steps.iter().position(|it| it.0 == "update" && runs(&it.1)) {
            self.steps[index].0 = "create";
            self.steps.insert(index, ("delete", self.steps[index].1.clone()));
            let shifted = self.objects_at.iter().map(|at| at + usize::from(*at > index));
            self.objects_at = shifted.collect();
        }
        self
    }

    /// The order among deletions that follow each other does not count.
    pub fn lines(&self) -> Vec<String> {
        let mut steps = self.steps.clone();
        let deletions = steps.chunk_by_mut(|a, b| a.0 == "delete" && b.0 == "delete");
        deletions.for_each(<[_]>::sort);
        steps.iter().map(|(verb, key)| format!("{verb} {key}")).collect()
    }

    pub fn difference(helms: &Self, ours: &Self) -> Option<String> {
        let (helm_lines, our_lines) = (helms.lines(), ours.lines());
        if helm_lines != our_lines {
            return Some(format!("hooks: {helm_lines:#?} under Helm, but {our_lines:#?}"));
        }
        // Helm applies every object, and Stanchion only those that change.
        let is_in_place =
            helms.objects_at.is_empty() || ours.objects_at.is_subset(&helms.objects_at);
        (!is_in_place).then(|| {
            format!(
                "hooks: the other objects come after {:?} of these steps under Helm, but {:?}: {our_lines:#?}",
                helms.objects_at, ours.objects_at
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Request;

    /// Of `"CODE VERB NAME"`, where a name that starts with `hook` is a hook.
    fn trace(writes: &[&str]) -> HookTrace {
        let mut hooks = HookNames::default();
        let write = |line: &&str| {
            let [code, verb, name] = line.split(' ').collect::<Vec<_>>()[..] else { panic!() };
            if name.starts_with("hook") {
                hooks.add("Job", name);
            }
            let status = json!({"code": code.parse::<u64>().expect("a code")});
            let event =
                json!({"verb": verb, "requestURI": "?force=true", "responseStatus": status});
            let (key, request) = (format!("jobs.batch a/{name}"), Request::from(&event));
            AuditedWrite { key, path: String::new(), request }
        };
        let writes = Vec::from_iter(writes.iter().map(write));
        HookTrace::of(Stage::Upgrade, &writes, &hooks)
    }

    #[test]
    fn order_deletions_and_the_place_of_the_other_objects_count() {
        let (a, b, web) = ("201 patch hook-a", "201 patch hook-b", "200 patch web");
        let (end_a, end_b) = ("200 delete hook-a", "200 delete hook-b");
        let helms = trace(&[a, b, end_b, end_a, web]);
        let differs = |ours: &[&str]| HookTrace::difference(&helms, &trace(ours)).is_some();
        assert!(!differs(&[a, b, end_a, end_b, web]));
        assert!(!differs(&[a, b, end_a, end_b]));
        assert!(differs(&[b, a, end_a, end_b, web]));
        assert!(differs(&[a, end_a, b, end_b, web]));
        assert!(differs(&[a, b, end_a, web]));
        assert!(differs(&["200 patch hook-a", b, end_a, end_b, web]));
        assert!(differs(&[web, a, b, end_a, end_b]));
    }
}
